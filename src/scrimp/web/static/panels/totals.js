// The headline figures, and what must be said about their dollars.

import { h } from "scrimp/dom.js";
import { cost, count, modelName, percent, plural, shortCount } from "scrimp/format.js";

const MODELS_NAMED = 5;

export const totals = {
  id: "totals",
  title: "Totals",
  needs: "totals",
  leads: true,
  bare: true,
  draw(all, about) {
    const equivalent = all.billing.length === 1 && all.billing[0] === "subscription";
    const written = all.input_tokens + all.cache_write_tokens;
    const figure = (title, value, note) => h("div", h("dt", title), h("dd.figure", value), h("dd.note", note));
    return [
      h(
        "dl.figures.card",
        figure(equivalent ? "API-equivalent" : "Spend", cost(all), basis(all, equivalent)),
        figure("Tokens", shortCount(all.total_tokens), `${shortCount(written)} new input, ${shortCount(all.output_tokens)} output`),
        figure("Cache ratio", percent(all.hit_percent), `${shortCount(all.cache_read_tokens)} tokens read from the cache`),
        figure("Requests", count(all.requests), all.requests ? `${plural(all.models.length, "model")}, ${all.evidence.join(", ")}` : "None in this period"),
      ),
      all.unpriced_requests > 0 && h("p.notice", unpriced(all, about)),
    ];
  },
};

function basis({ billing }, equivalent) {
  if (equivalent) return "On a subscription: not a bill";
  if (billing.includes("subscription")) return "Subscription use is API-equivalent";
  return billing.includes("") ? "API-equivalent on a subscription" : "At the models’ API prices";
}

function unpriced(all, { team }) {
  const models = all.unpriced_models.map(modelName);
  if (models.length > MODELS_NAMED) models.splice(MODELS_NAMED, Infinity, `${models.length - MODELS_NAMED} more`);
  return [
    `Dollars on this page leave out ${plural(all.unpriced_requests, "unpriced request")} (`,
    h("bdi", models.join(", ")),
    "). Add a rate under ",
    h("code", "[[prices]]"),
    team ? " in the settings of the machine that pushed them, and push again." : " in your settings.",
  ];
}
