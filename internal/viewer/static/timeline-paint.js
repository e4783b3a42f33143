// Draws the timeline.

/** @import {Box, PlacedLane} from "./geometry.js" */
/** @import {scene} from "./timeline.js" */
/** @import {Span} from "./types.js" */
import { summary } from "./api.js";
import { NO_ENTRY, UNWOUND, count, duration, instant, isComplete, length, markText, plural, STATES } from "./format.js";
import { BRIEF_STRIP, MUTED_STRIP, ROW, RULER, SCROLLBAR, TITLE, rowOf, scale } from "./geometry.js";
import { BOLD, FONT, colors, fillOf, label, outline, rectangle, stripes, write } from "./paint.js";
import { state } from "./state.js";

/** @typedef {{context: CanvasRenderingContext2D, scene: typeof scene, width: number, height: number, toX: (time: number) => number}} Frame */

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Frame["scene"]} scene
 * @param {{width: number, height: number}} size
 */
export function paintTimeline(context, scene, { width, height }) {
  const frame = { context, scene, width, height, toX: scale(state.view, width) };
  const { times, step } = gridLines(width);
  for (const time of times) rectangle(context, colors.grid, Math.round(frame.toX(time)), 0, 1, height);
  for (const lane of scene.lanes) {
    const y = lane.top + scene.shift;
    if (y < height && y + lane.height > scene.top) paintLane(frame, lane, y);
  }
  paintBrief(frame);
  for (const span of scene.answer.lost) paintLoss(frame, span, scene.top, height - scene.top);
  paintEdges(frame);
  if (scene.loaded && scene.lanes.length === 0) {
    write(context, colors.faint, summary.calls ? "Nothing was recorded here. Press 0 for the whole trace." : "The trace holds no calls.", 16, scene.top + 28);
  }
  rectangle(context, colors.paper, 0, 0, width, scene.top);
  rectangle(context, colors.line, 0, scene.top - 1, width, 1);
  for (const time of times) {
    const x = Math.round(frame.toX(time));
    rectangle(context, colors.line, x, 6, 1, RULER - 6);
    write(context, colors.faint, instant(time, step), x + 5, RULER / 2 + 1);
  }
  paintMuted(frame);
  if (state.range) paintRange(frame, state.range);
  paintScrollbar(frame);
}

/**
 * Returns round times, far enough apart for their labels.
 * @param {number} width
 */
