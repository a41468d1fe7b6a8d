// The samples that the filters take, and the functions that the search finds.

/** A quantity of the samples in a slice, summed over the call tree. */
class Measure {
  /** @param {Profile} profile @param {Uint32Array} rows @param {Column} values */
  constructor({ stacks, samples: { stack } }, rows, values) {
    const sums = new Float64Array(stacks.depth.length + 1);
    for (let i = 0; i < rows.length; i++) sums[stack[rows[i]] + 1] += values[rows[i]];
    for (let node = 1; node < sums.length; node++) sums[node] += sums[node - 1];
    this.sums = sums;
    this.whole = sums[sums.length - 1];
  }
}

class Slice {
  /**
   * @param {Profile} profile
   * @param {number} event
   * @param {string} process a PID, or "" for all
   * @param {number} thread or -1 for all
   * @param {number} from the first tick
   * @param {number} to the tick after the last
   */
  constructor(profile, event, process, thread, from, to) {
    this.event = event;
    this.process = process;
    this.thread = thread;
    this.from = from;
    this.to = to;
    this.rows = this.#findRows(profile);

    const { weight, count, weightBefore } = profile.samples;
    this.weight = new Measure(profile, this.rows, weight);
    this.count = new Measure(profile, this.rows, count);
    this.before = weightBefore && new Measure(profile, this.rows, weightBefore);
    /** How wide frames are. In a difference both sides count, so that what has gone still shows. */
    this.size = this.before ? meanShares(this.before, this.weight) : this.weight.sums;
  }

  /** @param {Profile} profile */
  #findRows({ samples: { event, thread, time }, threads }) {
    const isTaken = Uint8Array.from(threads, ({ pid }, i) =>
      Number(isInProcess(pid, this.process) && (this.thread < 0 || this.thread === i)),
    );
    const rows = new Uint32Array(event.length);
    let count = 0;
    for (let row = 0; row < rows.length; row++) {
      const isInTime = time[row] >= this.from && time[row] < this.to;
      if (event[row] === this.event && isTaken[thread[row]] && isInTime) rows[count++] = row;
    }
    return rows.subarray(0, count);
  }
}

/** @param {number} pid @param {string} process */
function isInProcess(pid, process) {
  return !process || String(pid) === process;
}

/** @param {Measure} a @param {Measure} b */
function meanShares(a, b) {
  return a.sums.map((sum, i) => (ratio(sum, a.whole) + ratio(b.sums[i], b.whole)) / 2);
}

/**
 * Names are full of brackets and stars, so a query is plain text unless it is between slashes.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
function makeMatcher(query) {
  try {
    if (/^\/.+\/$/.test(query)) {
      const pattern = new RegExp(query.slice(1, -1));
      return (text) => pattern.test(text);
    }
  } catch {
    // Not a regular expression, so text after all.
  }
  const lower = query.toLowerCase();
  return (text) => text.toLowerCase().includes(lower);
}

/** 1 for each function that matches; null without a query. @param {Profile} profile @param {string} query */
function findFunctions(profile, query) {
  if (!query) return null;
  const matches = makeMatcher(query);
  return Uint8Array.from(profile.functions.name, (name, id) => Number(id > 0 && matches(name)));
}

/**
 * All that a view is drawn from.
 * @typedef {{stacks: Stacks, slice: Slice, found: Uint8Array | null}} Scene
 */
