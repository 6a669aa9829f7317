// What surrounds the panels: the header with its filters, notices, and the first-run page.

import { h } from "scrimp/dom.js";
import { plural, projectName, when } from "scrimp/format.js";
import { toggle, withCode } from "scrimp/parts.js";
import { choice, choices, choose, link } from "scrimp/route.js";
import { live, saved } from "scrimp/source.js";

const PERIODS = { today: "Today", week: "7 days", month: "30 days", quarter: "90 days", year: "Year", all: "All" };
const DAYS = { today: 1, week: 7, month: 30, quarter: 90, year: 365 };
const EVERY_PROJECT = "\0";

/** Null when the address names dates of its own. */
function period() {
  if (choice("since") || choice("until")) return null;
  return Object.hasOwn(PERIODS, choice("period")) ? choice("period") : "month";
}

export function filters() {
  const query = Object.fromEntries([...choices()].filter(([name]) => ["since", "until", "project", "account", "person", "group"].includes(name)));
  return DAYS[period()] ? { ...query, days: DAYS[period()] } : query;
}

export function header(kind, about) {
  const back = choice("session") !== null;
  const controls = () => {
    if (back) return h("a.back", { key: "back", href: link({ agent: null, session: null, layer: null }) }, "← Overview");
    if (saved) return kind !== "conversation" && h("span.dates", [dates(about), about.project !== null && projectName(about.project)].filter(Boolean).join(" · "));
    return [
      about && !period() && h("span.dates", dates(about)),
      toggle("period", "Period", PERIODS, period(), { since: null, until: null }),
      about && projectPicker(about),
      choice("account") && h("a.back", { key: "account", href: link({ account: null }), title: "Show every account" }, `Account ${choice("account")} ×`),
      ["person", "group"].map((name) => choice(name) !== null && h("a.back", { key: name, href: link({ [name]: null }), title: `Show every ${name}` }, `${choice(name) || "No group"} ×`)),
    ];
  };
  return h(
    "header.top",
    h(kind === "conversation" ? "p.brand" : "h1.brand", { key: kind === "conversation" ? null : "title", tabindex: -1 }, h("img", { src: document.querySelector("[rel=icon]").href, alt: "", width: 24, height: 24 }), "scrimp"),
    status(about),
    !about?.empty && h("nav", { "aria-label": "Filters" }, controls()),
  );
}

export function notices(about, error) {
  const unread = live.unread_files && `${plural(live.unread_files, "log")} could not be read in full. \`scrimp report\` names them.`;
  const texts = new Set([live.problem, error, unread].filter(Boolean));
  return [...texts].map((text) => h("p.notice", { role: "alert" }, withCode(text)));
}

export function welcome() {
  if (!saved && !live.revision) return h("section.card.welcome", h("h2", "Reading your agents’ logs…"));
  return h(
    "section.card.welcome",
    h("h2", "No usage found yet"),
    h("p", withCode("Start an agent with `scrimp run claude`, or see sample data with `scrimp dashboard --demo`.")),
    live.folders.length > 0 && [
      h("p.note", "This page fills in by itself. scrimp is watching for logs in:"),
      h("ul", live.folders.map((folder) => h("li", h("code", folder)))),
    ],
  );
}

function status(about) {
  const state = live.problem ? "off" : live.revision ? "on" : "busy";
  return [
    saved
      ? h("span.status", `Saved ${when(about.now, "date")}, ${when(about.now, "clock")}`)
      : h(`span.status.${state}`, { off: "Not updating", on: "Live", busy: "Reading logs" }[state]),
    about?.demo && h("span.badge", { title: "Generated for the demo, not your usage" }, "Sample data"),
  ];
}

function dates({ since, until }) {
  const [first, last] = [since, until].map((day) => day && when(day, "date"));
  if (first && last) return first === last ? first : `${first} – ${last}`;
  return first ? `Since ${first}` : last ? `Until ${last}` : "All time";
}

function projectPicker({ projects, project }) {
  const asked = choice("project");
  const known = projects.some(([path]) => path === asked);
  const current = asked === null ? EVERY_PROJECT : known ? asked : (project ?? asked);
  const options = [[EVERY_PROJECT, "All projects"], ...projects.toSorted((a, b) => a[1].localeCompare(b[1]))];
  if (!options.some(([path]) => path === current)) options.push([current, current]);
  const onchange = ({ target }) => choose({ project: target.value === EVERY_PROJECT ? null : target.value, layer: null });
  return h(
    "select",
    { key: "project", "aria-label": "Project", onchange },
    options.map(([value, title]) => h("option", { value, selected: value === current }, title)),
  );
}
