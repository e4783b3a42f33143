// Ways to move the view and the selection.

/** @import {Call, CallRef, Span} from "./types.js" */
import { remember } from "./address.js";
import { ask, between, summary } from "./api.js";
import { byId } from "./dom.js";
import { RULER, ROW } from "./geometry.js";
import { bounded, state, update } from "./state.js";

/** @param {Span} view */
export const setView = (view) => update({ view: bounded(view) });

/**
 * @param {number} factor above 1 to zoom out
 * @param {number} fraction how far across the screen the time that stays put is
 */
export function zoom(factor, fraction) {
  const { start, end } = state.view;
  const limited = bounded({ start, end: start + (end - start) * factor });
  const width = limited.end - limited.start;
  const left = start + (end - start - width) * fraction;
  setView({ start: left, end: left + width });
}

/** @param {number} screens */
export function pan(screens) {
  const { start, end } = state.view;
  setView({ start: start + (end - start) * screens, end: end + (end - start) * screens });
}

/**
 * Returns a view with some room around a span.
 * @param {Span} span
 */
export function around({ start, end }) {
  const room = (Math.min(end, summary.end) - Math.max(start, 0)) / 12 || (summary.frequency || 1e9) / 1e5;
  return bounded({ start: Math.max(start, 0) - room, end: end + room });
}

/** @param {Span} span */
export function fit(span) {
  remember();
  update({ view: around(span) });
}

export function showAll() {
  remember();
  update({ view: around({ start: 0, end: summary.end }), scroll: { lane: 0, offset: 0 } });
}

/**
 * Returns the change that unfolds a lane and brings one of its depths onto the screen.
 * @param {{lane: number, depth: number}} place
 */
export function scrolledTo({ lane, depth }) {
  const rows = Math.floor((byId("timeline").clientHeight - RULER) / ROW);
  const others = state.toggled.filter((index) => index !== lane);
  const offset = depth + 3 < rows ? 0 : Math.round(depth - rows / 2) * ROW;
  return { scroll: { lane, offset }, toggled: state.compact ? [...others, lane] : others };
}

/** @param {CallRef & {func: number}} call */
export const select = ({ lane, seq, func }) => update({ call: { lane, seq }, func });

/**
 * Selects a call and fills the screen with it, or with another span.
 * @param {Call} call
 * @param {Span} [span]
 */
export function jumpTo(call, span = call) {
  remember();
  update({ view: around(span), ...scrolledTo(call) });
  select(call);
}

/**
 * Selects a call, and moves the view only if the call cannot be made out in it.
 * @param {Call} call
 * @param {number} [at] a time that must be on the screen too
 */
export function reveal(call, at) {
  const { start, end } = state.view;
  const seen = Math.min(call.end, end) - Math.max(call.start, start);
  if (seen < (end - start) / 200 || (at !== undefined && (at < start || at > end))) return jumpTo(call);
  update(scrolledTo(call));
  select(call);
}

/**
 * Looks up a call and goes to it.
 * @param {CallRef} ref
 * @param {(call: Call) => void} [go]
 */
export async function follow({ lane, seq }, go = jumpTo) {
  const details = await ask("call", { lane, seq });
  if (details) go(details.call);
}

/**
 * Goes to the call that wrote an event, or to the event itself if none did.
 * @param {CallRef & {at: number}} mark
 */
export function followMark(mark) {
  if (mark.seq >= 0) return follow(mark, (call) => reveal(call, mark.at));
  return showLane(mark.lane, { start: mark.at, end: mark.at });
}

/**
 * @param {number} lane
 * @param {Span} span
 */
export function showLane(lane, span) {
  remember();
  update({ view: around(span), ...scrolledTo({ lane, depth: 0 }) });
}

/**
 * Goes to a function's slowest complete call in the selected range.
 * @param {number} func
 */
export async function jumpToSlowest(func) {
  const slowest = (await ask("histogram", { func, ...between(state.range) }))?.slowest[0];
  if (slowest) jumpTo(slowest);
  else update({ func, call: null });
}
