// The flame graph of the selected range or, with none, of the view.

/** @import {Flame, FlameNode} from "./types.js" */
import { between, latest } from "./api.js";
import { byId, tooltip } from "./dom.js";
import { count, duration, percent, plural } from "./format.js";
import { ROW } from "./geometry.js";
import { follow } from "./navigate.js";
import { Surface, colors, fillOf, label, outline, rectangle, stripes, write } from "./paint.js";
import { debounced, state, update, watch } from "./state.js";

/** A canvas has a limit on its height. Zooming in to a node brings in the rows below it. */
const MAX_ROWS = 250;

/** @typedef {FlameNode & {left: number, depth: number, inner: number}} Placed */

const panel = byId("flame");
const surface = new Surface(panel, paint, arrange);
const askFlame = latest("flame");

/** @type {Flame | null} */
let flame = null;
/** @type {Placed[]} */
let nodes = [];
/** @type {{node: Placed, x: number, y: number, width: number}[]} */
let boxes = [];
/** @type {Placed | undefined} */
let hovered;
let asked = "";

async function load() {
  const query = { ...between(state.range ?? state.view), lane: state.alone ? state.call?.lane : null, q: state.query };
  if (state.tab !== "flame" || JSON.stringify(query) === asked) return;
  asked = JSON.stringify(query);
  panel.classList.add("busy");
  const answer = await askFlame(query);
  if (!answer) return;
  panel.classList.remove("busy");
  flame = answer;
  const root = { left: 0, depth: -1, inner: 0 };
  nodes = [];
  for (const node of answer.nodes) {
    const parent = nodes[node.parent] ?? root;
    nodes.push({ ...node, left: parent.left + parent.inner, depth: parent.depth + 1, inner: 0 });
    parent.inner += node.width;
  }
  arrange();
}

/** Works out the boxes for the path that the graph is zoomed to, as far as that path exists. */
function arrange() {
  let focus = -1;
  for (const func of state.focus) {
    const child = nodes.findIndex((node) => node.parent === focus && node.func === func);
    if (child < 0) break;
    focus = child;
  }
  const { left, width, depth } = nodes[focus] ?? { left: 0, width: flame?.width ?? 1, depth: 0 };
  const top = Math.max(depth - MAX_ROWS / 2, 0);
  const toX = (/** @type {number} */ ticks) => Math.max(0, Math.min((ticks - left) / width, 1)) * surface.width;
  boxes = nodes
    .map((node) => ({ node, x: toX(node.left), y: (node.depth - top + 1) * ROW + 3, width: toX(node.left + node.width) - toX(node.left) }))
    .filter((box) => box.width >= 0.4 && box.node.depth >= top && box.node.depth < top + MAX_ROWS);
  surface.canvas.style.height = `${boxes.reduce((most, box) => Math.max(most, box.y), ROW) + ROW + 3}px`;
  surface.repaint();
}

/** @param {CanvasRenderingContext2D} context */
function paint(context) {
  if (!flame) return;
  rectangle(context, colors.raised, 0, 3, surface.width, ROW - 1);
  const hint = state.focus.length > 0 ? "click here to zoom out" : "click to zoom in, double-click for the longest call";
  write(context, colors.faint, flame.width ? `${duration(flame.width)} in complete calls · ${hint}` : "No complete call here.", 4, 3 + ROW / 2, surface.width - 8);
  const dims = Object.values(flame.functions).some((func) => func.sought);
  for (const { node, x, y, width } of boxes) {
    const func = flame.functions[node.func];
    const drawn = width > 3 ? width - 1 : width;
    context.globalAlpha = dims && !func.sought ? 0.3 : node.depth < state.focus.length - 1 ? 0.55 : 1;
    rectangle(context, fillOf(func), x, y, drawn, ROW - 1);
    if (node.incomplete) stripes(context, state.dark ? colors.paper : colors.faint, x + (drawn * node.total) / node.width, y, drawn * (1 - node.total / node.width), ROW - 1);
    label(context, func, () => (node.count ? duration(node.total) : "incomplete"), x, y, width);
  }
  context.globalAlpha = 1;
  const box = boxes.find(({ node }) => node === hovered);
  if (box) outline(context, colors.ink, box.x, box.y, box.width);
}

/** @param {MouseEvent} event */
const nodeAt = ({ offsetX, offsetY }) => boxes.find(({ x, y, width }) => offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + ROW)?.node;

/** @param {MouseEvent} [event] */
function hover(event) {
  hovered = event && nodeAt(event);
  surface.canvas.style.cursor = hovered ? "pointer" : "";
  surface.repaint();
  if (!hovered || !flame) return tooltip();
  tooltip(event, [
    flame.functions[hovered.func].name,
    hovered.count > 0 && `${duration(hovered.total)} in ${plural(hovered.count, "call")}, ${percent(hovered.total / flame.width)} of the graph`,
    hovered.incomplete > 0 && `${count(hovered.incomplete)} incomplete, as wide as their complete callees`,
  ]);
}

export function startFlame() {
  const { canvas } = surface;
  /** @type {Placed | undefined} */
  let clicked;
  canvas.addEventListener("pointermove", hover);
  canvas.addEventListener("pointerleave", () => hover());
  canvas.addEventListener("click", (event) => {
    if (event.detail > 1) return; // the first click has moved the boxes
    clicked = nodeAt(event);
    const focus = [];
    for (let node = clicked; node; node = nodes[node.parent]) focus.push(node.func);
    update({ focus: focus.reverse() });
  });
  canvas.addEventListener("dblclick", () => clicked && follow(clicked));
  watch(["tab", "alone"], load);
  watch(["view", "range", "call", "query"], debounced(150, load));
  watch(["focus", "dark"], arrange);
}
