// The third step of teaching: the fit, and what it is worth.

import { get, remove } from "./api.js";
import { button, explain } from "./controls.js";
import { classesOf, cropTile } from "./crops.js";
import { alike, empty, fill, h, number } from "./dom.js";
import { draft, editDraft } from "./draft.js";
import { t, tn } from "./language.js";
import { fit, modelsOf, openDraftOf, stepAddress, tryDraft } from "./learning.js";
import { adviceNotes, lossChart, lossRow, readLoss } from "./loss.js";
import { folderOf } from "./models.js";

/** With the `folder` of a taught model, it shows that model. Without, it offers to make one. */
export function learnStep(visit, set, go, folder) {
  const element = h("div.column.grow");
  const learn = async (good, loss) => {
    const before = [...element.children];
    const bar = h("progress");
    const cancel = button(t("Cancel"), () => remove("training"), "grave");
    fill(element, h("div.card.column", h("h1", t("Learning…")), bar, cancel));
    const model = await fit(visit, set, good, bar).finally(() => fill(element, before));
    if (!model) return;
    history.replaceState(null, "", `#${stepAddress(set, "learn", folderOf(model))}`);
    await open(folderOf(model), loss);
  };
  const open = async (wanted, loss) => {
    const [models, classes] = await Promise.all([modelsOf(set), classesOf(set)]);
    const model = models.find((each) => each.taught && folderOf(each) === wanted);
    const good = (model ?? models.find((each) => each.taught))?.taught.good ?? ["good"];
    if (!model) return fill(element, offer(classes, good, learn, go));
    await openDraftOf(set, model, models);
    if (loss) await editDraft({ good_lost_percent: loss });
    fill(element, await result(set, model, () => learn(good, draft.recipe.good_lost_percent), go));
  };
  visit.load(() => open(folder)).catch(explain);
  return element;
}

function offer(classes, usuallyGood, learn, go) {
  const [list, hint, action] = [h("div.bar.wrap"), h("div"), h("div.bar.even")];
  const recorded = classes.filter(([, count]) => count);
  const good = new Set(recorded.map(([name]) => name).filter((name) => usuallyGood.some((each) => alike(each, name))));
  const show = () => {
    const toggle = ([name, count]) => {
      const touch = () => {
        if (!good.delete(name)) good.add(name);
        show();
      };
      return button(`${name} (${number(count)})`, touch, "", { on: good.has(name) });
    };
    const alone = t(
      "With good product alone, it finds foreign things far better than fine defects. For those, record rejects too.",
    );
    fill(list, recorded.length ? recorded.map(toggle) : empty(t("Nothing has been recorded yet.")));
    fill(hint, good.size > 0 && good.size === recorded.length && h("p.note", alone));
    fill(
      action,
      button(t("Use a PC"), () => go("train")),
      button(t("Learn"), () => learn([...good]), "first", { disabled: !good.size }),
    );
  };
  show();
  const about = t("The other classes are ejected, and so is whatever it has never seen.");
  return [
    h("div.card.column.scroll", h("h1", t("Touch each class that is good product")), list, h("p.quiet", about), hint),
    action,
  ];
}

async function result(set, model, learnAgain, go) {
  const [figures, doubts] = [h("div.column.scroll"), h("div.card.column.grow")];
  const showFigures = async () => {
    const found = await readLoss();
    fill(figures, lossRow(change), adviceNotes(found), lossChart(found));
  };
  const change = (changes) => editDraft(changes).then(showFigures);
  const again = button(t("Learn again"), learnAgain);
  const showDoubts = async () => {
    const suspects = model.taught.suspects ?? [];
    const numbersIn = async (name) => [name, await get("crops", { set, class: name })];
    const present = new Map(await Promise.all([...new Set(suspects.map((each) => each.class))].map(numbersIn)));
    const left = suspects.filter((each) => present.get(each.class).includes(each.number));
    const tile = (crop) => cropTile(set, crop, `${crop.class} → ${crop.looks_like}?`, showDoubts);
    const title = tn(
      "{count} picture may be in the wrong class",
      "{count} pictures may be in the wrong class",
      left.length,
    );
    again.classList.toggle("first", left.length < suspects.length);
    fill(
      doubts,
      left.length
        ? [h("h2", title), h("div.pictures.small.scroll", left.map(tile))]
        : empty(t("No picture seems to be in the wrong class.")),
      left.length < suspects.length && h("p.note", t("The pictures have changed. Touch Learn again.")),
    );
  };
  const next = async () => {
    await tryDraft();
    await go("try", folderOf(model));
  };
  await Promise.all([showFigures(), showDoubts()]);
  const actions = h("div.bar.even", again, button(t("Next: try"), next, "first"));
  return h("div.halves.learned", figures, h("div.column", doubts, actions));
}
