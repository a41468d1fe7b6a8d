// What surrounds the views: the header, the filters, the search, and the keys that work anywhere.

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");
/** What Escape clears, the first that is set. */
const UNDONE_BY_ESCAPE = [["search"], ["zoom"], ["from", "to"], ["thread", "process", "state"]];

/** @param {HTMLElement} parent @param {[string, string][]} lines */
function appendFacts(parent, lines) {
  for (const [heading, text] of lines) {
    const last = parent.lastElementChild;
    if (!heading && last) last.append(`; ${text}`);
    else parent.append(make("span", "", make("b", "", heading), " ", text));
  }
  return parent;
}

/** @param {Difference} difference */
function showDifference({ before, after, whole, verdict, isTooShort }) {
  const list = byId("comparison");
  const doubt = isTooShort ? " The recordings are too short or noisy to show small changes." : "";
  list.append(make("dt", "", "Verdict"), make("dd", "", make("b", "", verdict), doubt));
  list.append(make("dt", "", "Whole"), make("dd", "", whole));
  for (const [title, side] of Object.entries({ Before: before, After: after })) {
    const facts = appendFacts(make("div", "facts"), side.trust);
    const path = make("code", "", side.path);
    list.append(make("dt", "", title), make("dd", "", path, ` · ${side.amount}`, facts));
  }
  list.hidden = false;
}

/** @param {Profile} profile */
function showHeader({ title: command, facts, trust, difference }) {
  const isPair = difference && command === difference.after.path;
  const title = isPair ? `${difference.before.path} → ${command}` : command;
  document.title = `${title} · sonde`;
  byId("title").textContent = byId("title").title = title;
  byId("trust").hidden = Boolean(difference);
  if (difference) showDifference(difference);
  else appendFacts(byId("trust"), [...facts, ...trust]);
}

/** @param {string} id @param {(string | number)[][]} options pairs of a value and a label */
function fillSelect(id, options) {
  const select = byId(id);
  select.replaceChildren();
  for (const [value, label] of options) select.append(new Option(String(label), String(value)));
}

/** @param {string} id */
function inputOf(id) {
  return /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id));
}

class Controls {
  /** @param {Profile} profile @param {State} state */
  constructor(profile, state) {
    this.profile = profile;
    this.state = state;
    showHeader(profile);
    this.#setUpFilters();
    this.#setUpSearch();
    byId("invert").onclick = () => this.#toggle("invert");
    byId("fold").onclick = () => this.#toggle("fold");
    byId("theme").onclick = () => state.amend({ theme: this.#theme === "dark" ? "light" : "dark" });
    byId("show-help").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
    PREFERS_DARK.onchange = () => state.amend({});
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {Scene} scene @param {string} view */
  show(scene, view) {
    const { state } = this;
    document.documentElement.dataset.theme = this.#theme;
    for (const key of ["invert", "fold"]) byId(key).ariaPressed = String(Boolean(state.get(key)));
    inputOf("invert").disabled = view !== "flame";
    if (inputOf("search").value !== state.get("search"))
      inputOf("search").value = state.get("search");
    this.#showFilters(scene.slice);
    this.#showMatched(scene.stacks, scene.slice, scene.found);
    byId("matched").hidden = view !== "flame" && view !== "functions";
  }

  get #theme() {
    return this.state.get("theme") || (PREFERS_DARK.matches ? "dark" : "light");
  }

  #setUpFilters() {
    const { profile, state } = this;
    const processes = new Map(
      profile.threads.map(({ pid, process }) => [pid, `${process} ${pid}`]),
    );
    fillSelect(
      "event",
      profile.events.map(({ name }, i) => [i, name]),
    );
    fillSelect("process", [["", "All"], ...processes]);
    fillSelect("state", [["", "All"], ...STATES.map((name, i) => [i, STATE_LABELS[name]])]);
    byId("state").onchange = () => state.go({ state: inputOf("state").value });
    byId("event").onchange = () => state.go({ event: inputOf("event").value });
    byId("process").onchange = () => state.go({ process: inputOf("process").value, thread: "" });
    byId("thread").onchange = () => state.go({ thread: inputOf("thread").value });
    byId("range").onclick = () => state.go({ from: "", to: "" });
    byId("filters").hidden = Boolean(profile.difference) || !profile.events.length;
  }

  #setUpSearch() {
    const search = inputOf("search");
    // A search is one step, however many letters it has.
    search.oninput = () => {
      const changes = { search: search.value };
      if (this.state.get("search") && search.value) this.state.amend(changes);
      else this.state.go(changes);
    };
  }

