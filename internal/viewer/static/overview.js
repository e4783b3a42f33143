// The strip that shows the whole trace, and where the view is in it.

import { summary } from "./api.js";
import { byId, drag } from "./dom.js";
import { scale } from "./geometry.js";
import { setView, showAll } from "./navigate.js";
import { Surface, colors, rectangle, stripes } from "./paint.js";
import { state, watch } from "./state.js";

const surface = new Surface(byId("overview"), paint);
const toX = (/** @type {number} */ time) => scale({ start: 0, end: summary.end }, surface.width)(time);

/** The view's edges, kept far enough apart to see and to grab. */
function frame() {
  const [left, right] = [Math.max(toX(state.view.start), 0), Math.min(toX(state.view.end), surface.width)];
  const extra = Math.max(0, 4 - (right - left)) / 2;
  return [left - extra, right + extra];
}

/** @param {CanvasRenderingContext2D} context */
function paint(context) {
  const { width, height } = surface;
  const [left, right] = frame();
  const step = width / summary.density.length;
  const most = Math.max(...summary.density, 1);
  const area = new Path2D();
  summary.density.forEach((calls, i) => area.rect(i * step, height, step, calls && -Math.max(Math.sqrt(calls / most) * (height - 9), 1)));
  context.fillStyle = colors.faint;
  context.globalAlpha = 0.35;
  context.fill(area);
  context.globalAlpha = 1;
  for (const { start, end } of summary.lost) {
    const size = Math.max(toX(end) - toX(start), 2);
    stripes(context, colors.bad, toX(start), 0, size, height);
    rectangle(context, colors.bad, toX(start), height - 3, size, 3);
  }
  state.found?.density.forEach((hits, i) => hits && rectangle(context, colors.event, i * step, 0, Math.max(step, 2), 5));
  if (state.range) rectangle(context, colors.accent, toX(state.range.start), height - 3, Math.max(toX(state.range.end) - toX(state.range.start), 2), 3);
  rectangle(context, colors.wash, left, 0, right - left, height);
  Object.assign(context, { strokeStyle: colors.accent, lineWidth: 1.5 });
  context.strokeRect(left + 0.75, 0.75, right - left - 1.5, height - 1.5);
}

/**
 * A drag on the view's frame moves it, one elsewhere draws a new one, and a click centres it.
 * @param {PointerEvent} down
 */
function press(down) {
  const timeOf = (/** @type {PointerEvent} */ event) => (event.offsetX / surface.width) * summary.end;
  const { start, end } = state.view;
  const from = timeOf(down);
  const moveBy = (/** @type {number} */ ticks) => setView({ start: start + ticks, end: end + ticks });
  const grabbed = isOnFrame(down);
  drag(down, (event) => {
    const to = timeOf(event);
    if (grabbed) moveBy(to - from);
    else setView({ start: Math.min(from, to), end: Math.max(from, to) });
  }, () => moveBy(from - (start + end) / 2));
}

/** @param {PointerEvent} event */
function isOnFrame({ offsetX }) {
  const [left, right] = frame();
  return right - left < surface.width * 0.9 && offsetX > left - 3 && offsetX < right + 3;
}

export function startOverview() {
  const { canvas } = surface;
  canvas.addEventListener("pointerdown", press);
  canvas.addEventListener("pointermove", (event) => (canvas.style.cursor = isOnFrame(event) ? "grab" : ""));
  canvas.addEventListener("dblclick", showAll);
  watch(["view", "range", "found", "dark"], () => surface.repaint());
}
