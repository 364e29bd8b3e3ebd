// Alarms with their remedies, and the record of past alarms and changes.

import { get, post } from "./api.js";
import { button, choices } from "./controls.js";
import { dated, empty, facts, h, refill, words } from "./dom.js";
import { exact, t } from "./language.js";
import { forTheTechnician, message, plainly } from "./wording.js";

const HISTORY_EVERY_MS = 5000;
const TABS = [
  ["", t("Now")],
  ["past", t("Past alarms")],
  ["changes", t("Who did what")],
];

export const factOf = ({ fact, cause }) => plainly(fact, cause && plainly(cause));

export function alarmsScreen(visit, tab = "") {
  const [list, action] = [h("div.column.scroll"), h("div")];
  visit.watch((status) => {
    refill(action, [Boolean(status.fault), status.alarms.length > 0], ([faulted, any]) =>
      button(faulted ? t("Reset the fault") : t("Acknowledge"), () => post("reset"), faulted ? "first" : "", {
        disabled: !any,
      }),
    );
    if (!tab) refill(list, [status.alarms, status.warnings], present);
  });
  if (tab) {
    visit.every(HISTORY_EVERY_MS, async () => {
      const history = await get("history").catch((error) => ({ error: error.message }));
      refill(list, history, () => {
        const rows = tab === "past" ? history.alarms?.map(pastAlarm) : history.changes?.map(change);
        return rows?.length ? rows : message(history.error ?? t("Nothing has been recorded."), "empty");
      });
    });
  }
  const tabs = choices(TABS, tab, (other) => (location.hash = `alarms/${other}`), "grow");
  return h("div.column", h("div.bar", tabs, action), list);
}

function present([alarms, warnings]) {
  const alarm = ({ code, stops, fact, cause, step }) =>
    h(
      `div.note.alarm.${stops ? "halt" : ""}`,
      h("small", `${stops ? t("Fault: the line is stopped") : t("Warning")} · ${code}`),
      h("strong.said", factOf({ fact, cause })),
      facts([
        [t("Likely cause"), plainly(cause, t("See below."))],
        [t("What to do"), plainly(step, t("Call a technician."))],
      ]),
      forTheTechnician(fact, cause, step),
    );
  return [
    alarms.length ? alarms.map(alarm) : h("p.card", t("There are no alarms.")),
    warnings.length > 0 &&
      h("details.card", h("summary", t("Notes on the set-up, for the technician")), h("p.said", warnings.join("\n\n"))),
  ];
}

const pastAlarm = (row) =>
  h("div.card", words(factOf(row), `${dated(row)} · ${row.stops ? t("fault") : t("warning")} · ${row.code}`));

function change(row) {
  const values = [row.old, row.new]
    .filter((value) => value !== null && value !== "")
    .map((value) => (typeof value === "number" ? exact(value) : value))
    .join(" → ");
  const [what, who] = [t(row.what), row.who === "the panel" ? t("the panel") : row.who];
  return h("div.card", words(values ? `${what}: ${values}` : what, `${dated(row)} · ${who}`));
}
