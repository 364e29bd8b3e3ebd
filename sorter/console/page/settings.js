// The editor's tabs for a recipe's classes and its settings. `change` takes the keys to change.

import { known } from "./api.js";
import { button, choices, sheet } from "./controls.js";
import { alike, h, words } from "./dom.js";
import { draft, draftDestinations, hasModel, outletChoices } from "./draft.js";
import { stepper } from "./keys.js";
import { exact, t } from "./language.js";
import { cleanerRows } from "./loss.js";

export const row = (title, detail, ...controls) => h("div.card.bar.line-of", words(title, detail), controls);

/** With many outlets, one button opens the list. */
export function outletPicker(title, chosen, choose) {
  const options = outletChoices();
  if (options.length <= 3) return choices(options, chosen, choose);
  const pick = async () => {
    const picked = await sheet(t("Where does {name} go?", { name: title }), (close) =>
      choices(options, chosen, close, "wrap"),
    );
    if (picked) await choose(picked);
  };
  return button(options.find(([value]) => value === chosen)?.[1] ?? t("Choose"), pick, "", { on: true });
}

export function classesTab(change) {
  const [pairs, { allowance, unknown, keep_only: keepOnly }] = [draftDestinations(), draft.recipe];
  const send = (name, to) => {
    const classes = Object.fromEntries([...(keepOnly.length ? pairs : []), [name, to]]);
    const minor = allowance?.classes.filter((each) => to !== "accept" || !alike(each, name));
    return change({ classes, keep_only: null, ...(minor && minorClasses(minor)) });
  };
  const keepOne = async () => {
    const name = await sheet(t("Keep only"), (close) =>
      choices(
        pairs.map(([each]) => [each, each]),
        null,
        close,
        "wrap.scroll",
      ),
    );
    if (name) await change({ keep_only: [name], classes: Object.fromEntries([[name, "accept"]]) });
  };
  const other = unknown ?? known.line.reject_outlet;
  return [
    pairs.map(([name, to]) =>
      row(
        name,
        null,
        outletPicker(name, to, (outlet) => send(name, outlet)),
      ),
    ),
    row(
      t("Anything else"),
      t("What it is not sure of"),
      outletPicker(t("anything else"), other, (to) => change({ unknown: to })),
    ),
    !known.line.has_carriers && button(t("Keep only one class…"), keepOne),
  ];
}

/** An allowance with nothing to allow is removed. */
function minorClasses(classes) {
  const { allowance, rule } = draft.recipe;
  const needed = classes.length > 0 || rule.some((each) => each.minor);
  return { allowance: needed ? { percent: allowance?.percent ?? 1, classes: classes.length ? classes : null } : null };
}

export function settingsTab(change) {
  const { recipe } = draft;
  const setting = (title, detail, key, { scale = 1, unit, ...range }) => {
    const given = recipe[key];
    const value = given == null ? null : +(given * scale).toFixed(4);
    const shown = value === null ? t("Default") : `${exact(value)} ${unit}`;
    const set = (typed) => change({ [key]: typed === null ? null : +(typed / scale).toFixed(5) });
    return row(
      title,
      detail,
      stepper(t("{title} in {unit}", { title, unit }), { value, shown, blank: t("Default"), ...range }, set),
    );
  };
  return [
    hasModel() && [cleanerRows(change), allowanceRows(change)],
    setting(t("Belt speed"), null, "speed_mm_s", { unit: "mm/s", step: 10, least: 1, most: 10_000 }),
    setting(t("Air pulse"), t("Of an item's length"), "pulse_share", {
      scale: 100,
      unit: "%",
      step: 10,
      least: 10,
      most: 500,
    }),
    setting(t("A usual item's weight"), t("For reports"), "item_g", {
      unit: "g",
      step: 0.1,
      least: 0.0001,
      most: 100_000,
    }),
    setting(t("Exposure"), t("For a technician"), "exposure_us", { unit: "µs", step: 50, least: 1, most: 1_000_000 }),
  ];
}

function allowanceRows(change) {
  const { allowance } = draft.recipe;
  const minor = allowance?.classes ?? [];
  const toggle = ([name]) => {
    const on = minor.some((each) => alike(each, name));
    const others = minor.filter((each) => !alike(each, name));
    return button(name, () => change(minorClasses(on ? others : [...others, name])), "", { on });
  };
  const range = {
    value: allowance?.percent,
    shown: `${exact(allowance?.percent ?? 0)} %`,
    step: 0.5,
    least: 0,
    most: 99,
  };
  const amount = stepper(t("Allowance in %"), range, (percent) => change({ allowance: { percent } }));
  return h(
    "div.card.column.line-of",
    h(
      "div.bar",
      words(t("Sort to grade"), t("Touch the minor defects that a lot may have a few of")),
      allowance && amount,
    ),
    h(
      "div.bar.wrap",
      draftDestinations()
        .filter(([, to]) => to !== "accept")
        .map(toggle),
    ),
  );
}
