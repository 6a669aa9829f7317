// What the proxy saved, by lever, and a heatmap of the files and commands whose results it cut.

import { h } from "scrimp/dom.js";
import { count, money, percent, plural, shortCount } from "scrimp/format.js";
import { meter, name, table } from "scrimp/parts.js";

const TILES = 24;

export const savings = {
  id: "savings",
  title: "Saved by the proxy",
  note: "Against what the same requests would have cost without it. Estimated.",
  needs: "savings",
  draw({ totals, billing, levers, cuts }) {
    if (!totals.changed_requests && !totals.refreshes) return null;
    const rows = Object.entries(totals.levers_usd).filter(([, usd]) => usd);
    const largest = Math.max(...rows.map(([, usd]) => Math.abs(usd)));
    const columns = [
      ["Lever", ([lever]) => levers[lever], ".wide"],
      ["", ([, usd]) => meter((100 * Math.abs(usd)) / largest, usd < 0 ? "var(--cache_rebuilds)" : "var(--accent)"), ".roomy"],
      ["Saved", ([, usd]) => money(usd), ".number"],
      ["Of the bill", ([, usd]) => percent((100 * usd) / totals.baseline_usd), ".number.quiet"],
    ];
    return [lead(totals, billing), rows.length > 0 && table(columns, rows), heatmap(cuts)];
  },
};

function lead(all, billing) {
  const priced = all.saved_usd !== null;
  const facts = [
    priced && ` ${all.saved_usd < 0 ? "lost" : "saved"}: ${money(all.cost_usd)} instead of ${money(all.baseline_usd)}.`,
    all.tokens_saved > 0 && ` ${shortCount(all.tokens_saved)} prompt tokens were left out.`,
    all.refreshes > 0 && ` Keep-warm refreshes: ${count(all.refreshes)}, for ${money(all.refresh_cost_usd)}, already taken off.`,
    all.unpriced_requests > 0 && ` Dollars leave out ${plural(all.unpriced_requests, "unpriced request")}.`,
    billing.includes("subscription") && " Subscription dollars are API-equivalent.",
  ];
  return h("p.lead", priced && h("b", money(Math.abs(all.saved_usd))), facts);
}

function heatmap(cuts) {
  const shortened = cuts.filter((row) => row.bytes_after < row.bytes_before).slice(0, TILES);
  const tile = (row) => {
    const share = 100 * (1 - row.bytes_after / row.bytes_before);
    const sizes = `${shortCount(row.bytes_before)} → ${shortCount(row.bytes_after)} bytes, ${plural(row.cuts, "cut")}`;
    return h("li", { style: { "--heat": `${6 + 0.4 * share}%` } }, h("b", `${Math.round(share)}%`), name(row.subject.split(/[\\/]/).at(-1), row.subject), h("small", sizes));
  };
  return shortened.length > 0 && [h("h3.heat", "How much was cut, by file or command"), h("ul.heat", shortened.map(tile))];
}
