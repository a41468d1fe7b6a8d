// The tables of memory accesses and of exceptions. They come summed, so no filter applies to them.

class ReportView {
  /** @type {(() => void)[]} */
  #updates = [];

  /** @param {string} id @param {string} title @param {State} state */
  constructor(id, title, state) {
    const note =
      "These tables cover the whole recording: the timeline, filters and search do not apply.";
    this.id = id;
    this.title = title;
    this.state = state;
    this.element = make("div", "pane", make("p", "note", note));
    this.element.tabIndex = 0;
    byId(`${id}-view`).append(this.element);
  }

  /** @template Row @param {string} heading @param {TableColumn<Row>[]} columns @param {Row[]} rows */
  add(heading, columns, rows) {
    if (!rows.length) return;
    const element = make("div", "report");
    element.id = `${this.id}${this.#updates.length}`;
    const table = new Table(element, this.state, columns, "");
    this.element.append(make("h2", "", heading), element);
    this.#updates.push(() => table.show(rows));
  }

  show() {
    for (const update of this.#updates) update();
  }
}

/**
 * A column that shows a field of each row as it is.
 * @template {string} Key
 * @param {string} title @param {TableColumn<unknown>["kind"]} kind @param {Key} key
 * @returns {TableColumn<{[K in Key]?: string | number | null}>}
 */
function field(title, kind, key) {
  return { title, kind, value: (row) => row[key] ?? "" };
}

/** @param {MemoryEvent} event @returns {TableColumn<WeightedCost>[]} */
function costColumns({ weighted: whole }) {
  /** @type {TableColumn<WeightedCost>[]} */
  const counts = [
    {
      title: "Accesses",
      kind: "share",
      value: (row) => ratio(row.weighted.accesses, whole.accesses),
    },
    field("Samples", "number", "samples"),
  ];
  if (!whole.timed) return counts;
  return [
    { title: "Latency", kind: "share", value: (row) => ratio(row.weighted.latency, whole.latency) },
    ...counts,
    {
      title: "Mean cycles",
      kind: "number",
      value: ({ weighted }) =>
        weighted.timed ? Math.round(weighted.latency / weighted.timed) : "",
    },
  ];
}

/** @param {ReportView} view @param {MemoryEvent} event */
function addMemoryEvent(view, event) {
  /**
   * @template {WeightedCost & {name: string}} Row
   * @param {string} title @param {Row[]} rows @param {TableColumn<Row>[]} details
   */
  const add = (title, rows, ...details) => {
    const columns = [...costColumns(event), field(title, "name", "name"), ...details];
    view.add(
      `${event.name}: by ${title.replace(/^.(?=[a-z])/, (c) => c.toLowerCase())}`,
      columns,
      rows,
    );
  };
  add("Level", event.levels, field("Operation", "detail", "operation"));
  add("TLB", event.tlb);
  add("Function", event.functions, field("Module", "detail", "module"));
  add("Line", event.lines, field("Function", "detail", "function"));
  add("Variable", event.variables, field("Module", "detail", "module"));
  add("Mapping", event.mappings);
}

/** @param {Memory} memory @param {State} state */
function makeMemoryView(memory, state) {
  const view = new ReportView("memory", "Memory", state);
  for (const event of memory.events) addMemoryEvent(view, event);
  const uses = memory.contended_lines.flatMap(
    ({ address, mapping, mapping_offset, sharing, uses }) =>
      uses.map((use) => ({ ...use, sharing, place: address ?? `${mapping}+${mapping_offset}` })),
  );
  /** @type {TableColumn<typeof uses[number]>[]} */
  const columns = [
    field("Cache line", "detail", "place"),
    field("Offset", "number", "offset"),
    field("Samples", "number", "samples"),
    field("Stores", "number", "stores"),
    field("HITM", "number", "hitm"),
    field("Sharing", "detail", "sharing"),
    field("Variable", "detail", "variable"),
    field("Function", "name", "function"),
    field("Line", "detail", "line"),
  ];
  view.add("Contended cache lines", columns, uses);
  return view;
}

/** @param {Exceptions} exceptions @param {State} state */
function makeExceptionView({ count, kinds, instructions }, state) {
  const view = new ReportView("exceptions", "Exceptions", state);
  /** @type {TableColumn<Exceptions["kinds"][number]>[]} */
  const counts = [
    { title: "Share", kind: "share", value: (row) => ratio(row.count, count) },
    field("Count", "number", "count"),
    field("Same", "number", "same"),
    field("Next", "number", "next"),
    field("Elsewhere", "number", "elsewhere"),
    field("Unknown", "number", "unknown"),
    field("Kind", "name", "kind"),
  ];
  /** @type {TableColumn<Exceptions["instructions"][number]>[]} */
  const places = [
    field("Function", "name", "function"),
    { title: "Address", kind: "detail", value: (row) => `${row.module}+${row.offset}` },
    field("Line", "detail", "line"),
  ];
  view.add("By kind, and the instruction at which they resumed", counts, kinds);
  view.add("By instruction", [...counts, ...places], instructions);
  return view;
}
