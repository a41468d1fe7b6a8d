// What the reader has chosen. It lives in the URL's fragment, for the back button and for links.

class State {
  #values = new URLSearchParams(location.hash.slice(1));
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    addEventListener("popstate", () => {
      // The theme is no step to go back from.
      const theme = this.get("theme");
      this.#values = new URLSearchParams(location.hash.slice(1));
      this.amend({ theme: theme || this.get("theme") });
    });
  }

  /** @param {string} key */
  get(key) {
    return this.#values.get(key) ?? "";
  }

  /**
   * A whole number below `limit`, or else `fallback`: anyone can edit a URL.
   * @param {string} key @param {number} limit @param {number} fallback
   */
  index(key, limit, fallback) {
    const text = this.get(key);
    return /^\d+$/.test(text) && Number(text) < limit ? Number(text) : fallback;
  }

  /** Takes a step that the back button undoes. "" unsets a key. @param {Changes} changes */
  go(changes) {
    const before = this.#values.toString();
    this.#apply(changes);
    if (this.#values.toString() === before) return;
    this.#onChange();
    history.pushState(null, "", `#${this.#values}`);
  }

  /** Changes the present step. @param {Changes} changes */
  amend(changes) {
    this.#apply(changes);
    this.#onChange();
    history.replaceState(null, "", `#${this.#values}`);
  }

  /** @param {Changes} changes */
  #apply(changes) {
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") this.#values.delete(key);
      else this.#values.set(key, String(value));
    }
  }
}

/** @typedef {Record<string, string | number>} Changes */

/**
 * Remembers the last result, so that a change of state recomputes only what depends on it.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result}
 */
function memo(compute) {
  /** @type {{inputs: Inputs, result: Result} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) {
      last = { inputs, result: compute(...inputs) };
    }
    return last.result;
  };
}
