// Starts the page.

import { startAddress } from "./address.js";
import { summary } from "./api.js";
import { startControls } from "./controls.js";
import { startDetails } from "./details.js";
import { byId } from "./dom.js";
import { startFlame } from "./flame.js";
import { startLatency } from "./latency.js";
import { around, scrolledTo } from "./navigate.js";
import { startOverview } from "./overview.js";
import { startTheme } from "./paint.js";
import { startSearch } from "./search.js";
import { update } from "./state.js";
import { startTable } from "./table.js";
import { startPointer } from "./timeline-pointer.js";
import { startTimeline } from "./timeline.js";

document.title = `${summary.title} · Contrail`;
byId("title").textContent = summary.title;
const prefix = `${summary.title} `;
Object.assign(byId("window"), { textContent: summary.window.slice(summary.window.startsWith(prefix) ? prefix.length : 0), title: summary.window });

startAddress();
const { opening } = summary;
if (opening && !new URLSearchParams(location.hash.slice(1)).has("view")) {
  const { lane, seq } = opening;
  update({ view: around(opening), ...scrolledTo(opening), call: seq < 0 ? null : { lane, seq } });
}
startTheme();
startTimeline();
startPointer();
startOverview();
startDetails();
startLatency();
startTable();
startFlame();
startSearch();
startControls();
