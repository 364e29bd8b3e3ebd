// A product's models, and how well each did in training.

import { remove } from "./api.js";
import { button, confirm, entry, sheet } from "./controls.js";
import { dated, facts, h, number, sum, words } from "./dom.js";
import { t, tn } from "./language.js";

export const NOT_LEARNED = t(
  "It did not learn, and would sort badly. Check the pictures, and train again for longer, with the computer otherwise idle.",
);

export const folderOf = ({ model }) => model.split("/").at(-2);
export const didNotLearn = ({ score }) => score?.learned === false;

const share = (part) => `${number(100 * part)} %`;

function scoreInWords({ score, taught }) {
  if (taught)
    return tn("Taught from {count} picture", "Taught from {count} pictures", sum(Object.values(taught.examples)));
  if (!score) return t("Not trained here, so it has no score");
  const pictures = sum(score.classes.map((each) => each.items));
  const right = sum(score.classes.map((each) => each.items * each.recall));
  const values = { share: share(right / pictures) };
  return score.learned
    ? t("Named {share} of test pictures right", values)
    : t("It did not learn: it named {share} of test pictures right", values);
}

/** `show` gets the one of `models` that is picked, or nothing once this one is removed. */
export function modelEntry(model, models, show) {
  const element = entry(t("Model {name}", { name: folderOf(model) }), scoreInWords(model), () =>
    modelSheet(model, models, show),
  );
  element.classList.toggle("grave", didNotLearn(model));
  return element;
}

function modelSheet(model, models, show) {
  const about = (each) => `${dated({ time: 1000 * each.added_s, synchronised: true })} · ${scoreInWords(each)}`;
  const ofClass = ({ name, items, recall }) => [
    name,
    tn("{share} of {count} picture named right", "{share} of {count} pictures named right", items, {
      share: share(recall),
    }),
  ];
  const others = models.filter((each) => each !== model);
  const discard = async () => {
    if (
      !(await confirm(
        t('Remove "{name}"?', { name: folderOf(model) }),
        t("It will be gone for good."),
        t("Remove the model"),
        "grave",
      ))
    )
      return;
    await remove("model", { model: model.model });
    show();
  };
  const build = () => [
    h(
      "div.column.scroll",
      didNotLearn(model) ? h("p.note.halt", NOT_LEARNED) : h("p", words(about(model))),
      model.taught && facts(Object.entries(model.taught.examples).map(([name, count]) => [name, number(count)])),
      model.score && facts(model.score.classes.map(ofClass)),
      others.length > 0 && h("h2", t("Other models of this product")),
      others.map((each) => entry(folderOf(each), about(each), () => show(each))),
    ),
    button(t("Remove this model"), discard, "grave"),
  ];
  return sheet(t("Model {name}", { name: folderOf(model) }), build, "", t("Close"));
}
