// Bringing a model from a PC, and the last step of teaching: trying it.

import { call, download, known, patiently, remove, url } from "./api.js";
import { button, confirm, explain } from "./controls.js";
import { empty, fill, h } from "./dom.js";
import { t } from "./language.js";
import { modelsOf, openDraftOf, stepAddress } from "./learning.js";
import { lossInWords, readLoss } from "./loss.js";
import { NOT_LEARNED, didNotLearn, folderOf, modelEntry } from "./models.js";
import { editor } from "./tune.js";

export function trainStep(visit, set, go) {
  const input = h("input", { type: "file", accept: ".onnx", hidden: "" });
  const chosen = () =>
    new Promise((resolve) => {
      input.value = "";
      [input.onchange, input.oncancel] = [() => resolve(input.files[0]), () => resolve()];
      input.click();
    });
  const upload = async () => {
    const file = await chosen();
    if (!file) return;
    go("try", folderOf(await call("POST", url("models", { name: set }), file, patiently)));
  };
  const discard = async () => {
    const [title, text] = [
      t('Remove the set "{set}"?', { set }),
      t("Its pictures will be gone for good. Its models stay."),
    ];
    if (!(await confirm(title, text, t("Remove the set"), "grave"))) return;
    await remove("set", { set });
    location.hash = "teach";
  };
  return h(
    "div.card.column.scroll",
    h("h1", t("Train a detector on a PC")),
    button(t("Download the pictures"), () => download(url("set.zip", { set }))),
    h("p", t("Unzip them on the PC, and run:")),
    h("code", t("sorter model train FOLDER --out trained")),
    h("p", t("Then bring back trained/model.onnx.")),
    button(t("Upload the model"), upload),
    input,
    h("div.grow"),
    button(t("Remove this set"), discard, "grave"),
  );
}

export function tryStep(visit, set, go, folder) {
  const element = h("div.column.grow");
  const open = async () => {
    const models = await modelsOf(set);
    if (!models.length) return fill(element, empty(t("There is no model yet. Touch Learn first.")));
    const onTrial = models.find((each) => each.model === known.status.trial?.model);
    const model = models.find((each) => folderOf(each) === folder) ?? onTrial ?? models[0];
    // With the model in the address, a reload or a newer model leaves this one on the screen.
    if (folderOf(model) !== folder) history.replaceState(null, "", `#${stepAddress(set, "try", folderOf(model))}`);
    const openDraft = () => openDraftOf(set, model, models);
    const found = model.taught && (await openDraft().then(readLoss));
    const alike = found?.advice.find((each) => each.kind === "alike");
    const figures = h("div.column");
    const head = () => {
      if (found)
        readLoss().then(
          (now) => now && fill(figures, summary(now, model.taught.overruled)),
          () => fill(figures),
        );
      return [modelEntry(model, models, (other) => go("try", other && folderOf(other))), found && figures];
    };
    fill(element, editor(visit, openDraft, { head, doubt: alike?.text ?? (didNotLearn(model) && NOT_LEARNED) }));
  };
  visit.load(open).catch(explain);
  return element;
}

function summary(found, overruled) {
  const counts = { followed: found.marks_followed, marks: found.marks };
  const marks = t("Marked items that it now sorts as marked: {followed} of {marks}.", counts);
  return [
    h("p.quiet", lossInWords(found)),
    found.marks > 0 && h(found.marks_followed < found.marks ? "p.note" : "p.quiet", marks),
    overruled > 0 &&
      h("p.note", t("Earlier pictures of good product that the marks overrule: {overruled}.", { overruled })),
  ];
}
