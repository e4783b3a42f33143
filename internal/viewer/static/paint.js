// Colours and drawing that the canvases share.

/** @import {Func} from "./types.js" */
import { h } from "./dom.js";
import { ROW } from "./geometry.js";
import { state, update, watch } from "./state.js";

/** The theme's colours, as theme.css has them. */
export const colors = { paper: "", panel: "", raised: "", line: "", grid: "", ink: "", faint: "", accent: "", wash: "", bad: "", warn: "", event: "", tag: "" };

const FAMILY = getComputedStyle(document.documentElement).fontFamily;
export const FONT = `11px ${FAMILY}`;
export const BOLD = `600 11px ${FAMILY}`;

/** @type {Map<string, string>} */
const fills = new Map();
/** Turns colours into RGB, which a canvas takes faster. */
const mixer = /** @type {CanvasRenderingContext2D} */ (h("canvas", "").getContext("2d", { willReadFrequently: true }));

export function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const dark = state.theme ? state.theme === "dark" : system.matches;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    const style = getComputedStyle(document.documentElement);
    Object.assign(colors, Object.fromEntries(Object.keys(colors).map((name) => [name, style.getPropertyValue(`--${name}`)])));
    fills.clear();
    update({ dark });
  };
  system.addEventListener("change", apply);
  watch(["theme"], apply);
}

/**
 * Returns a number from 0 to 1.
 * @param {string} text
 */
function hash(text) {
  let sum = 2166136261;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 16777619);
  return (Math.imul(sum ^ (sum >>> 15), 2246822507) >>> 0) / 2 ** 32;
}

/**
 * Gives the program's own code warm colours and each other package a cool hue,
 * with a shade near it for each function. Red is left for losses.
 * @param {Func} func
 */
export function fillOf({ name, short, own }) {
  let fill = fills.get(name);
  if (!fill) {
    const hue = own ? 48 + (state.dark ? 30 : 45) * hash(name) : 120 + 165 * hash(short.split(/[.:(]/, 1)[0]) + 50 * hash(name);
    const lightness = (state.dark ? 0.42 : 0.8) + (own ? 0.03 : 0) + 0.07 * hash(`${name}.`);
    rectangle(mixer, `oklch(${lightness} ${own ? 0.105 : 0.065} ${hue})`, 0, 0, 1, 1);
    fill = `rgb(${mixer.getImageData(0, 0, 1, 1).data.slice(0, 3).join()})`;
    fills.set(name, fill);
  }
  return fill;
}

/** @param {Func} func */
export function swatch(func) {
  const element = h("i", "swatch");
  element.style.background = fillOf(func);
  return element;
}

/** A canvas that keeps its pixels sharp, and repaints at most once a frame. */
export class Surface {
  width = 0;
  height = 0;
  #due = false;

  /**
   * @param {HTMLElement} parent
   * @param {(context: CanvasRenderingContext2D) => void} paint
   * @param {() => void} [resized]
   */
  constructor(parent, paint, resized) {
    this.canvas = /** @type {HTMLCanvasElement} */ (parent.querySelector("canvas"));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.paint = paint;
    new ResizeObserver(() => {
      ({ clientWidth: this.width, clientHeight: this.height } = this.canvas);
      resized?.();
      this.repaint();
    }).observe(this.canvas);
  }

  repaint() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      const { canvas, context } = this;
      const [width, height] = [this.width, this.height].map((size) => Math.round(size * devicePixelRatio));
      if (!width || !height) return;
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      Object.assign(context, { font: FONT, textBaseline: "middle" });
      rectangle(context, colors.paper, 0, 0, this.width, this.height);
      this.paint(context);
    });
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string | CanvasPattern} fill
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
export function rectangle(context, fill, x, y, width, height) {
  context.fillStyle = fill;
  context.fillRect(x, y, width, height);
}

/** @type {Map<string, CanvasPattern>} */
const patterns = new Map();

/**
 * Lays diagonal stripes over a rectangle.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 * @param {[x: number, y: number, width: number, height: number]} area
 */
export function stripes(context, color, ...area) {
  let pattern = patterns.get(color);
  if (!pattern) {
    const tile = new OffscreenCanvas(8, 8);
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
    Object.assign(pen, { strokeStyle: color, lineWidth: 1.5, globalAlpha: 0.4 });
    pen.stroke(new Path2D("M-2 2 2-2M0 8 8 0M6 10 10 6"));
    pattern = /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
    patterns.set(color, pattern);
  }
  rectangle(context, pattern, ...area);
}

/** @type {Map<string, number>} */
const widths = new Map();

/**
 * Writes as much of a text as fits, and returns the width taken.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} [room]
 */
export function write(context, color, text, x, y, room = Infinity) {
  const ELLIPSIS = 10;
  let width = 0;
  let fitting = 0;
  let shown = text;
  for (const character of text) {
    const advance = widths.get(character) ?? context.measureText(character).width;
    widths.set(character, advance);
    width += advance;
    if (width <= room - ELLIPSIS) fitting += character.length;
    if (width > room) {
      shown = fitting > 1 ? `${text.slice(0, fitting)}…` : "";
      break;
    }
  }
  context.fillStyle = color;
  context.fillText(shown, x, y);
  return Math.min(width, room);
}

/**
 * Writes a function's name in its box, and a figure after it if there is room.
 * @param {CanvasRenderingContext2D} context
 * @param {Func} func
 * @param {() => string} figure
 * @param {number} x
 * @param {number} y the top of the box
 * @param {number} width
 */
export function label(context, { short }, figure, x, y, width) {
  if (width < 28) return;
  const room = width - 8;
  // In a narrow box, the end of a Go name says more than its package and type.
  const name = short.length * 6 > room ? short.replace(/^[\w/-]+\.(\(.*?\)\.)?(?=.)/, "") : short;
  const taken = write(context, colors.ink, name, x + 4, y + ROW / 2, room);
  if (room - taken < 56) return;
  const alpha = context.globalAlpha;
  context.globalAlpha *= 0.66;
  write(context, colors.ink, figure(), x + 11 + taken, y + ROW / 2, room - taken - 7);
  context.globalAlpha = alpha;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 * @param {number} x
 * @param {number} y the top of the box
 * @param {number} width
 */
export function outline(context, color, x, y, width) {
  Object.assign(context, { strokeStyle: color, lineWidth: 2 });
  context.strokeRect(x, y, Math.max(width, 2), ROW - 1);
}