function gridLines(width) {
  const { start, end } = state.view;
  const unit = summary.frequency || 1;
  const least = Math.max(((end - start) * 105) / width / unit, summary.frequency ? 1e-9 : 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power * unit;
  const first = Math.max(Math.floor(start / step), 0);
  const times = Array.from({ length: Math.max(Math.ceil(end / step) - first, 0) }, (_, i) => (first + i) * step);
  return { times: times.filter((time) => time >= start), step };
}

/**
 * @param {Frame} frame
 * @param {PlacedLane} lane
 * @param {number} y
 */
function paintLane(frame, lane, y) {
  const { context, scene, toX, height } = frame;
  const rowY = (/** @type {number} */ depth) => y + rowOf(lane, depth).y;
  const shown = lane.boxes.filter((box) => box.depth < lane.depths && rowY(box.depth) < height && rowY(box.depth + 1) > scene.top && box.end >= state.view.start && box.start <= state.view.end);
  for (const box of shown) {
    if (box.depth < lane.tall) paintBox(frame, box, rowY(box.depth));
  }
  context.globalAlpha = 1;
  for (const box of shown) {
    const width = toX(box.end) - toX(box.start);
    if (box.depth >= lane.tall) {
      const fill = isComplete(box.state) ? fillOf(scene.answer.functions[box.func]) : colors.bad;
      rectangle(context, fill, toX(box.start), rowY(box.depth), Math.max(width, 1), rowOf(lane, box.depth).size);
    } else if (!isComplete(box.state) && width < 4) {
      paintLoneEnd(frame, box, rowY(box.depth), shown);
    }
  }
  for (const span of lane.lost) paintLoss(frame, span, y + TITLE, lane.height - TITLE);
  /** @type {[string, Span & {depth: number} | undefined][]} */
  const rings = [
    [colors.faint, shown.find((box) => box === scene.hovered)],
    [colors.ink, state.details?.call.lane === lane.index ? state.details.call : undefined],
  ];
  for (const [color, call] of rings) {
    if (call && rowY(call.depth) < y + lane.height) outline(context, color, toX(call.start), rowY(Math.min(call.depth, lane.tall)), toX(call.end) - toX(call.start));
  }
  // The title stays in sight while its lane does.
  paintTitle(frame, lane, Math.min(Math.max(y, scene.top - 4), y + lane.height - TITLE));
}

/**
 * @param {Frame} frame
 * @param {Box} box
 * @param {number} y
 */
function paintBox({ context, scene, toX, width }, box, y) {
  const func = scene.answer.functions[box.func];
  const x = Math.max(toX(box.start), 0);
  const full = Math.min(toX(box.end), width) - x;
  const drawn = full > 4 ? full - 1 : Math.max(full, 1);
  const dimmed = state.query.trim() && !func.sought;
  context.globalAlpha = dimmed ? 0.3 : box.count > 1 && !func.sought ? 0.8 : 1;
  rectangle(context, func.sought && full < 4 ? colors.accent : fillOf(func), x, y, drawn, ROW - 1);
  if (!isComplete(box.state)) stripes(context, state.dark ? colors.paper : colors.faint, x, y, drawn, ROW - 1);
  if (box.state === UNWOUND) rectangle(context, colors.bad, x + drawn - Math.min(drawn, 3), y, Math.min(drawn, 3), ROW - 1);
  context.globalAlpha = dimmed ? 0.55 : 1;
  if (box.count === 1) label(context, func, () => length(box), x, y, full);
}

/**
 * Draws an arrowhead that points to where the missing end of a call would be.
 * @param {Frame} frame
 * @param {Box} box
 * @param {number} y
 * @param {Box[]} neighbours
 */
function paintLoneEnd({ context, scene, toX }, box, y, neighbours) {
  const x = toX(box.start);
  const way = box.state === NO_ENTRY ? -1 : 1;
  context.fillStyle = colors.bad;
  context.fill(new Path2D(`M${x} ${y + 3}v${ROW - 7}l${7 * way} ${-(ROW - 7) / 2}z`));
  const ROOM = 240;
  const left = way < 0 ? x - ROOM : x;
  if (box.count > 1 || neighbours.some((other) => other !== box && other.depth === box.depth && toX(other.end) >= left && toX(other.start) <= left + ROOM)) return;
  context.textAlign = way < 0 ? "right" : "left";
  write(context, colors.bad, `${scene.answer.functions[box.func].short}: ${STATES[box.state]}`, x + 11 * way, y + ROW / 2, ROOM - 14);
  context.textAlign = "left";
}

/**
 * @param {Frame} frame
 * @param {PlacedLane} lane
 * @param {number} y
 */
function paintTitle({ context, toX, width }, lane, y) {
  const middle = y + 14;
  const chosen = state.call?.lane === lane.index;
  rectangle(context, colors.panel, 0, y + 4, width, TITLE - 5);
  rectangle(context, colors.line, 0, y + 3, width, 1);
  context.fillStyle = colors.faint;
  context.fill(new Path2D(lane.folded ? `M9 ${middle - 4}v8l5-4z` : `M7 ${middle - 2}h8l-4 5z`));
  const title = `${summary.owner} ${lane.id}`;
  context.font = BOLD;
  context.fillStyle = chosen ? colors.accent : colors.ink;
  context.fillText(title, 21, middle);
  const titleEnd = 30 + context.measureText(title).width;
  context.font = FONT;
  const marks = lane.marks.filter(({ at }) => at >= state.view.start && at <= state.view.end);
  const edge = (/** @type {number} */ i) => (i < marks.length ? toX(marks[i].at) - 8 : width - SCROLLBAR);
  write(context, colors.faint, lane.root, titleEnd, middle, edge(0) - titleEnd);
  marks.forEach((mark, i) => {
    const x = toX(mark.at);
    const color = mark.tag ? colors.tag : colors.event;
    // Under the title's text, a mark shrinks to a notch.
    if (x < titleEnd) return rectangle(context, color, x - 2, y + TITLE - 5, 4, 4);
    context.fillStyle = color;
    context.fill(new Path2D(mark.tag ? `M${x - 4} ${middle}a4 4 0 1 0 8 0a4 4 0 1 0-8 0` : `M${x} ${middle - 5}l5 5-5 5-5-5z`));
    if (edge(i + 1) - x > 40) write(context, color, markText(mark) + (mark.count > 1 ? ` +${count(mark.count - 1)}` : ""), x + 8, middle, edge(i + 1) - x - 8);
  });
}

/**
 * @param {Frame} frame
 * @param {Span} span
 * @param {number} y
 * @param {number} height
 */
function paintLoss({ context, toX }, span, y, height) {
  const x = toX(span.start);
  const width = Math.max(toX(span.end) - x, 2);
  stripes(context, colors.bad, x, y, width, height);
  for (const edge of [x, x + width - 1]) rectangle(context, colors.bad, edge, y, 1, height);
  if (width < 90) return;
  const left = Math.max(x, 0) + 5;
  rectangle(context, colors.bad, left, y + height - 20, 76, 16);
  write(context, colors.paper, "records lost", left + 6, y + height - 11.5);
}

/**
 * Greys what lies outside the window, and marks a crash.
 * @param {Frame} frame
 */
function paintEdges({ context, scene, toX, width, height }) {
  const end = toX(summary.end);
  context.globalAlpha = 0.12;
  rectangle(context, colors.faint, -20, scene.top, toX(0) + 20, height);
  rectangle(context, colors.faint, end, scene.top, width + 20 - end, height);
  context.globalAlpha = 1;
  if (!summary.crashed) return;
  rectangle(context, colors.bad, end, scene.top, 2, height);
  rectangle(context, colors.bad, end - 68, height - 20, 70, 16);
  write(context, colors.paper, "last record", end - 62, height - 11.5);
}

/**
 * Draws a tick for each of the goroutines that are too brief for a lane.
 * @param {Frame} frame
 */
function paintBrief({ context, scene, toX, width, height }) {
  const { brief } = scene.answer;
  if (brief.length === 0) return;
  const y = height - BRIEF_STRIP;
  rectangle(context, colors.panel, 0, y, width, BRIEF_STRIP);
  rectangle(context, colors.line, 0, y, width, 1);
  const total = brief.reduce((sum, slot) => sum + slot.count, 0);
  write(context, colors.faint, `${plural(total, summary.owner)} too brief for a lane at this zoom: click one to see it`, 21, y + 10, width - 30);
  context.globalAlpha = 0.6;
  for (const { start, end } of brief) rectangle(context, colors.accent, toX(start), y + 19, Math.max(toX(end) - toX(start), 1.5), 9);
  context.globalAlpha = 1;
}

/** @param {Frame} frame */
function paintMuted({ context, scene, toX }) {
  for (const band of scene.answer.muted) {
    const x = Math.max(toX(band.start), 0);
    const width = Math.max(toX(band.end) - x, 1);
    context.globalAlpha = 0.45;
    stripes(context, colors.warn, x, RULER, width, MUTED_STRIP - 2);
    context.globalAlpha = 1;
    rectangle(context, colors.warn, x, RULER, 1, MUTED_STRIP - 2);
    rectangle(context, colors.warn, x, RULER + MUTED_STRIP - 2, width, 1);
    if (width > 60) write(context, colors.ink, `${plural(band.count, "function")} muted: ${band.names.join(", ")}${band.count > band.names.length ? ", …" : ""}`, x + 6, RULER + 8, width - 10);
  }
}

/**
 * @param {Frame} frame
 * @param {Span} range
 */
function paintRange({ context, toX, width, height }, range) {
  const [left, right] = [toX(range.start), toX(range.end)];
  if (right < 0 || left > width) return;
  rectangle(context, colors.wash, left, 0, right - left, height);
  for (const x of [left, right]) rectangle(context, colors.accent, Math.round(x), 0, 1, height);
  const text = duration(range.end - range.start);
  const size = context.measureText(text).width + 14;
  const x = (Math.max(left, 0) + Math.min(right, width) - size) / 2;
  rectangle(context, colors.accent, x, 3, size, RULER - 6);
  write(context, colors.paper, text, x + 7, RULER / 2 + 0.5);
}

/**
 * The thumb goes by lanes, since the heights of those off the screen are unknown.
 * @param {Frame} frame
 */
function paintScrollbar({ context, scene, width, height }) {
  const { active, before } = scene.answer;
  const lanesAbove = (/** @type {number} */ y) => before + scene.lanes.reduce((sum, lane) => sum + Math.max(0, Math.min((y - scene.shift - lane.top) / lane.height, 1)), 0);
  const [first, last] = [lanesAbove(scene.top), lanesAbove(height)];
  if (last - first >= active) return;
  const track = height - scene.top - 4;
  const size = Math.max((track * (last - first)) / active, 28);
  context.fillStyle = colors.faint;
  context.globalAlpha = 0.6;
  context.beginPath();
  context.roundRect(width - SCROLLBAR + 2, scene.top + 2 + ((track - size) * first) / (active - (last - first)), SCROLLBAR - 4, size, 3);
  context.fill();
  context.globalAlpha = 1;
}
