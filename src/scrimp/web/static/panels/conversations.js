// The latest and the costliest conversations.

import { h } from "scrimp/dom.js";
import { cost, count, plural, projectName, when } from "scrimp/format.js";
import { chosen, conversationLink, nothing, table, toggle } from "scrimp/parts.js";

const ORDERS = { latest: "Latest", costliest: "Costliest" };

function details(row) {
  const facts = [row.agent, when(row.last_activity, "moment")].filter(Boolean);
  return h("span.name.note", h("bdi", projectName(row.project)), ` · ${facts.join(" · ")}`);
}

export const conversations = {
  id: "conversations",
  title: "Conversations",
  needs: "conversations",
  half: true,
  controls: () => toggle("order", "Order", ORDERS),
  draw(data) {
    if (!data.count) return nothing("No conversations in this period.");
    const columns = [
      [plural(data.count, "conversation"), (row) => [conversationLink("list", row), details(row)], ".wide"],
      ["Requests", (row) => count(row.requests), ".number.quiet.roomy"],
      ["Cost", cost, ".number"],
    ];
    return table(columns, data[chosen("order", ORDERS)], "list");
  },
};
