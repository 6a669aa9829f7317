// A subscription's windows: how full, when they reset, and which conversations filled them.

import { h } from "scrimp/dom.js";
import { duration, percent, plural, projectName, when } from "scrimp/format.js";
import { conversationLink, meter, name, table, withCode } from "scrimp/parts.js";
import { undated } from "scrimp/route.js";

const NAMES = { 300: "Five-hour window", 10080: "Weekly window" };

export const quota = {
  id: "quota",
  title: "Subscription windows",
  needs: "quota",
  query: undated,
  leads: true,
  bare: true,
  draw(subscriptions, about) {
    const cards = subscriptions.flatMap((each) => {
      const several = subscriptions.some((other) => other !== each && other.agent === each.agent);
      const known = each.windows.filter((window) => window.state !== "unread" || window.conversations.length);
      return known.map((window) => card(each, several, window, about));
    });
    return cards.length > 0 && h("div.windows", cards);
  },
};

function card({ agent, account }, several, window, about) {
  const { used_pct: used, window_minutes: minutes } = window;
  const id = `${agent}-${account}-${minutes}`;
  const level = used > about.crit_pct ? "critical" : used >= about.warn_pct ? "warning" : "accent";
  const columns = [
    ["Conversation", (row) => h("span.keyed", conversationLink(id, { agent, ...row }), h("span.quiet.roomy", name(projectName(row.project)))), ".wide"],
    [used === null ? "Share of use" : "Of the quota, est.", (row) => percent(row.quota_pct ?? row.share_of_use_pct), ".number"],
  ];
  const title = NAMES[minutes] ?? `${duration(minutes * 60)} window`;
  return h(
    "div.card",
    h("header", h("h2", title, " ", h("bdi.quiet", several ? `${agent}, ${account || "other login"}` : agent)), h("p.note", resets(window, about.now))),
    used !== null && h("div.gauge", h("p.figure", `${window.state === "behind" ? "≥" : ""}${Math.round(used)}%`), meter(used, `var(--${level})`)),
    window.state !== "current" && h("p.note", withCode(caveat(window))),
    window.conversations.length > 0 && table(columns, window.conversations, id, 3),
  );
}

function resets({ resets_at: at, used_pct: used }, now) {
  if (!at) return null;
  const left = duration(Math.max(0, Date.parse(at) - Date.parse(now)) / 1000);
  return `Resets ${used === null ? "about " : ""}${when(at, "weekdayClock")}, in ${left}`;
}

function caveat({ state, read_at: at, requests_since: since }) {
  if (state === "behind") return `Read on ${when(at, "moment")}, with ${plural(since, "request")} since.`;
  return state === "reset" ? "It has reset since it was last read." : "No reading yet. Start the agent with `scrimp run` to get one.";
}
