// Making and finding elements. Strings only ever become text nodes.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} label @param {() => void} action */
function makeButton(label, action) {
  const button = make("button", "", label);
  button.onclick = action;
  return button;
}

/** @param {KeyboardEvent} event @param {Record<string, () => void>} actions by key */
function handleKey(event, actions) {
  const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
  if (isBrowsers || event.defaultPrevented || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}

/** @param {MouseEvent} at @param {string[]} lines */
function showTooltip(at, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => make("div", "", line)));
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.min(at.clientX + 12, innerWidth - width - 8);
  const y = at.clientY + height + 24 < innerHeight ? at.clientY + 18 : at.clientY - height - 10;
  tooltip.style.translate = `${Math.max(x, 0)}px ${Math.max(y, 0)}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
