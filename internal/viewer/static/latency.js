// The selected function's latency histogram.

/** @import {Bin, Histogram, Row} from "./types.js" */
import { between, latest } from "./api.js";
import { byId, fill, h, tooltip } from "./dom.js";
import { count, duration, instant, isComplete, plural } from "./format.js";
import { heading, item, list, section } from "./lists.js";
import { jumpTo } from "./navigate.js";
import { debounced, state, watch } from "./state.js";

const askHistogram = latest("histogram");

/** @type {(Histogram & {func: number}) | null} */
let histogram = null;

async function load() {
  const { func, range } = state;
  const answer = await askHistogram(func === null ? null : { func, ...between(range) });
  if (!answer || func === null) return;
  histogram = { ...answer, func };
  show();
}

/**
 * Heights are logarithmic, so that one call in the tail shows beside a million.
 * @param {Bin[]} bins
 */
function chart(bins) {
  const most = Math.max(...bins.map((bin) => bin.count));
  const call = state.details?.call;
  const selected = call && call.func === state.func && isComplete(call.state) ? call.end - call.start : -1;
  const filled = bins.flatMap((bin, i) => (bin.slowest ? [{ ...bin, slowest: bin.slowest, i }] : []));
  const bars = bins.map((bin, i) => {
    // A bar in the tail is thin and alone, so the empty ones around it stand for it.
    const near = filled.reduce((best, other) => (Math.abs(other.i - i) <= Math.abs(best.i - i) ? other : best));
    const bar = h("i", "");
    bar.style.height = bin.count ? `${8 + (92 * Math.log(bin.count)) / Math.log(Math.max(most, 2))}%` : "0";
    const button = h("button", selected >= bin.from && selected < bin.to ? "current" : "", bar);
    const text = `${plural(near.count, "call")} of ${duration(near.from)} to ${duration(near.to)}`;
    Object.assign(button, { ariaLabel: text, tabIndex: bin.count ? 0 : -1 });
    button.addEventListener("pointermove", (event) => tooltip(event, [text, `Click for the slowest: ${duration(near.slowest.end - near.slowest.start)}`]));
    button.addEventListener("pointerleave", () => tooltip());
    button.addEventListener("click", () => {
      tooltip();
      jumpTo(near.slowest);
    });
    return button;
  });
  const labels = [bins[0].from, bins.length > 3 && bins[bins.length >> 1].from, bins[bins.length - 1].to];
  return [h("div", "histogram", ...bars), h("div", "axis", ...labels.map((ticks) => ticks !== false && h("span", "", duration(ticks))))];
}

/** @param {Row} row */
function figures(row) {
  const named = Object.entries({ min: row.min, median: row.median, p90: row.p90, p99: row.p99, max: row.max });
  return h("div", "figures", ...named.map(([name, ticks]) => h("div", "", h("span", "", name), duration(ticks))));
}

function show() {
  const row = state.account?.rows.find(({ func }) => func === state.func);
  if (!row) return fill(byId("latency"));
  const { bins, slowest } = histogram?.func === row.func ? histogram : { bins: [], slowest: [] };
  const alone = state.details?.call.func !== row.func;
  fill(
    byId("latency"),
    alone && section("", ...heading(row)),
    section(
      `Latency of ${plural(row.count, "call")}${state.range ? " in the range" : ""}`,
      ...(bins.length > 0 ? chart(bins) : [row.count > 0 && h("div", "histogram")]),
      row.count > 0 && figures(row),
      row.incomplete > 0 && h("p", "faint", `Leaves out ${count(row.incomplete)} incomplete.`),
      row.muted && h("p", "warn", "Muted for some of the time, so the counts are partial."),
    ),
    alone && list("Slowest calls", slowest.map((call) => item(`at ${instant(call.start, (call.end - call.start) / 10 + 1)}`, false, duration(call.end - call.start), () => jumpTo(call)))),
  );
}

export function startLatency() {
  watch(["func"], load);
  watch(["range"], debounced(120, load));
  watch(["func", "account", "details", "dark"], show);
}
