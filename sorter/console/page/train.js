// The last two steps of teaching: getting a model, and trying it.

import { call, download, get, known, patiently, post, remove, url } from "./api.js";
import { button, choices, confirm, explain } from "./controls.js";
import { alike, empty, fill, h, refill } from "./dom.js";
import { openDraftForModel } from "./draft.js";
import { NOT_LEARNED, didNotLearn, folderOf, modelEntry } from "./models.js";
import { editor } from "./tune.js";
import { message } from "./wording.js";

const PROGRESS_EVERY_MS = 1000;
const MINUTES = [
  [2, "2 min"],
  [5, "5 min"],
  [20, "20 min"],
];

export const stepAddress = (...parts) => ["teach", ...parts.filter(Boolean).map(encodeURIComponent)].join("/");

export function trainStep(visit, set, go) {
  const [here, progress] = [h("div.card.column"), h("progress")];
  let [workshop, minutes, wasTraining] = [null, 5, false];
  const show = () => {
    if (!workshop || !known.status) return;
    const { can_train: canTrain, training } = workshop;
    const isTraining = training?.state === "training";
    const own = alike(training?.set, set) ? training : null;
    if (wasTraining && own?.state === "done") go("try", folderOf(workshop.model));
    wasTraining = isTraining;
    if (isTraining) progress.value = Math.min(training.elapsed_s / (60 * training.minutes), 0.98);
    const atRest = !known.status.moving && ["stopped", "faulted"].includes(known.status.state);
    refill(here, [canTrain, isTraining, own?.state, atRest, minutes], () => [
      h("h1", "Train here"),
      !canTrain
        ? h("p", "This computer has no PyTorch, so train on a PC.")
        : isTraining
          ? running(training)
          : offer(own, atRest),
    ]);
  };
  const running = (training) => [
    h("p", `Training "${training.set}", for about ${training.minutes} min. Starting the line would end it.`),
    progress,
    h("div.grow"),
    button("Cancel training", () => remove("training"), "grave"),
  ];
  const offer = (own, atRest) => [
    h("p", "Longer is better. The line must stand still meanwhile."),
    choices(MINUTES, minutes, (chosen) => void ((minutes = chosen), show()), "even"),
    h(
      "div.scroll",
      own?.state === "failed" && message(own.problem, "note.halt"),
      !atRest && h("p.note", "Stop the line first."),
    ),
    button("Train", train, "first", { disabled: !atRest }),
  ];
  const train = async () => {
    workshop = await post("training", { set, minutes });
    show();
  };
  visit.watch(show);
  visit.every(PROGRESS_EVERY_MS, async () => {
    workshop = await get("training");
    if (!visit.ended) show();
  });
  return h("div.halves", here, onAPc(set, go));
}

function onAPc(set, go) {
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
    if (
      !(await confirm(
        `Remove the set "${set}"?`,
        "Its pictures will be gone for good. Its models stay.",
        "Remove the set",
        "grave",
      ))
    )
      return;
    await remove("set", { set });
    location.hash = "teach";
  };
  return h(
    "div.card.column",
    h("h1", "Train on a PC"),
    button("Download the pictures", () => download(url("set.zip", { set }))),
    h("p", "Unzip them on the PC, and run:"),
    h("code", "sorter model train FOLDER --out trained"),
    h("p", "Then bring back trained/model.onnx."),
    button("Upload the model", upload),
    input,
    h("div.grow"),
    button("Remove this set", discard, "grave"),
  );
}

export function tryStep(visit, set, go, folder) {
  const element = h("div.column.grow");
  const open = async () => {
    const models = (await get("models")).filter((each) => alike(each.name, set));
    if (!models.length) return fill(element, empty("Train a model first, or upload one."));
    const onTrial = models.find((each) => each.model === known.status.trial?.model);
    const model = models.find((each) => folderOf(each) === folder) ?? onTrial ?? models[0];
    // With the model in the address, a reload or a newer model leaves this one on the screen.
    if (folderOf(model) !== folder) history.replaceState(null, "", `#${stepAddress(set, "try", folderOf(model))}`);
    const head = () => modelEntry(model, models, (other) => go("try", other && folderOf(other)));
    fill(
      element,
      editor(visit, () => openDraftForModel(set, model), { head, doubt: didNotLearn(model) && NOT_LEARNED }),
    );
  };
  visit.load(open).catch(explain);
  return element;
}
