// When each thread was sampled. Dragging over it selects a time, and a click selects a thread.

const LANE_HEIGHT = 21;
const AXIS_HEIGHT = 20;
const BAR_WIDTH = 3;
const STEPS_BY_KEY = 50;
const STATE_COLORS = ["activity", "blocked", "preempted"];

/**
 * The thread is -1 in the lane that sums the others.
 * @typedef {{thread: number, label: string, rows: Uint32Array, weight: number}} Lane
 */

/**
 * By thread, how many rows it has of an event, and their weight.
 * @param {Profile} profile @param {number} chosenEvent
 */
function measureThreads({ samples: { event, thread, weight }, threads }, chosenEvent) {
  const counts = new Uint32Array(threads.length);
  const weights = new Float64Array(threads.length);
  for (let row = 0; row < event.length; row++) {
    if (event[row] !== chosenEvent) continue;
    counts[thread[row]]++;
    weights[thread[row]] += weight[row];
  }
  return { counts, weights };
}

/**
 * A counting sort.
 * @param {Profile} profile @param {number} chosenEvent @param {Uint32Array} counts by thread
 */
function rowsByThread({ samples: { event, thread } }, chosenEvent, counts) {
  const rows = new Uint32Array(event.length);
  const next = Uint32Array.from(counts);
  accumulate(next);
  for (let row = 0; row < event.length; row++) {
    if (event[row] === chosenEvent) rows[--next[thread[row]]] = row;
  }
  return Array.from(next, (start, i) => rows.subarray(start, start + counts[i]));
}

/**
 * The busiest first.
 * @param {Profile} profile @param {number} event @param {string} process @returns {Lane[]}
 */
function findLanes(profile, event, process) {
  const { threads } = profile;
  const { counts, weights } = measureThreads(profile, event);
  return rowsByThread(profile, event, counts)
    .map((rows, thread) => ({
      thread,
      label: threadLabel(threads[thread]),
      rows,
      weight: weights[thread],
    }))
    .filter(({ rows, thread }) => rows.length && isInProcess(threads[thread].pid, process))
    .sort((a, b) => b.weight - a.weight);
}

/** @param {Float64Array} bars with a weight for each state */
function tallest(bars) {
  let most = 0;
  for (let i = 0; i < bars.length; i += STATES.length) {
    most = Math.max(most, bars[i] + bars[i + 1] + bars[i + 2]);
  }
  return most;
}

class Timeline {
  /** @type {Lane[]} */
  #lanes = [];
  /** @type {Slice | undefined} */
  #slice;
  /** The ends of a drag, in pixels. @type {{from: number, to: number} | undefined} */
  #drag;

  /** @param {Profile} profile @param {ProfileTime} time @param {State} state */
  constructor(profile, time, state) {
    const element = byId("timeline");
    this.profile = profile;
    this.time = time;
    this.hasWaits = profile.functions.state.some(Boolean);
    this.state = state;
    this.surface = new Surface(element, () => this.#draw());
    element.onpointerdown = (event) => this.#onPress(event);
    element.onpointermove = (event) => this.#onMove(event);
    element.onpointerup = (event) => this.#onRelease(event);
    element.onpointercancel = () => this.#endDrag();
    element.onkeydown = (event) => this.#onKey(event);
  }

  /** @param {Scene} scene */
  show({ slice }) {
    this.#slice = slice;
    this.#lanes = this.#lanesOf(slice.event, slice.process);
    this.surface.setExtent(AXIS_HEIGHT + this.#lanes.length * LANE_HEIGHT);
    this.#revealThread(slice.thread);
    this.#drawIfChanged(slice, document.documentElement.dataset.theme);
  }

  /** @type {(...inputs: unknown[]) => void} */
  #drawIfChanged = memo(() => this.#draw());

  #lanesOf = memo((/** @type {number} */ event, /** @type {string} */ process) => {
    const lanes = findLanes(this.profile, event, process);
    if (lanes.length < 2) return lanes;
    const weight = lanes.reduce((sum, lane) => sum + lane.weight, 0);
    // A thread has a lane for each of its names.
    const { size } = new Set(lanes.map((lane) => this.profile.threads[lane.thread].tid));
    const label = size > 1 ? `All ${formatCount(size)} threads` : "All";
    return [{ thread: -1, label, rows: new Uint32Array(), weight }, ...lanes];
  });

