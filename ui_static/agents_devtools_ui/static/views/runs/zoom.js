/** Which stretch of a run the waterfall shows, in percent of the whole. */

const NARROWEST = 1e-5;

export class Zoom {
  from = 0;
  size = 100;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Where a place of the whole run lies in the view. @param {number} percent */
  shown(percent) {
    return ((percent - this.from) / this.size) * 100;
  }

  /** @param {number} from @param {number} size */
  show(from, size) {
    this.size = Math.min(Math.max(size, NARROWEST), 100);
    this.from = Math.min(Math.max(from, 0), 100 - this.size);
    this.#onChange();
  }

  /** @param {number} factor @param {number} [pivot] the share of the view that stays in place */
  by(factor, pivot = 0.5) {
    this.show(this.from + this.size * (1 - factor) * pivot, this.size * factor);
  }

  /** @param {number} share of the view */
  pan(share) {
    this.show(this.from + this.size * share, this.size);
  }

  /** @param {WheelEvent} event @param {DOMRect} track */
  onWheel(event, track) {
    const sideways = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      const pivot = Math.min(Math.max((event.clientX - track.left) / track.width, 0), 1);
      this.by(
        Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 100, 0.4)),
        pivot,
      );
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      this.pan(sideways / track.width);
    } else return;
    event.preventDefault();
  }

  /** Whether it used the key. @param {string} key */
  onKey(key) {
    if (key === "w" || key === "+") this.by(0.6);
    else if (key === "s" || key === "-") this.by(1 / 0.6);
    else if (key === "a" || key === "d") this.pan(key === "a" ? -0.2 : 0.2);
    else if (key === "0") this.show(0, 100);
    else return false;
    return true;
  }
}
