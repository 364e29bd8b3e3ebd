// A product's models, and how well each did in training.

import { remove } from "./api.js";
import { button, confirm, entry, sheet } from "./controls.js";
import { counted, dated, facts, h, number, sum, words } from "./dom.js";

export const NOT_LEARNED =
  "It did not learn, and would sort badly. Check the pictures, and train again for longer, with the computer otherwise idle.";

export const folderOf = ({ model }) => model.split("/").at(-2);
export const didNotLearn = ({ score }) => score?.learned === false;

const share = (part) => `${number(100 * part)} %`;

function scoreInWords({ score }) {
  if (!score) return "Not trained here, so it has no score";
  const pictures = sum(score.classes.map((each) => each.items));
  const right = sum(score.classes.map((each) => each.items * each.recall));
  return `${score.learned ? "Named" : "It did not learn: it named"} ${share(right / pictures)} of test pictures right`;
}

/** `show` gets the one of `models` that is picked, or nothing once this one is removed. */
export function modelEntry(model, models, show) {
  const element = entry(`Model ${folderOf(model)}`, scoreInWords(model), () => modelSheet(model, models, show));
  element.classList.toggle("grave", didNotLearn(model));
  return element;
}

function modelSheet(model, models, show) {
  const about = (each) => `${dated({ time: 1000 * each.added_s, synchronised: true })} · ${scoreInWords(each)}`;
  const ofClass = ({ name, items, recall }) => [name, `${share(recall)} of ${counted(items, "picture")} named right`];
  const others = models.filter((each) => each !== model);
  const discard = async () => {
    if (!(await confirm(`Remove "${folderOf(model)}"?`, "It will be gone for good.", "Remove the model", "grave")))
      return;
    await remove("model", { model: model.model });
    show();
  };
  const build = () => [
    h(
      "div.column.scroll",
      didNotLearn(model) ? h("p.note.halt", NOT_LEARNED) : h("p", words(about(model))),
      model.score && facts(model.score.classes.map(ofClass)),
      others.length > 0 && h("h2", "Other models of this product"),
      others.map((each) => entry(folderOf(each), about(each), () => show(each))),
    ),
    button("Remove this model", discard, "grave"),
  ];
  return sheet(`Model ${folderOf(model)}`, build, "", "Close");
}
