// The recipe that is being edited. It outlasts its screen and a reload, and is always based on the recipe as it is now.

import { Refusal, get, known, patiently, post } from "./api.js";
import { alike } from "./dom.js";
import { t } from "./language.js";

/**
 * `base` is the saved text that it differs from, which is null for a recipe that has never been saved.
 * `inForce` is the version of the recipe that was in force when `base` was read.
 */
export const draft = { name: null, text: null, recipe: null, problem: null, base: null, inForce: null };
Object.assign(draft, JSON.parse(sessionStorage.getItem("draft")));

export const isChanged = () => draft.text !== draft.base;

function become({ name, text, recipe, problem = null }, more = {}) {
  Object.assign(draft, { name, text, recipe, problem }, more);
  sessionStorage.setItem("draft", JSON.stringify(draft));
}

let turn = Promise.resolve();

/** One at a time, each on the draft that the last one left. */
const inTurn = (work) => (turn = turn.then(work, work));

/** Null if the line refuses it as wrong. Lost contact is no answer. */
const unlessRefused = (request) =>
  request.catch((error) => {
    if (![400, 409].includes(error.status)) throw error;
    return null;
  });

/** With no name, the recipe in force. That one is given as the line sorts by it, whatever its file now holds. */
async function read(name) {
  const inForce = await (name ? unlessRefused(get("recipe")) : get("recipe"));
  const found = !name || alike(inForce?.name, name) ? inForce : await get("recipe", { name });
  return [found, inForce?.version ?? null];
}

const onTrialWith = async (model) => (known.status.trial?.model === model ? unlessRefused(get("trial")) : null);

/** If the recipe has been changed meanwhile, it says what became of the draft's changes: "kept", "dropped" or "none". */
async function catchUp(name) {
  const [found, inForce] = await read(name);
  const isOwn = alike(draft.name, found.name) && draft.base !== null;
  if (isOwn && found.text === draft.base) return become(draft, { inForce });
  const unapplied = isOwn && isChanged() && draft.text !== found.text;
  const changes = { name: found.name, base: draft.base, text: draft.text, onto: found.text };
  const merged = unapplied && (await unlessRefused(post("recipe/merge", changes)));
  become(merged || found, { base: found.text, inForce });
  return merged ? "kept" : unapplied ? "dropped" : "none";
}

async function open(name) {
  const news = await catchUp(name);
  const tried = !isChanged() && draft.recipe && (await onTrialWith(draft.recipe.model));
  if (tried && alike(tried.name, draft.name)) become(tried);
  return news;
}

/** With no name, the recipe in force. It opens with the changes that are on trial, if it has no others. */
export const openDraft = (name) => inTurn(() => open(name));

async function openForModel(name, { model }) {
  const users = (await get("recipes")).recipes.filter((each) => each.recipe?.model === model);
  if (users.some((each) => alike(each.name, name))) return open(name);
  const inForce = (await unlessRefused(get("recipe")))?.version ?? null;
  if (draft.base === null && alike(draft.name, name) && draft.recipe?.model === model)
    return become(draft, { inForce });
  const text = ((await onTrialWith(model)) ?? users[0])?.text ?? (await get("model", { model }, patiently)).recipe;
  become(await post("recipe/edit", { name, text, changes: {} }), { base: null, inForce });
}

/** It opens as that model was last tried or saved, or else with the classes that its names suggest. */
export const openDraftForModel = (name, model) => inTurn(() => openForModel(name, model));

async function openNew(name) {
  const inForce = (await unlessRefused(get("recipe")))?.version ?? null;
  if (alike(draft.name, name) && draft.base === null && !hasModel()) return become(draft, { inForce });
  become(await post("recipe/edit", { name, text: 'model = "none"\n', changes: {} }), { base: null, inForce });
}

/** A recipe with no model and no rule yet. */
export const openNewDraft = (name) => inTurn(() => openNew(name));

/** With `text`, that takes the draft's place. */
export function editDraft(changes, text) {
  const { name, base } = draft;
  return inTurn(async () => {
    if (draft.name !== name || draft.base !== base) throw new Refusal(409, t("The recipe has just changed. Try again."));
    become(await post("recipe/edit", { name, text: text ?? draft.text, changes }));
  });
}

export const discardChanges = () =>
  inTurn(async () => {
    const [found, inForce] = await read(draft.name);
    become(found, { base: found.text, inForce });
  });

/** Only if the draft is still `shown`, and the recipe in force is still the one that it has caught up with. */
export const applyDraft = (name, shown) =>
  inTurn(async () => {
    if (draft.text !== shown) throw new Refusal(409, t("The recipe has just changed. Look at it, and try again."));
    const status = await post("recipe/use", { name, text: shown, in_force: draft.inForce }, patiently);
    become({ ...draft, name: status.recipe.name }, { base: shown, inForce: status.recipe.version });
    return status;
  });

/** Pairs of a class and where it goes: those that the recipe names, and any others of `classes`. */
export function destinations(recipe, classes = []) {
  const listed = Object.entries(recipe.classes);
  const names = [...listed.map(([name]) => name), ...recipe.keep_only, ...classes];
  const where = (name) => {
    const to = listed.find(([other]) => alike(other, name))?.[1];
    if (!recipe.keep_only.length) return to;
    if (recipe.keep_only.some((kept) => alike(kept, name))) return "accept";
    return to && to !== "accept" ? to : known.line?.reject_outlet;
  };
  return names
    .filter((name, at) => names.findIndex((other) => alike(other, name)) === at)
    .map((name) => [name, where(name)]);
}

export const hasModel = (recipe = draft.recipe) => !alike(recipe.model, "none");

/** In words, all that can reach the good bin. It is empty for a recipe that ejects everything. */
export function keptBy(recipe) {
  if (!hasModel(recipe)) return [recipe.rule.length ? t("what no rule takes") : t("every whole item")];
  const byClass = destinations(recipe).flatMap(([name, to]) => (to === "accept" ? [name] : []));
  const byRule = recipe.rule.flatMap((rule) => (rule.outlet === "accept" ? rule.classes : []));
  return [
    ...byClass,
    ...new Set(
      byRule.filter((name) => !byClass.some((each) => alike(each, name))).map((name) => t("some {name}", { name })),
    ),
    ...(known.line?.has_carriers && recipe.boxes !== "items" && !byClass.length
      ? [t("only what shows no defect")]
      : []),
    ...(recipe.unknown === "accept" ? [t("what it is not sure of")] : []),
  ];
}

/** What the daemon knows of the draft's model, if it is in force or on trial. */
export const draftModel = () =>
  [known.status.recipe, known.status.trial].find((each) => each && each.model === draft.recipe?.model);

export const draftDestinations = () => destinations(draft.recipe, draftModel()?.classes);
export const outletChoices = () => [
  ["accept", t("Keep")],
  ...known.line.outlets.map(({ name }) => [name, outletName(name)]),
];
export const outletName = (name) => (known.line.outlets.length === 1 ? t("Eject") : name);
