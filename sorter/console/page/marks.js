// Wrong verdicts: marking them, and learning from the marks while the line runs.

import { changes, download, get, known, post, url } from "./api.js";
import { button, sheet, toast } from "./controls.js";
import { cropTile } from "./crops.js";
import { empty, fill, h } from "./dom.js";
import { askText } from "./keys.js";
import { t, tn } from "./language.js";
import { fit, modelsOf, openDraftOf, stepAddress, tryDraft } from "./learning.js";
import { folderOf } from "./models.js";

const COUNT_EVERY_MS = 3000;

/** For an item's sheet. `close` is called once it is marked. */
export function marking(item, close) {
  const mark = async (name) => {
    if (!name) return;
    const { set } = await post(`items/${item.number}/mark`, { class: name });
    toast(t('Saved as "{name}" in the set "{set}".', { name, set }));
    changes.dispatchEvent(new Event("marked"));
    close();
  };
  const classes = (known.status.recipe?.classes ?? []).map((name) => button(name, () => mark(name)));
  const other = button(t("Something else…"), async () => mark(await askText(t("What is it?"))));
  return h(
    "div.column",
    h("h2", t("Wrong? Touch what it really is")),
    h("div.scroll", h("div.bar.wrap", classes, other)),
    h("p.quiet", t("That keeps the picture for teaching. It does not change the sorting yet.")),
  );
}

/** It is hidden while nothing is marked. */
export function marksBar(visit) {
  const element = h("div.bar", { hidden: "" });
  let [shown, isLearning] = [null, false];
  const show = async () => {
    const found = await get("marks");
    const key = JSON.stringify(found);
    if (isLearning || key === shown) return;
    shown = key;
    element.hidden = !found.marks.length;
    const fresh = found.marks.filter((each) => !each.learned).length;
    const label = tn("Learn from {count} new mark", "Learn from {count} new marks", fresh);
    fill(
      element,
      button(tn("{count} marked", "{count} marked", found.marks.length), () => void review(found).then(show)),
      found.model
        ? fresh > 0 && button(label, () => learn(found), "first.grow")
        : h("p.quiet.grow", t("Only a model that was taught on this line learns from marks.")),
      !found.model && button(t("Export marked"), () => download(url("set.zip", { set: found.set }))),
    );
  };
  const learn = async ({ set, model: earlier }) => {
    const bar = h("progress.grow");
    [shown, isLearning] = [null, true];
    fill(element, h("strong", t("Learning…")), bar);
    try {
      const model = await fit(visit, set, earlier.taught.good, bar);
      if (!model) return;
      await openDraftOf(set, model, await modelsOf(set));
      await tryDraft();
      if (!visit.ended) location.hash = stepAddress(set, "try", folderOf(model));
    } finally {
      isLearning = false;
    }
  };
  visit.every(COUNT_EVERY_MS, show);
  visit.on("marked", () => show().catch(() => {}));
  return element;
}

function review({ set, marks }) {
  const grid = h("div.pictures.scroll");
  const show = (some) => {
    const tile = (crop) => cropTile(set, crop, crop.class, async () => show((await get("marks")).marks));
    fill(grid, some.length ? some.map(tile) : empty(t("Nothing is marked.")));
  };
  show(marks);
  return sheet(t("Marked items"), () => grid, "wide.tall", t("Close"));
}
