// The one control of how clean the product gets. For a taught model, that is the share of good product to lose.

import { get, known, patiently } from "./api.js";
import { fill, h, number, words } from "./dom.js";
import { draft, draftModel } from "./draft.js";
import { stepper } from "./keys.js";
import { exact, t } from "./language.js";

const USUAL_LOSS = 2;
const LOSSES = [0.1, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50];
const [LEAST_LOSS, MOST_LOSS] = [LOSSES[0], LOSSES.at(-1)];
const TICKS = [0.1, 0.5, 2, 10, 50];
const LEAST_FINDING = 20;

const draftLoss = () => draft.recipe.good_lost_percent ?? USUAL_LOSS;

/** What the draft's model does at the draft's loss. It is null for a model whose figures the line does not have. */
export const readLoss = () =>
  get("model/loss", { model: draft.recipe.model, good_lost_percent: draftLoss() }, patiently).catch((error) =>
    error.status === 400 ? null : Promise.reject(error),
  );

export function lossRow(change) {
  const loss = draftLoss();
  const set = (percent) => change({ good_lost_percent: percent });
  const title = t("Good product to lose");
  const range = { value: loss, shown: `${exact(loss)} %`, least: LEAST_LOSS, most: MOST_LOSS, stops: LOSSES };
  return h("div.card.bar.line-of", words(title, t("More gives a cleaner product")), stepper(title, range, set));
}

/** `found` is from `readLoss`. */
export function lossInWords({ expected }) {
  const values = { lost: exact(expected.lost), removed: number(expected.removed) };
  return expected.removed === null
    ? t("Loses {lost} % of good product, and ejects what is unlike it", values)
    : t("Loses {lost} % of good product, and removes {removed} % of rejects", values);
}

function likelyRange({ expected }) {
  const values = {
    least: number(expected.lost_low, 1),
    most: number(expected.lost_high, 1),
    low: number(expected.removed_low),
    high: number(expected.removed_high),
  };
  return expected.removed === null
    ? t("Nine times in ten: {least} to {most} % lost.", values)
    : t("Nine times in ten: {least} to {most} % lost, {low} to {high} % removed.", values);
}

export const adviceNotes = ({ advice }) =>
  advice.map(({ kind, text }) => h(`p.note.${kind === "alike" ? "halt" : ""}`, text));

export function lossChart(found) {
  const { curve, expected } = found;
  const head = [h("strong", lossInWords(found)), h("small", likelyRange(found))];
  if (expected.removed === null) return h("div.card.column.loss", head);
  const x = (lost) => (100 * Math.log(Math.max(lost, LEAST_LOSS) / LEAST_LOSS)) / Math.log(MOST_LOSS / LEAST_LOSS);
  const along = (points, key) => points.map((point) => `${x(point.lost)} ${100 - point[key]}`).join("L");
  const y = 100 - expected.removed;
  const drawing = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": t("Removed against lost") },
    h("path.rules", { d: "M0 0h100M0 50h100M0 100h100" }),
    h("path.band", { d: `M${along(curve, "removed_high")}L${along([...curve].reverse(), "removed_low")}z` }),
    h("path.curve", { d: `M${along(curve, "removed")}` }),
    h("path.doubt", { d: `M${x(expected.lost_low)} ${y}H${Math.min(x(expected.lost_high), 100)}` }),
    h("path.chosen", { d: `M${x(expected.lost)} ${y}h0` }),
  );
  const tick = (lost) => {
    const label = h("span", exact(lost));
    label.style.left = `${x(lost)}%`;
    return label;
  };
  const scale = [100, 50, 0].map((percent) => h("span", `${percent} %`));
  const plot = h("div.plot", h("div", scale), drawing, h("div.ticks", TICKS.map(tick)));
  return h("div.card.column.loss", head, plot, h("small.axis", t("Rejects removed, by the % of good product lost")));
}

/** A model that finds defects on parts of items ejects more at a lower confidence, and any other at a higher one. */
function strictnessRow(change) {
  const { recipe } = draft;
  const findsParts = known.line.has_carriers && !(draftModel()?.whole_items ?? recipe.boxes === "items");
  const turned = (percent) => (findsParts ? 100 - percent : percent);
  const confidence = recipe.confidence ?? draftModel()?.usual_confidence;
  const value = confidence == null ? null : +turned(100 * confidence).toFixed(3);
  const least = known.line.has_carriers ? LEAST_FINDING : 5;
  const [low, high] = [turned(least), turned(99)].sort((a, b) => a - b);
  const range = { value, shown: value === null ? t("Default") : exact(value), step: 5, least: low, most: high };
  const set = (typed) => change({ confidence: typed === null ? null : +(turned(typed) / 100).toFixed(5) });
  const title = t("Strictness");
  const control = stepper(title, { ...range, blank: t("Default") }, set);
  return h("div.card.bar.line-of", words(title, t("More gives a cleaner product")), control);
}

/** The control and what it does, for the Tune screen. */
export function cleanerRows(change) {
  const isTaught = draftModel()?.taught ?? draft.recipe.good_lost_percent !== null;
  if (!isTaught) return strictnessRow(change);
  const effect = h("div.column");
  readLoss().then(
    (found) => found && fill(effect, lossChart(found), adviceNotes(found)),
    () => effect.remove(),
  );
  return [lossRow(change), effect];
}
