// Keeps the view in the URL's fragment, so that it can be reloaded, shared and gone back to.

import { bounded, debounced, defaults, state, update, watch } from "./state.js";

function encode() {
  const { view, scroll, call, range } = state;
  const pair = (/** @type {number} */ a, /** @type {number} */ b) => `${Math.round(a)}_${Math.round(b)}`;
  const fields = {
    view: pair(view.start, view.end),
    scroll: pair(scroll.lane, scroll.offset),
    call: call && pair(call.lane, call.seq),
    func: state.func,
    range: range && pair(range.start, range.end),
    q: state.query,
    tab: state.tab === defaults.tab ? "" : state.tab,
    sort: state.sort === defaults.sort ? "" : state.sort,
    alone: state.alone ? 1 : "",
    focus: state.focus.join("_"),
    compact: state.compact ? 1 : "",
    toggled: state.toggled.join("_"),
    theme: state.theme,
  };
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== "");
  return `#${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

/** Takes the view from the URL. What makes no sense there keeps its default. */
function decode() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const numbers = (/** @type {string} */ key) => (fields.get(key)?.split("_") ?? []).filter((text) => /^-?\d{1,19}$/.test(text)).map(Number);
  const span = (/** @type {string} */ key) => {
    const [start, end] = numbers(key);
    return start <= end ? { start, end } : null;
  };
  const [lane = 0, offset = 0] = numbers("scroll");
  const [callLane, seq] = numbers("call");
  update({
    view: bounded(span("view") ?? defaults.view),
    scroll: { lane: Math.max(lane, 0), offset },
    call: seq >= 0 ? { lane: callLane, seq } : null,
    func: numbers("func")[0] ?? null,
    range: span("range"),
    query: fields.get("q") ?? "",
    tab: ["flame", "none"].find((tab) => tab === fields.get("tab")) ?? defaults.tab,
    sort: fields.get("sort") ?? defaults.sort,
    alone: fields.has("alone"),
    focus: numbers("focus"),
    compact: fields.has("compact"),
    toggled: numbers("toggled").filter((index) => index >= 0),
    theme: ["light", "dark"].find((theme) => theme === fields.get("theme")) ?? "",
  });
}

const save = () => history.replaceState(null, "", encode());

/** Makes the present view one that the browser's Back button returns to. */
export function remember() {
  save();
  history.pushState(null, "", encode());
}

export function startAddress() {
  decode();
  addEventListener("popstate", decode);
  watch(/** @type {(keyof typeof defaults)[]} */ (Object.keys(defaults)), debounced(150, save));
}
