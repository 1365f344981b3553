// Numbers, times and names as people read them.

const numbers = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
};
const times = (options) => {
  const style = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (from, to = from) => style.formatRange(from * 1000, to * 1000);
};

export const number = numbers({ maximumFractionDigits: 1 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numbers({ style: "percent" });
export const change = numbers({ style: "percent", signDisplay: "exceptZero" });
const cents = numbers({ style: "currency", currency: "USD" });
const fractions = numbers({ style: "currency", currency: "USD", maximumFractionDigits: 4 });
export const dollars = (value) => (Math.abs(value) < 0.1 ? fractions : cents)(value);
export const clock = times({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const moment = times({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  const units = [
    [86_400, "day"],
    [3_600, "hour"],
    [60, "minute"],
    [1, "second"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "millisecond"];
  return count(seconds / size, unit);
}

export const MODES = { active: "Supervised", shadow: "Shadow", holdout: "Held out" };
