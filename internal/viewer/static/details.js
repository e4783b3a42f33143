// The side panel: the selected call or, with none, where to start.

/** @import {Details, Row} from "./types.js" */
import { latest, summary } from "./api.js";
import { byId, fill, h, shade } from "./dom.js";
import { RUNNING, STATES, count, duration, instant, isComplete, length, plural } from "./format.js";
import { heading, item, list, section } from "./lists.js";
import { follow, followMark, jumpTo, jumpToSlowest, reveal } from "./navigate.js";
import { state, update, watch } from "./state.js";

const askCall = latest("call");

async function load() {
  const wanted = state.call;
  const details = await askCall(wanted);
  if (details || !wanted) update({ details, func: state.func ?? details?.call.func ?? null });
}

/** @param {Details} details */
function about({ call, functions, goroutine, wall, tick, args, marks, inherited }) {
  const { opening } = summary;
  const ticks = call.end - call.start;
  const measure = isComplete(call.state) ? [h("strong", "", duration(ticks)), `${duration(call.self)} self`]
    : call.state === RUNNING ? [h("strong", "", ticks ? `≥ ${duration(ticks)}` : "Just entered")] : [h("strong", "", "Length unknown")];
  const tags = [...marks.filter((mark) => mark.tag && mark.seq === call.seq), ...inherited];
  const facts = [
    [summary.owner, goroutine],
    ["start", `${instant(call.start, 1)} into the window`],
    wall ? ["clock", wall] : ["tick", tick],
    ...args.map((arg) => ["argument", `${arg} (0x${BigInt(arg).toString(16)})`]),
  ];
  return section(
    "",
    opening?.lane === call.lane && opening.seq === call.seq && h("p", "why", opening.why),
    ...heading(functions[call.func]),
    h("p", "length", ...measure),
    call.state > 0 && h("p", "bad", isComplete(call.state) ? `This call was ${STATES[call.state]}.` : `Incomplete (${STATES[call.state]}), so in no latency figure.`),
    h("dl", "", ...facts.flatMap(([name, value]) => [h("dt", "", name), h("dd", "", value)]), ...tags.flatMap((tag) => [h("dt", "tag", tag.name), h("dd", "", tag.data)])),
  );
}

/** @param {Details} details */
function relatives({ call, functions, callees, callers, marks, markCount }) {
  const calleeItems = callees.map(({ longest, count: complete, incomplete, total }) => {
    const remark = [complete > 1 && `×${count(complete)}`, incomplete > 0 && complete + incomplete > 1 && `${count(incomplete)} incomplete`].filter(Boolean).join(", ");
    const element = item(functions[longest.func], remark, complete ? duration(total) : length(longest), () => reveal(longest));
    shade(element, total / (call.end - call.start));
    return element;
  });
  const events = marks.filter((mark) => !mark.tag || mark.seq !== call.seq);
  const eventItems = events.map((mark) => item(mark, false, `+${duration(mark.at - call.start)}`, () => followMark(mark)));
  return [
    list("Where the time went", calleeItems, 6),
    list(markCount > marks.length ? `First events and tags, of ${count(markCount)}` : "Events", eventItems),
    list("Called from", callers.map((caller) => item(functions[caller.func], false, length(caller), () => jumpTo(caller)))),
  ];
}

function openCalls() {
  const title = summary.crashed ? "Open at the crash" : "Open at the end";
  const items = summary.open.map((call) => item(summary.functions[call.func], `${summary.owner[0]} ${call.goroutine}`, duration(call.end - call.start), () => jumpTo(call)));
  return list(`${title}: ${plural(summary.openCount, summary.owner)}`, items);
}

/** Lists the functions whose slowest call stands furthest above their usual one. */
function outliers() {
  const rows = (state.account?.rows ?? []).filter((row) => row.count >= 5 && row.max > 3 * row.median);
  const longest = rows.reduce((most, row) => Math.max(most, row.max), 0);
  // Library functions wait on idle connections all the time, so the program's own come first.
  const standsOut = (/** @type {Row} */ row) => Boolean(row.own) && row.max > longest / 100;
  rows.sort((a, b) => Number(standsOut(b)) - Number(standsOut(a)) || b.max - b.median - (a.max - a.median));
  return list("Far slower than usual", rows.slice(0, 40).map((row) => item(row, `${duration(row.median)} →`, duration(row.max), () => jumpToSlowest(row.func))));
}

function start() {
  const { opening } = summary;
  return [
    section(
      "",
      h("h2", "", plural(summary.calls, "call")),
      h("p", "faint", summary.window),
      h("p", "faint", "Click a call for its details. Zoom with Ctrl and the wheel, or with W and S."),
      opening && opening.seq >= 0 && item("Back to the call that the page opened on", false, "›", () => follow(opening)),
    ),
    outliers(),
    openCalls(),
  ];
}

function notes() {
  const lines = state.account?.notes ?? [];
  return lines.length > 0 && section("What the trace lacks", ...lines.map((line) => h("p", "faint", line)));
}

function show() {
  const { details } = state;
  fill(byId("details"), ...(details ? [about(details)] : state.func === null ? start() : []));
  fill(byId("relatives"), ...(details ? [...relatives(details), summary.crashed && openCalls()] : []), notes());
}

export function startDetails() {
  watch(["call"], load);
  watch(["details", "func", "account", "dark"], show);
}
