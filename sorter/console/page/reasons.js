// Why items were not accepted: a class, a rule's measure, or one of the line's own reasons.

import { known } from "./api.js";
import { sum } from "./dom.js";

export const titleOf = (label) => (Object.hasOwn(known.line?.reasons ?? {}, label) ? known.line.reasons[label] : label);

/** All that a yield is a share of. */
export const itemsSorted = ({ accepted, ejected, missed, lost }) =>
  accepted + sum(Object.values(ejected)) + missed + lost;

/** Pairs of a title and a count, the largest first. With the accepted items, they add up to `itemsSorted`. */
export function notAccepted({ labels, accepted_labels: accepted, lost }) {
  const others = ([label, count]) => [titleOf(label), count - (Object.hasOwn(accepted, label) ? accepted[label] : 0)];
  return [...Object.entries(labels).map(others), ["lost on the belt", lost]]
    .filter(([, count]) => count > 0)
    .sort(([, a], [, b]) => b - a);
}
