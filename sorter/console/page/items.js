// An item's picture, and the sheet on which its verdict can be marked as wrong.

import { known, post, url } from "./api.js";
import { button, sheet, toast } from "./controls.js";
import { facts, h, number } from "./dom.js";
import { askText } from "./keys.js";
import { t } from "./language.js";

export const destination = (outlet) => (outlet ? t("To {outlet}", { outlet }) : t("Accepted"));

/** The set that this recipe's marked items go to. */
export const markedSet = () => [...`marked ${known.status.recipe?.name ?? ""}`].slice(0, 48).join("").trim();

function picture(item, look = "") {
  const image = h(`img.${look}`, { src: item.picture ?? url(`items/${item.number}.png`), alt: "", loading: "lazy" });
  image.addEventListener("error", () => image.replaceWith(h(`i.no-picture.${look}`, t("No picture"))));
  return image;
}

/** Of each camera that saw it, side by side. */
function pictures(item, look = "") {
  if (!(item.sides?.length > 1)) return picture(item, look);
  return h(
    "div.sides",
    item.sides.map((side) => picture(side, look)),
  );
}

export function itemTile(item, caption = item.reason) {
  return button([pictures(item), caption && h("span", caption)], () => void showItem(item), "picture", {
    name: item.reason,
  });
}

function showItem(item) {
  const build = (close) => {
    const mark = async (name) => {
      if (!name) return;
      await post(`items/${item.number}/mark`, { set: markedSet(), class: name });
      toast(t('Saved as "{name}" in the set "{set}".', { name, set: markedSet() }));
      close();
    };
    const classes = known.status.recipe?.classes ?? [];
    const about = facts([
      item.was_reason && [t("Now"), `${destination(item.was)}: ${item.was_reason}`],
      [item.was_reason ? t("Would be") : t("Verdict"), destination(item.outlet)],
      [t("Reason"), item.reason],
      ...(item.sides ?? []).map((side) => [side.camera, side.reason]),
      item.length_mm && [t("Size"), `${number(item.length_mm, 1)} × ${number(item.width_mm, 1)} mm`],
      item.tried && [t("On trial"), `${destination(item.tried.outlet)}: ${item.tried.reason}`],
    ]);
    const marking = h(
      "div.column",
      h("h2", t("Wrong? Touch what it really is")),
      h(
        "div.scroll",
        h(
          "div.bar.wrap",
          classes.map((name) => button(name, () => mark(name))),
          button(t("Something else…"), async () => mark(await askText(t("What is it?")))),
        ),
      ),
      h("p.quiet", t("That keeps the picture for training. It does not change the sorting.")),
    );
    // A defect on a part of an item needs a box, which a class cannot stand in for.
    const [beside, below] = !known.line?.has_carriers ? [marking, about] : [about, null];
    return h("div.halves", h("div.column.scroll", pictures(item, "large"), below), beside);
  };
  return sheet(t("This item"), build, "wide", t("Close"));
}
