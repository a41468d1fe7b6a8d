// Reads the profile that the page carries, as profile.d.ts describes it.

/** @param {string} text @returns {Uint8Array<ArrayBuffer>} */
function decodeBase64(text) {
  if ("fromBase64" in Uint8Array && typeof Uint8Array.fromBase64 === "function") {
    return Uint8Array.fromBase64(text);
  }
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array<ArrayBuffer>} bytes */
async function gunzip(bytes) {
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** @param {Packed} packed @param {Uint8Array} bytes @returns {Column} */
function unpackColumn({ offset, count, planes, delta }, bytes) {
  const values = planes > 4 ? new Float64Array(count) : new Uint32Array(count);
  for (let plane = 0; plane < planes; plane++) {
    const start = offset + plane * count;
    const scale = 256 ** plane;
    for (let i = 0; i < count; i++) values[i] += bytes[start + i] * scale;
  }
  if (delta) for (let i = 1; i < count; i++) values[i] += values[i - 1];
  return values;
}

/** @returns {Promise<Profile>} */
async function loadProfile() {
  const bytes = await gunzip(decodeBase64(byId("profile").textContent));
  const end = bytes.indexOf("\n".charCodeAt(0));
  const profile = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const columns = bytes.subarray(end + 1);
  for (const table of Object.values(profile)) {
    if (!table || Array.isArray(table)) continue;
    for (const [key, value] of Object.entries(table)) {
      if (value?.planes !== undefined) table[key] = unpackColumn(value, columns);
    }
  }
  return profile;
}
