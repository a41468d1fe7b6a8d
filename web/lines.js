// The source lines in which samples were taken, and the text around one.

/** @typedef {{id: number, share: number, samples: number}} HotLine */
/** @typedef {{number: number, share: number, text: string}} SourceLine */

class LineView {
  title = "Source lines";
  element = byId("lines");

  /** @param {Profile} profile @param {State} state */
  constructor(profile, state) {
    this.profile = profile;
    this.state = state;
    this.table = new Table(this.element, state, this.#columns(), "-Self");
    this.table.onChoose = ({ id }) => state.go({ line: id });
    this.table.onVisit = ({ id }) => state.amend({ line: id });
    /** @type {TableColumn<SourceLine>[]} */
    const columns = [
      { title: "Self", kind: "share", value: (line) => line.share },
      { title: "Line", kind: "line", value: (line) => line.number },
      { title: "Text", kind: "code", value: (line) => line.text },
    ];
    this.source = new Table(byId("source"), state, columns, "Line");
    this.source.note.textContent = profile.sources.length
      ? "The text of this line is not in the page."
      : "The page holds no source text. sonde view --source puts it in.";
  }

  /** @param {Scene} scene */
  show({ slice }) {
    const { lines, files } = this.profile;
    const hot = this.#addUp(slice);
    this.table.show(this.#filter(hot, this.state.get("search")));
    const first = this.table.rows.find((line) => lines.file[line.id]);
    const id = this.state.index("line", lines.file.length, first?.id ?? 0);
    this.table.mark(hot.find((line) => line.id === id));
    byId("file-name").textContent = files[lines.file[id]] || "No line information";
    this.source.show(this.#textAround(hot, id));
    this.source.mark(this.source.rows.find((line) => line.number === lines.number[id]));
  }

  /** @returns {TableColumn<HotLine>[]} */
  #columns() {
    const { profile } = this;
    return [
      { title: "Self", kind: "share", value: (line) => line.share },
      { title: "Samples", kind: "number", value: (line) => line.samples },
      {
        title: "Line",
        kind: "name",
        value: ({ id }) => this.#placeOf(id).replace(/.*\//, ""),
        hint: ({ id }) => this.#placeOf(id),
      },
      {
        title: "Function",
        kind: "name",
        value: ({ id }) => (id ? shortName(profile, profile.lines.function[id]) : ""),
      },
    ];
  }

  /** @param {number} id */
  #placeOf(id) {
    const { lines, files } = this.profile;
    return lines.file[id] ? `${files[lines.file[id]]}:${lines.number[id]}` : "[unknown]";
  }

  #addUp = memo((/** @type {Slice} */ slice) => {
    const { samples, lines } = this.profile;
    const hot = Array.from(lines.file, (_, id) => ({ id, share: 0, samples: 0 }));
    for (const row of slice.rows) {
      const line = hot[samples.line[row]];
      line.share += ratio(slice.weights[row], slice.weight.whole);
      line.samples += samples.count[row];
    }
    return hot.filter((line) => line.samples);
  });

  #filter = memo((/** @type {HotLine[]} */ hot, /** @type {string} */ query) => {
    const { functions, lines } = this.profile;
    const matches = makeMatcher(query);
    return hot.filter(
      ({ id }) => matches(this.#placeOf(id)) || matches(functions.name[lines.function[id]]),
    );
  });

  #textAround = memo((/** @type {HotLine[]} */ hot, /** @type {number} */ id) => {
    const { file, number } = this.profile.lines;
    const excerpt = this.profile.sources.find(
      (each) =>
        each.file === file[id] &&
        number[id] >= each.firstLine &&
        number[id] < each.firstLine + each.text.length,
    );
    if (!excerpt) return [];
    const shown = excerpt.text.map((text, i) => ({
      number: excerpt.firstLine + i,
      share: 0,
      text,
    }));
    for (const line of hot) {
      const there = file[line.id] === excerpt.file && shown[number[line.id] - excerpt.firstLine];
      if (there) there.share += line.share;
    }
    return shown;
  });
}
