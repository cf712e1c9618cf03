/** Build DOM nodes from text, and update them in place. Nothing here parses markup. */

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, any>} Attributes */

const HANDLERS = ["onclick", "ondblclick", "onchange", "oninput", "onkeydown", "ontoggle"];
const SVG_TAGS = new Set(["svg", "path", "rect", "text", "line", "g", "circle", "title"]);
/** @type {WeakMap<Element, Node[]>} What an element goes back to after `showBriefly`. */
const covered = new WeakMap();
/** @type {WeakMap<HTMLSelectElement, HTMLSelectElement>} What an open select becomes once it closes. */
const postponed = new WeakMap();
const CAN_TELL_OPEN = CSS.supports("selector(:open)");

/**
 * An element. `tag` may carry classes, as in "span.badge". A `key` attribute identifies the
 * element to `patch`.
 * @param {string} tag
 * @param {Attributes | null} [attributes]
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = /** @type {any} */ (
    SVG_TAGS.has(name)
      ? document.createElementNS("http://www.w3.org/2000/svg", name)
      : document.createElement(name)
  );
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value == null || (value === false && !key.startsWith("aria-"))) continue;
    if (HANDLERS.includes(key)) element[key] = value;
    else if (key === "style") element.style.cssText = value;
    else if (key === "key") element.dataset.key = value;
    else element.setAttribute(key, value === true && !key.startsWith("aria-") ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  return /** @type {Leaf[]} */ (children.flat(3))
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/**
 * Make `parent` hold `children`, keeping the nodes that it can, so that a refresh disturbs neither
 * focus, scroll position, text selection nor an open `details` or `select`. An element with
 * `data-own` looks after itself: give it as a direct child, and it is left as it is.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  const sought = focused && parent.contains(focused) && placeOf(focused);
  reconcile(parent, nodes(children));
  if (!focused || !sought || focused.isConnected) return;
  // It was drawn again under another parent.
  const twin = [...parent.querySelectorAll(focused.localName)].find(
    (one) => placeOf(one) === sought,
  );
  /** @type {HTMLElement | undefined} */ (twin)?.focus({ preventScroll: true });
}

/** What tells a control from the others of a view. @param {Element} control */
function placeOf(control) {
  const key = control.closest("[data-key]")?.getAttribute("data-key");
  return key != null && `${key} ${labelOf(control)}`;
}

/** @param {any} node */
const labelOf = (node) => node.getAttribute("aria-label") ?? node.textContent;

/**
 * Show `text` in the place of an element's own for a moment, which no refresh cuts short.
 * @param {HTMLElement} element @param {string} text @param {number} milliseconds
 */
export function showBriefly(element, text, milliseconds) {
  if (covered.has(element)) return;
  covered.set(element, [...element.childNodes]);
  element.replaceChildren(text);
  setTimeout(() => {
    element.replaceChildren(...(covered.get(element) ?? []));
    covered.delete(element);
  }, milliseconds);
}

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return "text";
  if (node.hasAttribute("data-own")) return node;
  const kind = `${node.tagName} ${node.getAttribute("class")?.split(" ")[0]}`;
  return `${kind} ${node.getAttribute("data-key")}`;
}

/** @param {Element} parent @param {Node[]} wanted */
function reconcile(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const held = childWithFocus(parent);
  const alike = (held && spare.get(identity(held))) || [];
  const heir = held && heirOf(held, alike, wanted);
  if (heir) alike.splice(alike.indexOf(held), 1);
  const chosen = wanted.map((fresh) => {
    const old = held && fresh === heir ? held : spare.get(identity(fresh))?.shift();
    if (old && old !== fresh) update(old, fresh);
    return old ?? fresh;
  });
  for (const unused of spare.values()) for (const node of unused) node.remove();
  let next = parent.firstChild;
  for (const node of chosen) {
    // A node that is moved loses the focus, so the others move around that one.
    if (node === next || node === held) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * The new node with the focused one's label. Like nodes are otherwise paired in order, which would
 * put the focus on another button when one comes or goes.
 * @param {Node} held @param {Node[]} alike the old nodes of its identity @param {Node[]} wanted
 */
function heirOf(held, alike, wanted) {
  const own = identity(held);
  const candidates = wanted.filter((fresh) => identity(fresh) === own);
  if (alike.length < 2 && candidates.length < 2) return undefined;
  const label = labelOf(held);
  const isSame = (/** @type {Node} */ node) => labelOf(node) === label;
  return alike.filter(isSame).length === 1 ? candidates.find(isSame) : undefined;
}

/** @param {Element} parent @returns {ChildNode | null} */
function childWithFocus(parent) {
  let child = document.activeElement;
  while (child && child.parentNode !== parent) child = child.parentElement;
  return child;
}

/** @param {HTMLSelectElement} old @param {HTMLSelectElement} fresh */
function updateOptions(old, fresh) {
  // A change to an open list closes it, or moves another option under the pointer.
  if (CAN_TELL_OPEN && old.matches(":open")) {
    if (!postponed.has(old)) requestAnimationFrame(() => resumeOptions(old));
    postponed.set(old, fresh);
    return;
  }
  postponed.delete(old);
  const chosen = /** @type {HTMLOptionElement | null} */ (fresh.querySelector("[selected]"))?.value;
  reconcile(old, [...fresh.childNodes]);
  if (chosen !== undefined && old.value !== chosen) old.value = chosen;
}

/** @param {HTMLSelectElement} select */
function resumeOptions(select) {
  const fresh = postponed.get(select);
  if (!fresh) return;
  if (select.matches(":open")) return void requestAnimationFrame(() => resumeOptions(select));
  // The user may just have chosen, which outranks what was drawn before.
  const { value } = select;
  updateOptions(select, fresh);
  if ([...select.options].some((option) => option.value === value)) select.value = value;
}

/** @param {any} old @param {any} fresh */
function update(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const element = /** @type {any} */ (old);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") element.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) element[name] = fresh[name];
  if (old instanceof HTMLInputElement) {
    if (old.type === "checkbox" || old.type === "radio") old.checked = fresh.checked;
    else if (old.type === "range" ? !old.matches(":active") : old !== document.activeElement) {
      if (old.type !== "file") old.value = fresh.value;
    }
  }
  if (covered.has(old)) covered.set(old, [...fresh.childNodes]);
  else if (old instanceof HTMLSelectElement) updateOptions(old, fresh);
  else reconcile(old, [...fresh.childNodes]);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** A colour or font of the style sheet, for drawing on a canvas. @param {string} name */
export function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Size a canvas for the screen's pixel density, and clear it.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {string} url @param {string} name */
export function download(url, name) {
  h("a", { href: url, download: name }).click();
}
