// A table that sorts, takes keys, and makes its rows only as the reader comes to them.

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {"share" | "change" | "number" | "line" | "name" | "detail" | "code"} kind
 * @property {(row: Row) => number | string} value
 * @property {(row: Row) => string} [hint]
 */

const ROWS_AT_ONCE = 100;
const CELL_FORMATS = new Map([
  ["share", formatShare],
  ["change", formatChange],
  ["number", formatCount],
]);

/** @template Row */
class Table {
  /** @type {Row[]} */
  rows = [];
  #body = make("tbody");
  #cursor = -1;
  /** Called when a row is chosen. @type {(row: Row) => void} */
  onChoose = () => {};
  /** Called when the arrow keys come to one. @type {(row: Row) => void} */
  onVisit = () => {};

  /**
   * @param {HTMLElement} element whose id names its order in the URL
   * @param {State} state
   * @param {TableColumn<Row>[]} columns
   * @param {string} order a column's title, after "-" if descending; "" to leave rows as they come
   */
  constructor(element, state, columns, order) {
    this.element = element;
    this.state = state;
    this.columns = columns;
    this.firstOrder = order;
    this.headings = columns.map((column) =>
      make(
        "th",
        column.kind,
        makeButton(column.title, () => this.#sortBy(column)),
      ),
    );
    const head = make("thead", "", make("tr", "", ...this.headings));
    this.note = make("p", "note", "None");
    element.append(make("table", "", head, this.#body), this.note);
    element.tabIndex = 0;
    element.onkeydown = (event) => this.#onKey(event);
    element.onscroll = () => {
      if (element.scrollTop + 2 * element.clientHeight > element.scrollHeight) {
        this.#makeRows(this.#body.rows.length + ROWS_AT_ONCE);
      }
    };
  }

  /** @param {Row[]} rows */
  show(rows) {
    this.#fill(rows, this.#order);
  }

  /** Puts the cursor on a row, if it is there. @param {Row | undefined} row */
  mark(row) {
    this.#moveCursor(row === undefined ? -1 : this.rows.indexOf(row), "center");
  }

  get #order() {
    return this.state.get(`sort-${this.element.id}`) || this.firstOrder;
  }

  /** @param {TableColumn<Row>} column */
  #sortBy({ title, kind }) {
    const [first, second] = CELL_FORMATS.has(kind) ? [`-${title}`, title] : [title, `-${title}`];
    this.state.go({ [`sort-${this.element.id}`]: this.#order === first ? second : first });
    this.element.scrollTop = 0;
  }

  #fill = memo((/** @type {Row[]} */ rows, /** @type {string} */ order) => {
    const sign = order.startsWith("-") ? -1 : 1;
    const column = this.columns.find(({ title }) => title === order.replace(/^-/, ""));
    this.rows = [...rows];
    if (column) this.rows.sort((a, b) => sign * compare(column.value(a), column.value(b)));
    this.headings.forEach((heading, i) => {
      const direction = sign < 0 ? "descending" : "ascending";
      heading.ariaSort = this.columns[i] === column ? direction : null;
    });
    this.#cursor = -1;
    this.#body.replaceChildren();
    this.#makeRows(2 * ROWS_AT_ONCE);
    this.note.hidden = rows.length > 0;
    this.element.scrollTop = 0;
  });

  /** @param {number} count that there are to be */
  #makeRows(count) {
    for (let i = this.#body.rows.length; i < Math.min(count, this.rows.length); i++) {
      const row = this.rows[i];
      const line = make("tr", "", ...this.columns.map((column) => makeCell(column, row)));
      line.onclick = () => {
        this.#moveCursor(i);
        this.onChoose(row);
      };
      this.#body.append(line);
    }
  }

  /** @param {number} index @param {ScrollLogicalPosition} block */
  #moveCursor(index, block = "nearest") {
    if (index === this.#cursor) return;
    this.#body.rows[this.#cursor]?.removeAttribute("aria-current");
    this.#cursor = index;
    // Making all the rows above a distant one would stall the page.
    if (index < this.#body.rows.length + 10 * ROWS_AT_ONCE) this.#makeRows(index + ROWS_AT_ONCE);
    this.#body.rows[index]?.setAttribute("aria-current", "true");
    const onlyTheTable = { block, container: "nearest" };
    this.#body.rows[index]?.scrollIntoView(onlyTheTable);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.element || !this.rows.length) return;
    const page = Math.floor(this.element.clientHeight / this.#body.rows[0].offsetHeight);
    /** @param {number} index */
    const visit = (index) => () => {
      this.#moveCursor(clamp(index, 0, this.rows.length - 1));
      this.onVisit(this.rows[this.#cursor]);
    };
    handleKey(event, {
      ArrowUp: visit(this.#cursor - 1),
      ArrowDown: visit(this.#cursor + 1),
      PageUp: visit(this.#cursor - page),
      PageDown: visit(this.#cursor + page),
      Home: visit(0),
      Enter: () => this.onChoose(this.rows[Math.max(this.#cursor, 0)]),
    });
  }
}

/** @template Row @param {TableColumn<Row>} column @param {Row} row */
function makeCell(column, row) {
  const value = column.value(row);
  const cell = make("td", column.kind);
  if (typeof value === "string") {
    cell.textContent = value;
    cell.title = column.hint?.(row) ?? value;
  } else if (value || column.kind !== "share") {
    cell.textContent = (CELL_FORMATS.get(column.kind) ?? String)(value);
    if (column.kind === "share") cell.style.setProperty("--share", formatShare(value));
    if (column.kind === "change") cell.classList.add(value < 0 ? "lost" : "gained");
    if (column.kind === "change") cell.style.setProperty("--share", formatShare(strength(value)));
  }
  return cell;
}

/** How strongly to colour a change of share: fully at ten points. @param {number} change */
function strength(change) {
  return Math.min(1, Math.sqrt(Math.abs(change) / 0.1));
}
