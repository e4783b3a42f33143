// The mouse on the timeline.

/** @import {Target} from "./timeline.js" */
import { summary } from "./api.js";
import { drag, tooltip } from "./dom.js";
import { STATES, count, duration, instant, isComplete, length, markText, plural } from "./format.js";
import { ROW, RULER, SCROLLBAR } from "./geometry.js";
import { fit, follow, followMark, pan, select, showLane, zoom } from "./navigate.js";
import { state, update } from "./state.js";
import { scene, scrollBy, scrollTo, surface, targetAt } from "./timeline.js";

/** @type {{x: number, y: number} | null} */
let pointer = null;

/**
 * Zooms at the pointer or, if that is elsewhere, at the selected call or the middle.
 * @param {number} factor
 */
export function zoomHere(factor) {
  const { view, details } = state;
  const selected = details ? ((details.call.start + details.call.end) / 2 - view.start) / (view.end - view.start) : -1;
  if (pointer) scrollBy(0, Math.max(pointer.y, scene.top));
  tooltip();
  zoom(factor, pointer ? pointer.x / surface.width : selected >= 0 && selected <= 1 ? selected : 0.5);
}

/** @param {number} x */
function timeAt(x) {
  const { start, end } = state.view;
  return Math.round(Math.max(0, Math.min(start + ((end - start) * x) / surface.width, summary.end)));
}

/** @param {Target} target */
function describe({ box, mark, muted, brief, lost }) {
  if (brief) return [plural(brief.count, summary.owner), `Click for the longest: ${duration(brief.end - brief.start)}`];
  if (muted) return [`${plural(muted.count, "function")} muted`, ...muted.names, muted.count > muted.names.length && "and more", "Their calls here are not in the trace."];
  if (mark) {
    const at = instant(mark.at, (state.view.end - state.view.start) / surface.width);
    return [markText(mark), `${mark.tag ? "Tag" : "Event"} at ${at}`, mark.count > 1 && `and ${count(mark.count - 1)} more: zoom in to see them`];
  }
  const loss = lost && "Records were lost here, so calls may be missing.";
  if (!box) return loss ? [loss] : [];
  const func = scene.answer.functions[box.func];
  if (box.count > 1) return [`${plural(box.count, isComplete(box.state) ? "call" : "incomplete call")} in ${duration(box.end - box.start)}`, `Among them ${func.short}`, loss];
  return [`${length(box)} · ${func.short}`, func.name !== func.short && func.name, box.state > 0 && (isComplete(box.state) ? STATES[box.state] : "Incomplete: in no latency figure"), loss];
}

/** @param {PointerEvent} event */
function hover(event) {
  pointer = { x: event.offsetX, y: event.offsetY };
  if (event.buttons) return tooltip();
  const target = targetAt(pointer.x, pointer.y);
  surface.canvas.style.cursor = pointer.y < RULER || event.shiftKey ? "col-resize" : target.box || target.title || target.brief ? "pointer" : "default";
  tooltip(event, describe(target));
  if (scene.hovered === target.box) return;
  scene.hovered = target.box;
  surface.repaint();
}

/** @param {Target} target */
function click({ lane, box, mark, brief, title }) {
  if (brief) return showLane(brief.lane, brief);
  if (mark) return followMark(mark);
  if (lane && box) return select({ lane: lane.index, seq: box.seq, func: box.func });
  if (!lane || !title) return update({ call: null, func: null });
  const others = state.toggled.filter((index) => index !== lane.index);
  const offset = Math.min(scene.top - scene.shift - lane.top, 0);
  return update({ scroll: { lane: lane.index, offset }, toggled: others.length < state.toggled.length ? others : [...others, lane.index] });
}

/** @param {PointerEvent} down */
function press(down) {
  if (down.button !== 0) return;
  let { offsetX: x, offsetY: y } = down;
  if (y < RULER || down.shiftKey) {
    const from = timeAt(x);
    const mark = (/** @type {number} */ to) => update({ range: { start: Math.min(from, to), end: Math.max(from, to) } });
    drag(down, (event) => mark(timeAt(event.offsetX)), () => update({ range: null }));
  } else if (x > surface.width - SCROLLBAR) {
    const scroll = (/** @type {PointerEvent} */ event) => scrollTo((event.offsetY - scene.top) / (surface.height - scene.top));
    drag(down, scroll, () => scroll(down));
  } else {
    drag(down, (event) => {
      surface.canvas.style.cursor = "grabbing";
      scrollBy(y - event.offsetY, Math.max(y, scene.top));
      pan((x - event.offsetX) / surface.width);
      ({ offsetX: x, offsetY: y } = event);
    }, () => click(targetAt(x, y)));
  }
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  tooltip();
  pointer = { x: event.offsetX, y: event.offsetY };
  const unit = [1, ROW, surface.height][event.deltaMode];
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  // A pinch comes as many small steps with Ctrl, and a wheel as few large ones.
  if (event.ctrlKey || event.metaKey || pointer.y < RULER) zoomHere(Math.exp(Math.max(-40, Math.min(dy, 40)) / 100));
  else if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) pan((dx || dy) / surface.width);
  else scrollBy(dy);
}

export function startPointer() {
  const { canvas } = surface;
  canvas.addEventListener("pointerdown", press);
  canvas.addEventListener("pointermove", hover);
  canvas.addEventListener("wheel", wheel, { passive: false });
  canvas.addEventListener("dblclick", (event) => {
    const { lane, box } = targetAt(event.offsetX, event.offsetY);
    if (!lane || !box) return;
    scrollBy(0, event.offsetY);
    void follow({ lane: lane.index, seq: box.seq }, fit);
  });
  canvas.addEventListener("pointerleave", () => {
    pointer = null;
    scene.hovered = undefined;
    tooltip();
    surface.repaint();
  });
}
