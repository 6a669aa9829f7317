// The changes that would have saved most.

import { h } from "scrimp/dom.js";
import { money } from "scrimp/format.js";
import { nothing } from "scrimp/parts.js";
import { undated } from "scrimp/route.js";

const SHOWN = 3;

export const advice = {
  id: "advice",
  title: "What would have saved most",
  needs: "advice",
  query: undated,
  slow: true,
  controls: ({ days }) => h("p.note", `Estimated over the last ${days} days`),
  draw({ rows }) {
    if (!rows.length) return nothing("Nothing stands out.");
    const item = (row) =>
      h(
        "li",
        h("h3", h("b", money(row.saving_usd)), h("bdi", row.title)),
        h("p.note", h("bdi", row.agent), " · ", h("bdi", row.reason)),
        h("p.command", h("code", row.command)),
      );
    return h("ol.advice", rows.slice(0, SHOWN).map(item));
  },
};
