// Changing over to another product.

import { get, known, patiently, post, remove } from "./api.js";
import { announce, button, confirm, explain, sheet, toast } from "./controls.js";
import { alike, facts, fill, h, words } from "./dom.js";
import { destinations, keptBy } from "./draft.js";
import { askText } from "./keys.js";
import { exact, t } from "./language.js";
import { message } from "./wording.js";

export function recipesScreen(visit) {
  const [bar, cards] = [h("div.bar"), h("div.cards.scroll")];
  const show = async () => {
    const { name: inForce, version } = known.status.recipe ?? {};
    const { recipes, undo } = await get("recipes");
    const goBack = async () => {
      const text =
        undo === inForce
          ? t('"{name}" goes back to how it was before.', { name: undo })
          : t('The line goes back to "{name}".', { name: undo });
      const make = () => post("recipe/undo", { in_force: version }, patiently);
      await change(t("Undo the last change?"), [h("p", text)], t("Undo"), make);
      await show();
    };
    fill(
      bar,
      h("h1", t("Touch a recipe to change over")),
      button(t("New, with no model"), begin),
      button(t("Undo last change"), goBack, "", { disabled: !undo }),
      button(t("Tune this recipe"), () => (location.hash = "tune"), "first", { disabled: !inForce }),
    );
    const card = (each) => {
      const isInForce = alike(each.name, inForce);
      const detail = each.recipe ? t("Keeps {classes}", { classes: kept(each.recipe) }) : t("Has a mistake");
      const kind = isInForce ? t("In force.") : each.shipped ? t("An example.") : "";
      const label = words(each.name, `${kind} ${detail}`.trim());
      return button(label, () => (isInForce ? (location.hash = "tune") : offer(each, show)), "entry", {
        on: isInForce,
      });
    };
    fill(
      cards,
      recipes
        .sort(
          (a, b) =>
            alike(b.name, inForce) - alike(a.name, inForce) || a.shipped - b.shipped || a.name.localeCompare(b.name),
        )
        .map(card),
    );
  };
  visit.whenever(
    (status) => status.recipe?.version,
    () => visit.load(show).catch(explain),
  );
  return h("div.column", bar, cards);
}

async function begin() {
  const name = await askText(t("The new recipe's name"));
  if (name) location.hash = `tune/${encodeURIComponent(name)}/new`;
}

const kept = (recipe) => keptBy(recipe).join(", ") || t("nothing: it ejects everything");

function ejected(recipe) {
  if (recipe.keep_only.length) return t("everything else");
  const names = destinations(recipe).flatMap(([name, to]) => (to === "accept" ? [] : [name]));
  if (recipe.rule.some((rule) => rule.outlet !== "accept")) names.push(t("what its rules take"));
  return names.join(", ") || t("no class");
}

function offer({ name, recipe, problem, shipped, removable }, showList) {
  const discard = async (close) => {
    if (
      !(await confirm(
        t('Remove "{name}"?', { name }),
        t("It will no longer be offered."),
        t("Remove the recipe"),
        "grave",
      ))
    )
      return;
    await remove("recipe", { name });
    close();
    toast(t('"{name}" is removed.', { name }));
    await showList();
  };
  const others = (close) => [
    removable && button(t("Remove"), () => discard(close), "grave"),
    button(t("Look at it first"), () => (location.hash = `tune/${encodeURIComponent(name)}`)),
  ];
  const mistake = (close) => [message(problem, "note.halt.scroll"), h("div.bar.even", others(close))];
  if (!recipe) return sheet(name, mistake, "", t("Close"));
  const about = facts([
    [t("Keeps"), kept(recipe)],
    [t("Ejects"), ejected(recipe)],
    recipe.speed_mm_s && [t("Speed"), `${exact(recipe.speed_mm_s)} mm/s`],
  ]);
  const mixing = t(
    "The belt is not empty. If the two products must not mix, drain the line first, and start a new lot.",
  );
  const example = t("This example came with the software. Its model has never seen your product or your camera.");
  const body = [about, shipped && h("p.note", example), known.status.counts.on_the_way > 0 && h("p.note", mixing)];
  return change(
    t("Change over to {name}?", { name }),
    body,
    t("Change over"),
    () => post("recipe/use", { name }, patiently),
    others,
  );
}

/** The sheet stays up while the change is made, which can take minutes if an engine must be built. */
function change(title, body, yes, make, others) {
  return sheet(title, (close) => {
    const waiting = h("p.quiet", { hidden: "" }, t("Checking it. Until then, the old recipe sorts on."));
    const go = async () => {
      waiting.hidden = false;
      const status = await make().finally(() => (waiting.hidden = true));
      close();
      announce(t('"{name}" is in force.', status.recipe), status);
    };
    return [h("div.column.scroll", body, waiting), h("div.bar.even", others?.(close), button(yes, go, "first"))];
  });
}
