// Joins the parts: each change of state makes a scene, from which the chosen view is drawn.

/** @typedef {{title: string, element: HTMLElement, show(scene: Scene): void}} View */

class Page {
  state = new State(() => this.#show());
  /** @type {Map<string, View>} */
  views = new Map();

  /** @param {Profile} profile */
  constructor(profile) {
    const { state } = this;
    this.profile = profile;
    this.links = linkNodes(profile.stacks.depth);
    this.controls = new Controls(profile, state);
    this.timeline = profile.time && new Timeline(profile, profile.time, state);
    byId("timeline").hidden = !profile.time || !profile.events.length;
    this.#add("flame", new FlameGraph(profile, state, this.#scene()));
    this.#add("functions", new FunctionView(profile, state));
    if (profile.files.length > 1) this.#add("lines", new LineView(profile, state));
    if (profile.memory) this.#add("memory", makeMemoryView(profile.memory, state));
    if (profile.exceptions) this.#add("exceptions", makeExceptionView(profile.exceptions, state));
    this.#show();
    const quietly = { preventScroll: true, focusVisible: false };
    this.views.get(this.#chosen)?.element.focus(quietly);
  }

  /** @param {string} name @param {View} view */
  #add(name, view) {
    const tab = makeButton(view.title, () => {
      this.state.go({ view: name });
      view.element.focus({ preventScroll: true });
    });
    tab.id = `${name}-tab`;
    tab.role = "tab";
    byId("tabs").append(tab);
    this.views.set(name, view);
  }

  get #chosen() {
    const name = this.state.get("view");
    const isOnlyTrace = this.profile.exceptions && !this.profile.events.length;
    if (this.views.has(name)) return name;
    return isOnlyTrace ? "exceptions" : "flame";
  }

  #stacksOf = memo((/** @type {boolean} */ folds) => new Stacks(this.profile, this.links, folds));
  #sliceOf = memo((/** @type {ConstructorParameters<typeof Slice>} */ ...of) => new Slice(...of));
  #find = memo(findFunctions);

  /** @returns {Scene} */
  #scene() {
    const { profile, state } = this;
    const ticks = profile.time?.ticks ?? 1;
    const wallClock = profile.events.findIndex((each) => each.isWallClock);
    const event = state.index("event", profile.events.length, Math.max(wallClock, 0));
    const thread = state.index("thread", profile.threads.length, -1);
    const to = state.index("to", ticks, ticks);
    const from = state.index("from", to, 0);
    const doing = state.index("state", STATES.length, -1);
    return {
      stacks: this.#stacksOf(Boolean(state.get("fold"))),
      slice: this.#sliceOf(profile, event, state.get("process"), thread, from, to, doing),
      found: this.#find(profile, state.get("search")),
    };
  }

  #show() {
    const scene = this.#scene();
    const chosen = this.#chosen;
    const view = this.views.get(chosen);
    const isEmpty = !scene.slice.rows.length && !(view instanceof ReportView);
    hideTooltip();
    this.controls.show(scene, chosen);
    for (const name of this.views.keys()) {
      byId(`${name}-tab`).ariaSelected = String(name === chosen);
      byId(`${name}-view`).hidden = isEmpty || name !== chosen;
    }
    byId("empty").hidden = !isEmpty;
    byId("empty").textContent = this.profile.events.length
      ? "No samples pass the filters."
      : "The recording has no samples.";
    this.timeline?.show(scene);
    if (!isEmpty) view?.show(scene);
  }
}

async function start() {
  byId("empty").textContent = "Loading…";
  try {
    return new Page(await loadProfile());
  } catch (error) {
    byId("empty").textContent = `This page is damaged, or the browser is too old for it: ${error}`;
    throw error;
  }
}

/** Resolves to the page once it has been drawn. Tests and benchmarks wait for it. */
const ready = start();
