// Logging in and out.

import { Refusal, get, known, learn, post } from "./api.js";
import { button, sheet, toast } from "./controls.js";
import { capital, h } from "./dom.js";
import { askText } from "./keys.js";
import { message } from "./wording.js";

const MAY = {
  viewer: "You can watch the line, and stop it.",
  operator: "You can run the line, tune and change recipes, teach, and start and end lots.",
  technician: "You can do everything, including putting a new model in force.",
};

export const readSession = async () => learn({ session: await get("session") });

/** What was refused is not done afterwards, as the belt must never start at the end of a password. */
export function logInPanel(reason, done) {
  const said = h("p.said", reason);
  const logIn = async () => {
    const name = await askText("Your name", "", { longest: 32 });
    const password = name && (await askText("Your password", "", { secret: true, longest: 200 }));
    if (!password) return;
    try {
      toast(`${(await post("login", { name, password })).name} is logged in.`);
      await readSession();
      done();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      [said.textContent, said.className] = [error.message, "note halt"];
    }
  };
  const noUsers = "This line has no users yet. A technician must add them. The command is `sorter user add NAME`.";
  return [said, known.session?.has_users ? button("Log in", logIn, "first") : message(noUsers, "quiet")];
}

export const askToLogIn = (reason) => sheet("Log in", (close) => logInPanel(reason, close));

export function showUser() {
  const { name, role } = known.session;
  const logOut = async (close) => {
    await post("logout");
    await readSession();
    close();
  };
  const build = (close) =>
    name ? [h("p", MAY[role]), button("Log out", () => logOut(close), "first")] : logInPanel(MAY[role], close);
  sheet(
    name ? `${name}, ${role}` : capital(role === "none" ? "not logged in" : `${role} at the panel`),
    build,
    "",
    "Close",
  );
}