  #revealThread = memo((/** @type {number} */ thread) => {
    const y = this.#lanes.findIndex((lane) => lane.thread === thread) * LANE_HEIGHT;
    this.surface.reveal(y, y + AXIS_HEIGHT + LANE_HEIGHT);
  });

  /** The width of the labels. */
  get #left() {
    return Math.min(190, Math.round(this.surface.width / 3));
  }

  /** @param {number} tick */
  xOf(tick) {
    return this.#left + (tick / this.time.ticks) * (this.surface.width - this.#left);
  }

  /** @param {number} x */
  #tickAt(x) {
    const share = (x - this.#left) / (this.surface.width - this.#left);
    return Math.round(clamp(share, 0, 1) * this.time.ticks);
  }

  /** @param {number} y */
  #laneAt(y) {
    if (y < this.surface.top + AXIS_HEIGHT) return undefined;
    return this.#lanes[Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT)];
  }

  /**
   * For each bar, the weight in each state. A wait is spread over the bars that it lasted for.
   * @param {Lane} lane @param {number} ticksPerBar
   */
  #barsOf({ rows }, ticksPerBar) {
    const { time, weight } = this.profile.samples;
    const bars = this.#noBars(ticksPerBar);
    const whole = ticksPerBar * this.time.tick;
    for (let i = 0; i < rows.length; i++) {
      const row = rows[i];
      const state = this.hasWaits ? stateOf(this.profile, row) : 0;
      let bar = Math.floor(time[row] / ticksPerBar);
      let left = weight[row];
      if (state) {
        let room = ((time[row] % ticksPerBar) + 1) * this.time.tick;
        for (; bar && left > room; left -= room, room = whole) {
          bars[bar-- * STATES.length + state] += room;
        }
      }
      bars[bar * STATES.length + state] += left;
    }
    return bars;
  }

  /** @param {number} ticksPerBar */
  #noBars(ticksPerBar) {
    return new Float64Array(Math.ceil(this.time.ticks / ticksPerBar) * STATES.length);
  }

  /** With one or two samples in a bar, a thread that is always busy would look ragged. */
  #barCount() {
    const busiest = this.#lanes.find((lane) => lane.thread >= 0);
    const fewest = this.#slice?.states ? 240 : 60;
    const filled = Math.max((busiest?.rows.length ?? 0) / 8, fewest);
    return Math.min(filled, (this.surface.width - this.#left) / BAR_WIDTH);
  }

  /** Threads share one scale, so that they can be compared. */
  #chart = memo((/** @type {Lane[]} */ lanes, /** @type {number} */ ticksPerBar) => {
    const all = this.#noBars(ticksPerBar);
    const barsByThread = new Map([[-1, all]]);
    let peak = 0;
    for (const lane of lanes) {
      const bars = this.#barsOf(lane, ticksPerBar);
      for (let i = 0; i < bars.length; i++) all[i] += bars[i];
      peak = Math.max(peak, tallest(bars));
      // Those of thousands of idle threads would fill the memory, and are quick to make again.
      if (lane.rows.length > bars.length) barsByThread.set(lane.thread, bars);
    }
    if (this.#slice?.states) peak = ticksPerBar * this.time.tick;
    return { peak, barsByThread };
  });

  #draw() {
    const { surface } = this;
    surface.begin();
    if (!this.#slice || !surface.width) return;
    const first = Math.floor(surface.top / LANE_HEIGHT);
    const shown = this.#lanes.slice(first, first + Math.ceil(surface.height / LANE_HEIGHT) + 1);
    for (const [i, lane] of shown.entries()) {
      this.#drawLane(lane, AXIS_HEIGHT + (first + i) * LANE_HEIGHT, this.#slice.thread);
    }
    this.#drawAxis();
    const { from, to } = this.#draggedTicks() ?? this.#slice;
    if (to - from < this.time.ticks) this.#drawRange(this.xOf(from), this.xOf(to));
  }

  /** @param {Lane} lane @param {number} y @param {number} chosenThread */
  #drawLane(lane, y, chosenThread) {
    const { surface } = this;
    const ticksPerBar = Math.ceil(this.time.ticks / this.#barCount());
    const { peak, barsByThread } = this.#chart(this.#lanes, ticksPerBar);
    const bars = barsByThread.get(lane.thread) ?? this.#barsOf(lane, ticksPerBar);
    const most = lane.thread < 0 ? Math.min(tallest(bars), peak * (this.#lanes.length - 1)) : peak;
    const scale = (LANE_HEIGHT - 3) / most;
    const isChosen = chosenThread >= 0 && chosenThread === lane.thread;

    surface.fill(isChosen ? "wash" : "bar", 0, y, surface.width, LANE_HEIGHT - 1);
    surface.label(lane.label, 6, y + LANE_HEIGHT / 2, this.#left - 12);
    const isDim = chosenThread >= 0 && !isChosen;
    for (let bar = 0; bar * STATES.length < bars.length; bar++) {
      const x = Math.round(this.xOf(bar * ticksPerBar));
      const width = Math.round(this.xOf((bar + 1) * ticksPerBar)) - x;
      let bottom = y + LANE_HEIGHT - 1;
      for (const [state, color] of STATE_COLORS.entries()) {
        const weight = bars[bar * STATES.length + state];
        const height = Math.min(Math.max(state ? 0 : 1, weight * scale), bottom - y - 2);
        if (!weight) continue;
        bottom -= height;
        surface.fill(isDim ? "unknown" : color, x, bottom, width, height, isDim && state ? 0.4 : 1);
      }
    }
  }

  #drawAxis() {
    const { surface, time } = this;
    const { top, width } = surface;
    const duration = time.ticks * time.tick;
    const leastStep = (duration * 80) / (width - this.#left);
    const power = 10 ** Math.floor(Math.log10(leastStep));
    const step = power * ([1, 2, 5].find((n) => n * power >= leastStep) ?? 10);
    surface.fill("page", 0, top, width, AXIS_HEIGHT);
    surface.label("Drag to select a time", 6, top + 10, this.#left - 12, "faint");
    for (let at = 0; at < duration; at += step) {
      const x = Math.round(this.xOf(at / time.tick));
      surface.fill("rule", x, top + 3, 1, AXIS_HEIGHT - 3);
      surface.label(formatTime(at), x + 4, top + 10, width - x > 50 ? 76 : 0, "faint");
    }
  }

  /** @param {number} from @param {number} to in pixels */
  #drawRange(from, to) {
    const { surface } = this;
    const { top, width, height } = surface;
    surface.fill("page", this.#left, top + AXIS_HEIGHT, from - this.#left, height, 0.65);
    surface.fill("page", to, top + AXIS_HEIGHT, width - to, height, 0.65);
    surface.fill("wash", from, top, to - from, AXIS_HEIGHT);
    for (const x of [from, to]) surface.fill("accent", Math.round(x) - 1, top, 2, height);
  }

  /** Nothing, if the pointer has moved too little to mean it. */
  #draggedTicks() {
    if (!this.#drag || Math.abs(this.#drag.to - this.#drag.from) < 4) return undefined;
    const ends = [this.#tickAt(this.#drag.from), this.#tickAt(this.#drag.to)];
    const from = Math.min(...ends, this.time.ticks - 1);
    return { from, to: Math.max(...ends, from + 1) };
  }

  /** @param {PointerEvent} event */
  #onPress(event) {
    const { x } = this.surface.locate(event);
    const isOnScrollBar = x >= this.surface.width;
    if (event.button || isOnScrollBar) return;
    this.#drag = { from: x, to: x };
    this.surface.element.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const { x, y } = this.surface.locate(event);
    const lane = this.#laneAt(y);
    if (this.#drag) {
      this.#drag.to = x;
      this.#draw();
    }
    const range = this.#draggedTicks();
    if (range) {
      showTooltip(event, [formatRange(range, this.time)]);
    } else if (lane && this.#slice) {
      const weight = formatWeight(lane.weight, this.profile.events[this.#slice.event]);
      const at = formatTime(this.#tickAt(x) * this.time.tick);
      showTooltip(event, [lane.label, `${weight} in all`, x < this.#left ? "" : `At ${at}`]);
    } else {
      hideTooltip();
    }
  }

  /** @param {PointerEvent} event */
  #onRelease(event) {
    if (!this.#drag) return;
    const range = this.#draggedTicks();
    const thread = this.#laneAt(this.surface.locate(event).y)?.thread;
    this.#endDrag();
    if (range) this.#selectTime(range.from, range.to);
    else if (thread !== undefined) this.#selectThread(thread === this.#slice?.thread ? -1 : thread);
  }

  #endDrag() {
    this.#drag = undefined;
    this.#draw();
  }

  /** @param {number} from @param {number} to */
  #selectTime(from, to) {
    this.state.go({ from: from || "", to: to < this.time.ticks ? to : "" });
  }

  /** @param {number} thread */
  #selectThread(thread) {
    this.state.go({ thread: thread < 0 ? "" : thread });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!this.#slice) return;
    const { from, to, thread } = this.#slice;
    const { ticks } = this.time;
    const step = Math.ceil(ticks / STEPS_BY_KEY);
    const index = this.#lanes.findIndex((lane) => lane.thread === thread);
    /** @param {number} by */
    const move = (by) =>
      event.shiftKey
        ? this.#selectTime(from, clamp(to + by, from + 1, ticks))
        : this.#selectTime(clamp(from + by, 0, to - 1), to);
    handleKey(event, {
      ArrowLeft: () => move(-step),
      ArrowRight: () => move(step),
      ArrowUp: () => this.#selectThread(this.#lanes[index - 1]?.thread ?? -1),
      ArrowDown: () => this.#selectThread(this.#lanes[index + 1]?.thread ?? thread),
    });
  }
}

/** @param {{from: number, to: number}} range @param {ProfileTime} time */
function formatRange({ from, to }, { tick }) {
  return `${formatTime(from * tick)} to ${formatTime(to * tick)}`;
}
