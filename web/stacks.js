// The call tree, and sums over it. It is in preorder, so a subtree is a run of nodes, and nothing
// here recurses however deep the stacks are.

/**
 * Running totals over the nodes: those before node `n` have `sums[n]` together.
 * @typedef {Float64Array} Sums
 */

/** @param {Column} depth of each node */
function linkNodes(depth) {
  const count = depth.length;
  const parent = new Uint32Array(count);
  const end = new Uint32Array(count);
  for (let node = 1; node < count; node++) {
    let above = node - 1;
    for (let climb = depth[above] - depth[node]; climb >= 0; climb--) {
      end[above] = node;
      above = parent[above];
    }
    parent[node] = above;
  }
  for (let node = count - 1; node; node = parent[node]) end[node] = count;
  end[0] = count;
  return { parent, end };
}

class Stacks {
  /**
   * @param {Profile} profile
   * @param {ReturnType<typeof linkNodes>} links
   * @param {boolean} foldsInlined
   */
  constructor({ stacks, functions }, { parent, end }, foldsInlined) {
    /** By function, 1 if it is shown as a part of its callers. */
    this.folded = foldsInlined ? functions.inlined : new Uint8Array(functions.name.length);
    this.function = stacks.function;
    this.functions = functions;
    this.functionCount = functions.name.length;
    this.parent = parent;
    /** The first node after each one's subtree. */
    this.end = end;
  }

  /** Whether a node is shown as a part of its caller. @param {number} node */
  isFolded(node) {
    return this.folded[this.function[node]] === 1 && this.parent[node] !== 0;
  }

  /** The node that one is shown as: itself, unless it is folded. @param {number} node */
  owner(node) {
    let at = node;
    while (this.isFolded(at)) at = this.parent[at];
    return at;
  }

  /**
   * The node whose self cost one is: its owner, but for a wait the function that waits.
   * @param {number} node
   */
  payer(node) {
    const { state, isMeansOfWaiting } = this.functions;
    let waiter = state[this.function[node]] ? node : 0;
    while (waiter && isMeansOfWaiting[this.function[waiter]]) waiter = this.parent[waiter];
    return this.owner(waiter || node);
  }

  /** @param {number} node */
  caller(node) {
    return this.owner(this.parent[node]);
  }

  /** @param {Sums} sums @param {number} node */
  total(sums, node) {
    return sums[this.end[node]] - sums[node];
  }

  /** By function, what was sampled in it. @param {Sums} sums */
  selves(sums) {
    const selves = new Float64Array(this.functionCount);
    for (let node = 1; node < this.end.length; node++) {
      const self = sums[node + 1] - sums[node];
      if (self) selves[this.function[this.payer(node)]] += self;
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
      const key = keyOf(node);
      if (!key || node < countedUntil[key] || this.isFolded(node)) continue;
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
