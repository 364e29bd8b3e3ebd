// The editor's tab for a recipe's rules.

import { known } from "./api.js";
import { button, choices, entry, sheet } from "./controls.js";
import { alike, fill, h, icon } from "./dom.js";
import { draft, draftDestinations, hasModel, outletChoices } from "./draft.js";
import { askNumber, askText } from "./keys.js";
import { MEASURES } from "./measures.js";
import { outletPicker, row } from "./settings.js";

const SIZE = { key: "size_mm", title: "Item size", unit: "mm", least: 0.1, most: 10_000 };
const OF_FINDINGS = [
  { key: "defect_mm", title: "Defect size", unit: "mm", least: 0.1, most: 10_000 },
  { key: "count", title: "Defects found", unit: "", least: 1, most: 10_000 },
  { key: "area_percent", title: "Area covered", unit: "%", least: 0.01, most: 100 },
];
const ranges = () => [SIZE, ...(known.line.kind === "belt" || !hasModel() ? [] : OF_FINDINGS)];
const amount = (value, unit) => `${value} ${unit}`.trim();

function measureInWords({ measure, above, below }) {
  if (!measure) return null;
  const { title, unit } = MEASURES[measure];
  const ends = [above != null && `above ${above}`, below != null && `below ${below}`].filter(Boolean);
  return amount(`${title.toLowerCase()} ${ends.join(" and ")}`, unit);
}

function inWords(rule) {
  const limits = ranges().flatMap(({ key, title, unit }) => {
    const [from, to] = [rule[`min_${key}`], rule[`max_${key}`]];
    return from || to
      ? [[title.toLowerCase(), from && `from ${from}`, to && `up to ${to}`, unit].filter(Boolean).join(" ")]
      : [];
  });
  const sure = rule.min_confidence && `${Math.round(100 * rule.min_confidence)} % sure`;
  return [rule.classes.join(" or ") || "any item", measureInWords(rule), ...limits, sure, rule.minor && "minor"]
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
      editRule(rule, (...is) => put(at, ...is)),
    );
    open.classList.add("grow");
    return h(
      "div.bar",
      open,
      button(icon("up"), () => raise(at), "", { name: "Move up", disabled: !at }),
    );
  };
  const add = () => editRule(null, (rule) => put(rules.length, rule));
  return [
    h(
      "p.quiet",
      `The first rule that fits an item decides. ${hasModel() ? "The classes take the rest." : "The rest is kept."}`,
    ),
    rules.map(each),
    button("Add a rule", add),
  ];
}

/** `save` gets the rule, or nothing if it is removed. */
function editRule(original, save) {
  const rule = { ...(original ?? { outlet: known.line.reject_outlet, classes: [] }) };
  const build = (close) => {
    const form = h("div.column.scroll");
    const set = (key, value) => {
      if (value !== undefined) rule[key] = value;
      fill(form, fields(rule, set));
    };
    const finish = async (...rules) => {
      await save(...rules);
      close();
    };
    const isGiven = ([, value]) => value === 0 || (value && value.length !== 0);
    const given = () => Object.fromEntries(Object.entries(rule).filter(isGiven));
    set();
    const remove = original && button("Remove the rule", () => finish(), "grave");
    return [
      form,
      h(
        "div.bar.even",
        remove,
        button("Done", () => finish(given()), "first"),
      ),
    ];
  };
  return sheet(original ? "Change the rule" : "A new rule", build, "wide.tall");
}

function fields(rule, set) {
  const toggle = ([name]) => {
    const others = rule.classes.filter((each) => !alike(each, name));
    const on = others.length < rule.classes.length;
    return button(name, () => set("classes", on ? others : [...others, name]), "", { on });
  };
  const limit = (key, label, { title, unit, least, most }, scale = 1) => {
    const value = rule[key] == null ? null : +(rule[key] * scale).toFixed(3);
    const ask = async () => {
      const typed = await askNumber(`${title}: ${label.toLowerCase()}`, value, { least, most, blank: "No limit" });
      set(key, typed && +(typed / scale).toFixed(5));
    };
    return button(`${label} ${value === null ? "…" : amount(value, unit)}`, ask, "", { on: value !== null });
  };
  const rename = async () => set("name", await askText("The rule's name", rule.name ?? "", { optional: true }));
  const pickMeasure = async () => {
    const options = [[null, "None"], ...Object.entries(MEASURES).map(([key, { title }]) => [key, title])];
    const picked = await sheet("What is measured?", (close) => choices(options, rule.measure ?? null, close, "wrap"));
    if (picked === undefined || picked === rule.measure) return;
    Object.assign(rule, { above: null, below: null });
    set("measure", picked);
  };
  const measure = MEASURES[rule.measure];
  const sure = { title: "Confidence", unit: "%", least: 5, most: 99 };
  const minor = button("Minor", () => set("minor", !rule.minor), "", { on: Boolean(rule.minor) });
  return [
    hasModel() && [
      h("h2", "Which classes? With none chosen, it is any item"),
      h("div.bar.wrap", draftDestinations().map(toggle)),
    ],
    row(
      "Measure",
      "Of its outline, however it lies",
      button(measure?.title ?? "Choose…", pickMeasure, "", { on: Boolean(measure), name: "Measure" }),
      measure && [limit("above", "Above", measure), limit("below", "Below", measure)],
    ),
    ranges().map((each) =>
      row(each.title, null, limit(`min_${each.key}`, "From", each), limit(`max_${each.key}`, "Up to", each)),
    ),
    row(
      "Where it goes",
      null,
      outletPicker("it", rule.outlet, (to) => set("outlet", to)),
    ),
    hasModel() && [
      row("Confidence", "In place of the recipe's", limit("min_confidence", "From", sure, 100)),
      row("Minor defect", "Let through within the lot's allowance", minor),
    ],
    row("Name", "Shown in each reason", button(rule.name || "None", rename)),
  ];
}
