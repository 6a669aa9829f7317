// Spend over time, by model or by project.

import { h } from "scrimp/dom.js";
import { tooltip } from "scrimp/explore.js";
import { cost, modelName, money, percent, projectName, shortMoney, sum, when } from "scrimp/format.js";
import { chosen, name, nothing, swatch, table, toggle } from "scrimp/parts.js";
import { stack } from "scrimp/stack.js";

const BY = { model: "By model", project: "By project" };
// For each step: its noun, and how its start is worded on the axis and in a tooltip.
const STEPS = {
  hourly: ["hour", "clock", "moment"],
  daily: ["day", "day", "weekdayDate"],
  weekly: ["week", "day", "date"],
  monthly: ["month", "monthYear", "monthYear"],
};

export const trend = {
  id: "trend",
  title: "Spend over time",
  needs: "trend",
  controls: () => toggle("by", "Split", BY),
  draw(data) {
    const by = chosen("by", BY);
    if (!data[by].length) return nothing("Nothing was spent in this period.");
    const [noun, short, long] = STEPS[data.step];
    // The reader's zone may not be the one that days were cut in.
    const starts = data.step === "hourly" ? data.starts : data.days;
    const series = data[by].map((each, n) => ({
      ...each,
      title: each.name === null ? "All others" : (by === "model" ? modelName : projectName)(each.name),
      colour: each.name === null ? "var(--unattributed)" : `var(--series-${n})`,
      values: each.costs_usd,
    }));
    const whole = sum(series.map((each) => each.cost_usd));
    const describe = (n) =>
      tooltip(`${noun === "week" ? "Week of " : ""}${when(starts[n], long)}`, [
        ...series.map((each) => each.values[n] > 0 && [each.title, money(each.values[n]), each.colour]),
        ["Total", money(sum(series.map((each) => each.values[n])))],
      ]);
    const columns = [
      [by === "model" ? "Model" : "Project", (each) => h("span.keyed", swatch(each.colour), name(each.title)), ".wide"],
      ["Cost", cost, ".number"],
      ["Share", (each) => percent(each.cost_usd ? (100 * each.cost_usd) / whole : null), ".number.quiet"],
    ];
    const chart = { key: "trend-chart", label: `Spend each ${noun}`, series, count: starts.length, describe };
    return h(
      "div.split.lopsided",
      whole ? stack({ ...chart, xLabel: (n) => when(starts[n], short), yLabel: shortMoney }) : nothing("Nothing in this period has a price."),
      h("div", table(columns, series)),
    );
  },
};
