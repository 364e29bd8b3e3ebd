// The recipe editor. Each change is previewed on the last items, and the line sees none of it until Apply.

import { Refusal, Visit, get, known, patiently, post, remove } from "./api.js";
import { announce, back, button, choices, closeSheets, confirm, explain, sheet, tell, toast } from "./controls.js";
import { alike, empty, fill, h, number, percent, refill } from "./dom.js";
import {
  applyDraft,
  discardChanges,
  draft,
  draftModel,
  editDraft,
  hasModel,
  isChanged,
  keptBy,
  openDraft,
  openNewDraft,
} from "./draft.js";
import { destination, itemTile } from "./items.js";
import { askText } from "./keys.js";
import { t, tn } from "./language.js";
import { liveView } from "./live.js";
import { rulesTab } from "./rules.js";
import { classesTab, settingsTab } from "./settings.js";
import { message } from "./wording.js";

const TRIAL_PREVIEW_EVERY_MS = 4000;
const TABS = { Classes: classesTab, Settings: settingsTab, Rules: rulesTab };
const TAB_TITLES = { Classes: t("Classes"), Settings: t("Settings"), Rules: t("Rules") };

/** A recipe with no model needs only what is measured of any item. */
const canPreview = () => Boolean(draft.recipe && (draftModel() || !hasModel()));

export function tuneScreen(visit, name, isNew) {
  if (!known.line) return empty(t("The line file cannot be read. The alarm says why."));
  return editor(visit, () => (isNew ? openNewDraft(name) : openDraft(name)), {
    head: () => h("div.bar", back("recipes"), h("h1", t("Tune {name}", { name: draft.name }))),
  });
}

/**
 * Edits the draft that `open` gives, and opens it anew whenever the recipe in force changes.
 * `head` makes what stands above its tabs. `doubt` is a reason to ask before it is applied.
 */
export function editor(visit, open, { head, doubt }) {
  const screen = h("div.column.grow");
  let redraw;
  const catchUp = async () => {
    const before = { ...draft };
    const news = await open();
    if (visit.ended) return;
    // A sheet that is open holds what it read from the draft as it was.
    if (redraw && news) closeSheets();
    if (news === "kept") toast(t("The recipe was changed meanwhile. Your changes have been added to it as it is now."));
    if (news === "dropped")
      tell(t("Your changes are gone"), t("The recipe was changed meanwhile. This is how it is now."));
    if (!redraw) redraw = build(visit, screen, { head, doubt, catchUp });
    else if (news || draft.text !== before.text || draft.inForce !== before.inForce) redraw();
  };
  visit.whenever(
    (status) => status.recipe?.version,
    () => visit.load(catchUp).catch(explain),
  );
  return screen;
}

/** Fills `screen`, and returns the function that shows the draft again. */
function build(visit, screen, { head, doubt, catchUp }) {
  const [top, tabs, form] = [h("div.column.fixed"), h("div"), h("div.column.scroll")];
  const [view, result, actions] = [h("div.column"), h("div.column.grow"), h("div.bar.even")];
  let [tab, previewed, triedText, watching] = ["Classes", null, null, null];
  const isOnTrial = () =>
    alike(known.status.trial?.name, draft.name) && known.status.trial.model === draft.recipe?.model;
  const isInForce = () => alike(known.status.recipe?.name, draft.name) && !isChanged();

  const showForm = () => {
    const pick = (other) => {
      [tab, form.scrollTop] = [other, 0];
      showForm();
    };
    const names = draft.recipe && !hasModel() ? ["Rules", "Settings"] : Object.keys(TABS);
    const titles = names.map((each) => [each, TAB_TITLES[each]]);
    if (!names.includes(tab)) [tab] = names;
    fill(top, head());
    fill(tabs, choices(titles, tab, pick, "even"));
    const asText = (tab === "Rules" || !draft.recipe) && button(t("Edit as text"), () => editText(change));
    fill(form, draft.recipe ? TABS[tab](change) : message(draft.problem, "note.halt"), asText);
    showActions();
  };
  const redraw = () => {
    showForm();
    preview();
  };
  const change = async (changes, text) => {
    await editDraft(changes, text);
    redraw();
  };
  let [turn, asked] = [Promise.resolve(), 0];
  /** One at a time, and only the latest of those that wait. */
  const preview = () => {
    const mine = ++asked;
    const show = async () => {
      const { name, text } = draft;
      if (mine !== asked || visit.ended) return;
      const found = await describe(name, text, isInForce() && !isOnTrial(), isOnTrial());
      if (text !== draft.text) return;
      previewed = text;
      fill(result, found);
      showActions();
    };
    return (turn = turn.then(show).catch(reportError));
  };
  const apply = async (name, isSavedAs) => {
    const [shown, isNew] = [draft.text, draft.base === null];
    if (!(await mayApply(doubt)) || ((isNew || isSavedAs) && !(await mayReplace(name)))) return;
    await catchUp();
    const status = await applyDraft(name, shown);
    known.status = { ...known.status, ...status };
    await announce(t('"{name}" is in force. Recipes has a button to undo this.', { name: draft.name }), status);
    if (isNew) location.hash = "run";
    else if (location.hash !== "#tune") location.hash = "tune";
    else redraw();
  };
  const saveAs = async () => {
    const name = await askText(t("The new recipe's name"));
    if (name) await apply(name, true);
  };
  const tryOut = () => post("trial", { name: draft.name, text: draft.text }, patiently);
  const discard = async () => {
    if (isOnTrial()) await remove("trial");
    await discardChanges();
    redraw();
  };
  const showActions = () => {
    const tried = isOnTrial() && triedText === draft.text;
    const state = [isInForce(), isChanged() && draft.base !== null, previewed === draft.text, tried, canPreview()];
    refill(actions, state, ([inForce, changed, seen, , modelKnown]) => [
      tried && button(t("End trial"), () => remove("trial")),
      !inForce &&
        !tried &&
        button(t("Try it"), tryOut, modelKnown ? "" : "first", { name: t("Try it without firing") }),
      changed && button(t("Discard"), discard),
      button(t("Save as"), saveAs, "", { disabled: !seen }),
      button(t("Apply"), () => apply(draft.name), modelKnown ? "first" : "", { disabled: inForce || !seen }),
    ]);
  };
  const readTrial = async () => {
    triedText = known.status.trial && (await get("trial")).text;
  };

  showForm();
  visit.whenever(
    (status) => status.trial?.version,
    () => visit.load(readTrial).catch(() => (triedText = null)),
  );
  visit.watch(() => {
    showActions();
    refill(view, [isOnTrial()], ([onTrial]) => {
      watching?.end();
      watching = new Visit(visit);
      view.classList.toggle("grow", onTrial);
      view.hidden = !onTrial;
      if (!onTrial) return void preview();
      watching.every(TRIAL_PREVIEW_EVERY_MS, preview);
      return liveView(watching, true);
    });
  });
  fill(screen, h("div.halves.tune", h("div.column", top, tabs, form), h("div.column", view, result, actions)));
  return redraw;
}

