// An item's picture, and the sheet on which its verdict can be marked as wrong.

import { url } from "./api.js";
import { button, sheet } from "./controls.js";
import { facts, h, number } from "./dom.js";
import { t } from "./language.js";
import { marking } from "./marks.js";

export const destination = (outlet) => (outlet ? t("To {outlet}", { outlet }) : t("Accepted"));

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
    const about = facts([
      item.was_reason && [t("Now"), `${destination(item.was)}: ${item.was_reason}`],
      [item.was_reason ? t("Would be") : t("Verdict"), destination(item.outlet)],
      [t("Reason"), item.reason],
      ...(item.sides ?? []).map((side) => [side.camera, side.reason]),
      item.length_mm && [t("Size"), `${number(item.length_mm, 1)} × ${number(item.width_mm, 1)} mm`],
      item.tried && [t("On trial"), `${destination(item.tried.outlet)}: ${item.tried.reason}`],
    ]);
    return h("div.halves", h("div.column.scroll", pictures(item, "large"), about), marking(item, close));
  };
  return sheet(t("This item"), build, "wide", t("Close"));
}
