// Starting and ending lots, and their reports.

import { download, get, known, post, url } from "./api.js";
import { back, button, confirm, entry, sheet, tell, toast } from "./controls.js";
import { dated, empty, facts, fill, h, number, percent, refill } from "./dom.js";
import { askNumber, askText } from "./keys.js";
import { exact, isEnglish, language, t, tn } from "./language.js";
import { itemsSorted, reasonsList } from "./reasons.js";
import { row } from "./settings.js";
import { message } from "./wording.js";

const LOTS_LISTED = 30;
const midnight = (daysAgo) => new Date(new Date().setHours(-24 * daysAgo, 0, 0, 0));
/** Each has every lot that was open since then, so that a night shift is in the next day's report. */
const PERIODS = {
  "days-1": [t("Today"), () => midnight(0)],
  "hours-24": [t("24 hours"), () => new Date(Date.now() - 86_400_000)],
  "days-7": [t("7 days"), () => midnight(6)],
  "days-30": [t("30 days"), () => midnight(29)],
};

const showReport = (which) => (location.hash = `lots/${which}`);

export function lotsScreen(visit, which) {
  if (which) return reportScreen(which);
  const [title, figures, actions] = [h("h1"), h("div.column.scroll"), h("div.column.fixed")];
  visit.watch(({ lot }) => {
    fill(title, lot?.name ?? t("No lot is stored yet"));
    refill(figures, lot, () => lot && figuresOf(lot));
    refill(actions, [lot?.id, lot?.name], () => lot && actionsOn(lot));
  });
  return h("div.halves", h("div.card.column", h("h2", t("The open lot")), title, figures, actions), reports(visit));
}

const actionsOn = (lot) => [
  h(
    "div.bar.even",
    button(t("Details"), () => editDetails(known.status.lot)),
    button(t("Report so far"), () => showReport(lot.id)),
  ),
  h(
    "div.bar.even",
    button(t("End this lot"), () => endLot(lot)),
    button(t("Start a new lot"), () => startLot(lot), "first"),
  ),
];

function figuresOf(lot) {
  const { accepted, ejected, missed, lost, leaked_mm: leakedMm } = lot.counts;
  const sorted = itemsSorted(lot.counts);
  return [
    leakedMm > 0 && h("p.note.halt", t("{mm} mm of belt passed unsorted.", { mm: number(Math.max(leakedMm, 1)) })),
    h("p.quiet", `${t("Started {time}", { time: dated(lot) })} · ${lot.operator ?? t("No operator is given")}`),
    facts([
      [
        t("Yield"),
        tn("{share} of {count} item", "{share} of {count} items", sorted, { share: percent(accepted, sorted) }),
      ],
      [t("Accepted"), number(accepted)],
      ...Object.entries(ejected).map(([outlet, count]) => [t("To {outlet}", { outlet }), number(count)]),
      [t("Missed"), number(missed)],
      [t("Lost"), lost ? t("{count}, on the belt at a restart or a jump", { count: number(lost) }) : "0"],
    ]),
    reasonsList(lot.counts),
  ];
}

function reports(visit) {
  const list = h("div.column.scroll");
  const showLatest = async () => fill(list, await lotsBefore());
  const showProblem = (error) => fill(list, message(error.message, "empty"));
  visit.whenever(
    ({ lot }) => lot?.id,
    () => visit.load(showLatest).catch(showProblem),
  );
  const find = async () => {
    const name = await askName();
    if (!name) return;
    const { lots } = await get("report", { name });
    fill(list, lots.reverse().map(lotEntry), button(t("Show all lots"), showLatest));
  };
  const periods = Object.entries(PERIODS).map(([which, [label]]) => button(label, () => showReport(which)));
  const head = h("div.bar", h("h1", t("Reports")), button(t("Find a lot"), find));
  return h("div.column", head, h("div.bar.even", periods), list);
}

/** The newest first, and then a button for those before them. */
async function lotsBefore(before) {
  const { lots } = await get("report", { last: LOTS_LISTED, ...(before && { before }) });
  const first = lots[0]?.id;
  const more = first > 1 && button(t("Earlier lots"), async () => more.replaceWith(...(await lotsBefore(first))));
  const ended = lots.filter((lot) => lot.ended).reverse();
  return ended.length ? [...ended.map(lotEntry), more].filter(Boolean) : [empty(t("No lot has ended yet."))];
}

