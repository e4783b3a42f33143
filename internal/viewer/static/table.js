// The function table.

/** @import {Figure, Row} from "./types.js" */
import { between, latest } from "./api.js";
import { byId, fill, h, shade } from "./dom.js";
import { count, duration } from "./format.js";
import { jumpToSlowest } from "./navigate.js";
import { swatch } from "./paint.js";
import { debounced, state, update, watch } from "./state.js";

/** @type {[Figure | "short", string][]} */
const COLUMNS = [
  ["short", "Function"], ["count", "Calls"], ["total", "Total"], ["self", "Self"], ["median", "Median"],
  ["p90", "p90"], ["p99", "p99"], ["max", "Max"], ["incomplete", "Incomplete"],
];
/** Rows are added this many at a time, as the user scrolls. */
const PAGE = 100;

const panel = byId("functions");
const [head, body] = panel.querySelectorAll("thead, tbody");
const askAccount = latest("functions");

/** @type {Row[]} */
let rows = [];
let largest = { total: 0, self: 0 };

async function load() {
  panel.classList.add("busy");
  const account = await askAccount(between(state.range));
  if (!account) return;
  panel.classList.remove("busy");
  update({ account });
}

/** @param {Row} row */
function line(row) {
  const time = (/** @type {number} */ ticks) => h("td", "", row.count ? duration(ticks) : "-");
  const name = h("td", "", swatch(row), row.short);
  const [total, self, max] = [row.total, row.self, row.max].map(time);
  const calls = h("td", row.muted ? "warn" : "", (row.muted ? "≥" : "") + count(row.count));
  name.title = [row.name, row.where].join("\n");
  if (row.muted) calls.title = "Muted for some of the time";
  shade(total, row.total / largest.total);
  shade(self, row.self / largest.self);
  Object.assign(max, { className: "link", title: "Go to this call" });
  const element = h("tr", "", name, calls, total, self, time(row.median), time(row.p90), time(row.p99), max, h("td", "faint", row.incomplete > 0 && count(row.incomplete)));
  const choose = () => update({ func: row.func, call: null });
  Object.assign(element, { tabIndex: 0, ariaSelected: String(row.func === state.func) });
  element.addEventListener("click", (event) => (event.target === max ? jumpToSlowest(row.func) : choose()));
  element.addEventListener("dblclick", () => jumpToSlowest(row.func));
  element.addEventListener("keydown", (event) => event.key === "Enter" && (row.func === state.func ? jumpToSlowest(row.func) : choose()));
  return element;
}

function extend() {
  const shown = body.childElementCount;
  if (shown === 0 || panel.scrollTop + 2 * panel.clientHeight > panel.scrollHeight) body.append(...rows.slice(shown, shown + PAGE).map(line));
}

function show() {
  const descending = state.sort.startsWith("-");
  const [key] = COLUMNS.find(([name]) => name === state.sort.replace("-", "")) ?? COLUMNS[2];
  fill(head, h("tr", "", ...COLUMNS.map(([name, title]) => {
    const button = h("button", "", title, name === key && (descending ? " ↓" : " ↑"));
    const cell = h("th", "", button);
    if (name === key) cell.ariaSort = descending ? "descending" : "ascending";
    const down = name === key ? !descending : name !== "short";
    button.addEventListener("click", () => update({ sort: (down ? "-" : "") + name }));
    return cell;
  })));
  const matching = state.found && new Set(state.found.functions);
  rows = (state.account?.rows ?? []).filter((row) => !matching?.size || matching.has(row.func));
  rows.sort((a, b) => (key === "short" ? a.short.localeCompare(b.short) : a[key] - b[key]) * (descending ? -1 : 1) || a.func - b.func);
  largest = rows.reduce((most, row) => ({ total: Math.max(most.total, row.total), self: Math.max(most.self, row.self) }), { total: 0, self: 0 });
  fill(body);
  extend();
  if (rows.length === 0 && state.account) fill(body, h("tr", "", Object.assign(h("td", "rest", "No calls here."), { colSpan: COLUMNS.length })));
}

export function startTable() {
  panel.addEventListener("scroll", extend);
  watch(["range"], debounced(120, load));
  watch(["account", "sort", "found", "dark"], show);
  watch(["func"], () => [...body.children].forEach((element, i) => (element.ariaSelected = String(rows[i]?.func === state.func))));
}