  #listThreads = memo((/** @type {string} */ process) => {
    const options = this.profile.threads.flatMap((thread, i) =>
      isInProcess(thread.pid, process) ? [[i, threadLabel(thread)]] : [],
    );
    fillSelect("thread", [["", "All"], ...options]);
  });

  /** @param {Slice} slice */
  #showFilters(slice) {
    const { time, events } = this.profile;
    const event = events[slice.event];
    if (!event) return;
    this.#listThreads(slice.process);
    inputOf("event").value = String(slice.event);
    byId("state-filter").hidden = !event.isWallClock;
    inputOf("state").value = slice.state < 0 ? "" : String(slice.state);
    inputOf("process").value = slice.process;
    inputOf("thread").value = slice.thread < 0 ? "" : String(slice.thread);
    byId("range").hidden = !time || slice.to - slice.from === time.ticks;
    byId("range").textContent = time && `${formatRange(slice, time)} ×`;
    const parts = [formatSamples(slice.count.whole)];
    if (event.unit !== "samples") parts.push(formatWeight(slice.weight.whole, event));
    if (slice.states && slice.state < 0)
      parts.push(formatStates(slice.states.map((each) => each.whole)));
    if (slice.count.whole < event.samples) {
      parts.push(`${formatShare(ratio(slice.weight.whole, event.weight))} of all`);
    }
    if (!event.hasStacks) parts.push("recorded without stacks");
    byId("selected").textContent = parts.join(" · ");
  }

  #showMatched = memo(
    (
      /** @type {Stacks} */ stacks,
      /** @type {Slice} */ slice,
      /** @type {Scene["found"]} */ found,
    ) => {
      const shares = [slice.before, slice.weight].flatMap((measure) =>
        found && measure
          ? formatShare(ratio(stacks.totalWith(measure.sums, found), measure.whole))
          : [],
      );
      byId("matched").textContent = found && `${shares.join(" → ")} matched`;
    },
  );

  /** The frames are others then, so the zoom goes. @param {string} key */
  #toggle(key) {
    this.state.go({ [key]: this.state.get(key) ? "" : 1, zoom: "" });
  }

  #undo() {
    const keys = UNDONE_BY_ESCAPE.find((group) => group.some((key) => this.state.get(key))) ?? [];
    this.state.go(Object.fromEntries(keys.map((key) => [key, ""])));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (byId("help").hasAttribute("open") || event.target instanceof HTMLSelectElement) return;
    /** @param {Element | null} button */
    const press = (button) => () => /** @type {HTMLElement} */ (button).click();
    if (event.target === byId("search")) {
      const leave = press(document.querySelector("#tabs [aria-selected=true]"));
      const cancel = () => {
        this.state.go({ search: "" });
        leave();
      };
      handleKey(event, { Enter: leave, Escape: cancel });
      return;
    }
    handleKey(event, {
      ...Object.fromEntries([...byId("tabs").children].map((tab, i) => [i + 1, press(tab)])),
      "/": () => byId("search").focus(),
      "?": press(byId("show-help")),
      i: press(byId("invert")),
      n: press(byId("fold")),
      t: press(byId("theme")),
      Escape: () => this.#undo(),
    });
  }
}
