// Building the page. Strings only ever become text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function h(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

/**
 * Shades the part of an element that a fraction says.
 * @param {HTMLElement} element
 * @param {number} fraction
 */
export function shade(element, fraction) {
  element.classList.add("share");
  element.style.setProperty("--share", `${100 * (fraction || 0)}%`);
}

/**
 * Follows a drag that a pointerdown has begun.
 * @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} move sees only moves after the pointer has left its place
 * @param {() => void} [click] runs if it never does
 */
export function drag(down, move, click) {
  const target = /** @type {HTMLElement} */ (down.currentTarget);
  const over = new AbortController();
  const options = { signal: over.signal };
  let moved = false;
  target.setPointerCapture(down.pointerId);
  target.addEventListener("pointermove", (event) => {
    moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
    if (moved) move(event);
  }, options);
  target.addEventListener("pointerup", () => {
    over.abort();
    if (!moved) click?.();
  }, options);
  target.addEventListener("pointercancel", () => over.abort(), options);
}

/**
 * Shows lines of text beside the pointer, or hides them if there are none.
 * @param {MouseEvent} [event]
 * @param {(string | false | undefined)[]} [lines]
 */
export function tooltip(event, lines = []) {
  const tip = byId("tooltip");
  tip.hidden = !event || lines.length === 0;
  if (!event || tip.hidden) return;
  fill(tip, ...lines.map((line) => line && h("div", "", line)));
  const x = Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 6));
  const below = event.clientY + 18;
  const y = below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 10;
  tip.style.translate = `${x}px ${y}px`;
}
