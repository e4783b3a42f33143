// Requests to the Go side.

/** @import {Answers, Span} from "./types.js" */
import { byId } from "./dom.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * Asks one question. If it fails, the page says why and the answer is null.
 * @template {keyof Answers} K
 * @param {K} name
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[K] | null>}
 */
export async function ask(name, query = {}, signal) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  const banner = byId("error");
  try {
    const response = await fetch(`api/${name}?${search}`, { signal });
    if (response.ok) {
      const answer = await response.json();
      banner.hidden ||= banner.dataset.about === name;
      return answer;
    }
    banner.textContent = `The viewer refused: ${await response.text()}`;
  } catch {
    if (signal?.aborted) return null;
    banner.textContent = "contrail view has stopped. Start it again, and open the new address.";
  }
  banner.dataset.about = name;
  banner.hidden = false;
  return null;
}

/**
 * Returns an ask whose every question cancels the one before. A null query only cancels.
 * @template {keyof Answers} K
 * @param {K} name
 * @returns {(query: Query | null) => Promise<Answers[K] | null>}
 */
export function latest(name) {
  let running = new AbortController();
  return (query) => {
    running.abort();
    running = new AbortController();
    return query ? ask(name, query, running.signal) : Promise.resolve(null);
  };
}

/**
 * Spells a range as the Go side takes it.
 * @param {Span | null} span
 * @returns {Query}
 */
export function between(span) {
  const whole = (/** @type {number} */ time) => BigInt(Math.max(-(2 ** 61), Math.min(time, 2 ** 61))).toString();
  return span ? { from: whole(Math.floor(span.start)), to: whole(Math.ceil(span.end)) } : {};
}

const answer = await ask("summary");
if (!answer) throw new Error("no summary");
export const summary = answer;
