// Where the money went: a treemap of the layers, and the same as a table. Both lead downwards.

import { h } from "scrimp/dom.js";
import { elementItems, explorable, tooltip } from "scrimp/explore.js";
import { apportioned, count, percent, shortCount, shortPath } from "scrimp/format.js";
import { layerColour, name, nothing, swatch, table } from "scrimp/parts.js";
import { choices, choose } from "scrimp/route.js";
import { squarify } from "scrimp/squarify.js";

const ASPECT = 1.3;
const ROWS = 14;

export const layers = {
  id: "layers",
  title: "Where the money went",
  note: "What entered the context, and what carrying it cost on every later request. The split is estimated.",
  needs: "layers",
  slow: true,
  draw(data, about) {
    if (!data.layers.length) return nothing("Nothing was spent in this period.");
    const trail = follow(data.layers, choices().getAll("layer"));
    const path = trail.map((node) => node.name);
    // A subagent's own work is a list of layers again.
    const own = path[0] === "subagents" && path[2] === "own work";
    const layerOf = (node) => (own ? path[3] : path[0]) ?? node.name;
    const nodes = (trail.at(-1)?.children ?? data.layers).map((node) => ({
      ...node,
      layer: Object.hasOwn(about.layers, layerOf(node)) ? layerOf(node) : "unattributed",
      dollars: apportioned(node.cents, node.cost_usd, node.unpriced),
      open: node.children.length ? () => choose({ layer: [...path, node.name] }) : null,
    }));
    return [crumbs(trail, path), h("div.split", treemap(nodes), h("div", table(COLUMNS, nodes, "layers", ROWS)))];
  },
};

const title = (node) => shortPath(node.title);

const COLUMNS = [
  ["Layer", (node) => h("span.keyed", swatch(layerColour(node.layer)), opener(node)), ".wide"],
  ["Calls", (node) => (node.calls ? count(node.calls) : "–"), ".number.quiet.roomy"],
  ["Added", (node) => (node.added_tokens ? shortCount(node.added_tokens) : "–"), ".number.quiet.roomy"],
  ["Carried", (node) => (node.carried_tokens ? shortCount(node.carried_tokens) : "–"), ".number.quiet.roomy"],
  ["Cost", (node) => node.dollars, ".number"],
  ["Share", (node) => percent(node.share_percent), ".number.quiet"],
];

function opener(node) {
  if (!node.open) return name(title(node), node.title);
  return h("button.name.opens", { key: `layer ${node.name}`, title: node.title, onclick: node.open }, title(node));
}

/** As much of the path as this period has. */
function follow(nodes, [first, ...rest]) {
  const node = nodes.find((each) => each.name === first && each.children.length);
  return node ? [node, ...follow(node.children, rest)] : [];
}

function crumbs(trail, path) {
  const titles = ["All layers", ...trail.map(title)];
  const crumb = (text, depth) =>
    h("li", depth === trail.length
      ? h("span.name", { "aria-current": "true" }, text)
      : h("button.name", { key: `crumb-${depth}`, onclick: () => choose({ layer: path.slice(0, depth) }) }, text));
  return trail.length > 0 && h("ol.crumbs", { "aria-label": "Path" }, titles.map(crumb));
}

/** The nodes that have a cost, largest first, each with its box. */
function laidOut(nodes, aspect) {
  const priced = nodes.filter((node) => node.cost_usd > 0).sort((a, b) => b.cost_usd - a.cost_usd);
  return squarify(priced.map((node) => node.cost_usd), aspect).map((box, n) => ({ ...priced[n], box }));
}

function treemap(nodes) {
  const tiles = laidOut(nodes, ASPECT);
  if (!tiles.length) return nothing("Nothing here has a price.");
  const explore = {
    ...elementItems,
    count: tiles.length,
    start: 0,
    leaves: true,
    describe: (n) => describe(tiles[n]),
    open: (n) => tiles[n].open?.(),
  };
  const inner = (child) => h("div.inner", { style: child.box.style }, h("span.name", child.title.split(/[\\/]/).at(-1)));
  const tile = (node, n) =>
    h(
      node.open ? "div.tile.opens" : "div.tile",
      { "data-index": n, style: { ...node.box.style, "--colour": layerColour(node.layer), color: `var(--on-${node.layer}, var(--on-pale))` } },
      h("div.caption", h("b.name", title(node)), h("span", node.dollars)),
      node.children.length > 1 && h("div.inside", laidOut(node.children, node.box.aspect * 1.3).map(inner)),
    );
  return h("div.treemap", explorable("treemap", "Cost of each layer", explore), tiles.map(tile));
}

function describe(node) {
  const rows = [
    ["Cost", node.dollars],
    ["Share of the bill", percent(node.share_percent)],
    ["Calls", count(node.calls)],
    ["Tokens added", count(node.added_tokens)],
    ["Tokens carried", count(node.carried_tokens)],
  ];
  return tooltip(title(node), rows, node.open && "Click, or press Enter, to look inside");
}
