// Numbers and names as the page shows them.

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {number} count */
function formatCount(count) {
  return GROUPED.format(count);
}

/** @param {number} count */
function formatSamples(count) {
  return `${formatCount(count)} ${count === 1 ? "sample" : "samples"}`;
}

/** @param {number} part @param {number} whole */
function ratio(part, whole) {
  return whole ? part / whole : 0;
}

/** @param {number} share */
function formatShare(share) {
  return `${(100 * share).toFixed(2)}%`;
}

/**
 * A change of cost, as a share of the costlier run. Shares alone would show all other code as
 * grown when one function gets faster.
 * @param {Profile} profile @param {number} before @param {number} after its share of each run
 */
function changeOfCost({ difference }, before, after) {
  const scale = difference?.scale ?? 1;
  return (after * scale - before) / Math.max(scale, 1);
}

/** @param {number} change of a share */
function formatChange(change) {
  const size = formatShare(Math.abs(change));
  return size === formatShare(0) ? size : (change < 0 ? "−" : "+") + size;
}

/** @param {number} time in nanoseconds */
function formatTime(time) {
  const power = clamp(Math.floor(Math.log10(time) / 3), 0, 3);
  const unit = time ? ["ns", "µs", "ms", "s"][power] : "s";
  return `${Number((time / 1000 ** power).toPrecision(4))} ${unit}`;
}

/** @param {number} weight @param {ProfileEvent} event */
function formatWeight(weight, event) {
  if (event.unit === "samples") return formatSamples(weight);
  return event.unit === "nanoseconds" ? formatTime(weight) : `${formatCount(weight)} events`;
}

/** What a thread does, in a wall-clock profile. */
const STATES = /** @type {const} */ (["running", "blocked", "preempted"]);
const STATE_LABELS = { running: "Running", blocked: "Blocked", preempted: "Preempted" };

/** @param {number[]} times by state */
function formatStates(times) {
  const whole = times.reduce((sum, time) => sum + time);
  return times
    .flatMap((time, i) => (time ? `${formatShare(time / whole)} ${STATES[i]}` : []))
    .join(", ");
}

/** @param {Profile} profile @param {number} id */
function shortName({ functions }, id) {
  return functions.shortName[id] || functions.name[id];
}

/** @param {Profile} profile @param {number} id of a function */
function moduleOf({ functions, modules }, id) {
  return modules[functions.module[id]];
}

/** @param {Profile} profile @param {number} id of a function */
function originOf(profile, id) {
  return moduleOf(profile, id).name + (profile.functions.inlined[id] ? " (inlined)" : "");
}

/** @param {ProfileThread} thread */
function threadLabel({ name, tid }) {
  return tid < 0 ? name : `${name} ${tid}`;
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

/** @param {number | string} a @param {number | string} b */
function compare(a, b) {
  return Number(a > b) - Number(a < b);
}
