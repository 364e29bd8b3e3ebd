// The line's messages also serve a terminal. This parts what an operator can use from what only a technician can.

import { capital, h } from "./dom.js";
import { isEnglish, t } from "./language.js";
import { MEASURES } from "./measures.js";

/** A recipe's keys, as the Tune screen calls them. */
const TITLES = {
  ...Object.fromEntries(Object.entries(MEASURES).map(([key, { title }]) => [key, title.toLowerCase()])),
  speed_mm_s: t("belt speed"),
  pulse_share: t("air pulse"),
  item_g: t("a usual item's weight"),
  exposure_us: t("exposure"),
  keep_only: t("keep only"),
  min_confidence: t("confidence"),
  min_size_mm: t("the least size"),
  max_size_mm: t("the greatest size"),
  min_defect_mm: t("the least defect size"),
  max_defect_mm: t("the greatest defect size"),
  min_count: t("the least count"),
  max_count: t("the greatest count"),
  min_area_percent: t("the least area"),
  max_area_percent: t("the greatest area"),
};
const PLACE_IN_A_FILE = /^.*?\.toml:\d+: (?:([^:]{1,80}): )?/i;
const QUOTED = /"[^"]*"|“[^”]*”|(?<!\w)'[^']*'/g;
/** A command, an option, a table, an assignment, or a key. */
const SYNTAX = /`|: (sudo )?sorter |\s--\w|\[\w+\]| = |[a-z]_[a-z]|\b[a-z]{3,}\.[a-z]{3,}\b|TOML/;
const FILE_NAME = /\S*\/\S*|\S+\.(onnx|json|toml)\b/g;
const SENTENCE = /(?:"[^"]*"|[^.?。？]|[.?](?!\s))+[.?。？]?/g;
const CLAUSE = /(?:"[^"]*"|[^,]|,(?! )|,(?= as ))+,?/g;
const CONDITION = /^\s*(If|To|For|With) /;
const SEQUEL = /^\s*(If not|Then|Or|Otherwise|They)\b/;

const isSyntax = (text) => SYNTAX.test(text.replace(QUOTED, "").replace(FILE_NAME, ""));
const titled = (text) =>
  text.replace(/"[^"]*"|“[^”]*”|\w+/g, (word) => (Object.hasOwn(TITLES, word) ? TITLES[word] : word));

/** "Sort it again, and run `this`." must still say to sort it again. A translation makes two sentences of it. */
function plainStart(sentence) {
  if (!isEnglish) return "";
  const clauses = sentence.match(CLAUSE);
  const start = clauses.slice(0, Math.max(clauses.findIndex(isSyntax), 0)).join("");
  return CONDITION.test(start) ? "" : start.replace(/,$/, ".");
}

function plainSentences(text) {
  let isCut = false;
  const plain = (sentence) => {
    if (isCut && SEQUEL.test(sentence)) return "";
    isCut = isSyntax(sentence);
    return isCut ? plainStart(sentence) : sentence;
  };
  return (text.match(SENTENCE) ?? []).map(plain).join("").trim();
}

function plainLine(line) {
  const [place, key] = line.match(PLACE_IN_A_FILE) ?? [];
  if (!place) return plainSentences(titled(line));
  const [subject, text] = [titled(key?.split(".").at(-1) ?? ""), plainSentences(titled(line.slice(place.length)))];
  if (!text || isSyntax(subject)) return "";
  return capital(text.includes(subject) ? text : `${subject}: ${text}`);
}

/** Without files' line numbers and syntax, and without commands. `otherwise` is for a text that has nothing else. */
export const plainly = (text, otherwise = t("This needs a technician.")) =>
  text.split("\n").map(plainLine).filter(Boolean).join("\n") || otherwise;

/** The whole of `texts`, folded away, if `plainly` leaves anything out of them. */
export function forTheTechnician(...texts) {
  if (texts.every((text) => plainly(text) === text.trim())) return null;
  return h("details", h("summary", t("For the technician")), h("p.said", texts.join("\n")));
}

/** `look` is a list of classes. */
export const message = (text, look = "") => h(`div.${look}`, h("p.said", plainly(text)), forTheTechnician(text));
