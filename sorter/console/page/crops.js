// The pictures of a set, with the outlines that the line gave them, and the sheet on which one is moved or removed.

import { get, post, url } from "./api.js";
import { button, sheet } from "./controls.js";
import { alike, h } from "./dom.js";
import { t } from "./language.js";

/** Pairs of a class and its number of pictures. */
export const classesOf = async (set) =>
  Object.entries(Object.entries(await get("sets")).find(([name]) => alike(name, set))?.[1] ?? {});

/** A crop is its `number` and its `class`. */
export const cropPicture = (set, crop, look = "") =>
  h(`img.${look}`, {
    src: url(`crops/${crop.number}.png`, { set, class: crop.class, outlined: true }),
    alt: "",
    loading: "lazy",
  });

/** `changed` is called once it has been moved or removed. */
export function cropTile(set, crop, caption, changed) {
  const touch = () => void mend(set, crop).then((done) => done && changed());
  const name = t("Picture {number}", { number: String(crop.number) });
  return button([cropPicture(set, crop), h("span", caption)], touch, "picture", { name });
}

async function mend(set, crop) {
  const others = (await classesOf(set)).map(([name]) => name).filter((name) => name !== crop.class);
  const build = (close) => {
    const act = (path, body) => () => post(path, { set, class: crop.class, ...body }).then(() => close(true));
    const move = (to) =>
      button(
        t('Move to "{name}"', { name: to }),
        act("crops/move", { number: crop.number, to }),
        to === crop.looks_like ? "first" : "",
      );
    const discard = button(t("Remove the picture"), act("crops/remove", { numbers: [crop.number] }), "grave");
    return h("div.halves", cropPicture(set, crop, "large"), h("div.column.scroll", others.map(move), discard));
  };
  return sheet(t('Taught as "{name}"', { name: crop.class }), build, "wide", t("Leave it"));
}
