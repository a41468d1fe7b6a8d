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

/** A gzip stream ends in the size of its contents. @param {Uint8Array<ArrayBuffer>} bytes */
async function gunzip(bytes) {
  const plain = new Uint8Array(new DataView(bytes.buffer).getUint32(bytes.length - 4, true));
  let size = 0;
  /** @param {Uint8Array} chunk */
  const write = (chunk) => {
    plain.set(chunk, size);
    size += chunk.length;
  };
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  await stream?.pipeTo(new WritableStream({ write }));
  return plain;
}

/**
 * The narrowest that will do, as the time to load a page grows with its memory.
 * @param {Packed} packed
 */
function newColumn({ count, most }) {
  if (most < 2 ** 8) return new Uint8Array(count);
  if (most < 2 ** 16) return new Uint16Array(count);
  return most < 2 ** 32 ? new Uint32Array(count) : new Float64Array(count);
}

/** @param {Column} values @param {Uint8Array} plane @param {number} scale */
function addPlane(values, plane, scale) {
  for (let i = 0; i < plane.length; i++) values[i] += plane[i] * scale;
}

/** Adds to each value all that come before it. @param {Column} values */
function accumulate(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) {
    sum += values[i];
    values[i] = sum;
  }
}

/** @param {Packed} packed @param {Uint8Array} bytes @returns {Column} */
function unpackColumn(packed, bytes) {
  const { offset, count, planes, delta } = packed;
  /** @param {number} n */
  const plane = (n) => bytes.subarray(offset + n * count, offset + (n + 1) * count);
  if (planes === 1 && !delta) return plane(0);
  const values = newColumn(packed);
  if (!planes) return values;
  values.set(plane(0));
  for (let n = 1; n < planes; n++) addPlane(values, plane(n), 256 ** n);
  if (delta) accumulate(values);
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
