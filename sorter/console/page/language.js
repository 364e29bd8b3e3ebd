// The page's words and numbers in the person's language. Every text for a person goes through `t` or `tn`, whole and
// as a plain string literal, since that is how it is found for the catalogues.

const CATALOGUE_WITHIN_MS = 2000;
const ENGLISH = { code: "en", locale: "en", languages: [], messages: {}, plural_forms: [] };

async function readCatalogue() {
  const wanted = [localStorage.getItem("language"), ...navigator.languages].filter(Boolean).slice(0, 12);
  const signal = AbortSignal.timeout(CATALOGUE_WITHIN_MS);
  const response = await fetch(`/api/catalogue?${new URLSearchParams({ language: wanted })}`, { signal });
  return response.ok ? response.json() : ENGLISH;
}

/** Stop works only once the page has loaded, so it does not wait long for its words. */
export const language = await readCatalogue().catch(() => ENGLISH);
export const isEnglish = language.code === "en";
document.documentElement.lang = language.locale;

/** With all its decimals and no separator of thousands, as it would be typed. */
export const exact = (value) => value.toLocaleString(language.locale, { useGrouping: false, maximumFractionDigits: 6 });

const filled = (text, values) =>
  text.replace(/\{(\w+)\}/g, (_, name) => (typeof values[name] === "number" ? exact(values[name]) : values[name]));

/** `values` fill the places that the text marks with their names in braces. They are never translated. */
export const t = (text, values = {}) =>
  filled(Object.hasOwn(language.messages, text) ? language.messages[text][0] : text, values);

/** In the form that suits `count`, which fills the place of that name. */
export function tn(singular, plural, count, values = {}) {
  const form = language.plural_forms[count < 100 ? count : 100 + (count % 100)];
  const text = language.messages[singular]?.[form] ?? (count === 1 ? singular : plural);
  return filled(text, { ...values, count: count.toLocaleString(language.locale) });
}

/** It holds for this browser, and comes back here whenever that user logs in. */
export function chooseLanguage(code, user) {
  localStorage.setItem("language", code);
  if (user) localStorage.setItem(`language:${user}`, code);
  if (code !== language.code) location.reload();
}

export function useLanguageOf(user) {
  const code = localStorage.getItem(`language:${user}`);
  if (code) chooseLanguage(code);
}
