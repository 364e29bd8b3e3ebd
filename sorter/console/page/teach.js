// Teaching a new product, in four steps: record, check, train, try.

import { get, known, post, remove, url } from "./api.js";
import { button, choices, confirm, entry, explain } from "./controls.js";
import { alike, counted, empty, fill, h, icon, number, refill, sum, words } from "./dom.js";
import { askText } from "./keys.js";
import { liveView } from "./live.js";
import { stepAddress, trainStep, tryStep } from "./train.js";

const COUNT_EVERY_MS = 1000;
const ENOUGH = 200;
const ON_A_PAGE = 30;
const STEPS = { record: recordStep, check: checkStep, train: trainStep, try: tryStep };
const TITLES = [
  ["record", "1 Record"],
  ["check", "2 Check"],
  ["train", "3 Train"],
  ["try", "4 Try"],
];

const classesOf = async (set) =>
  Object.entries(Object.entries(await get("sets")).find(([name]) => alike(name, set))?.[1] ?? {});

/** Leaving the first step ends the recording, or the next batch would go into its class. Anyone may look, though. */
async function goTo(set, step, model) {
  if (step !== "record" && known.status.teaching?.class && known.session.role !== "viewer") await post("teaching", {});
  location.hash = stepAddress(set, step, model);
}

export function teachScreen(visit, set, step, model) {
  if (!known.line) return empty("The line file cannot be read. The alarm says why.");
  const [ending, recording] = [h("div"), h("div.note.bar")];
  if (set && !Object.hasOwn(STEPS, step)) step = "record";
  visit.watch(({ teaching }) => {
    refill(ending, Boolean(teaching), (on) => on && button("End teaching", () => remove("teaching"), "grave"));
    recording.hidden = !teaching?.class || (step === "record" && alike(teaching.set, set));
    refill(recording, teaching, () => [
      words(`Recording "${teaching?.class}"`, `Everything that passes goes into that class of "${teaching?.set}".`),
      button("Stop recording", () => post("teaching", {})),
    ]);
  });
  if (!set) return setsList(visit, ending, recording);
  const go = (other, itsModel) => goTo(set, other, itsModel).catch(explain);
  const back = button(icon("back"), () => goTo(), "", { name: "Back" });
  const name = h("span.words.clipped.set-name", h("strong", set), h("small", "Set"));
  const bar = h("div.bar", back, name, choices(TITLES, step, go, "grow.even"), ending);
  return h("div.column", bar, recording, STEPS[step](visit, set, go, model));
}

function setsList(visit, ending, recording) {
  const [cards, isBelt] = [h("div.cards.scroll"), !known.line.has_carriers];
  const begin = async () => {
    const name = await askText("The new product's name");
    if (name) await goTo(name, isBelt ? "record" : "train");
  };
  const how = isBelt
    ? "To teach a product, run a handful of each class past the camera: good ones, and each kind of defect."
    : "A model for trays or rollers is trained on a PC, from pictures with boxes. Touch New product to upload one.";
  const show = async () => {
    const [sets, models] = await Promise.all([get("sets"), get("models")]);
    const card = (name) => {
      const classes = Object.hasOwn(sets, name) && sets[name];
      const own = models.filter((each) => alike(each.name, name)).length;
      const pictures =
        classes && `${counted(sum(Object.values(classes)), "picture")}: ${Object.keys(classes).join(", ")}`;
      const detail = [own && counted(own, "model"), pictures].filter(Boolean).join(" · ");
      return entry(name, detail, () => goTo(name, classes ? "record" : "try"));
    };
    const names = [...Object.keys(sets), ...models.map((each) => each.name)];
    const products = names.filter((name, at) => names.findIndex((other) => alike(other, name)) === at);
    fill(cards, products.length ? products.map(card) : empty(how));
  };
  visit.load(show).catch(explain);
  const bar = h("div.bar", h("h1", "Teach"), ending, button("New product", begin, "first"));
  return h("div.column", bar, recording, cards);
}

async function mayTeach() {
  if (known.status.teaching) return true;
  const where = known.line.teaches_by_cleaning
    ? "Everything reaches the good bin, so take that away."
    : `Every item goes to "${known.line.reject_outlet}".`;
  return confirm("Begin teaching?", `Nothing is sorted until teaching ends. ${where}`, "Begin teaching");
}

