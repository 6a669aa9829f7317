// The panels of each view, in order. A panel is an object with:
//   id, title, note    what it is called; a `bare` one draws its own frame, and a `half` one shares a row
//   needs              the name of its answer in answers.py; `query(filters)` may change the question
//   draw(data, about)  its content, or null for no panel; `controls(data)` stands beside the title
//   leads, slow        asked for before all others, or only once the logs have been read

import { advice } from "scrimp/panels/advice.js";
import { rebuilds } from "scrimp/panels/cache.js";
import { calendar } from "scrimp/panels/calendar.js";
import { calls } from "scrimp/panels/calls.js";
import { context, heading } from "scrimp/panels/conversation.js";
import { conversations } from "scrimp/panels/conversations.js";
import { layers } from "scrimp/panels/layers.js";
import { quota } from "scrimp/panels/quota.js";
import { savings } from "scrimp/panels/savings.js";
import { groups, people } from "scrimp/panels/team.js";
import { totals } from "scrimp/panels/totals.js";
import { trend } from "scrimp/panels/trend.js";

export const VIEWS = {
  overview: [quota, totals, savings, advice, trend, layers, calendar, rebuilds, conversations],
  conversation: [heading, totals, context, layers, rebuilds, calls],
  team: [totals, people, groups, trend, layers, calendar],
  layers: [totals, layers, rebuilds, calls],
};
