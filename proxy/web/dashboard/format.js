// Numbers, times and names as people read them.

const numbers = (options) => {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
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
const fractions = numbers({
  style: "currency",
  currency: "USD",
  minimumSignificantDigits: 2,
  maximumSignificantDigits: 2,
});
export function dollars(value) {
  if (value != null && Math.abs(value) < 5e-7) return cents(0);
  return (Math.abs(value) < 0.1 ? fractions : cents)(value);
}
export const share = (part, whole) =>
  part > 0 && part < whole / 100 ? "<1%" : percent(whole ? part / whole : 0);
export const clock = times({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const moment = times({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
export const day = times({ weekday: "short", month: "short", day: "numeric", timeZone: "UTC" });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function duration(seconds) {
  const units = [
    [86_400, "day"],
    [3_600, "hour"],
    [60, "minute"],
    [1, "second"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "millisecond"];
  return count(Math.round((10 * seconds) / size) / 10, unit);
}

export const NO_TEAM = "No team";
export const MODES = { active: "Supervised", shadow: "Shadow", holdout: "Held out" };
