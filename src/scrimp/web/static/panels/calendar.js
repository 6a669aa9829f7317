// The year as a calendar, in five tiers: empty, and the quartiles of the days that were not.

import { h } from "scrimp/dom.js";
import { elementItems, explorable, tooltip } from "scrimp/explore.js";
import { cost, count, money, percent, plural, shortCount, when } from "scrimp/format.js";
import { chosen, toggle } from "scrimp/parts.js";
import { choose, undated } from "scrimp/route.js";
import { saved } from "scrimp/source.js";

const DAYS = 365;
const DAY_MS = 86_400_000;
const SHADES = { tokens: "Tokens", cost: "Cost" };
const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

export const calendar = {
  id: "calendar",
  title: "The past year",
  needs: "daily",
  query: (filters) => ({ ...undated(filters), days: DAYS }),
  controls: () => toggle("shade", "Shade by", SHADES),
  draw({ rows, totals }, about) {
    const byCost = chosen("shade", SHADES) === "cost";
    const measure = (row) => (byCost ? (row.cost_usd ?? 0) : row.total_tokens);
    const used = new Map(rows.map((row) => [row.period, row]));
    const first = Date.parse(about.today) - (DAYS - 1) * DAY_MS;
    const days = Array.from({ length: DAYS }, (_, n) => new Date(first + n * DAY_MS).toISOString().slice(0, 10));
    const offset = (new Date(first).getUTCDay() + 13 - about.first_weekday) % 7;
    const column = (n) => Math.floor((n + offset) / 7) + 2;
    const limits = quartiles(rows.map(measure));
    const tier = (row) => (row ? 1 + limits.slice(0, 3).filter((limit) => measure(row) > limit).length : 0);

    const explore = {
      ...elementItems,
      count: DAYS,
      across: 7,
      describe: (n) => describe(days[n], used.get(days[n])),
      open: saved ? null : (n) => used.has(days[n]) && choose({ since: days[n], until: days[n], period: null }),
    };
    const cell = (day, n) =>
      h(`i.day.tier-${tier(used.get(day))}`, { "data-index": n, style: { "grid-area": `${((n + offset) % 7) + 2}/${column(n)}` } });
    const month = (day, n) =>
      day.endsWith("-01") && n < DAYS - 10 && h("span", { style: { "grid-area": `1/${column(n)}/2/span 2` } }, when(day, "month"));
    const weekday = (row) => h("span.weekday", { style: { "grid-area": `${row + 2}/1` } }, WEEKDAYS[(row + about.first_weekday) % 7]);
    const grid = h("div.year", explorable("year", "Use on each day of the past year", explore), days.map(month), [0, 2, 4].map(weekday), days.map(cell));
    return [
      h("div.sideways", { tabindex: -1 }, grid),
      h(
        "footer",
        h("p.note", `${plural(rows.length, "active day")} · ${shortCount(totals.total_tokens)} tokens · ${cost(totals)}`),
        legend(limits.map((limit) => (byCost ? money(limit) : shortCount(limit)))),
      ),
    ];
  },
};

/** The most that a day of each tier has. */
function quartiles(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted.length ? [1, 2, 3, 4].map((n) => sorted[Math.ceil((sorted.length * n) / 4) - 1]) : [];
}

function legend(limits) {
  const titles = ["None", ...limits.map((limit, n) => limit !== limits[n - 1] && `≤ ${limit}`)];
  return h("ul.legend", titles.map((title, n) => title && h("li", h(`i.swatch.tier-${n}`), title)));
}

function describe(day, row) {
  if (!row) return tooltip(when(day, "weekdayDate"), [], "No requests");
  const prompt = row.total_tokens - row.output_tokens;
  return tooltip(when(day, "weekdayDate"), [
    ["Cost", cost(row)],
    ["Tokens", count(row.total_tokens)],
    ["Cache ratio", percent(prompt ? (100 * row.cache_read_tokens) / prompt : null)],
    ["Requests", count(row.requests)],
    row.unpriced_requests > 0 && ["Unpriced", count(row.unpriced_requests)],
  ]);
}
