// The flame graph, with its root at the top.

const FRAME_HEIGHT = 19;
/** In pixels. Neighbours that are narrower are drawn as one pale box. */
const NARROWEST_FRAME = 2;
const NARROWEST_LABELLED_FRAME = 34;
const STRIP_HEIGHT = 3;
const KIND_LABELS = {
  user: "User",
  inlined: "Inlined",
  kernel: "Kernel",
  jit: "JIT",
  cut: "Cut stack",
  unknown: "Unknown",
};
const WAIT_LABELS = { blocked: STATE_LABELS.blocked, preempted: STATE_LABELS.preempted };
const CHANGE_LABELS = { gained: "Costs more", lost: "Costs less", unknown: "The same" };

/** @typedef {{frame: Frame, x: number, width: number}} Box */

class FlameGraph {
  title = "Flame graph";
  /** What is drawn, by depth. @type {Box[][]} */
  boxes = [];
  /** @type {Uint8Array | null} */
  #found = null;
  /** @type {Frame | undefined} */
  #hovered;

  /** @param {Profile} profile @param {State} state @param {Scene} scene */
  constructor(profile, state, scene) {
    const element = byId("flame");
    this.profile = profile;
    this.state = state;
    this.element = element;
    this.surface = new Surface(element, () => this.#draw());
    this.tree = this.#treeOf(scene.stacks, scene.slice, false);
    this.zoomed = this.cursor = this.tree.root;
    element.onpointermove = (event) => this.#hover(this.#frameAt(event), event);
    element.onpointerleave = (event) => this.#hover(undefined, event);
    element.onclick = (event) => this.#zoomTo(this.#frameAt(event));
    element.onkeydown = (event) => this.#onKey(event);
    byId("unzoom").onclick = () => this.#zoomTo(this.tree.root);
    const labels = profile.difference ? CHANGE_LABELS : labelsOfKinds(profile);
    byId("legend").append(...Object.entries(labels).map(makeLegendEntry));
  }

  /** @param {Scene} scene */
  show({ stacks, slice, found }) {
    this.#found = found;
    this.tree = this.#treeOf(stacks, slice, Boolean(this.state.get("invert")));
    this.#enter(this.tree, this.state.get("zoom"));
    byId("unzoom").hidden = !this.zoomed.parent;
    this.#draw();
  }

  #treeOf = memo(
    (/** @type {Stacks} */ stacks, /** @type {Slice} */ slice, /** @type {boolean} */ isInverted) =>
      new FrameTree(this.profile, stacks, slice, isInverted),
  );