async function mayApply(doubt) {
  if (draft.recipe && !keptBy(draft.recipe).length)
    return confirm(
      t("Eject everything?"),
      t("No class is set to Keep, so nothing will reach the good bin."),
      t("Eject everything"),
      "grave",
    );
  return !doubt || confirm(t("Sort with this model?"), doubt, t("Sort with it"), "grave");
}

async function mayReplace(name) {
  if (!(await get("recipes")).recipes.some((each) => alike(each.name, name))) return true;
  return confirm(t('Replace "{name}"?', { name }), t("A recipe of that name is there already."), t("Replace it"));
}

async function describe(name, text, unchanged, brief) {
  const card = (...children) => h("div.card.column.grow", children);
  if (unchanged) return card(empty(t("Change something, and this shows what it would have done to the last items.")));
  if (draft.recipe && !canPreview()) {
    return card(
      empty(
        t(
          "This model has not seen the product yet. Touch Try it, and run some product: it shows its verdicts and fires nothing.",
        ),
      ),
    );
  }
  try {
    const found = await post("recipe/preview", { name, text });
    if (!found.items) return card(empty(t("There are no items to preview it on yet. Run some product.")));
    const newly = found.newly_ejected_percent;
    const kept = (counts) => percent(counts.accept ?? 0, found.items);
    const shares = { before: kept(found.before), after: kept(found.after) };
    const tiles = found.changed.map((item) => itemTile(item, destination(item.outlet)));
    if (known.status.teaching) {
      const would = tn(
        "This would keep {after} of {count} item.",
        "This would keep {after} of {count} items.",
        found.items,
        shares,
      );
      return card(h("p.headline", would));
    }
    const yields = tn(
      "Yield {before} → {after}, on the last {count} item.",
      "Yield {before} → {after}, on the last {count} items.",
      found.items,
      shares,
    );
    return card(
      h("p.headline", headlineOf(found)),
      h("p.quiet", yields),
      newly > 0 &&
        h("p.quiet", t("It would newly eject {share} % of what is accepted now.", { share: number(newly, 1) })),
      !brief && h("div.pictures.small.scroll", tiles),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return card(message(error.message, "note.halt.scroll"));
  }
}

function headlineOf({ more_ejected_percent: more, changed_items: moved }) {
  if (!moved) return t("This would change no verdict.");
  if (!more) return tn("This would move {count} item.", "This would move {count} items.", moved);
  const share = Math.abs(more) < 0.05 ? `< ${number(0.1, 1)}` : number(Math.abs(more), 1);
  return more > 0 ? t("This would eject {share} % more.", { share }) : t("This would eject {share} % less.", { share });
}

function editText(change) {
  const build = (close) => {
    const area = h("textarea", { "aria-label": t("The recipe's text"), spellcheck: false }, draft.text);
    const done = async () => {
      await change({}, area.value);
      close();
    };
    return [area, button(t("Done"), done, "first")];
  };
  return sheet(t("{name} as text", { name: draft.name }), build, "wide.tall");
}
