// Has the line fit a model to a set, and makes the draft of the recipe that sorts by it.

import { Refusal, get, known, patiently, post, sleep } from "./api.js";
import { alike } from "./dom.js";
import { destinations, discardChanges, draft, editDraft, openDraft, openDraftForModel } from "./draft.js";

const PROGRESS_EVERY_MS = 400;

export const stepAddress = (...parts) => ["teach", ...parts.filter(Boolean).map(encodeURIComponent)].join("/");

/** The newest first. */
export const modelsOf = async (set) => (await get("models")).filter((each) => alike(each.name, set));

/** Gives the new model, or nothing if the visit has ended. `bar` is the element that shows the progress. */
export async function fit(visit, set, good, bar) {
  let { training } = await post("fit", { set, good });
  while (training?.state === "training" && !visit.ended) {
    if (training.share_done) bar.value = training.share_done;
    await sleep(PROGRESS_EVERY_MS);
    training = (await visit.load(() => get("training")))?.training;
  }
  if (visit.ended || !training) return null;
  if (training.problem) throw new Refusal(409, training.problem);
  return (await modelsOf(set)).find((each) => each.model === training.model);
}

/** A taught model takes the place of the product's earlier one in the recipe in force, whose other settings stay. */
export async function openDraftOf(set, model, models) {
  const earlier = models.find((each) => each.model === known.status.recipe?.model);
  if (!(model.taught && earlier?.taught)) return openDraftForModel(set, model);
  const news = await openDraft();
  if (draft.recipe?.model === model.model) return news;
  await discardChanges();
  const listed = destinations(draft.recipe, earlier.classes);
  const classes = Object.fromEntries(listed.map(([name]) => [name, null]));
  for (const name of model.classes) {
    const [spelled, before] = listed.find(([other]) => alike(other, name)) ?? [name];
    const isGood = model.taught.good.includes(name);
    const isAsBefore = before && isGood === earlier.taught.good.includes(name);
    classes[spelled] = isAsBefore ? before : isGood ? "accept" : known.line.reject_outlet;
  }
  await editDraft({ model: model.model, classes, keep_only: null });
  return news;
}

export const tryDraft = async () =>
  Object.assign(known.status, await post("trial", { name: draft.name, text: draft.text }, patiently));
