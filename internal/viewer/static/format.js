// Figures as text, spelled as the terminal commands spell them.

/** @import {Mark} from "./types.js" */
import { summary } from "./api.js";

/** By trace.State. */
export const STATES = ["returned", "unwound by a panic or Goexit", "left by a tail call", "still open", "exit lost", "entry lost", "partly in a missing part"];
export const UNWOUND = 1;
export const RUNNING = 3;
export const NO_ENTRY = 5;

/** @param {number} state */
export const isComplete = (state) => state < RUNNING;

/** @param {number} value from 1 to 999 */
function threeDigits(value) {
  let point = 1;
  let scaled = value * 100;
  for (; scaled >= 999.5; scaled /= 10) point++;
  const digits = String(Math.round(scaled));
  return point < digits.length ? `${digits.slice(0, point)}.${digits.slice(point)}` : digits;
}

/** @param {number} value */
const twoPlaces = (value) => String(value).padStart(2, "0");

/**
 * @param {number} ticks
 * @returns {string}
 */
export function duration(ticks) {
  if (ticks < 0) return `-${duration(-ticks)}`;
  if (!summary.frequency) return `${Math.round(ticks)} ticks`;
  const s = ticks / summary.frequency;
  const whole = Math.round(s);
  const minutes = Math.round(s / 60);
  if (s === 0) return "0";
  if (s < 999.5e-9) return `${Math.round(s * 1e9)}ns`;
  if (s < 999.5e-6) return `${threeDigits(s * 1e6)}µs`;
  if (s < 999.5e-3) return `${threeDigits(s * 1e3)}ms`;
  if (s < 59.95) return `${threeDigits(s)}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m${twoPlaces(whole % 60)}s`;
  return `${Math.floor(minutes / 60)}h${twoPlaces(minutes % 60)}m`;
}

/**
 * Writes a time into the window, with the digits that tell apart times a step apart.
 * @param {number} ticks
 * @param {number} step
 */
export function instant(ticks, step) {
  if (!summary.frequency) return count(Math.round(ticks));
  if (ticks === 0) return "0";
  const s = ticks / summary.frequency;
  const size = Math.abs(s) * 1.000001;
  const [unit, digits] = size >= 1 ? ["s", 0] : size >= 1e-3 ? ["ms", 3] : size >= 1e-6 ? ["µs", 6] : ["ns", 9];
  const needed = Math.min(Math.ceil(-Math.log10(step / summary.frequency) - 1e-6), 9);
  return (s * 10 ** digits).toFixed(Math.max(needed - digits, 0)) + unit;
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en-US");

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const percent = (fraction) => `${(100 * (fraction || 0)).toFixed(1)}%`;

/**
 * Writes a call's length, or what is known of an incomplete one.
 * @param {{start: number, end: number, state: number}} call
 */
export function length({ start, end, state }) {
  if (isComplete(state)) return duration(end - start);
  return state === RUNNING ? `open ${duration(end - start)}` : STATES[state];
}

/** @param {Mark} mark */
export const markText = ({ name, data, tag }) => [name, data].filter(Boolean).join(tag ? "=" : ": ") || "(empty)";
