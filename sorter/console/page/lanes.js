// Rejects by lane. One bar far above the others points to a dirty spot, and a gap to a blocked lane of the feeder.

import { known } from "./api.js";
import { h, refill } from "./dom.js";
import { t } from "./language.js";

const OVER_MS = 60_000;
const EVERY_MS = 1000;
const past = [];

/** Of all the outlets that have the most lanes. */
function totals({ counts }) {
  const most = Math.max(0, ...(known.line?.outlets ?? []).map((outlet) => outlet.lanes));
  const rows = Object.values(counts.lanes).filter((row) => row.length === most);
  return Array.from({ length: most }, (_, lane) => rows.reduce((total, row) => total + row[lane], 0));
}

/** The page calls this with each status, whichever screen is up. */
export function noteLanes(status) {
  const [nowMs, lanes] = [performance.now(), totals(status)];
  if (past.at(-1)?.lanes.length !== lanes.length || past.at(-1).lanes.some((total, lane) => total > lanes[lane]))
    past.length = 0;
  if (!past.length || nowMs - past.at(-1).atMs >= EVERY_MS) past.push({ atMs: nowMs, lanes });
  while (nowMs - past[0].atMs > OVER_MS) past.shift();
}

export function lanesStrip(visit) {
  const [caption, bars] = [h("h2"), h("div.bars", { role: "img", "aria-label": t("Rejects by lane") })];
  const strip = h("div.card.column.lanes", caption, bars);
  visit.watch(() => {
    const lanes = past.at(-1)?.lanes.map((total, lane) => total - past[0].lanes[lane]) ?? [];
    const most = Math.max(0, ...lanes);
    strip.hidden = lanes.length < 2;
    caption.textContent = most
      ? t("Rejects by lane, last minute: most in lane {lane}", { lane: lanes.indexOf(most) })
      : t("Rejects by lane, last minute");
    refill(bars, lanes, () =>
      lanes.map((count) => {
        const bar = h("i");
        bar.style.height = `${(100 * count) / (most || 1)}%`;
        return bar;
      }),
    );
  });
  return strip;
}
