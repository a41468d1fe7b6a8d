// The table of functions, and the callers and callees of one. A row is a function's number.

/**
 * Shares by function, now and in the first recording of a difference.
 * @typedef {{now: Float64Array, before: Float64Array}} Shares
 */

/** @param {Slice} slice @param {(sums: Sums) => Float64Array} addUp @returns {Shares} */
function sharesOf({ weight, before }, addUp) {
  /** @param {Measure} measure */
  const divide = ({ sums, whole }) => addUp(sums).map((sum) => ratio(sum, whole));
  const now = divide(weight);
  return { now, before: before ? divide(before) : now };
}

/** The functions that have a share. @param {Shares} shares */
function idsIn({ now, before }) {
  return [...now.keys()].filter((id) => now[id] || before[id]);
}

/** @type {Shares} */
const NO_SHARES = { now: new Float64Array(), before: new Float64Array() };

class FunctionView {
  title = "Functions";
  element = byId("functions");
  #shares = { self: NO_SHARES, total: NO_SHARES, callers: NO_SHARES, callees: NO_SHARES };
  #samples = new Float64Array();
  /** By state, the shares that the totals are made of. @type {Float64Array[]} */
  #states = [];

  /** @param {Profile} profile @param {State} state */
  constructor(profile, state) {
    this.profile = profile;
    this.state = state;
    const hasStates = !profile.difference && profile.events.some((event) => event.isWallClock);
    this.element.classList.toggle("wide", hasStates);
    const order = profile.difference ? "-Change" : "-Self";
    this.table = new Table(this.element, state, this.#columns(hasStates), order);
    this.table.onChoose = (id) => state.go({ function: id });
    this.table.onVisit = (id) => state.amend({ function: id });
    this.callers = this.#makeNeighbours("callers", "Called by");
    this.callees = this.#makeNeighbours("callees", "Calls");
  }

  /** @param {Scene} scene */
  show({ stacks, slice, found }) {
    this.table.show(this.#filter(this.#addUp(stacks, slice), found));
    const id = this.state.index("function", stacks.functionCount, this.table.rows[0] ?? 0);
    this.table.mark(id);
    byId("function-name").textContent = shortName(this.profile, id);
    byId("function-name").title = this.profile.functions.name[id];
    const { callers, callees } = this.#findNeighbours(stacks, slice, id);
    this.callers.show(callers);
    this.callees.show(callees);
  }

  #addUp = memo((/** @type {Stacks} */ stacks, /** @type {Slice} */ slice) => {
    this.#shares.self = sharesOf(slice, (sums) => stacks.selves(sums));
    this.#shares.total = sharesOf(slice, (sums) => stacks.totals(sums));
    this.#samples = stacks.selves(slice.count.sums);
    this.#states = (slice.states ?? []).map(({ sums }) =>
      stacks.totals(sums).map((sum) => ratio(sum, slice.weight.whole)),
    );
    const { now } = this.#shares.total;
    return idsIn(this.#shares.total).sort((a, b) => now[b] - now[a]);
  });

  #filter = memo((/** @type {number[]} */ ids, /** @type {Uint8Array | null} */ found) =>
    found ? ids.filter((id) => found[id]) : ids,
  );

  #findNeighbours = memo(
    (/** @type {Stacks} */ stacks, /** @type {Slice} */ slice, /** @type {number} */ id) => {
      this.#shares.callers = sharesOf(slice, (sums) => stacks.callers(sums, id));
      this.#shares.callees = sharesOf(slice, (sums) => stacks.callees(sums, id));
      return { callers: idsIn(this.#shares.callers), callees: idsIn(this.#shares.callees) };
    },
  );

  /** @param {"callers" | "callees"} which @param {string} title */
  #makeNeighbours(which, title) {
    const columns = [this.#shareColumn("Share", which), this.#nameColumn(title)];
    if (this.profile.difference) columns.splice(1, 0, this.#changeColumn("Change", which));
    const table = new Table(byId(which), this.state, columns, "-Share");
    table.onChoose = (id) => this.state.go({ function: id });
    return table;
  }

  /** @param {boolean} hasStates @returns {TableColumn<number>[]} */
  #columns(hasStates) {
    /** @type {TableColumn<number>[]} */
    const numbers = this.profile.difference
      ? [
          this.#changeColumn("Change", "self"),
          { title: "Before", kind: "share", value: (id) => this.#shares.self.before[id] },
          this.#shareColumn("After", "self"),
          this.#changeColumn("With callees", "total"),
        ]
      : [
          this.#shareColumn("Self", "self"),
          this.#shareColumn("Total", "total"),
          ...this.#countColumns(hasStates),
        ];
    return [
      ...numbers,
      this.#nameColumn("Function"),
      { title: "Module", kind: "detail", value: (id) => moduleOf(this.profile, id).name },
    ];
  }

  /** @param {boolean} hasStates @returns {TableColumn<number>[]} */
  #countColumns(hasStates) {
    if (!hasStates) {
      return [{ title: "Samples", kind: "number", value: (id) => this.#samples[id] }];
    }
    return STATES.map((name, state) => ({
      title: STATE_LABELS[name],
      kind: "share",
      value: (id) => this.#states[state]?.[id] ?? 0,
    }));
  }

  /** @typedef {"self" | "total" | "callers" | "callees"} Which */

  /** @param {string} title @param {Which} which @returns {TableColumn<number>} */
  #shareColumn(title, which) {
    return { title, kind: "share", value: (id) => this.#shares[which].now[id] };
  }

  /** @param {string} title @param {Which} which @returns {TableColumn<number>} */
  #changeColumn(title, which) {
    /** @param {number} id */
    const value = (id) =>
      changeOfCost(this.profile, this.#shares[which].before[id], this.#shares[which].now[id]);
    return { title, kind: "change", value };
  }

  /** @param {string} title @returns {TableColumn<number>} */
  #nameColumn(title) {
    const { name, inlined } = this.profile.functions;
    return {
      title,
      kind: "name",
      value: (id) => shortName(this.profile, id) + (inlined[id] ? " (inlined)" : ""),
      hint: (id) => name[id],
    };
  }
}
