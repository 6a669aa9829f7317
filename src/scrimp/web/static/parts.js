// The small parts that panels are made of.

import { h } from "scrimp/dom.js";
import { conversationName } from "scrimp/format.js";
import { choice, choose, link } from "scrimp/route.js";
import { saved, savedConversation } from "scrimp/source.js";

export const layerColour = (layer) => `var(--${layer})`;
export const swatch = (colour) => h("i.swatch", { style: { background: colour } });
export const nothing = (text) => h("p.nothing", text);
/** Someone else's text, which may be long, and may run right to left. */
export const name = (text, full = text) => h("span.name", { title: full }, text);

/** Text in which `backticks` mark a command. */
export const withCode = (text) => text.split("`").map((piece, n) => (n % 2 ? h("code", piece) : piece));

export function meter(share, colour) {
  const width = `${Math.min(100, Math.max(0, share))}%`;
  return h("span.meter", { "aria-hidden": "true" }, h("i", { style: { width, background: colour } }));
}

/** One of `options`, a map from value to title. The first is the default. */
export const chosen = (key, options) => (Object.hasOwn(options, choice(key)) ? choice(key) : Object.keys(options)[0]);

export function toggle(key, label, options, current = chosen(key, options), more = {}) {
  const button = ([value, title]) =>
    h("button", { key: `${key}-${value}`, "aria-pressed": String(value === current), onclick: () => choose({ ...more, [key]: value }) }, title);
  return h("div.toggle", { role: "group", "aria-label": label }, Object.entries(options).map(button));
}

/** Each column is `[title, cell(row), classes]`. A table with a `fold` name starts with `few` rows. */
export function table(columns, rows, fold, few = 8) {
  const open = choice(fold) === "all";
  const folds = fold && rows.length > few + 1;
  const shown = folds && !open ? rows.slice(0, few) : rows;
  const more = () => choose({ [fold]: open ? null : "all" });
  return [
    h(
      "table",
      h("thead", h("tr", columns.map(([title, , classes = ""]) => h(`th${classes}`, { scope: "col" }, title)))),
      h("tbody", shown.map((row) => h("tr", columns.map(([, cell, classes = ""]) => h(`td${classes}`, cell(row)))))),
    ),
    folds && h("button.more", { key: `more ${fold}`, "aria-expanded": String(open), onclick: more }, open ? "Show fewer" : `Show ${rows.length - few} more`),
  ];
}

/** `place` tells apart the lists that a conversation may be in. */
export function conversationLink(place, row, text = conversationName(row)) {
  const { agent, session } = row;
  if (saved && !savedConversation(row)) return name(text);
  return h("a.name", { key: `${place} ${agent} ${session}`, href: link({ agent, session, layer: null }), title: text }, text);
}
