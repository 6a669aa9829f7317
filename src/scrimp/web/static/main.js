// Draws the view that the address names, and again whenever the address or an answer changes.

import { byKey, h, update } from "scrimp/dom.js";
import { placeTip } from "scrimp/explore.js";
import { configure } from "scrimp/format.js";
import { filters, header, notices, welcome } from "scrimp/frame.js";
import { withCode } from "scrimp/parts.js";
import { choice } from "scrimp/route.js";
import { answer, live, onChange, saved, want, watch } from "scrimp/source.js";
import { VIEWS } from "scrimp/views.js";

const ANALYSING = "Analysing each conversation. A long history takes a while the first time, and the results are kept.";
const app = document.getElementById("app");
let page = { id: null };
const scrolled = new Map();

function draw() {
  const [agent, session] = [choice("agent"), choice("session")];
  const kind = session === null ? (saved?.view ?? document.body.dataset.view) : "conversation";
  const query = session === null ? filters() : { session, ...(agent !== null && { agent }) };
  const id = JSON.stringify([agent, session]);
  const arriving = page.id !== id;
  const moved = arriving && page.id !== null;
  if (moved) scrolled.set(page.id, scrollY);
  if (arriving) page = { id, shown: new Map(), focus: moved };

  const panels = VIEWS[kind];
  const question = (panel) => [panel.needs, panel.query?.(query) ?? query];
  const aboutQuestion = ["about", session === null ? query : {}];
  const leading = [aboutQuestion, ...panels.filter((panel) => panel.leads).map(question)];
  const led = leading.map(latest).every(({ data, error }) => data || error) || saved;
  // The leading panels get the machine to themselves, and slow ones wait until the logs are read.
  const following = panels.filter((panel) => led && (!panel.slow || live.revision || live.problem));
  want([...leading, ...following.map(question)]);
  if (led) watch();

  const { data: about, error } = latest(aboutQuestion);
  if (about) configure(about);
  const sections = () => panels.map((panel) => section(panel, latest(question(panel)), about));
  const body = led && about && (about.empty && !about.team ? welcome() : sections());
  update(app, header(kind, about), h("main", notices(about, error), body));
  placeTip();
  if (moved) scrollTo(0, session === null ? (scrolled.get(id) ?? 0) : 0);
  if (page.focus && byKey("title")) {
    byKey("title").focus({ preventScroll: true });
    page.focus = false;
  }
}

/** While a new choice's answer is on its way, the last one stays, so that nothing jumps. */
function latest([name, query]) {
  const { data, error } = answer(name, query);
  if (data) page.shown.set(name, data);
  return { data: data ?? (error ? null : page.shown.get(name)), error, waiting: !data && !error && !saved };
}

function section(panel, { data, error, waiting }, about) {
  const content = data ? panel.draw(data, about) : placeholder(error, waiting);
  if (!content) return null;
  const props = { key: panel.id, id: panel.id, tabindex: -1, "aria-label": panel.title, "aria-busy": String(waiting) };
  if (panel.bare && data) return h("section.bare", props, content);
  const heading = h("div", h("h2", panel.title), panel.note && h("p.note", panel.note));
  const patience = waiting && panel.slow && h("p.patience", { key: `${panel.id}-patience`, role: "status" }, live.revision ? ANALYSING : "Reading your agents’ logs first…");
  return h(panel.half ? "section.card.half" : "section.card", props, patience, h("header", heading, data && panel.controls?.(data)), content);
}

function placeholder(error, waiting) {
  if (error) return h("p.nothing", { role: "alert" }, withCode(error));
  return h("p.nothing.waiting", waiting ? "Working it out…" : "This is not in the saved page.");
}

history.scrollRestoration = "manual";
addEventListener("hashchange", draw);
onChange(draw);
draw();
