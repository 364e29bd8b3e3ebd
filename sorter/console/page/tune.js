// The recipe editor. Each change is previewed on the last items, and the line sees none of it until Apply.

import { Refusal, Visit, get, known, patiently, post, remove } from "./api.js";
import { announce, back, button, choices, closeSheets, confirm, explain, sheet, tell, toast } from "./controls.js";
import { alike, counted, empty, fill, h, number, percent, refill } from "./dom.js";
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
} from "./draft.js";
import { destination, itemTile } from "./items.js";
import { askText } from "./keys.js";
import { liveView } from "./live.js";
import { rulesTab } from "./rules.js";
import { classesTab, settingsTab } from "./settings.js";
import { message } from "./wording.js";

const TRIAL_PREVIEW_EVERY_MS = 4000;
const TABS = { Classes: classesTab, Settings: settingsTab, Rules: rulesTab };

export function tuneScreen(visit, name) {
  if (!known.line) return empty("The line file cannot be read. The alarm says why.");
  return editor(visit, () => openDraft(name), {
    head: () => h("div.bar", back("recipes"), h("h1", `Tune ${draft.name}`)),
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
    if (news === "kept") toast("The recipe was changed meanwhile. Your changes have been added to it as it is now.");
    if (news === "dropped") tell("Your changes are gone", "The recipe was changed meanwhile. This is how it is now.");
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
    const titles = names.map((each) => [each, each]);
    if (!names.includes(tab)) [tab] = names;
    fill(top, head());
    fill(tabs, choices(titles, tab, pick, "even"));
    const asText = (tab === "Rules" || !draft.recipe) && button("Edit as text", () => editText(change));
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
    await announce(`"${draft.name}" is in force. Recipes has a button to undo this.`, status);
    if (isNew) location.hash = "run";
    else if (location.hash !== "#tune") location.hash = "tune";
    else redraw();
  };
  const saveAs = async () => {
    const name = await askText("The new recipe's name");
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
    const state = [
      isInForce(),
      isChanged() && draft.base !== null,
      previewed === draft.text,
      tried,
      Boolean(draftModel()),
    ];
    refill(actions, state, ([inForce, changed, seen, , modelKnown]) => [
      tried && button("End trial", () => remove("trial")),
      !inForce && !tried && button("Try it", tryOut, modelKnown ? "" : "first", { name: "Try it without firing" }),
      changed && button("Discard", discard),
      button("Save as", saveAs, "", { disabled: !seen }),
      button("Apply", () => apply(draft.name), modelKnown ? "first" : "", { disabled: inForce || !seen }),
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
      view.className = onTrial ? "column grow" : "column";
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
      "Eject everything?",
      "No class is set to Keep, so nothing will reach the good bin.",
      "Eject everything",
      "grave",
    );
  return !doubt || confirm("Sort with this model?", doubt, "Sort with it", "grave");
}

async function mayReplace(name) {
  if (!(await get("recipes")).recipes.some((each) => alike(each.name, name))) return true;
  return confirm(`Replace "${name}"?`, "A recipe of that name is there already.", "Replace it");
}

async function describe(name, text, unchanged, brief) {
  const card = (...children) => h("div.card.column.grow", children);
  if (unchanged) return card(empty("Change something, and this shows what it would have done to the last items."));
  if (draft.recipe && !draftModel()) {
    if (known.line.kind !== "belt") return card(empty("Another model cannot be previewed on trays or rollers."));
    return card(
      empty(
        "This model has not seen the product yet. Touch Try it, and run some product: it shows its verdicts and fires nothing.",
      ),
    );
  }
  try {
    const found = await post("recipe/preview", { name, text });
    if (!found.items) return card(empty("There are no items to preview it on yet. Run some product."));
    const more = found.more_ejected_percent;
    const amount = Math.abs(more) < 0.05 ? "under 0.1" : number(Math.abs(more), 1);
    const kept = (counts) => percent(counts.accept ?? 0, found.items);
    const same = found.changed_items
      ? `This would move ${counted(found.changed_items, "item")}:`
      : "This would change no verdict.";
    const headline = more ? `This would eject ${amount} % ${more > 0 ? "more" : "less"}${brief ? "." : ":"}` : same;
    const tiles = found.changed.map((item) => itemTile(item, destination(item.outlet)));
    if (known.status.teaching)
      return card(h("p.headline", `This would keep ${kept(found.after)} of ${counted(found.items, "item")}.`));
    return card(
      h("p.headline", headline),
      h("p.quiet", `Yield ${kept(found.before)} → ${kept(found.after)}, on the last ${counted(found.items, "item")}.`),
      !brief && h("div.pictures.small.scroll", tiles),
    );
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return card(message(error.message, "note.halt.scroll"));
  }
}

function editText(change) {
  const build = (close) => {
    const area = h("textarea", { "aria-label": "The recipe's text", spellcheck: false }, draft.text);
    const done = async () => {
      await change({}, area.value);
      close();
    };
    return [area, button("Done", done, "first")];
  };
  return sheet(`${draft.name} as text`, build, "wide.tall");
}
