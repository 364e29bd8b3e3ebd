// Follows the line's status, and shows the screen that the address names.

import { alarmsScreen } from "./alarms.js";
import { Visit, changes, get, known, learn } from "./api.js";
import { closeSheets, hooks } from "./controls.js";
import { fill, h, icon } from "./dom.js";
import { showHeader } from "./header.js";
import { noteLanes } from "./lanes.js";
import { t } from "./language.js";
import { askToLogIn, logInPanel, readSession } from "./login.js";
import { lotsScreen } from "./lots.js";
import { recipesScreen } from "./recipes.js";
import { rejectsScreen } from "./rejects.js";
import { runScreen } from "./run.js";
import { teachScreen } from "./teach.js";
import { trendsScreen } from "./trends.js";
import { tuneScreen } from "./tune.js";

const STATUS_EVERY_MS = 400;
const SESSION_EVERY_MS = 10_000;
const LOST_AFTER_MS = 3000;
const SCREENS = {
  run: { title: t("Run"), build: runScreen },
  rejects: { title: t("Rejects"), build: rejectsScreen },
  recipes: { title: t("Recipes"), build: recipesScreen },
  teach: { title: t("Teach"), build: teachScreen },
  lots: { title: t("Lots"), build: lotsScreen },
  trends: { title: t("Trends"), build: trendsScreen },
  alarms: { title: t("Alarms"), build: alarmsScreen },
};
const [nav, main, lostSign] = ["nav", "main", "#lost"].map((selector) => document.querySelector(selector));

let heardMs = performance.now();
/** How often contact has come back. Whatever a screen read before then may be out of date. */
let returns = 0;
let visit, shownFor, version;

function showScreen() {
  const [name, ...rest] = location.hash.slice(1).split("/");
  const tab = name === "tune" ? "recipes" : Object.hasOwn(SCREENS, name) ? name : "run";
  visit?.end();
  visit = new Visit();
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${tab}` ? "page" : null;
  if (known.session?.role === "none") {
    fill(
      main,
      h(
        "div.empty.card.column",
        logInPanel(t("Log in to see the line."), () => {}),
      ),
    );
  } else if (known.status) {
    fill(main, (name === "tune" ? tuneScreen : SCREENS[tab].build)(visit, ...rest.map(decodeURIComponent)));
  }
}

function showFrame() {
  const lost = !document.hidden && performance.now() - heardMs > LOST_AFTER_MS;
  lostSign.hidden = !lost;
  showHeader({ ...known, status: lost ? null : known.status }, lost);
  version ??= known.session?.version;
  if (known.session && known.session.version !== version) location.reload();
  const now = JSON.stringify([known.session?.role === "none", known.status?.pids.console, known.line, returns]);
  if (now !== shownFor) showScreen();
  shownFor = now;
}

/** Null if the line file cannot be read. */
const readLine = () => get("line").catch((error) => (error.status === 409 ? null : Promise.reject(error)));

async function readStatus() {
  try {
    const status = await get("status");
    const isNew = status.pids.console !== known.status?.pids.console;
    if (isNew) await readSession();
    known.line = isNew || !known.line ? await readLine() : known.line;
    if (performance.now() - heardMs > LOST_AFTER_MS) returns += 1;
    heardMs = performance.now();
    noteLanes(status);
    learn({ status });
  } catch (error) {
    if (error.status !== 401) throw error;
    heardMs = performance.now();
    if (known.session?.role !== "none") await readSession();
    learn({ status: null });
  }
}

hooks.logIn = askToLogIn;
nav.ariaLabel = t("Screens");
fill(
  lostSign,
  h("strong", t("No contact with the line")),
  h("p", t("This screen cannot tell whether the belt is moving. To stop it for certain, use the emergency stop.")),
  h("p", t("The screen comes back by itself.")),
);
fill(
  nav,
  Object.entries(SCREENS).map(([name, { title }]) => h("a", { href: `#${name}` }, icon(name), title)),
);
changes.addEventListener("change", showFrame);
addEventListener("hashchange", () => {
  closeSheets();
  showScreen();
});
addEventListener("contextmenu", (event) => event.pointerType === "touch" && event.preventDefault());
setInterval(showFrame, STATUS_EVERY_MS);
new Visit().every(STATUS_EVERY_MS, readStatus);
new Visit().every(SESSION_EVERY_MS, readSession);
