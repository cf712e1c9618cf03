/** Turn the wheel and the pointer into zooming, panning and clicks. Places are from 0 to 1. */

/**
 * @param {HTMLElement} surface
 * @param {object} on
 * @param {(factor: number, place: number) => void} on.zoom
 * @param {(share: number) => void} on.pan
 * @param {(event: PointerEvent) => void} on.click
 */
export function watchLanes(surface, on) {
  surface.addEventListener(
    "wheel",
    (event) => {
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      const scroller = /** @type {HTMLElement} */ (surface.closest(".lanes"));
      const scrolls = scroller.scrollHeight > scroller.clientHeight;
      if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
        on.pan(sideways / surface.clientWidth);
      } else if (event.ctrlKey || event.metaKey || !scrolls) {
        const turn = Math.max(Math.min(event.deltaY * (event.deltaMode ? 20 : 1), 40), -40);
        on.zoom(Math.exp(turn / 130), event.offsetX / surface.clientWidth);
      } else {
        return;
      }
      event.preventDefault();
    },
    { passive: false },
  );
  watchDrag(surface, {
    move: (_from, to, last) => on.pan(last - to),
    click: on.click,
  });
}

/**
 * @param {HTMLElement} surface
 * @param {object} on
 * @param {(from: number, to: number, last: number) => void} on.move
 * @param {(event: PointerEvent) => void} on.click
 */
export function watchDrag(surface, on) {
  const place = (/** @type {PointerEvent} */ event) => event.offsetX / surface.clientWidth;
  /** @type {{from: number, last: number, hasMoved: boolean} | null} */
  let drag = null;
  surface.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { from: place(event), last: place(event), hasMoved: false };
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag.hasMoved ||= Math.abs(place(event) - drag.from) * surface.clientWidth > 4;
    if (!drag.hasMoved) return;
    on.move(drag.from, place(event), drag.last);
    drag.last = place(event);
  });
  surface.addEventListener("pointerup", (event) => {
    if (drag && !drag.hasMoved) on.click(event);
    drag = null;
  });
  surface.addEventListener("pointercancel", () => {
    drag = null;
  });
}
