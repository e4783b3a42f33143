// What the Go side answers. Times are ticks from the start of the window.

/** @typedef {{start: number, end: number}} Span */
/** @typedef {{lane: number, seq: number}} CallRef */
/** @typedef {Span & CallRef & {depth: number, self: number, func: number, state: number}} Call */
/** @typedef {{name: string, short: string, where?: string, own?: boolean, sought?: boolean}} Func */
/** @typedef {Record<number, Func>} Names */
/** @typedef {CallRef & {at: number, tag: boolean, name: string, data: string, count: number}} Mark */

/**
 * @typedef {object} Summary
 * @property {string} title
 * @property {string} window
 * @property {string} owner
 * @property {number} frequency
 * @property {number} end
 * @property {number} calls
 * @property {number[]} density
 * @property {Span[]} lost
 * @property {boolean} hasMuted
 * @property {(Span & CallRef & {depth: number, why: string}) | null} opening
 * @property {(Call & {goroutine: string})[]} open
 * @property {number} openCount
 * @property {boolean} crashed
 * @property {Names} functions
 */

/** @typedef {{index: number, id: string, root: string, depths: number, tall: number, folded: boolean, boxes: number[], marks: Mark[], lost: Span[]}} Lane */
/** @typedef {Span & {count: number, names: string[]}} MutedBand */
/** @typedef {Span & {lane: number, count: number}} Brief */
/** @typedef {{lanes: Lane[], active: number, before: number, anchor: number, brief: Brief[], lost: Span[], muted: MutedBand[], functions: Names}} Timeline */

/**
 * @typedef {object} Details
 * @property {Call} call
 * @property {string} goroutine
 * @property {string} tick
 * @property {string} [wall]
 * @property {string[]} args
 * @property {Call[]} callers
 * @property {{longest: Call, count: number, incomplete: number, total: number}[]} callees
 * @property {Mark[]} marks
 * @property {number} markCount
 * @property {Mark[]} inherited
 * @property {Names} functions
 */

/** @typedef {"count" | "incomplete" | "total" | "self" | "min" | "median" | "p90" | "p99" | "max"} Figure */
/** @typedef {Func & Record<Figure, number> & {func: number, muted: boolean}} Row */
/** @typedef {{rows: Row[], notes: string[]}} Account */
/** @typedef {{from: number, to: number, count: number, slowest: Call | null}} Bin */
/** @typedef {{bins: Bin[], slowest: Call[]}} Histogram */
/** @typedef {CallRef & {parent: number, func: number, count: number, incomplete: number, total: number, width: number}} FlameNode */
/** @typedef {{nodes: FlameNode[], width: number, functions: Names}} Flame */
/** @typedef {CallRef & {at: number, event: number}} Hit */

/**
 * @typedef {object} Found
 * @property {number} total
 * @property {number[]} density
 * @property {Hit | null} next
 * @property {Hit | null} previous
 * @property {number} nextRank
 * @property {number} previousRank
 * @property {number[]} functions
 * @property {Mark[]} marks
 * @property {number} lane
 * @property {Span} laneSpan
 */

/** @typedef {{summary: Summary, timeline: Timeline, call: Details, functions: Account, histogram: Histogram, flame: Flame, search: Found}} Answers */

export {};
