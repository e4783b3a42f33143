// The state of the view, and who to tell when it changes.

/** @import {Account, CallRef, Details, Found, Span} from "./types.js" */
import { summary } from "./api.js";

/** What the URL holds. */
export const defaults = {
  /** @type {Span} */
  view: { start: 0, end: summary.end },
  /** The title of this lane is `offset` pixels above the top of the screen. */
  scroll: { lane: 0, offset: 0 },
  call: /** @type {CallRef | null} */ (null),
  func: /** @type {number | null} */ (null),
  range: /** @type {Span | null} */ (null),
  query: "",
  tab: "functions",
  sort: "-total",
  /** Whether the flame graph keeps to the goroutine of the selected call. */
  alone: false,
  /** The functions on the path that the flame graph is zoomed to. */
  focus: /** @type {number[]} */ ([]),
  compact: false,
  /** The lanes that are folded, or unfolded if the view is compact. */
  toggled: /** @type {number[]} */ ([]),
  /** Empty to follow the system. */
  theme: "",
};

export const state = {
  ...defaults,
  dark: false,
  // Answers that several parts of the page show.
  details: /** @type {Details | null} */ (null),
  account: /** @type {Account | null} */ (null),
  found: /** @type {Found | null} */ (null),
};

/** @typedef {keyof typeof state} Key */

/** @type {{keys: Key[], react: () => unknown}[]} */
const watchers = [];

/**
 * Calls react now, and whenever one of keys has changed.
 * @param {Key[]} keys
 * @param {() => unknown} react
 */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

/** @param {Partial<typeof state>} change */
export function update(change) {
  const keys = /** @type {Key[]} */ (Object.keys(change));
  const isSetting = (/** @type {Key} */ key) => key in defaults;
  const changed = keys.filter((key) => isSetting(key) ? JSON.stringify(state[key]) !== JSON.stringify(change[key]) : state[key] !== change[key]);
  Object.assign(state, change);
  for (const watcher of watchers) {
    if (watcher.keys.some((key) => changed.includes(key))) watcher.react();
  }
}

/**
 * Returns a function that runs work once it has not been called for a while.
 * @param {number} milliseconds
 * @param {() => unknown} work
 */
export function debounced(milliseconds, work) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

/**
 * Keeps a view over the trace, and no narrower than a few ticks.
 * @param {Span} view
 * @returns {Span}
 */
export function bounded({ start, end }) {
  const margin = summary.end / 50;
  const narrowest = Math.max(20, (summary.frequency || 1e9) / 5e7, Math.abs(end) * 2 ** -44);
  const width = Math.max(Math.min(end - start, summary.end + 2 * margin), narrowest);
  const left = Math.max(Math.min((start + end - width) / 2, summary.end + margin - width), -margin);
  return { start: left, end: left + width };
}
