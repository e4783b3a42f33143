// The keyboard, the buttons and the drawer under the timeline.

import { summary } from "./api.js";
import { byId, drag } from "./dom.js";
import { duration, instant } from "./format.js";
import { ROW } from "./geometry.js";
import { fit, pan, reveal, showAll } from "./navigate.js";
import { step } from "./search.js";
import { state, update, watch } from "./state.js";
import { zoomHere } from "./timeline-pointer.js";
import { scrollBy, scrollTo, surface } from "./timeline.js";

/** @param {string} tab */
const toggleTab = (tab) => update({ tab: state.tab === tab ? "none" : tab });
const toggleTheme = () => update({ theme: state.dark ? "light" : "dark" });
const toggleCompact = () => update({ compact: !state.compact, toggled: [], scroll: { lane: state.scroll.lane, offset: 0 } });
const showHelp = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();

function clear() {
  if (state.range) update({ range: null });
  else if (state.query) update({ query: "" });
  else update({ call: null, func: null });
}

/** Keys that act for as long as they are held, by their place on the keyboard. The argument is in seconds. */
const HELD = new Map(/** @type {[string, (seconds: number) => void][]} */ ([
  ["KeyW", (seconds) => zoomHere(Math.exp(-4 * seconds))],
  ["KeyS", (seconds) => zoomHere(Math.exp(4 * seconds))],
  ["KeyA", (seconds) => pan(-1.1 * seconds)],
  ["KeyD", (seconds) => pan(1.1 * seconds)],
]));

/** @type {Record<string, () => unknown>} */
const KEYS = {
  "+": () => zoomHere(1 / 2),
  "=": () => zoomHere(1 / 2),
  "-": () => zoomHere(2),
  ArrowLeft: () => pan(-0.1),
  ArrowRight: () => pan(0.1),
  ArrowUp: () => scrollBy(-3 * ROW),
  ArrowDown: () => scrollBy(3 * ROW),
  PageUp: () => scrollBy(-0.8 * surface.height),
  PageDown: () => scrollBy(0.8 * surface.height),
  Home: () => scrollTo(0),
  End: () => scrollTo(1),
  f: () => fit(state.details?.call ?? state.range ?? { start: 0, end: summary.end }),
  m: () => state.details && update({ range: { start: state.details.call.start, end: state.details.call.end } }),
  "[": () => state.details?.callers[0] && reveal(state.details.callers[0]),
  "]": () => state.details?.callees[0] && reveal(state.details.callees[0].longest),
  "/": () => byId("search").focus(),
  n: () => step("next"),
  N: () => step("previous"),
  c: toggleCompact,
  t: toggleTheme,
  0: showAll,
  1: () => toggleTab("functions"),
  2: () => toggleTab("flame"),
  "?": showHelp,
  Escape: clear,
};

/** @type {Set<string>} */
const held = new Set();

/** @param {string} code */
function hold(code) {
  const act = HELD.get(code);
  if (!act || held.has(code)) return;
  held.add(code);
  act(0.05); // so that a tap does something
  let before = performance.now();
  requestAnimationFrame(function frame() {
    if (!held.has(code)) return;
    const now = performance.now();
    act(Math.min(now - before, 100) / 1000);
    before = now;
    requestAnimationFrame(frame);
  });
}

/** @param {KeyboardEvent} event */
function keydown(event) {
  const target = /** @type {Element} */ (event.target);
  // AltGr, which some layouts need for brackets, comes as Ctrl with Alt.
  if (event.metaKey || event.ctrlKey !== event.altKey || target.closest("input, dialog")) return;
  if (/^(Arrow|Page|Home|End)/.test(event.key) && target.closest("#functions, aside")) return;
  const action = HELD.has(event.code) ? () => hold(event.code) : KEYS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function showDrawer() {
  const { tab, range, details, view, found } = state;
  for (const name of ["functions", "flame"]) {
    byId(name).hidden = tab !== name;
    byId(`tab-${name}`).ariaPressed = String(tab === name);
  }
  byId("drawer").classList.toggle("shut", tab === "none");
  const span = range ?? { start: Math.max(view.start, 0), end: Math.min(view.end, summary.end) };
  const width = Math.max(span.end - span.start, 0);
  const covered = range ? `Selected range: ${duration(width)} from ${instant(span.start, width / 100 + 1)}`
    : `${tab === "flame" ? `The ${duration(width)} in view` : "Whole trace"} · Shift-drag the timeline to select a range`;
  byId("range").textContent = (tab === "functions" && found?.functions.length ? "Matching the search · " : "") + covered;
  byId("unmark").hidden = !range;
  Object.assign(byId("scope"), { hidden: tab !== "flame" || !details, textContent: `Only ${summary.owner} ${details?.goroutine}`, ariaPressed: String(state.alone) });
}

export function startControls() {
  addEventListener("keydown", keydown);
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
  const buttons = {
    whole: showAll,
    compact: toggleCompact,
    theme: toggleTheme,
    help: showHelp,
    unmark: clear,
    scope: () => update({ alone: !state.alone }),
    "tab-functions": () => toggleTab("functions"),
    "tab-flame": () => toggleTab("flame"),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  byId("grip").addEventListener("pointerdown", (down) => drag(down, (event) => {
    byId("drawer").style.height = `${byId("left").getBoundingClientRect().bottom - event.clientY}px`;
    if (state.tab === "none") update({ tab: "functions" });
  }));
  watch(["tab", "range", "view", "details", "alone", "found"], showDrawer);
  watch(["compact"], () => (byId("compact").ariaPressed = String(state.compact)));
}
