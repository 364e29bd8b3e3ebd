// Alarms with their remedies, and the record of past alarms and changes.

import { get, post } from "./api.js";
import { button, choices } from "./controls.js";
import { dated, empty, facts, h, refill, words } from "./dom.js";
import { forTheTechnician, message, plainly } from "./wording.js";

const HISTORY_EVERY_MS = 5000;
const TABS = [
  ["", "Now"],
  ["past", "Past alarms"],
  ["changes", "Who did what"],
];

export const factOf = ({ fact, cause }) => plainly(fact, cause && plainly(cause));

export function alarmsScreen(visit, tab = "") {
  const [list, action] = [h("div.column.scroll"), h("div")];
  visit.watch((status) => {
    refill(action, [Boolean(status.fault), status.alarms.length > 0], ([faulted, any]) =>
      button(faulted ? "Reset the fault" : "Acknowledge", () => post("reset"), faulted ? "first" : "", {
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
        return rows?.length ? rows : message(history.error ?? "Nothing has been recorded.", "empty");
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
      h("small", `${stops ? "Fault: the line is stopped" : "Warning"} · ${code}`),
      h("strong.said", factOf({ fact, cause })),
      facts([
        ["Likely cause", plainly(cause, "See below.")],
        ["What to do", plainly(step, "Call a technician.")],
      ]),
      forTheTechnician(fact, cause, step),
    );
  return [
    alarms.length ? alarms.map(alarm) : h("p.card", "There are no alarms."),
    warnings.length > 0 &&
      h("details.card", h("summary", "Notes on the set-up, for the technician"), h("p.said", warnings.join("\n\n"))),
  ];
}

const pastAlarm = (row) =>
  h("div.card", words(factOf(row), `${dated(row)} · ${row.stops ? "fault" : "warning"} · ${row.code}`));

function change(row) {
  const values = [row.old, row.new].filter((value) => value !== null && value !== "").join(" → ");
  return h("div.card", words(values ? `${row.what}: ${values}` : row.what, `${dated(row)} · ${row.who}`));
}
