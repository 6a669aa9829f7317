// The single tool results that cost most.

import { h } from "scrimp/dom.js";
import { money, shortCount, shortPath } from "scrimp/format.js";
import { name, nothing, table } from "scrimp/parts.js";

const COLUMNS = [
  ["Call", (call) => h("span.keyed", name(call.tool), h("span.name.quiet", { title: call.subject }, shortPath(call.subject))), ".wide"],
  ["Tokens", (call) => shortCount(call.tokens), ".number.quiet"],
  ["Cost", (call) => money(call.cost_usd), ".number"],
];

export const calls = {
  id: "calls",
  title: "Costliest calls",
  note: "What one result cost from when it entered the context until it left. Estimated.",
  needs: "layers",
  slow: true,
  half: true,
  draw: (data) => (data.calls.length ? table(COLUMNS, data.calls, "calls") : nothing("No tool result has a cost here.")),
};
