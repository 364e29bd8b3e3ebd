// The editor's tab for a recipe's rules.

import { known } from "./api.js";
import { colourInWords, colourSheet, kindOf, swatch } from "./colour.js";
import { button, choices, entry, sheet } from "./controls.js";
import { alike, fill, h, icon } from "./dom.js";
import { draft, draftDestinations, hasModel, outletChoices } from "./draft.js";
import { askNumber, askText } from "./keys.js";
import { exact, t } from "./language.js";
import { MEASURES, histograms } from "./measures.js";
import { outletPicker, row } from "./settings.js";

const SIZE = { key: "size_mm", title: t("Item size"), unit: "mm", least: 0.1, most: 10_000 };
const OF_FINDINGS = [
  { key: "defect_mm", title: t("Defect size"), unit: "mm", least: 0.1, most: 10_000 },
  { key: "count", title: t("Defects found"), unit: "", least: 1, most: 10_000 },
  { key: "area_percent", title: t("Area covered"), unit: "%", least: 0.01, most: 100 },
];
const ranges = () => [SIZE, ...(known.line.has_carriers && hasModel() ? OF_FINDINGS : [])];
const amount = (value, unit) => `${exact(value)} ${unit}`.trim();

function measureInWords({ measure, above, below }) {
  if (!measure) return null;
  const { title, unit } = MEASURES[measure];
  const values = { measure: title.toLowerCase(), above, below, unit };
  if (above == null) return t("{measure} below {below} {unit}", values).trim();
  if (below == null) return t("{measure} above {above} {unit}", values).trim();
  return t("{measure} above {above} and below {below} {unit}", values).trim();
}

function rangeInWords(rule, { key, title, unit }) {
  const values = { measure: title.toLowerCase(), least: rule[`min_${key}`], most: rule[`max_${key}`], unit };
  if (!values.least) return values.most && t("{measure} up to {most} {unit}", values).trim();
  if (!values.most) return t("{measure} from {least} {unit}", values).trim();
  return t("{measure} from {least} up to {most} {unit}", values).trim();
}

function inWords(rule) {
  return [
    kindOf(rule) && !rule.classes.length ? null : rule.classes.join(` ${t("or")} `) || t("any item"),
    ...colourInWords(rule),
    measureInWords(rule),
    ...ranges().map((range) => rangeInWords(rule, range)),
    rule.min_confidence && t("{share} % sure", { share: Math.round(100 * rule.min_confidence) }),
    rule.minor && t("minor"),
  ]
    .filter(Boolean)
    .join(", ");
}

export function rulesTab(change) {
  const rules = draft.recipe.rule;
  const places = rules.map((_, at) => at);
  const put = (at, ...others) => {
    const rule = [...places.slice(0, at), ...others, ...places.slice(at + 1)];
    const { allowance } = draft.recipe;
    const anyMinor = rule.some((each) => (rules[each] ?? each).minor);
    if (anyMinor && !allowance) return change({ rule, allowance: { percent: 1 } });
    return change({ rule, ...(!anyMinor && !allowance?.classes.length && { allowance: null }) });
  };
  const raise = (at) => change({ rule: [...places.slice(0, at - 1), at, at - 1, ...places.slice(at + 1)] });
  const each = (rule, at) => {
    const to = outletChoices().find(([value]) => value === rule.outlet)?.[1] ?? rule.outlet;
    const open = entry(`${at + 1}. ${to}${rule.name ? `: ${rule.name}` : ""}`, inWords(rule), () =>
      (kindOf(rule) ? editColour : editRule)(rule, (...is) => put(at, ...is), true),
    );
    open.classList.add("grow");
    if (kindOf(rule)) open.prepend(swatch(rule));
    return h(
      "div.bar",
      open,
      button(icon("up"), () => raise(at), "", { name: t("Move up"), disabled: !at }),
    );
  };
  const add = (edit) => edit({ outlet: known.line.reject_outlet, classes: [] }, (rule) => put(rules.length, rule));
  const order = hasModel()
    ? t("The first rule that fits an item decides. The classes take the rest.")
    : t("The first rule that fits an item decides. The rest is kept.");
  return [
    h("p.quiet", order),
    rules.map(each),
    h(
      "div.bar.even",
      button(t("Add a colour rule"), () => add(editColour)),
      button(t("Add a rule"), () => add(editRule)),
    ),
  ];
}

