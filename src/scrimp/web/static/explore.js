// Lets a pointer, a finger or the arrow keys move over a chart's items, with a tooltip for each.

import { byKey, h, update } from "scrimp/dom.js";

const tip = document.getElementById("tip");
const cursor = document.getElementById("cursor");
let current = null; // {key, index}

/**
 * Properties for a chart's element. `explore` has:
 * `count`, `describe(index)`, `rect(element, index)` and `indexAt(event)`, and optionally `start`,
 * `across` (how many items a step to the side passes), `open(index)`, and `leaves` when opening
 * replaces the items.
 */
export function explorable(key, label, explore) {
  const point = (event) => show(key, explore.indexAt(event));
  return {
    key,
    explore,
    tabindex: 0,
    role: "application",
    "aria-roledescription": "chart",
    "aria-label": `${label}. Use the arrow keys${explore.open ? ", and Enter to open" : ""}.`,
    onpointermove: point,
    onpointerdown: point,
    onpointerleave: (event) => event.pointerType !== "touch" && show(key, null),
    onclick: (event) => open(explore, explore.indexAt(event)),
    onfocus: (event) => event.target.matches(":focus-visible") && step(key, explore, "", event.target),
    onblur: () => current?.key === key && show(key, null),
    onkeydown: (event) => {
      const plain = !(event.altKey || event.ctrlKey || event.metaKey);
      if (plain && step(key, explore, event.key, event.currentTarget)) event.preventDefault();
    },
  };
}

/** The parts of `explore` for a chart in which each item is an element with `data-index`. */
export const elementItems = {
  item: (element, index) => element.querySelector(`[data-index="${index}"]`),
  rect: (element, index) => elementItems.item(element, index).getBoundingClientRect(),
  indexAt: (event) => {
    const item = event.target.closest("[data-index]");
    return item && Number(item.dataset.index);
  },
};

/** A title, then rows of `[name, value, colour]`. */
export function tooltip(title, rows, note) {
  const row = ([name, value, colour]) =>
    h("div.row", colour && h("i.swatch", { style: { background: colour } }), h("span.name", name), h("b", value));
  return [h("strong", title), rows.filter(Boolean).map(row), note && h("p", note)];
}

/** Call when the chart under the tooltip may have changed or moved. */
export function placeTip() {
  const element = current && byKey(current.key);
  const explore = element?.props.explore;
  const shown = Boolean(explore && current.index < explore.count);
  cursor.hidden = !shown;
  update(tip, shown && explore.describe(current.index));
  if (!shown) return;
  const { left, top, width, height, right, bottom } = explore.rect(element, current.index);
  Object.assign(cursor.style, pixels({ left, top, width, height }));
  cursor.className = explore.item ? "ring" : "band";
  const [across, down] = [document.documentElement.clientWidth, innerHeight];
  const [wide, tall] = [tip.offsetWidth, tip.offsetHeight];
  const beside = right + wide + 20 < across ? right + 12 : left - wide - 12;
  const place = beside > 8
    ? { left: beside, top }
    : { left: left + width / 2 - wide / 2, top: top > tall + 16 ? top - tall - 8 : bottom + 8 };
  const within = (value, most) => Math.max(8, Math.min(value, most - 8));
  Object.assign(tip.style, pixels({ left: within(place.left, across - wide), top: within(place.top, down - tall) }));
  if (bottom < 0 || top > down) update(tip);
}

function step(key, explore, pressed, element) {
  const last = explore.count - 1;
  const at = current?.key === key ? current.index : (explore.start ?? last);
  const across = explore.across ?? 1;
  const moves = { "": at, ArrowLeft: at - across, ArrowRight: at + across, ArrowUp: at - 1, ArrowDown: at + 1 };
  const page = Math.ceil(explore.count / 10);
  const to = { ...moves, PageUp: at - page, PageDown: at + page, Home: 0, End: last }[pressed];
  if (pressed === "Escape") show(key, null);
  else if (pressed === "Enter") open(explore, at);
  else if (to === undefined) return false;
  else {
    const index = Math.max(0, Math.min(to, last));
    explore.item?.(element, index).scrollIntoView({ block: "nearest", inline: "nearest" });
    show(key, index);
  }
  return true;
}

function open(explore, index) {
  const address = location.hash;
  if (index !== null) explore.open?.(index);
  if (explore.leaves && location.hash !== address) show(null, null);
}

function show(key, index) {
  current = index === null ? null : { key, index };
  placeTip();
}

const pixels = (box) => Object.fromEntries(Object.entries(box).map(([side, value]) => [side, `${value}px`]));

addEventListener("scroll", placeTip, { capture: true, passive: true });
addEventListener("resize", placeTip);
