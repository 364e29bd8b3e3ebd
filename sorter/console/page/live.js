// The camera's picture, with each item's verdict.

import { get, known, sleep } from "./api.js";
import { h, number } from "./dom.js";
import { t } from "./language.js";
import { titleOf } from "./reasons.js";

const EVERY_MS = 220;
const MOST_TAGS = 12;
const STALE_AFTER_S = 3;
const [KEPT, EJECTED] = ["#12a150", "#e5242b"];

/** With `tried`, it shows the verdicts of the recipe on trial, which come a moment after the picture. */
export function liveView(visit, tried = false) {
  const cameras = known.line?.cameras ?? [];
  if (cameras.length < 2) return cameraView(visit, tried, null);
  return h(
    "div.views",
    cameras.map((camera) => cameraView(visit, tried, camera)),
  );
}

function cameraView(visit, tried, camera) {
  const [canvas, sign] = [
    h("canvas", { role: "img", "aria-label": t("Live view") }),
    h("p", t("Waiting for a picture")),
  ];
  const element = h("div.live", canvas, sign, camera && h("p.camera", camera));
  let [after, madeMs] = [0, null];
  visit.every(EVERY_MS, async () => {
    const askedMs = performance.now();
    const live = await get("live", { after, ...(camera && { camera }) });
    if (!live) return;
    if (tried) await awaitTrial(live.items);
    await draw(canvas, live, tried);
    [after, madeMs] = [live.number, askedMs - 1000 * live.age_s];
  });
  // It keeps its own time, as a request may never come back.
  visit.every(EVERY_MS, () => {
    if (madeMs === null) return;
    const ageS = (performance.now() - madeMs) / 1000;
    element.classList.toggle("stale", ageS > STALE_AFTER_S);
    const age = ageS < 120 ? `${number(ageS)} s` : `${number(ageS / 60)} min`;
    const fresh = tried ? t("Trial verdicts, which fire nothing") : t("Live");
    sign.textContent = ageS > STALE_AFTER_S ? t("Last picture, {age} ago", { age }) : fresh;
  });
  return element;
}

async function awaitTrial(items) {
  await sleep(EVERY_MS);
  const sides = (await get("items", { kind: "all", most: 200 })).flatMap((item) => item.sides ?? [item]);
  const later = new Map(sides.map((side) => [side.number, side.tried]));
  for (const item of items) item.tried ??= later.get(item.number);
}

async function draw(canvas, live, tried) {
  const picture = h("img", { src: live.picture });
  await picture.decode();
  const [width, height] = [picture.naturalWidth, picture.naturalHeight];
  Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.drawImage(picture, 0, 0);
  pen.font = "bold 17px sans-serif";
  const tags = [];
  const marks = live.items.map((item) => [item.box, tried ? item.tried : item]).filter(([, verdict]) => verdict);
  for (const [box, { outlet, label }] of marks.sort(([, a], [, b]) => Boolean(a.outlet) - Boolean(b.outlet))) {
    const [left, top, right, bottom] = box.map((share, index) => share * (index % 2 ? height : width));
    const isEjected = outlet && label !== "teaching";
    pen.strokeStyle = isEjected ? EJECTED : outlet ? "#1c5c9c" : KEPT;
    pen.lineWidth = isEjected ? 4 : 1.5;
    pen.strokeRect(left - 2, top - 2, right - left + 4, bottom - top + 4);
    if (isEjected && tags.length < MOST_TAGS) {
      const wide = pen.measureText(titleOf(label)).width + 10;
      const [x, y] = [Math.max(Math.min(left - 4, width - wide), 0), top < 26 ? bottom + 2 : top - 24];
      if (tags.some((tag) => x < tag.x + tag.wide && tag.x < x + wide && Math.abs(y - tag.y) < 24)) continue;
      tags.push({ x, y, wide, label });
    }
  }
  for (const { x, y, wide, label } of tags) {
    pen.fillStyle = EJECTED;
    pen.fillRect(x, y, wide, 22);
    pen.fillStyle = "#fff";
    pen.fillText(titleOf(label), x + 5, y + 16);
  }
}
