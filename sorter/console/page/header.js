// What is always in view: the state, the first alarm, Start and Stop.

import { factOf } from "./alarms.js";
import { call, known, patiently, post, url } from "./api.js";
import { confirm, explain, pressed, tell } from "./controls.js";
import { h, icon, refill } from "./dom.js";
import { t } from "./language.js";
import { showUser } from "./login.js";

const STOP_ANSWERS_WITHIN_MS = 2000;
const STATES = {
  checking: t("Checking"),
  stopped: t("Stopped"),
  starting: t("Starting"),
  running: t("Running"),
  draining: t("Draining"),
  cleaning: t("Cleaning"),
  stopping: t("Stopping"),
  faulted: t("Faulted"),
};
const TONES = { running: "go", starting: "go", draining: "go", cleaning: "heed", faulted: "halt" };
const [state, alarm, user, start, stop] = ["state", "alarm", "user", "start", "stop"].map((id) =>
  document.getElementById(id),
);

/** `status` is null while the line cannot be seen. */
export function showHeader({ status, session }, lost) {
  const teaches = status?.teaching && ["running", "cleaning"].includes(status.state);
  const word = lost
    ? t("No contact")
    : teaches
      ? t("Teaching")
      : (STATES[status?.state] ?? (session ? t("Locked") : t("Connecting")));
  state.className = lost || teaches ? "heed" : (TONES[status?.state] ?? "");
  const recorded = status?.teaching?.class;
  const detail = recorded
    ? t("Recording {name}", { name: recorded })
    : [session?.title, status?.recipe?.name].filter(Boolean).join(" · ");
  refill(state, [word, detail], () => [h("strong", word), h("span", detail)]);
  document.title = `${word} · ${session?.title ?? "Sorter"}`;

  const [first, ...others] = status?.alarms ?? [];
  alarm.className = first ? (first.stops ? "halt" : "heed") : "";
  refill(alarm, [Boolean(status), first?.fact, others.length], () => {
    if (!first) return status && [icon("fine"), h("span", t("No alarms"))];
    return [icon("alarms"), h("span", factOf(first)), others.length > 0 && h("b", `+${others.length}`)];
  });
  refill(user, [session?.name, session?.has_users], ([name, hasUsers]) => [
    icon("user"),
    h("span", name ?? (hasUsers ? t("Log in") : t("Panel"))),
  ]);
  start.disabled = !["stopped", "draining"].includes(status?.state);
}

export async function clean() {
  const warning = t("The belt runs with the feeder off. Nothing is sorted, so take the good bin away first.");
  if (await confirm(t("Run the belt without sorting?"), warning, t("The good bin is away: run"))) await post("clean");
}

async function stopNow() {
  const warn = () => tell(t("Stop has not been confirmed"), t("If the belt is still moving, use the emergency stop."));
  let warned = false;
  const timer = setTimeout(() => (warned = warn()), STOP_ANSWERS_WITHIN_MS);
  try {
    await call("POST", url("stop"), undefined, { ...patiently, priority: "high" });
  } catch (error) {
    if (error.status === 401) explain(error);
    else if (!warned) warn();
  } finally {
    clearTimeout(timer);
  }
}

start.textContent = t("Start");
stop.textContent = t("Stop");
// Stop acts as it is touched: a glove that slides makes no click. A click with no pointer comes from a keyboard.
stop.addEventListener("pointerdown", stopNow);
stop.addEventListener("click", (event) => event.pointerType || stopNow());
pressed(start, () => (known.status.teaching && known.line?.teaches_by_cleaning ? clean() : post("start")));
pressed(user, () => known.session && showUser());
