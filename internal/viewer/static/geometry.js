// Where things stand on the timeline, in CSS pixels.

/** @import {Lane, Span} from "./types.js" */

export const ROW = 19;
export const RULER = 24;
export const MUTED_STRIP = 17;
export const BRIEF_STRIP = 30;
export const SCROLLBAR = 10;
/** A lane's title row, with the gap above it. */
export const TITLE = 25;

/** @typedef {Span & {depth: number, func: number, seq: number, count: number, state: number}} Box */
/** @typedef {Omit<Lane, "boxes"> & {boxes: Box[], top: number, height: number}} PlacedLane */

/**
 * Unpacks lanes, and stacks them from a top of 0.
 * @param {Lane[]} lanes
 * @returns {PlacedLane[]}
 */
export function stack(lanes) {
  let top = 0;
  return lanes.map((lane) => {
    const boxes = [];
    for (let i = 0; i < lane.boxes.length; i += 7) {
      const [start, ticks, depth, func, seq, count, state] = lane.boxes.slice(i, i + 7);
      boxes.push({ start, end: start + ticks, depth, func, seq, count, state });
    }
    const height = TITLE + ROW * (lane.folded ? Math.min(lane.depths, 1) : Math.min(lane.depths, lane.tall + 1));
    top += height;
    return { ...lane, boxes, top: top - height, height };
  });
}

/**
 * Returns where a depth stands under its lane's title. The depths that hold only hairlines share a row.
 * @param {PlacedLane} lane
 * @param {number} depth
 */
export function rowOf({ tall, depths }, depth) {
  if (depth < tall) return { y: TITLE + depth * ROW, size: ROW - 1 };
  const size = (ROW - 1) / Math.max(depths - tall, 3);
  return { y: TITLE + tall * ROW + (depth - tall) * size, size };
}

/**
 * Returns the function from times to pixels. It stops a little outside the
 * screen, since a canvas draws huge shapes badly.
 * @param {Span} view
 * @param {number} width
 */
export function scale({ start, end }, width) {
  const factor = width / (end - start);
  return (/** @type {number} */ time) => Math.max(-20, Math.min((time - start) * factor, width + 20));
}
