// The boxes of a flame graph. A frame finds its children only when they are to be drawn, so
// inverting or zooming costs what is on the screen and not what is in the profile.

class Frame {
  /** The nodes that it merges. @type {number[]} */
  nodes = [];
  /** If inverted, where the samples of each of those were taken. @type {number[]} */
  leaves = [];
  /** @type {Frame[] | undefined} */
  children;
  start = 0;
  size = 0;

  /** @param {number} id of its function @param {Frame | null} parent */
  constructor(id, parent) {
    this.id = id;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Names it in a URL, whatever the filters. */
  get path() {
    const ids = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent) {
      ids.push(frame.id);
    }
    return ids.reverse().join(".");
  }
}

class FrameTree {
  /** @param {Profile} profile @param {Stacks} stacks @param {Slice} slice @param {boolean} isInverted */
  constructor(profile, stacks, slice, isInverted) {
    this.names = profile.functions.name;
    this.stacks = stacks;
    this.slice = slice;
    this.isInverted = isInverted;
    this.root = new Frame(0, null);
    this.root.nodes.push(0);
    this.root.size = stacks.total(slice.size, 0);
  }

  /** @param {Frame} frame any but the root @param {Sums} sums */
  #sum(frame, sums) {
    let sum = 0;
    if (this.isInverted) {
      for (const leaf of frame.leaves) sum += sums[leaf + 1] - sums[leaf];
    } else {
      for (const node of frame.nodes) sum += this.stacks.total(sums, node);
    }
    return sum;
  }

  /** @param {Frame} frame @param {Measure} measure */
  amount(frame, measure) {
    return frame.parent ? this.#sum(frame, measure.sums) : measure.whole;
  }

  /** @param {Frame} frame @param {Measure} measure */
  share(frame, measure) {
    return ratio(this.amount(frame, measure), measure.whole);
  }

  /** @param {Frame} frame */
  childrenOf(frame) {
    frame.children ??= this.#layOut(frame, this.#findChildren(frame));
    return frame.children;
  }

  /** @param {Frame} frame @returns {Frame | undefined} */
  widestChild(frame) {
    const children = this.childrenOf(frame);
    return children.reduce((a, b) => (b.size > a.size ? b : a), children[0]);
  }

  /** The frame at a path, or as far along it as there are samples. @param {string} path */
  find(path) {
    let frame = this.root;
    for (const id of path.split(".").map(Number)) {
      const child = this.childrenOf(frame).find((each) => each.id === id);
      if (!child) break;
      frame = child;
    }
    return frame;
  }

  /** @param {Frame} frame */
  #findChildren(frame) {
    /** @type {Map<number, Frame>} */
    const children = new Map();
    /** @param {number} node */
    const add = (node) => {
      const id = this.stacks.function[node];
      let child = children.get(id);
      if (!child) {
        child = new Frame(id, frame);
        children.set(id, child);
      }
      child.nodes.push(node);
      return child;
    };
    if (!this.isInverted) this.#addCallees(frame, add);
    else if (frame.parent) this.#addCallers(frame, add);
    else this.#addLeaves(add);
    return [...children.values()];
  }

  /** @param {Frame} frame @param {(node: number) => Frame} add */
  #addCallees(frame, add) {
    const { stacks } = this;
    for (const top of frame.nodes) {
      for (let node = top + 1; node < stacks.end[top]; ) {
        const isFolded = stacks.isFolded(node);
        if (!isFolded && stacks.total(this.slice.size, node) > 0) add(node);
        node = isFolded ? node + 1 : stacks.end[node];
      }
    }
  }

  /** @param {Frame} frame @param {(node: number) => Frame} add */
  #addCallers({ nodes, leaves }, add) {
    for (let i = 0; i < nodes.length; i++) {
      const caller = this.stacks.caller(nodes[i]);
      if (caller) add(caller).leaves.push(leaves[i]);
    }
  }

  /** @param {(node: number) => Frame} add */
  #addLeaves(add) {
    const { stacks } = this;
    const { size } = this.slice;
    for (let node = 1; node < stacks.end.length; node++) {
      if (size[node + 1] > size[node]) add(stacks.owner(node)).leaves.push(node);
    }
  }

  /** @param {Frame} parent @param {Frame[]} children */
  #layOut(parent, children) {
    for (const child of children) child.size = this.#sum(child, this.slice.size);
    // By name, frames keep their order as the filters change. An inverted graph is a ranking.
    children.sort((a, b) =>
      this.isInverted ? b.size - a.size : compare(this.names[a.id], this.names[b.id]),
    );
    let start = parent.start;
    for (const child of children) {
      child.start = start;
      start += child.size;
    }
    return children;
  }
}