/** The buttons at the foot of a rule's sheet. `save` gets the rule, or nothing if it is removed. */
function foot(rule, save, isSaved, close, more) {
  const finish = async (...rules) => {
    await save(...rules);
    close();
  };
  const isGiven = ([, value]) => value === 0 || (value && value.length !== 0);
  const given = () => Object.fromEntries(Object.entries(rule).filter(isGiven));
  return [
    isSaved && button(t("Remove the rule"), () => finish(), "grave"),
    more,
    button(t("Done"), () => finish(given()), "first", { disabled: !rule }),
  ];
}

function editColour(original, save, isSaved) {
  const buttons = (rule, close) => {
    const goOn = () => {
      close();
      editRule(rule, save, isSaved);
    };
    return foot(rule, save, isSaved, close, button(t("Outlet and more"), goOn, "", { disabled: !rule }));
  };
  return colourSheet(isSaved ? t("Change the rule") : t("A new colour rule"), original, buttons);
}

function editRule(original, save, isSaved) {
  const [rule, histogram] = [{ ...original }, histograms()];
  const build = (close) => {
    const form = h("div.column.scroll");
    const set = (key, value) => {
      if (value !== undefined) rule[key] = value;
      fill(form, fields(rule, set, histogram));
    };
    set();
    return [form, h("div.bar.even", foot(rule, save, isSaved, close))];
  };
  return sheet(isSaved ? t("Change the rule") : t("A new rule"), build, "wide.tall");
}

function fields(rule, set, histogram) {
  const toggle = ([name]) => {
    const others = rule.classes.filter((each) => !alike(each, name));
    const on = others.length < rule.classes.length;
    return button(name, () => set("classes", on ? others : [...others, name]), "", { on });
  };
  const limit = (key, label, { title, unit, least, most }, scale = 1) => {
    const value = rule[key] == null ? null : +(rule[key] * scale).toFixed(3);
    const ask = async () => {
      const typed = await askNumber(`${title}: ${label.toLowerCase()}`, value, { least, most, blank: t("No limit") });
      set(key, typed && +(typed / scale).toFixed(5));
    };
    return button(`${label} ${value === null ? "…" : amount(value, unit)}`, ask, "", { on: value !== null });
  };
  const rename = async () => set("name", await askText(t("The rule's name"), rule.name ?? "", { optional: true }));
  const pickMeasure = async () => {
    const options = [[null, t("None")], ...Object.entries(MEASURES).map(([key, { title }]) => [key, title])];
    const picked = await sheet(t("What is measured?"), (close) => choices(options, rule.measure ?? null, close, "wrap"));
    if (picked === undefined || picked === rule.measure) return;
    Object.assign(rule, { above: null, below: null });
    set("measure", picked);
  };
  const measure = MEASURES[rule.measure];
  const sure = { title: t("Confidence"), unit: "%", least: 5, most: 99 };
  const minor = button(t("Minor"), () => set("minor", !rule.minor), "", { on: Boolean(rule.minor) });
  return [
    hasModel() && [
      h("h2", t("Which classes? With none chosen, it is any item")),
      h("div.bar.wrap", draftDestinations().map(toggle)),
    ],
    row(
      t("Measure"),
      t("Of its outline, however it lies"),
      button(measure?.title ?? t("Choose…"), pickMeasure, "", { on: Boolean(measure), name: t("Measure") }),
      measure && [limit("above", t("Above"), measure), limit("below", t("Below"), measure)],
    ),
    measure && histogram(rule, set),
    ranges().map((each) =>
      row(each.title, null, limit(`min_${each.key}`, t("From"), each), limit(`max_${each.key}`, t("Up to"), each)),
    ),
    row(
      t("Where it goes"),
      null,
      outletPicker(t("it"), rule.outlet, (to) => set("outlet", to)),
    ),
    hasModel() && [
      row(t("Confidence"), t("In place of the recipe's"), limit("min_confidence", t("From"), sure, 100)),
      row(t("Minor defect"), t("Let through within the lot's allowance"), minor),
    ],
    row(t("Name"), t("Shown in each reason"), button(rule.name || t("None"), rename)),
  ];
}