function recordStep(visit, set, go) {
  const [hint, list, cells] = [h("p.card"), h("div.column.scroll"), new Map()];
  let classes = [];
  const record = async (name) => name && (await mayTeach()) && post("teaching", { set, class: name });
  const recorded = ({ teaching }) => (alike(teaching?.set, set) ? teaching.class : null);
  const show = (status) => {
    const now = recorded(status);
    const names = classes.map(([name]) => name);
    if (!names.length) names.push("good");
    refill(list, [names, now], () =>
      names.map((name) => {
        const on = alike(name, now);
        const action = on
          ? button("Done", () => post("teaching", {}), "first")
          : button("Record", () => record(name), "", { disabled: Boolean(now) });
        cells.set(name, h("span"));
        return h("div.card.bar.line-of", words(name, cells.get(name)), action);
      }),
    );
    for (const [name, count] of classes)
      fill(cells.get(name), `${counted(count, "picture")}${count < ENOUGH ? `, aim for ${ENOUGH}` : ": enough"}`);
    if (!now) fill(hint, "Let the belt run empty. Then touch Record, and feed only that class.");
    else
      fill(
        hint,
        status.moving
          ? `Feed only "${now}". Touch Done when the last has passed.`
          : `Touch Start, and feed only "${now}".`,
      );
    hint.className = now ? "note" : "card";
    add.disabled = Boolean(now);
  };
  const add = button("Add a class", async () => record(await askText("The class's name, such as broken")));
  visit.watch(show);
  visit.every(COUNT_EVERY_MS, async () => {
    classes = await classesOf(set);
    if (known.status) show(known.status);
  });
  return h(
    "div.halves",
    h("div.column", liveView(visit)),
    h(
      "div.column",
      hint,
      list,
      h(
        "div.bar.even",
        add,
        button("Next: check", () => go("check"), "first"),
      ),
    ),
  );
}

function checkStep(visit, set, go) {
  const [tabs, grid, bar] = [h("div.bar.across"), h("div.pictures.small.scroll"), h("div.bar")];
  const show = async (wanted, page = 0) => {
    const classes = await classesOf(set);
    tabs.hidden = bar.hidden = !classes.length;
    if (!classes.length) return fill(grid, empty("Nothing has been recorded yet."));
    const [name] = classes.find(([each]) => each === wanted) ?? classes[0];
    const [batch, picked] = [{ set, class: name }, new Set()];
    const numbers = await get("crops", batch);
    const pages = Math.max(Math.ceil(numbers.length / ON_A_PAGE), 1);
    page = Math.min(page, pages - 1);
    const removePicked = async () => {
      await post("crops/remove", { ...batch, numbers: [...picked] });
      await show(name, page);
    };
    const removeClass = async () => {
      if (
        !(await confirm(
          `Remove the class "${name}"?`,
          `Its ${counted(numbers.length, "picture")} will be gone for good.`,
          "Remove the class",
          "grave",
        ))
      )
        return;
      await post("crops/remove", batch);
      await show();
    };
    const showBar = () =>
      fill(
        bar,
        button(icon("back"), () => show(name, page - 1), "", {
          name: "Earlier pictures",
          disabled: !page || picked.size,
        }),
        h("span", `${page + 1} of ${pages}`),
        button(icon("next"), () => show(name, page + 1), "", {
          name: "Later pictures",
          disabled: page + 1 >= pages || picked.size,
        }),
        h("p.quiet.grow", `Touch any that is not a single "${name}".`),
        picked.size
          ? button(`Remove ${counted(picked.size, "picture")}`, removePicked, "grave")
          : button("Remove class", removeClass),
        button("Next: train", () => go("train"), "first", { disabled: picked.size }),
      );
    const tile = (item) => {
      const toggle = () => {
        element.ariaPressed = !picked.delete(item) && Boolean(picked.add(item));
        showBar();
      };
      const image = h("img", { src: url(`crops/${item}.png`, batch), alt: "", loading: "lazy" });
      const element = button(image, toggle, "picture", { on: false, name: `Picture ${item}` });
      return element;
    };
    fill(
      tabs,
      choices(
        classes.map(([each, count]) => [each, `${each} (${number(count)})`]),
        name,
        (other) => show(other),
      ),
    );
    fill(grid, numbers.slice(page * ON_A_PAGE, (page + 1) * ON_A_PAGE).map(tile));
    showBar();
  };
  visit.load(show).catch(explain);
  return h("div.column.grow", tabs, grid, bar);
}
