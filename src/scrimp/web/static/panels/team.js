// A team's spend by person and by group. Each name narrows the page to it.

import { h } from "scrimp/dom.js";
import { cost, count, shortCount } from "scrimp/format.js";
import { name, nothing, table } from "scrimp/parts.js";
import { link } from "scrimp/route.js";
import { saved } from "scrimp/source.js";

function ranking(id, title, kind, heading) {
  const named = (row) => {
    const text = row[kind] || "(no group)";
    return saved ? name(text) : h("a.name", { key: `${id} ${text}`, href: link({ [kind]: row[kind], layer: null }) }, text);
  };
  const columns = [
    [heading, named, ".wide"],
    ["Requests", (row) => count(row.requests), ".number.quiet.roomy"],
    ["Tokens", (row) => shortCount(row.total_tokens), ".number.quiet.roomy"],
    ["Cost", cost, ".number"],
  ];
  const draw = (rows) => (rows.length ? table(columns, rows, id) : nothing("Nothing was spent in this period."));
  return { id, title, needs: id, half: true, draw };
}

export const people = ranking("people", "People", "person", "Person");
export const groups = ranking("groups", "Groups", "group", "Group");
