// Finding things in the page, and showing its times and errors.

export const find = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Sets the `notice` and the `error` of a card or a form. */
export function say(place, { notice = "", error = "" } = {}) {
  find(".notice", place)?.replaceChildren(notice);
  find(".error", place).textContent = error.charAt(0).toUpperCase() + error.slice(1);
}

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return seconds > 5 ? "within a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / length), unit);
}

const DATE = { month: "short", day: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const format = (options) => new Intl.DateTimeFormat([], options).format;
const STYLES = {
  ago,
  clock: format({ ...CLOCK, second: "2-digit" }),
  hour: format(CLOCK),
  date: format(DATE),
  moment: format({ ...DATE, year: "numeric", ...CLOCK }),
};
const inFull = format({ dateStyle: "full", timeStyle: "long" });

/** A timeline has only the time on each row, and the date wherever the day changes. */
export function showTimes() {
  let day;
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    let text = STYLES[time.dataset.style](date);
    if (time.dataset.style === "clock") {
      time.classList.toggle("dated", day !== date.toDateString());
      if (day !== date.toDateString()) text = `${STYLES.date(date)}, ${text}`;
      day = date.toDateString();
    }
    if (time.textContent !== text) time.textContent = text;
    time.title ||= inFull(date);
  }
}
