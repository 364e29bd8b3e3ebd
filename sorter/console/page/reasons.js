// Why items were not accepted: a class, a rule's measure, or one of the line's own reasons.

import { known } from "./api.js";
import { h, number, sum } from "./dom.js";
import { t } from "./language.js";

export const titleOf = (label) => (Object.hasOwn(known.line?.reasons ?? {}, label) ? known.line.reasons[label] : label);

/** All that a yield is a share of. */
export const itemsSorted = ({ accepted, ejected, missed, lost }) =>
  accepted + sum(Object.values(ejected)) + missed + lost;

/** Pairs of a title and a count, the largest first. With the accepted items, they add up to `itemsSorted`. */
function notAccepted({ labels, accepted_labels: accepted, lost }) {
  const others = ([label, count]) => [titleOf(label), count - (Object.hasOwn(accepted, label) ? accepted[label] : 0)];
  return [...Object.entries(labels).map(others), [t("lost on the belt"), lost]]
    .filter(([, count]) => count > 0)
    .sort(([, a], [, b]) => b - a);
}

export function reasonsList(counts) {
  const reasons = notAccepted(counts).map(([title, count]) => h("span", `${title} `, h("b", number(count))));
  return h("div.reasons", h("h2", t("Not accepted:")), reasons.length ? reasons : h("span", t("none")));
}