function lotEntry(lot) {
  const items = tn("{count} item", "{count} items", lot.items);
  const figures = [dated({ ...lot, time: lot.started }), items, percent(lot.accepted, lot.items)];
  if (lot.leaked_mm || lot.missed) figures.push(t("some passed unsorted"));
  return entry(lot.name, figures.join(" · "), () => showReport(lot.id));
}

/** The lot is named in each command, so that a second touch cannot end the next one. */
async function command(action, lot, details) {
  const status = await post(`lot/${action}`, { ...details, lot: lot.id });
  if (!status.lot_saved)
    tell(t("It is not yet saved"), t("The change is in force, but a power cut would undo it. See the alarms."));
  return status.lot_saved ? status.lot : null;
}

function leftOnBelt() {
  const count = known.status.counts.on_the_way;
  return count
    ? tn(
        "About {count} item on the belt will count in the next lot. Drain the line first to keep it in this one.",
        "About {count} items on the belt will count in the next lot. Drain the line first to keep them in this one.",
        count,
      )
    : "";
}

async function endLot(lot) {
  if (
    !(await confirm(
      t('End "{name}"?', lot),
      `${t("Its figures become final, and its report opens.")} ${leftOnBelt()}`,
      t("End the lot"),
    ))
  )
    return;
  const next = await command("end", lot);
  if (next?.id === lot.id) toast(t("Nothing has been sorted, so there is no lot to end."));
  else if (next) showReport(lot.id);
}

const askName = (name) => askText(t("The lot's name"), name, { longest: 100 });

async function startLot(lot) {
  const name = await askName();
  const details = { name, operator: known.session.name ?? localStorage.getItem("operator"), item_g: null };
  const start = async () => (await command("start", lot, details)) && toast(t('"{name}" has begun.', details));
  if (name)
    await detailsSheet(
      t("A new lot"),
      details,
      t("Start the lot"),
      start,
      `${t('This ends "{name}".', lot)} ${leftOnBelt()}`,
    );
}

function editDetails(lot) {
  const details = { name: lot.name, operator: lot.operator, item_g: lot.item_g };
  return detailsSheet(t("The lot's details"), details, t("Save"), () => command("set", lot, details));
}

function detailsSheet(title, details, yes, save, note) {
  return sheet(title, (close) => {
    const form = h("div.column.scroll");
    const field = (label, hint, key, ask, unit = "") => {
      const change = async () => {
        details[key] = (await ask(details[key] ?? "")) ?? details[key];
        show();
      };
      return row(
        label,
        hint,
        button(details[key] ? `${unit ? exact(details[key]) : details[key]}${unit}` : t("Enter…"), change, "field", {
          name: label,
        }),
      );
    };
    const show = () =>
      fill(
        form,
        field(t("Name"), null, "name", askName),
        field(t("Operator"), null, "operator", (name) => askText(t("The operator's name"), name, { longest: 100 })),
        field(
          t("A usual item's weight"),
          t("For the estimated weight"),
          "item_g",
          (g) => askNumber(t("Grams"), g, { least: 0.0001, most: 100_000 }),
          " g",
        ),
        note && h("p.quiet", note),
      );
    const finish = async () => {
      await save();
      if (details.operator) localStorage.setItem("operator", details.operator);
      close();
    };
    show();
    return [form, button(yes, finish, "first")];
  });
}

/** In a frame, since another tab would hide Stop. */
function reportScreen(which) {
  const query = Object.hasOwn(PERIODS, which) ? { since: PERIODS[which][1]().toISOString() } : { id: which };
  const frame = h("iframe", { title: t("The report"), src: url("report.html", query) });
  const commas = (1.5).toLocaleString(isEnglish ? [] : language.locale).includes(",");
  const bar = h(
    "div.bar",
    back("lots"),
    h("h1", t("Report")),
    button(t("Save CSV"), () => download(url("report.csv", { ...query, decimal_comma: commas }))),
    button(t("Save page"), () => download(url("report.html", query))),
    button(t("Print"), () => frame.contentWindow.print(), "first"),
  );
  return h("div.column.report", bar, frame);
}
