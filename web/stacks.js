// The call tree, and sums over it. It is in preorder, so a subtree is a run of nodes, and nothing
// here recurses however deep the stacks are.

/**
 * Running totals over the nodes: those before node `n` have `sums[n]` together.
 * @typedef {Float64Array} Sums
 */

class Stacks {
  /** @param {Profile} profile @param {boolean} foldsInlined */
  constructor({ stacks, functions }, foldsInlined) {
    const { depth } = stacks;
    const count = depth.length;
    const parent = new Uint32Array(count);
    const end = new Uint32Array(count).fill(count);
    const owner = new Uint32Array(count);
    for (let node = 1; node < count; node++) {
      let above = node - 1;
      for (; depth[above] >= depth[node]; above = parent[above]) end[above] = node;
      parent[node] = above;
      const isFolded = foldsInlined && above && functions.inlined[stacks.function[node]];
      owner[node] = isFolded ? owner[above] : node;
    }
    this.function = stacks.function;
    this.functionCount = functions.name.length;
    this.parent = parent;
    /** The first node after each one's subtree. */
    this.end = end;
    /** The node that each is shown as: itself, unless it is folded into a caller. */
    this.owner = owner;
    /** The node whose own cost each is: its owner, but of a wait the function that waits. */
    this.payer = owner.map((shown, node) => {
      let at = functions.state[stacks.function[node]] ? node : 0;
      while (at && functions.means[stacks.function[at]]) at = parent[at];
      return at ? owner[at] : shown;
    });
  }

  /** @param {number} node */
  caller(node) {
    return this.owner[this.parent[node]];
  }

  /** @param {Sums} sums @param {number} node */
  total(sums, node) {
    return sums[this.end[node]] - sums[node];
  }

  /** By function, what was sampled in it. @param {Sums} sums */
  selves(sums) {
    const selves = new Float64Array(this.functionCount);
    for (let node = 1; node < this.end.length; node++) {
      selves[this.function[this.payer[node]]] += sums[node + 1] - sums[node];
    }
    return selves;
  }

  /**
   * Adds up subtrees by a key. One within another of its key is left out, so recursion counts once.
   * @param {Sums} sums
   * @param {(node: number) => number} keyOf a function, or 0 for none
   */
  totalsBy(sums, keyOf) {
    const totals = new Float64Array(this.functionCount + 1);
    const countedUntil = new Uint32Array(totals.length);
    for (let node = 1; node < this.end.length; node++) {
      const key = this.owner[node] === node ? keyOf(node) : 0;
      if (!key || node < countedUntil[key]) continue;
      totals[key] += this.total(sums, node);
      countedUntil[key] = this.end[node];
    }
    return totals;
  }

  /** @param {Sums} sums */
  totals(sums) {
    return this.totalsBy(sums, (node) => this.function[node]);
  }

  /** @param {Sums} sums @param {number} id */
  callers(sums, id) {
    const ids = this.function;
    return this.totalsBy(sums, (node) => (ids[node] === id ? ids[this.caller(node)] : 0));
  }

  /** @param {Sums} sums @param {number} id */
  callees(sums, id) {
    const ids = this.function;
    return this.totalsBy(sums, (node) => (ids[this.caller(node)] === id ? ids[node] : 0));
  }

  /** Of the stacks that have any of some functions. @param {Sums} sums @param {Uint8Array} marks */
  totalWith(sums, marks) {
    return this.totalsBy(sums, (node) => marks[this.function[node]])[1];
  }
}
