// The timeline's lanes: fetching them, scrolling them, and what is under a point.

/** @import {Box, PlacedLane} from "./geometry.js" */
/** @import {Brief, Mark, MutedBand, Timeline} from "./types.js" */
import { ask, between, summary } from "./api.js";
import { byId } from "./dom.js";
import { BRIEF_STRIP, MUTED_STRIP, ROW, RULER, TITLE, scale, stack } from "./geometry.js";
import { Surface } from "./paint.js";
import { state, update, watch } from "./state.js";
import { paintTimeline } from "./timeline-paint.js";

/** @typedef {{lane?: PlacedLane, box?: Box, mark?: Mark, muted?: MutedBand, brief?: Brief, title?: boolean, lost?: boolean}} Target */

/** The latest answer. While the next is on its way, it is drawn stretched to the view. */
export const scene = {
  /** @type {Omit<Timeline, "lanes">} */
  answer: { active: 0, before: 0, anchor: 0, brief: [], lost: [], muted: [], functions: {} },
  /** @type {PlacedLane[]} */
  lanes: [],
  loaded: false,
  /** The y at which lanes begin. */
  top: RULER + (summary.hasMuted ? MUTED_STRIP : 0),
  /** What to add to a lane's top to get its y. */
  shift: 0,
  /** @type {Box | undefined} */
  hovered: undefined,
};

export const surface = new Surface(byId("timeline"), (context) => paintTimeline(context, scene, surface), () => void load());

let loading = false;
let stale = false;
/** @type {number | undefined} */
let wantedRank;

/** Asks for the view, one request at a time: a zoom in progress skips the views that it has passed. */
async function load() {
  stale = true;
  if (loading || !surface.width) return;
  loading = true;
  surface.canvas.ariaBusy = "true";
  while (stale) {
    stale = false;
    const { view, scroll } = state;
    const rank = wantedRank;
    wantedRank = undefined;
    const answer = await ask("timeline", {
      ...between(view),
      width: Math.min(surface.width, 16384),
      rows: Math.min(Math.ceil(surface.height / ROW), 500),
      lane: scroll.lane,
      skip: rank === undefined ? Math.max(Math.floor(scroll.offset / ROW), -1000) : 0,
      rank,
      compact: state.compact ? 1 : null,
      toggled: state.toggled.join(),
      q: state.query,
    });
    if (!answer) break;
    Object.assign(scene, { answer, lanes: stack(answer.lanes), loaded: true, hovered: undefined });
    if (rank !== undefined) update({ scroll: { lane: answer.anchor, offset: 0 } });
    place();
    if (!stale) scrollBy(0);
  }
  loading = false;
  surface.canvas.ariaBusy = "false";
}

/** Puts the lanes where the scroll says. A lane with nothing in view gives its place to the next. */
function place() {
  const { lane, offset } = state.scroll;
  const anchor = scene.lanes.find(({ index }) => index >= lane) ?? scene.lanes.at(-1);
  const hidden = anchor?.index === lane ? offset : Math.min(offset, 0);
  scene.shift = scene.top - (anchor?.top ?? 0) - hidden;
  surface.repaint();
}

/**
 * Scrolls, and ties the scroll to the lane at a y, so that this lane stays put
 * when others come and go.
 * @param {number} pixels
 * @param {number} [y]
 */
export function scrollBy(pixels, y) {
  const { lanes, answer } = scene;
  const last = lanes.at(-1);
  if (!last) return;
  let shift = scene.shift - pixels;
  // Scrolling stops when the last lane is all in view, but a jump may leave it at the top.
  if (answer.before + lanes.length === answer.active) {
    const bottom = last.top + last.height;
    const lowest = Math.min(surface.height - BRIEF_STRIP - bottom, scene.top - last.top);
    shift = Math.max(shift, pixels > 0 ? Math.min(surface.height - BRIEF_STRIP - bottom, scene.shift) : lowest);
  }
  if (answer.before === 0) shift = Math.min(shift, scene.top);
  if (shift === scene.shift && y === undefined) return;
  const anchor = lanes.find((lane) => lane.top + lane.height + shift > (y ?? scene.top)) ?? last;
  update({ scroll: { lane: anchor.index, offset: Math.round(scene.top - shift - anchor.top) } });
}

/** @param {number} fraction of the lanes that have something in view */
export function scrollTo(fraction) {
  wantedRank = Math.floor(Math.max(0, Math.min(fraction, 1)) * scene.answer.active);
  void load();
}

/**
 * @param {number} x
 * @param {number} y
 * @returns {Target}
 */
export function targetAt(x, y) {
  const toX = scale(state.view, surface.width);
  /** @param {{start: number, end: number}} span */
  const distance = ({ start, end }) => Math.max(toX(start) - x, x - toX(end), 0);
  /**
   * @template T
   * @param {T[]} list
   * @param {(item: T) => number} measure
   */
  const nearest = (list, measure) => list.filter((item) => measure(item) < 6).sort((a, b) => measure(a) - measure(b))[0];
  if (y < RULER) return {};
  if (y < scene.top) return { muted: nearest(scene.answer.muted, distance) };
  if (y > surface.height - BRIEF_STRIP && scene.answer.brief.length > 0) return { brief: nearest(scene.answer.brief, distance) };
  const lane = scene.lanes.find(({ top, height }) => y - scene.shift >= top && y - scene.shift < top + height);
  const lost = [...scene.answer.lost, ...(lane?.lost ?? [])].some((span) => distance(span) < 2);
  if (!lane) return { lost };
  const depth = Math.floor((y - scene.shift - lane.top - TITLE) / ROW);
  if (depth < 0) return { lane, lost, title: true, mark: nearest(lane.marks, ({ at }) => Math.abs(toX(at) - x)) };
  return { lane, lost, box: nearest(lane.boxes.filter((box) => box.depth === Math.min(depth, lane.tall)), distance) };
}

export function startTimeline() {
  watch(["scroll"], place);
  watch(["view", "scroll", "query", "compact", "toggled"], load);
  watch(["view", "call", "details", "range", "dark"], () => surface.repaint());
}
