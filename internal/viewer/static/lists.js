// The pieces that the side panel and the search results are made of.

/** @import {Child} from "./dom.js" */
/** @import {Func, Mark} from "./types.js" */
import { h } from "./dom.js";
import { count, markText } from "./format.js";
import { swatch } from "./paint.js";

/**
 * A line to click: a function, a mark or plain text, with a remark and a figure.
 * @param {Func | Mark | string} subject
 * @param {string | false} remark
 * @param {string} figure
 * @param {() => unknown} go
 */
export function item(subject, remark, figure, go) {
  const [icon, name, title] = typeof subject === "string" ? [null, subject, ""]
    : "short" in subject ? [swatch(subject), subject.short, subject.name]
      : [h("span", subject.tag ? "tag" : "event", subject.tag ? "●\u2002" : "◆\u2002"), markText(subject), markText(subject)];
  const button = h("button", "item", icon, h("span", "name", name), remark && h("span", "faint", remark), h("span", "figure", figure));
  button.title = title;
  button.addEventListener("click", go);
  return button;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const section = (title, ...children) => h("section", "", title && h("h3", "", title), ...children);

/**
 * A section that shows its first few items and offers the rest, or nothing if it has none.
 * @param {string} title
 * @param {HTMLElement[]} items
 * @param {number} [shown]
 */
export function list(title, items, shown = 8) {
  if (items.length <= shown + 1) return items.length > 0 && section(title, ...items);
  const more = h("button", "item faint", `${count(items.length - shown)} more`);
  more.addEventListener("click", () => more.replaceWith(...items.slice(shown)));
  return section(title, ...items.slice(0, shown), more);
}

/** @param {Func} func */
export const heading = (func) => [h("h2", "", swatch(func), func.short), h("p", "where", func.name !== func.short && h("div", "", func.name), func.where)];
