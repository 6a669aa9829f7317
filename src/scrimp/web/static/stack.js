// A stacked chart, of bars or of one unbroken area. It stretches to any width without redrawing.

import { h } from "scrimp/dom.js";
import { explorable } from "scrimp/explore.js";
import { sum } from "scrimp/format.js";

const X_LABELS = 6;

/**
 * `series` is a list of `{colour, values}`, lowest first. `xLabel(index)` and `yLabel(value)` word
 * the axes, `describe(index)` makes the tooltip, and `marks` lists the indexes to flag.
 */
export function stack({ key, label, series, count, xLabel, yLabel, describe, area, marks = [], low }) {
  const totals = Array.from({ length: count }, (_, n) => sum(series.map(({ values }) => values[n])));
  const ticks = niceTicks(totals.reduce((a, b) => Math.max(a, b), 0), low ? 2 : 4);
  const top = ticks.at(-1);
  const centre = (index) => ({ left: `${((index + 0.5) / count) * 100}%` });
  const height = (value) => ({ bottom: `${(value / top) * 100}%` });
  const explore = {
    count,
    describe,
    start: Math.max(0, totals.findLastIndex(Boolean)),
    rect: (element, index) => {
      const { left, top, width, height } = element.getBoundingClientRect();
      return new DOMRect(left + (index * width) / count, top, Math.max(1, width / count), height);
    },
    indexAt: (event) => {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      return Math.max(0, Math.min(count - 1, Math.floor(((event.clientX - left) / width) * count)));
    },
  };
  const every = Math.ceil(count / X_LABELS);
  const labelled = totals.map((_, n) => n).filter((n) => n % every === Math.floor(every / 2));
  return h(
    low ? "div.stack.low" : "div.stack",
    h(
      "div.plot",
      explorable(key, label, explore),
      ticks.map((value) => h("div.tick", { style: height(value), "aria-hidden": "true" }, h("span", yLabel(value)))),
      h("svg", { viewBox: `0 0 ${count} 1`, preserveAspectRatio: "none" }, shapes(series, count, top, area)),
      marks.map((index) => h("i.mark", { style: centre(index) })),
    ),
    h("div.axis", { "aria-hidden": "true" }, labelled.map((n) => h("span", { style: centre(n) }, xLabel(n)))),
  );
}

function shapes(series, count, top, area) {
  const gap = area || count > 150 ? 0 : Math.max(0.13, 0.5 - count / 30);
  let floor = new Array(count).fill(1);
  return series.map(({ colour, values }) => {
    const roof = floor.map((y, n) => y - values[n] / top);
    const bar = (y, n) => (values[n] ? `M${n + gap} ${floor[n].toFixed(4)}V${y.toFixed(4)}H${n + 1 - gap}V${floor[n].toFixed(4)}z` : "");
    const d = roof.map(bar).join("");
    floor = roof;
    return h("path", { d, style: { fill: colour } });
  });
}

/** From zero to just past `most`, in round steps. */
function niceTicks(most, steps) {
  if (!most) return [0, 1];
  const unit = 10 ** Math.floor(Math.log10(most / steps));
  const step = [1, 2, 2.5, 5, 10].map((n) => n * unit).find((size) => size * steps >= most);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, n) => n * step);
}
