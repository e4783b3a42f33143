// The search box, its results, and stepping through matches.

/** @import {Hit} from "./types.js" */
import { ask, between, latest, summary } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { count, duration, instant, plural } from "./format.js";
import { item } from "./lists.js";
import { followMark, jumpToSlowest, showLane } from "./navigate.js";
import { debounced, state, update, watch } from "./state.js";

const input = /** @type {HTMLInputElement} */ (byId("search"));
const results = byId("results");
const askSearch = latest("search");

/** The match that the user has stepped to. @type {Hit | null} */
let current = null;
let asked = "";
let answering = Promise.resolve();

/** Asks for the query unless that has been done, and resolves when state.found answers it. */
function load() {
  const q = state.query.trim();
  if (q === asked) return answering;
  asked = q;
  answering = askSearch(q ? { q } : null).then((found) => {
    if (q && !found) return;
    current = null;
    byId("hits").textContent = found ? `${count(found.total)} found` : "";
    update({ found });
  });
  return answering;
}

/**
 * Goes to the next or the previous match. The first is counted from the left of the view.
 * @param {"next" | "previous"} way
 */
export async function step(way) {
  const q = state.query.trim();
  const found = q ? await ask("search", { q, ...(current ?? { at: between(state.view).from }) }) : null;
  if (!found?.[way]) return;
  current = found[way];
  byId("hits").textContent = `${count(found[`${way}Rank`])} of ${count(found.total)}`;
  await followMark(current);
}

function show() {
  const { found, account } = state;
  for (const id of ["next", "previous"]) byId(id).toggleAttribute("disabled", !found?.total);
  if (!found) return open(false);
  const matching = new Set(found.functions);
  const rows = (account?.rows ?? []).filter((row) => matching.has(row.func)).sort((a, b) => b.max - a.max).slice(0, 10);
  const goToLane = () => {
    showLane(found.lane, found.laneSpan);
    update({ query: "" });
  };
  /** @type {[string, HTMLElement[]][]} */
  const groups = [
    [summary.owner, found.lane < 0 ? [] : [item(`${summary.owner} ${asked.replace(/\D/g, "")}`, false, "›", goToLane)]],
    ["Functions, and their slowest calls", rows.map((row) => item(row, plural(row.count + row.incomplete, "call"), row.count ? duration(row.max) : "-", () => (row.count ? jumpToSlowest(row.func) : step("next"))))],
    ["Tags and events", found.marks.map((mark) => item(mark, false, instant(mark.at, summary.end / 1e4), () => followMark(mark)))],
  ];
  const children = groups.flatMap(([title, items]) => (items.length > 0 ? [h("h3", "", title), ...items] : []));
  fill(results, ...children, children.length === 0 && h("p", "item faint", found.total ? "Only outside the selected range: press Enter." : "No function, tag or event matches."));
  options().forEach((option, i) => Object.assign(option, { role: "option", tabIndex: -1, ariaSelected: String(i === 0) }));
  open(document.activeElement === input);
}

const options = () => [...results.querySelectorAll("button")];

/** @param {boolean} shown */
function open(shown) {
  results.hidden = !shown || !state.found;
  input.ariaExpanded = String(!results.hidden);
}

/** @param {KeyboardEvent} event */
async function key(event) {
  if (event.key === "Escape") {
    update({ query: "" });
    input.blur();
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    const all = options();
    const next = all.findIndex((option) => option.ariaSelected === "true") + (event.key === "ArrowDown" ? 1 : all.length - 1);
    all.forEach((option, i) => (option.ariaSelected = String(i === next % all.length)));
  } else if (event.key === "Enter") {
    await load();
    const chosen = options().find((option) => option.ariaSelected === "true");
    if (chosen && state.found) chosen.click();
    else await step("next");
    input.blur();
  }
}

export function startSearch() {
  input.addEventListener("input", () => update({ query: input.value }));
  input.addEventListener("keydown", key);
  input.addEventListener("focus", () => open(true));
  input.addEventListener("blur", () => open(false));
  // A press would take the focus, and so close the list before the click.
  results.addEventListener("mousedown", (event) => event.preventDefault());
  results.addEventListener("click", () => input.blur());
  byId("next").addEventListener("click", () => step("next"));
  byId("previous").addEventListener("click", () => step("previous"));
  watch(["query"], () => input.value !== state.query && (input.value = state.query));
  watch(["query"], debounced(120, load));
  watch(["found", "account", "dark"], show);
}
