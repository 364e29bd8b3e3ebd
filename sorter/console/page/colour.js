// The sheet on which a colour rule is made: by touching that colour in the picture of a recent item.

import { Refusal, Visit, known, post } from "./api.js";
import { button, choices, explain, sheet } from "./controls.js";
import { empty, fill, h, number } from "./dom.js";
import { stepper } from "./keys.js";
import { exact, t } from "./language.js";
import { takenShare } from "./measures.js";
import { row } from "./settings.js";
import { message } from "./wording.js";

const KINDS = [
  ["colour", t("This colour")],
  ["darker_than", t("Or darker")],
  ["greener_than", t("Or greener")],
];
const LIMITS = {
  min_spot_mm2: { title: t("Spot"), name: t("Least spot in mm²"), unit: "mm²", step: 0.1, least: 0.01, most: 100_000 },
  min_share_percent: { title: t("Share"), name: t("Least share in %"), unit: "%", step: 1, least: 0.01, most: 100 },
};
const WAIT_FOR_ITEMS_MS = 1500;

export const kindOf = (rule) => KINDS.map(([key]) => key).find((key) => rule[key]);
const usualLimit = (key) => (key === "min_share_percent" ? 20 : known.line.has_carriers ? 10 : 0.3);

export function swatch(rule) {
  const element = h("i.swatch");
  element.style.background = rule[kindOf(rule)];
  return element;
}

export function colourInWords(rule) {
  const words = {
    colour: t("this colour"),
    darker_than: t("this colour or darker"),
    greener_than: t("this colour or greener"),
  };
  return [
    words[kindOf(rule)],
    rule.min_spot_mm2 && t("a spot of {area} mm² or more", { area: rule.min_spot_mm2 }),
    rule.min_share_percent && t("{share} % of the item or more", { share: rule.min_share_percent }),
  ];
}

/** `buttons` makes those at its foot, from the rule as it stands and the function that closes the sheet. */
export async function colourSheet(title, original, buttons) {
  const visit = new Visit();
  await sheet(title, (close) => build(visit, { ...original }, (rule) => buttons(rule, close)), "wide.tall");
  visit.end();
}

function build(visit, rule, buttons) {
  const [tiles, large, form] = [h("div.samples.scroll"), h("div.column.sample"), h("div.column")];
  const [headline, foot] = [h("div", { role: "status" }), h("div.bar.even")];
  let [kind, suggested, shown] = [kindOf(rule) ?? "colour", null, null];
  let [turn, asked] = [Promise.resolve(), 0];

  const showItems = (found) => {
    shown = found.shown?.number ?? null;
    const look = (item) => showItems({ ...found, shown: item });
    const none = empty(t("There are no items yet. Run some product."));
    fill(large, found.shown ? touchable(found.shown, rule, pick) : none);
    fill(tiles, samples(found, rule, look), found.shown && button(t("Newer items"), refresh));
    fill(headline, kindOf(rule) && found.items > 0 && h("p.headline", takenShare(found.taken, found.items)));
  };
  /** One at a time, and only the latest of those that wait. */
  const refresh = () => {
    const mine = ++asked;
    const read = async () => {
      if (mine !== asked || visit.ended) return;
      try {
        showItems(await post("rule/colour", { rule: kindOf(rule) ? rule : null, number: shown }));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        fill(headline, message(error.message, "note.halt"));
      }
    };
    return (turn = turn.then(read).catch(reportError));
  };
  const showForm = () => {
    fill(form, choices(KINDS, kind, setKind, "even"), kindOf(rule) && limits(rule, set));
    fill(foot, buttons(kindOf(rule) ? rule : null));
  };
  const set = (changes) => {
    Object.assign(rule, changes);
    showForm();
    refresh();
  };
  const setKind = (other) => {
    const [was, rgb] = [kind, rule[kind]];
    kind = other;
    if (rgb) set({ [was]: null, [kind]: rgb, tolerance: suggested?.[kind] ?? rule.tolerance });
    else showForm();
  };
  const pick = async (place) => {
    const { rgb, tolerances } = await post("rule/pick", { number: shown, ...place });
    const hasLimit = Object.keys(LIMITS).some((key) => rule[key]);
    suggested = tolerances;
    set({ [kind]: rgb, tolerance: tolerances[kind], ...(!hasLimit && { min_spot_mm2: usualLimit("min_spot_mm2") }) });
  };

  showForm();
  visit.every(WAIT_FOR_ITEMS_MS, () => shown === null && refresh());
  return [h("div.colour", tiles, large, h("div.column.scroll", form, headline)), foot];
}

function amountOf(item, rule) {
  if (!kindOf(rule)) return null;
  return rule.min_spot_mm2 ? `${number(item.spot_mm2, 1)} mm²` : `${number(item.share_percent, 1)} %`;
}

function samples({ groups, shown }, rule, look) {
  const titles = { taken: t("Only just taken"), kept: t("Only just kept"), newest: t("The newest") };
  const tile = (item) => {
    const [image, amount] = [h("img", { src: item.picture, alt: "" }), amountOf(item, rule)];
    const classes = `picture.${item.taken ? "taken" : ""}.${item.number === shown?.number ? "shown" : ""}`;
    return button([image, amount && h("span", amount)], () => look(item), classes, { name: t("Look at this item") });
  };
  const group = ([key, title]) => groups[key].length > 0 && [h("h2", title), groups[key].map(tile)];
  return Object.entries(titles).map(group);
}

/** `pick` gets the place of a touch, in shares of the picture. */
function touchable(item, rule, pick) {
  const image = h("img", { src: item.picture, alt: t("The item") });
  image.addEventListener("click", ({ offsetX, offsetY }) => {
    const { clientWidth, clientHeight, naturalWidth, naturalHeight } = image;
    const zoom = Math.min(clientWidth / naturalWidth, clientHeight / naturalHeight);
    const x = 0.5 + (offsetX - clientWidth / 2) / (zoom * naturalWidth);
    const y = 0.5 + (offsetY - clientHeight / 2) / (zoom * naturalHeight);
    if (Math.min(x, y) >= 0 && Math.max(x, y) <= 1) pick({ x, y }).catch(explain);
  });
  const amount = amountOf(item, rule);
  const verdict = item.taken ? t("Taken, with {amount} lit.", { amount }) : t("Kept, with {amount} lit.", { amount });
  return [
    h("div", image),
    h("p", amount ? verdict : t("Choose a bad item, and touch its bad colour here.")),
    item.reduced && h("p.quiet", t("This picture is reduced, so small spots may not show. Try it shows them all.")),
  ];
}

function limits(rule, set) {
  const key = rule.min_spot_mm2 ? "min_spot_mm2" : "min_share_percent";
  const { name, unit, ...range } = LIMITS[key];
  const options = Object.entries(LIMITS).map(([each, { title }]) => [each, title]);
  const choose = (other) => other !== key && set({ [key]: null, [other]: rule[other] ?? usualLimit(other) });
  const value = rule.tolerance ?? 0;
  const tolerance = { value, shown: [swatch(rule), exact(value)], step: 2, least: 0, most: 100 };
  const least = { value: rule[key], shown: `${exact(rule[key])} ${unit}`, detail: t("or more"), ...range };
  return [
    row(
      t("Tolerance"),
      t("More lights up more"),
      stepper(t("Tolerance"), tolerance, (typed) => set({ tolerance: typed })),
    ),
    h(
      "div.bar.wrap.limit",
      choices(options, key, choose),
      stepper(name, least, (typed) => set({ [key]: typed })),
    ),
  ];
}