  #enter = memo((/** @type {FrameTree} */ tree, /** @type {string} */ path) => {
    this.zoomed = tree.find(path);
    this.#hovered = undefined;
    // Leave room for what it calls.
    const y = this.zoomed.depth * FRAME_HEIGHT;
    const room = this.element.clientHeight;
    this.surface.setExtent(y + room);
    this.surface.reveal(Math.max(0, y - 3 * FRAME_HEIGHT), y + 0.6 * room);
    this.#setCursor(this.zoomed);
  });

  #draw() {
    const { surface, zoomed } = this;
    surface.begin();
    if (!surface.width) return;
    const first = Math.floor(surface.top / FRAME_HEIGHT);
    const last = Math.ceil((surface.top + surface.height) / FRAME_HEIGHT);
    this.boxes = [];
    for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent) {
      this.boxes[frame.depth] = [{ frame, x: 0, width: surface.width }];
    }
    for (let depth = zoomed.depth; depth < last && this.boxes[depth].length; depth++) {
      this.boxes.push(
        this.boxes[depth].flatMap((box) => this.#layOutBelow(box, depth + 1 >= first)),
      );
    }
    for (const box of this.boxes.slice(first, last).flat()) this.#drawBox(box);
    this.#outline(this.#hovered, "text");
    if (this.cursor !== zoomed) this.#outline(this.cursor, "accent");
    // How deep it goes is found out by scrolling there.
    const goesOn = this.boxes[this.boxes.length - 1].length > 0;
    const extent = this.boxes.length * FRAME_HEIGHT + (goesOn ? 2 * surface.height : 0);
    surface.setExtent(Math.max(extent, surface.top + surface.height));
  }

  /** @param {Box} box @param {boolean} isVisible */
  #layOutBelow({ frame: parent }, isVisible) {
    const scale = ratio(this.surface.width, this.zoomed.size);
    /** @type {Box[]} */
    const boxes = [];
    let width = 0;
    for (const frame of this.tree.childrenOf(parent)) {
      const x = (frame.start - this.zoomed.start) * scale;
      if (frame.size * scale >= NARROWEST_FRAME)
        boxes.push({ frame, x, width: frame.size * scale });
      else if (isVisible && this.#found?.[frame.id]) this.#drawSliver(frame, x, "match");
      width += frame.size * scale;
    }
    if (isVisible)
      this.#drawCrowds(parent, boxes, (parent.start - this.zoomed.start) * scale, width);
    return boxes;
  }

  /** @param {Frame} frame @param {number} x @param {string} color */
  #drawSliver(frame, x, color) {
    this.surface.fill(color, x, frame.depth * FRAME_HEIGHT, 1, FRAME_HEIGHT - 1);
  }

  /**
   * Fills the gaps that narrow children leave, which would otherwise look like time in the parent.
   * @param {Frame} parent @param {Box[]} boxes @param {number} start @param {number} width
   */
  #drawCrowds(parent, boxes, start, width) {
    const y = (parent.depth + 1) * FRAME_HEIGHT;
    let x = start;
    for (const next of [...boxes, { x: start + width, width: 0 }]) {
      if (next.x - x > 0.5) this.surface.fill("unknown", x, y, next.x - x, FRAME_HEIGHT - 1, 0.5);
      x = next.x + next.width;
    }
  }

  /** @param {Box} box */
  #drawBox({ frame, x, width }) {
    const { surface } = this;
    const y = frame.depth * FRAME_HEIGHT;
    const left = Math.round(x);
    const inner = Math.max(1, Math.round(x + width) - left - (width > 3 ? 1 : 0));
    const fade = frame.depth < this.zoomed.depth ? 0.45 : 1;
    for (const [color, opacity] of this.#paintOf(frame)) {
      surface.fill(color, left, y, inner, FRAME_HEIGHT - 1, opacity * fade);
    }
    this.#drawWaits(frame, left + inner, inner);
    if (inner < NARROWEST_LABELLED_FRAME) return;
    surface.label(shortName(this.profile, frame.id), left + 4, y + FRAME_HEIGHT / 2, inner - 7);
  }

  /** @param {Frame} frame @returns {[color: string, opacity: number][]} */
  #paintOf(frame) {
    const { weight, before } = this.tree.slice;
    if (this.#found?.[frame.id]) return [["match", 1]];
    const fade = this.#found ? 0.45 : 1;
    if (before) {
      const was = this.tree.share(frame, before);
      const change = changeOfCost(this.profile, was, this.tree.share(frame, weight));
      return [
        ["unknown", 0.7 * fade],
        [change < 0 ? "lost" : "gained", strength(change) * fade],
      ];
    }
    const { kind } = moduleOf(this.profile, frame.id);
    const isInlined = kind === "user" && this.profile.functions.inlined[frame.id];
    // A shade for each function sets neighbours apart.
    const shade = 1 - 0.25 * ((frame.id * 0.618) % 1);
    const state = this.profile.functions.state[frame.id];
    if (kind === "wait") return [[state ? STATES[state] : "unknown", fade]];
    return [[isInlined ? "inlined" : kind, shade * fade]];
  }

  /**
   * A strip along a frame shows how much of it is waiting.
   * @param {Frame} frame @param {number} right @param {number} width
   */
  #drawWaits(frame, right, width) {
    const { states, before } = this.tree.slice;
    if (!states || before || this.#found) return;
    const y = (frame.depth + 1) * FRAME_HEIGHT - 1 - STRIP_HEIGHT;
    let x = right;
    for (let state = STATES.length - 1; state; state--) {
      const part = width * ratio(this.tree.amount(frame, states[state]), frame.size);
      x -= part;
      this.surface.fill(STATES[state], x, y, part, STRIP_HEIGHT);
    }
  }

  /** @param {Frame | undefined} frame @param {string} color */
  #outline(frame, color) {
    const box = frame && this.boxes[frame.depth]?.find((each) => each.frame === frame);
    if (!box) return;
    const { context } = this.surface;
    context.strokeStyle = this.surface.color(color);
    context.lineWidth = 2;
    context.strokeRect(box.x + 1, box.frame.depth * FRAME_HEIGHT, box.width - 2, FRAME_HEIGHT - 1);
  }

  /** Its name, origin and size. @param {Frame} frame */
  #describe(frame) {
    const { profile, tree } = this;
    const { weight, count, before, event } = tree.slice;
    const share = tree.share(frame, weight);
    const lines = [profile.functions.name[frame.id]];
    if (frame.id) lines.push(originOf(profile, frame.id));
    if (before) {
      const was = tree.share(frame, before);
      const change = formatChange(changeOfCost(profile, was, share));
      const shares = `${formatShare(was)} → ${formatShare(share)}`;
      return [...lines, `share ${shares} · cost ${change} of the run`];
    }
    const amount = formatWeight(tree.amount(frame, weight), profile.events[event]);
    const samples = formatSamples(tree.amount(frame, count));
    const states = tree.slice.states?.map((state) => tree.amount(frame, state));
    const parts = [
      formatShare(share),
      states ? amount : samples,
      states ? formatStates(states) : amount,
    ];
    return [...lines, [...new Set(parts)].join(" · ")];
  }

  /** @param {MouseEvent} event */
  #frameAt(event) {
    const { x, y } = this.surface.locate(event);
    const row = this.boxes[Math.floor(y / FRAME_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.frame;
  }

  /** @param {Frame | undefined} frame @param {MouseEvent} event */
  #hover(frame, event) {
    if (frame) showTooltip(event, this.#describe(frame));
    else hideTooltip();
    if (frame === this.#hovered) return;
    this.#hovered = frame;
    this.element.style.cursor = frame ? "pointer" : "";
    this.#draw();
  }

  /** @param {Frame | null | undefined} frame */
  #zoomTo(frame) {
    if (frame) this.state.go({ zoom: frame.path });
  }

  /** @param {Frame} frame */
  #setCursor(frame) {
    this.cursor = frame;
    // The numbers go first, as a name may be too long to show.
    const lines = this.#describe(frame);
    byId("status").textContent = [lines.pop(), ...lines].join(" · ");
  }

  /** @param {Frame | null | undefined} frame */
  #moveCursor(frame) {
    if (!frame) return;
    this.#setCursor(frame);
    this.surface.setExtent(frame.depth * FRAME_HEIGHT + this.surface.height);
    this.surface.reveal((frame.depth - 1) * FRAME_HEIGHT, (frame.depth + 2) * FRAME_HEIGHT);
    this.#draw();
  }

  /** Above the zoomed frame there is only one way down. @param {Frame} from */
  #stepDown(from) {
    const isAbove = from.depth < this.zoomed.depth;
    return isAbove ? this.boxes[from.depth + 1][0].frame : this.tree.widestChild(from);
  }

  /** @param {Frame} from */
  #descend(from) {
    let frame = from;
    for (let next = this.#stepDown(frame); next; next = this.#stepDown(frame)) frame = next;
    return frame;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { cursor } = this;
    const row = this.boxes[cursor.depth] ?? [];
    const index = row.findIndex((box) => box.frame === cursor);
    handleKey(event, {
      ArrowLeft: () => this.#moveCursor(row[index - 1]?.frame),
      ArrowRight: () => this.#moveCursor(row[index + 1]?.frame),
      ArrowUp: () => this.#moveCursor(cursor.parent),
      ArrowDown: () => this.#moveCursor(this.#stepDown(cursor)),
      Home: () => this.#moveCursor(this.tree.root),
      End: () => this.#moveCursor(this.#descend(cursor)),
      Enter: () => this.#zoomTo(cursor),
      Backspace: () => this.#zoomTo(this.zoomed.parent),
      f: () => {
        this.state.go({ view: "functions", function: (this.#hovered ?? cursor).id || "" });
        byId("functions").focus();
      },
    });
  }
}

/** Only those that the profile has. @param {Profile} profile */
function labelsOfKinds({ modules, functions }) {
  /** @type {Set<string>} */
  const kinds = new Set(modules.slice(1).map((module) => module.kind));
  if (functions.inlined.includes(1)) kinds.add("inlined");
  const labels = Object.entries(KIND_LABELS).filter(([kind]) => kinds.has(kind));
  return { ...Object.fromEntries(labels), ...(kinds.has("wait") && WAIT_LABELS) };
}

/** @param {[color: string, label: string]} entry */
function makeLegendEntry([color, label]) {
  const swatch = make("i");
  swatch.style.background = `var(--${color})`;
  return make("span", "", swatch, label);
}
