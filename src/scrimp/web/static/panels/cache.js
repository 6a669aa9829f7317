// Cache rebuilds: why they happened, and what they cost beyond reading the cache.

import { h } from "scrimp/dom.js";
import { apportioned, count, duration, knownMoney, money, percent, sentence, shortCount, when } from "scrimp/format.js";
import { conversationLink, meter, name, nothing, table } from "scrimp/parts.js";
import { choice } from "scrimp/route.js";

const COSTLIEST = 6;

export const rebuilds = {
  id: "rebuilds",
  title: "Cache rebuilds",
  note: "Requests that paid again for context that had been cached. Estimated.",
  needs: "cache",
  slow: true,
  half: true,
  draw(data, about) {
    if (!data.causes.length) return nothing(data.totals.requests ? "The cache was never rebuilt." : "No requests in this period.");
    const causes = [
      ["Cause", (row) => name(sentence(row.title)), ".wide"],
      ["", (row) => meter(data.extra_cost_usd ? (100 * row.extra_cost_usd) / data.extra_cost_usd : 0, "var(--cache_rebuilds)"), ".roomy"],
      ["Times", (row) => count(row.rebuilds), ".number.quiet"],
      ["Extra cost", (row) => apportioned(row.cents, row.extra_cost_usd, row.unpriced), ".number"],
    ];
    const moment = (row) => when(row.at, "moment");
    const why = (row) => (row.cause === "idle" ? `idle for ${duration(row.pause_seconds)}` : about.causes[row.cause]);
    const costliest = [
      ["Costliest", (row) => (choice("session") === null ? conversationLink(`rebuild ${row.at}`, row, moment(row)) : moment(row))],
      ["Cause", (row) => name(why(row)), ".wide.quiet"],
      ["Tokens", (row) => shortCount(row.tokens), ".number.quiet.roomy"],
      ["Extra cost", (row) => knownMoney(row.extra_cost_usd, row.unpriced), ".number"],
    ];
    const share = data.totals.cost_usd && data.extra_cost_usd !== null ? `, ${percent((100 * data.extra_cost_usd) / data.totals.cost_usd)} of the spend` : "";
    const caching = data.saved_usd < 0 ? `cost ${money(-data.saved_usd)} more than none` : `still saved ${money(data.saved_usd)}`;
    const extra = knownMoney(data.extra_cost_usd, data.causes.some((row) => row.unpriced));
    return [
      data.totals.cost_usd !== null && h("p.lead", h("b", extra), ` extra${share}. Caching ${caching}.`),
      table(causes, data.causes),
      table(costliest, data.rebuilds, "rebuilds", COSTLIEST),
    ];
  },
};
