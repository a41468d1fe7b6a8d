// A canvas that scrolls. It is only as large as what can be seen of it.

class Surface {
  #canvas = make("canvas");
  #content = make("div", "", this.#canvas);
  context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
  /** @type {Map<string, string>} */
  #colors = new Map();
  width = 0;
  height = 0;
  top = 0;

  /** @param {HTMLElement} element @param {() => void} draw */
  constructor(element, draw) {
    this.element = element;
    element.append(this.#content);
    element.addEventListener("scroll", draw);
    element.addEventListener("pointerleave", hideTooltip);
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(element);
  }

  /** @param {number} height of all that there is to scroll through */
  setExtent(height) {
    this.#content.style.height = `${height}px`;
  }

  /** Clears it, and returns a context in which y counts from the top of the extent. */
  begin() {
    const { element, context } = this;
    const scale = devicePixelRatio;
    this.width = element.clientWidth;
    this.height = element.clientHeight;
    this.top = element.scrollTop;
    this.#resize(this.width, this.height, scale);
    this.#colors.clear();
    context.setTransform(scale, 0, 0, scale, 0, -this.top * scale);
    context.clearRect(0, this.top, this.width, this.height);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
  }

  #resize = memo(
    (/** @type {number} */ width, /** @type {number} */ height, /** @type {number} */ scale) => {
      this.#canvas.width = width * scale;
      this.#canvas.height = height * scale;
      this.#canvas.style.width = `${width}px`;
      this.#canvas.style.height = `${height}px`;
    },
  );

  /** @param {string} name of a colour in the stylesheet */
  color(name) {
    const color =
      this.#colors.get(name) ?? getComputedStyle(this.element).getPropertyValue(`--${name}`);
    this.#colors.set(name, color);
    return color;
  }

  /**
   * @param {string} color @param {number} x @param {number} y
   * @param {number} width @param {number} height
   */
  fill(color, x, y, width, height, opacity = 1) {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = this.color(color);
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /**
   * Writes as much as fits.
   * @param {string} text @param {number} x @param {number} y @param {number} room
   */
  label(text, x, y, room, color = "text") {
    const { context } = this;
    const narrowestLetter = 3;
    let shown = text;
    let length = Math.min(text.length, Math.floor(room / narrowestLetter));
    while (length > 0) {
      shown = length < text.length ? `${text.slice(0, length)}…` : text;
      const { width } = context.measureText(shown);
      if (width <= room) break;
      length = Math.min(length - 1, Math.ceil((length * room) / width));
    }
    if (length < Math.min(2, text.length)) return;
    context.fillStyle = this.color(color);
    context.fillText(shown, x, y);
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top + this.element.scrollTop };
  }

  /** Scrolls as little as will show a band. @param {number} from @param {number} to */
  reveal(from, to) {
    const { element } = this;
    element.scrollTop = Math.min(from, Math.max(element.scrollTop, to - element.clientHeight));
  }
}
