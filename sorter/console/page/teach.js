// Teaching a new product, in four steps: record, check, learn, try.

import { get, known, post, remove } from "./api.js";
import { button, choices, confirm, entry, explain } from "./controls.js";
import { classesOf, cropPicture } from "./crops.js";
import { alike, empty, fill, h, icon, number, refill, sum, words } from "./dom.js";
import { askText } from "./keys.js";
import { t, tn } from "./language.js";
import { learnStep } from "./learn.js";
import { stepAddress } from "./learning.js";
import { liveView } from "./live.js";
import { trainStep, tryStep } from "./train.js";

const COUNT_EVERY_MS = 1000;
const ENOUGH = 200;
const ON_A_PAGE = 30;
const STEPS = { record: recordStep, check: checkStep, learn: learnStep, train: trainStep, try: tryStep };
const TITLES = [
  ["record", t("1 Record")],
  ["check", t("2 Check")],
  ["learn", t("3 Learn")],
  ["try", t("4 Try")],
];

const pictures = (count) => tn("{count} picture", "{count} pictures", count);

/** Leaving the first step ends the recording, or the next batch would go into its class. Anyone may look, though. */
async function goTo(set, step, model) {
  if (step !== "record" && known.status.teaching?.class && known.session.role !== "viewer") await post("teaching", {});
  location.hash = stepAddress(set, step, model);
}

export function teachScreen(visit, set, step, model) {
  if (!known.line) return empty(t("The line file cannot be read. The alarm says why."));
  const [ending, recording] = [h("div"), h("div.note.bar")];
  if (set && !Object.hasOwn(STEPS, step)) step = "record";
  visit.watch(({ teaching }) => {
    refill(ending, Boolean(teaching), (on) => on && button(t("End teaching"), () => remove("teaching"), "grave"));
    recording.hidden = !teaching?.class || (step === "record" && alike(teaching.set, set));
    refill(recording, teaching, () => [
      words(
        t('Recording "{name}"', { name: teaching?.class }),
        t('Everything that passes goes into that class of "{set}".', { set: teaching?.set }),
      ),
      button(t("Stop recording"), () => post("teaching", {})),
    ]);
  });
  if (!set) return setsList(visit, ending, recording);
  const go = (other, itsModel) => goTo(set, other, itsModel).catch(explain);
  const back = button(icon("back"), () => goTo(), "", { name: t("Back") });
  const name = h("span.words.clipped.set-name", h("strong", set), h("small", t("Set")));
  const bar = h("div.bar", back, name, choices(TITLES, step === "train" ? "learn" : step, go, "grow.even"), ending);
  return h("div.column", bar, recording, STEPS[step](visit, set, go, model));
}

function setsList(visit, ending, recording) {
  const cards = h("div.cards.scroll");
  const begin = async () => {
    const name = await askText(t("The new product's name"));
    if (name) await goTo(name, "record");
  };
  const how = t("To teach a product, run a handful of each class past the camera: good ones, and each kind of defect.");
  const show = async () => {
    const [sets, models] = await Promise.all([get("sets"), get("models")]);
    const card = (name) => {
      const classes = Object.hasOwn(sets, name) && sets[name];
      const own = models.filter((each) => alike(each.name, name)).length;
      const recorded = classes && `${pictures(sum(Object.values(classes)))}: ${Object.keys(classes).join(", ")}`;
      const detail = [own && tn("{count} model", "{count} models", own), recorded].filter(Boolean).join(" · ");
      return entry(name, detail, () => goTo(name, classes ? "record" : "try"));
    };
    const names = [...Object.keys(sets), ...models.map((each) => each.name)];
    const products = names.filter((name, at) => names.findIndex((other) => alike(other, name)) === at);
    fill(cards, products.length ? products.map(card) : empty(how));
  };
  visit.load(show).catch(explain);
  const bar = h("div.bar", h("h1", t("Teach")), ending, button(t("New product"), begin, "first"));
  return h("div.column", bar, recording, cards);
}

async function mayTeach() {
  if (known.status.teaching) return true;
  const where = known.line.teaches_by_cleaning
    ? t("Everything reaches the good bin, so take that away.")
    : t('Every item goes to "{outlet}".', { outlet: known.line.reject_outlet });
  return confirm(t("Begin teaching?"), `${t("Nothing is sorted until teaching ends.")} ${where}`, t("Begin teaching"));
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
          ? button(t("Done"), () => post("teaching", {}), "first")
          : button(t("Record"), () => record(name), "", { disabled: Boolean(now) });
        cells.set(name, h("span"));
        return h("div.card.bar.line-of", words(name, cells.get(name)), action);
      }),
    );
    for (const [name, count] of classes) {
      const values = { pictures: pictures(count), enough: ENOUGH };
      fill(
        cells.get(name),
        count < ENOUGH ? t("{pictures}, aim for {enough}", values) : t("{pictures}: enough", values),
      );
    }
    if (!now) fill(hint, t("Let the line run empty. Then touch Record, and feed only that class."));
    else if (status.moving) fill(hint, t('Feed only "{name}". Touch Done when the last has passed.', { name: now }));
    else fill(hint, t('Touch Start, and feed only "{name}".', { name: now }));
    hint.className = now ? "note" : "card";
    add.disabled = Boolean(now);
  };
  const add = button(t("Add a class"), async () => record(await askText(t("The class's name, such as broken"))));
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
        button(t("Next: check"), () => go("check"), "first"),
      ),
    ),
  );
}

function checkStep(visit, set, go) {
  const size = known.line.has_carriers ? "" : "small";
  const [tabs, grid, bar] = [h("div.bar.across"), h(`div.pictures.${size}.scroll`), h("div.bar")];
  const show = async (wanted, page = 0) => {
    const classes = await classesOf(set);
    tabs.hidden = bar.hidden = !classes.length;
    if (!classes.length) return fill(grid, empty(t("Nothing has been recorded yet.")));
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
      const title = t('Remove the class "{name}"?', { name });
      if (!(await confirm(title, t("Its pictures will be gone for good."), t("Remove the class"), "grave"))) return;
      await post("crops/remove", batch);
      await show();
    };
    const showBar = () =>
      fill(
        bar,
        button(icon("back"), () => show(name, page - 1), "", {
          name: t("Earlier pictures"),
          disabled: !page || picked.size,
        }),
        h("span", `${page + 1} / ${pages}`),
        button(icon("next"), () => show(name, page + 1), "", {
          name: t("Later pictures"),
          disabled: page + 1 >= pages || picked.size,
        }),
        h("p.quiet.grow", t('Touch any whose outline is not one whole "{name}".', { name })),
        picked.size
          ? button(tn("Remove {count} picture", "Remove {count} pictures", picked.size), removePicked, "grave")
          : button(t("Remove class"), removeClass),
        button(t("Next: learn"), () => go("learn"), "first", { disabled: picked.size }),
      );
    const tile = (item) => {
      const toggle = () => {
        element.ariaPressed = !picked.delete(item) && Boolean(picked.add(item));
        showBar();
      };
      const image = cropPicture(set, { number: item, class: name });
      const element = button(image, toggle, "picture", {
        on: false,
        name: t("Picture {number}", { number: String(item) }),
      });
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
