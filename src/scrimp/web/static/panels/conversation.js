// One conversation: what it was, and how its context grew.

import { h } from "scrimp/dom.js";
import { tooltip } from "scrimp/explore.js";
import { conversationName, count, modelName, money, projectName, shortCount, shortMoney, sum, when } from "scrimp/format.js";
import { layerColour, nothing, swatch } from "scrimp/parts.js";
import { stack } from "scrimp/stack.js";

export const heading = {
  id: "heading",
  title: "Conversation",
  needs: "layers",
  leads: true,
  bare: true,
  draw({ conversations: [row], totals }) {
    const title = (text) => h("h1.name", { key: "title", tabindex: -1 }, text);
    if (!row) return title("No such conversation");
    const [first, last] = [row.first_activity, row.last_activity];
    const times = `${when(first, "date")}, ${when(first, "clock")} – ${when(last, when(first, "date") === when(last, "date") ? "clock" : "moment")}`;
    const facts = [projectName(row.project), row.agent, totals.models.map(modelName).join(", "), times, row.session];
    return [title(conversationName(row)), h("ul.facts", facts.filter(Boolean).map((fact) => h("li", h("bdi", fact))))];
  },
};

export const context = {
  id: "context",
  title: "Context, request by request",
  note: "The main thread’s tokens, by layer, and below them what each request cost.",
  needs: "layers",
  draw({ timeline }, about) {
    if (!timeline.length) return nothing("The main thread made no requests.");
    const series = Object.entries(about.layers)
      .map(([layer, title]) => ({ title, colour: layerColour(layer), values: timeline.map((point) => point.tokens[layer] ?? 0) }))
      .filter(({ values }) => values.some(Boolean));
    const marks = timeline.flatMap((point, n) => (point.rebuild ? [n] : []));
    const costs = (rebuilt, colour) => ({ colour, values: timeline.map((point) => (Boolean(point.rebuild) === rebuilt && point.cost_usd) || 0) });
    const describe = (n) =>
      tooltip(
        `Request ${n + 1} · ${when(timeline[n].at, "moment")}`,
        [
          ...series.toReversed().map((each) => each.values[n] > 0 && [each.title, count(each.values[n]), each.colour]),
          ["Context", count(sum(series.map((each) => each.values[n])))],
          ["Cost", money(timeline[n].cost_usd)],
        ],
        timeline[n].rebuild && `Cache rebuilt: ${about.causes[timeline[n].rebuild]}`,
      );
    const shared = { count: timeline.length, describe, xLabel: (n) => when(timeline[n].at, longerThanADay(timeline) ? "day" : "clock") };
    const paid = [costs(false, "var(--background)"), costs(true, layerColour("cache_rebuilds"))];
    return [
      h("ul.legend", series.map((each) => h("li", swatch(each.colour), each.title)), marks.length > 0 && h("li", h("i.mark"), "Cache rebuilt")),
      stack({ ...shared, key: "context-chart", label: "Tokens in the context at each request", series, marks, area: true, yLabel: shortCount }),
      timeline.some((point) => point.cost_usd) && stack({ ...shared, key: "cost-chart", label: "Cost of each request", series: paid, low: true, yLabel: shortMoney }),
    ];
  },
};

const longerThanADay = (timeline) => Date.parse(timeline.at(-1).at) - Date.parse(timeline[0].at) > 86_400_000;
