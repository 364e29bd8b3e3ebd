// Logging in and out.

import { Refusal, get, known, learn, post } from "./api.js";
import { button, choices, sheet, toast } from "./controls.js";
import { capital, h } from "./dom.js";
import { askText } from "./keys.js";
import { chooseLanguage, language, t, useLanguageOf } from "./language.js";
import { message } from "./wording.js";

const MAY = {
  viewer: t("You can watch the line, and stop it."),
  operator: t("You can run the line, tune and change recipes, teach, and start and end lots."),
  technician: t("You can do everything, including putting a new model in force."),
};

const ROLES = { viewer: t("viewer"), operator: t("operator"), technician: t("technician") };

export const readSession = async () => learn({ session: await get("session") });

/** What was refused is not done afterwards, as the belt must never start at the end of a password. */
export function logInPanel(reason, done) {
  const said = h("p.said", reason);
  const logIn = async () => {
    const name = await askText(t("Your name"), "", { longest: 32 });
    const password = name && (await askText(t("Your password"), "", { secret: true, longest: 200 }));
    if (!password) return;
    try {
      const user = await post("login", { name, password });
      toast(t("{name} is logged in.", user));
      useLanguageOf(user.name);
      await readSession();
      done();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      [said.textContent, said.className] = [error.message, "note halt"];
    }
  };
  const noUsers = t("This line has no users yet. A technician must add them. The command is `sorter user add NAME`.");
  return [said, known.session?.has_users ? button(t("Log in"), logIn, "first") : message(noUsers, "quiet")];
}

export const askToLogIn = (reason) => sheet(t("Log in"), (close) => logInPanel(reason, close));

export function showUser() {
  const { name, role } = known.session;
  const logOut = async (close) => {
    await post("logout");
    await readSession();
    close();
  };
  const languages = language.languages.map((each) => [each.code, each.name]);
  const build = (close) => [
    name ? [h("p", MAY[role]), button(t("Log out"), () => logOut(close), "first")] : logInPanel(MAY[role], close),
    choices(languages, language.code, (code) => chooseLanguage(code, name), "wrap.scroll.languages"),
  ];
  const atThePanel = role === "none" ? t("Not logged in") : capital(t("{role} at the panel", { role: ROLES[role] }));
  sheet(name ? `${name}, ${ROLES[role]}` : atThePanel, build, "", t("Close"));
}
