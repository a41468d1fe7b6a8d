// The samples that the filters take, and the functions that the search finds.

/** A quantity of the samples in a slice, summed over the call tree. */
class Measure {
  /** @type {Sums | undefined} */
  #sums;

  /** @param {Profile} profile @param {Uint32Array} rows @param {Column} values by row */
  constructor(profile, rows, values) {
    this.profile = profile;
    this.rows = rows;
    this.values = values;
    let whole = 0;
    for (let i = 0; i < rows.length; i++) whole += values[rows[i]];
    this.whole = whole;
  }

  /** Made on first use: most pictures need only one quantity by node. */
  get sums() {
    this.#sums ??= this.#sumByNode();
    return this.#sums;
  }

  #sumByNode() {
    const { rows, values } = this;
    const { stack } = this.profile.samples;
    const sums = new Float64Array(this.profile.stacks.depth.length + 1);
    for (let i = 0; i < rows.length; i++) sums[stack[rows[i]] + 1] += values[rows[i]];
    accumulate(sums);
    return sums;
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
   * @param {number} state or -1 for all
   */
  constructor(profile, event, process, thread, from, to, state) {
    const isWallClock = profile.events[event]?.isWallClock;
    this.state = isWallClock ? state : -1;
    this.event = event;
    this.process = process;
    this.thread = thread;
    this.from = from;
    this.to = to;
    const { weight, count, weightBefore } = profile.samples;
    /** By row, the part of its weight that is within the time. */
    this.weights = isWallClock && profile.time ? this.#clip(profile, profile.time) : weight;
    this.rows = this.#findRows(profile);

    this.weight = new Measure(profile, this.rows, this.weights);
    /** The weight in each state. */
    this.states = isWallClock ? STATES.map((_, each) => this.#measureState(profile, each)) : null;
    this.count = new Measure(profile, this.rows, count);
    this.before = weightBefore && new Measure(profile, this.rows, weightBefore);
    /** How wide frames are. In a difference both sides count, so that what has gone still shows. */
    this.size = this.before ? meanShares(this.before, this.weight) : this.weight.sums;
  }

  /** @param {Profile} profile @param {number} state */
  #measureState(profile, state) {
    const rows = this.rows.filter((row) => stateOf(profile, row) === state);
    return new Measure(profile, rows, this.weights);
  }

  /** @param {Profile} profile @param {ProfileTime} time */
  #clip(profile, { tick, ticks }) {
    const { time, weight } = profile.samples;
    const from = this.from || Number.NEGATIVE_INFINITY;
    if (!this.from && this.to === ticks) return weight;
    const clipped = new Float64Array(weight.length);
    for (let row = 0; row < weight.length; row++) {
      const end = time[row] + 1;
      const length = stateOf(profile, row) ? weight[row] / tick : 1;
      const within = Math.min(end, this.to) - Math.max(end - length, from);
      if (within > 0) clipped[row] = Math.round((weight[row] * within) / length);
    }
    return clipped;
  }

  /** @param {Profile} profile */
  #findRows(profile) {
    const { event, thread, time, weight } = profile.samples;
    const { from, to, state, weights, event: chosenEvent } = this;
    const isClipped = weights !== weight;
    const isTaken = Uint8Array.from(profile.threads, ({ pid }, i) =>
      Number(isInProcess(pid, this.process) && (this.thread < 0 || this.thread === i)),
    );
    const rows = new Uint32Array(event.length);
    let count = 0;
    for (let row = 0; row < rows.length; row++) {
      const isInTime = isClipped ? weights[row] > 0 : time[row] >= from && time[row] < to;
      if (event[row] !== chosenEvent || !isTaken[thread[row]] || !isInTime) continue;
      if (state < 0 || stateOf(profile, row) === state) rows[count++] = row;
    }
    return rows.subarray(0, count);
  }
}

/** @param {Profile} profile @param {number} row */
function stateOf({ functions, stacks, samples }, row) {
  return functions.state[stacks.function[samples.stack[row]]];
}

/** @param {number} pid @param {string} process */
function isInProcess(pid, process) {
  return !process || String(pid) === process;
}

/** @param {Measure} a @param {Measure} b */
function meanShares(a, b) {
  const { sums } = b;
  return a.sums.map((sum, i) => (ratio(sum, a.whole) + ratio(sums[i], b.whole)) / 2);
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

/**
 * 1 for each function that matches; null without a query.
 * @param {Profile} profile @param {string} query
 */
function findFunctions(profile, query) {
  if (!query) return null;
  const matches = makeMatcher(query);
  return Uint8Array.from(profile.functions.name, (name, id) => Number(id > 0 && matches(name)));
}

/**
 * All that a view is drawn from.
 * @typedef {{stacks: Stacks, slice: Slice, found: Uint8Array | null}} Scene
 */
