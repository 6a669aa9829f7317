// Numbers, times and names as people read them, worded as the commands word them.

let timeZone;
let projects = new Map();

export function configure(about) {
  timeZone = knownZone(about.timezone ?? undefined);
  projects = new Map(about.projects);
}

/** A system has names that a browser refuses, such as `localtime`. The reader's zone then stands in. */
function knownZone(timeZone) {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

const number = (options) => new Intl.NumberFormat("en-US", options).format;
const dollars = number({ style: "currency", currency: "USD" });

export const count = number();
export const shortCount = number({ notation: "compact", maximumSignificantDigits: 3 });
export const shortMoney = (usd) => (usd >= 0.01 && /\.\d$/.test(shortCount(usd)) ? dollars(usd) : `$${shortCount(usd)}`);
export const percent = (value) => (value === null ? "–" : `${value.toFixed(1)}%`);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Null is unknown, which is not free. A `partial` sum leaves out something unpriced. */
export function money(usd, partial = false) {
  if (usd === null) return "unpriced";
  if (partial) return `>${dollars(usd)}`;
  return usd > 0 && usd < 0.005 ? "<$0.01" : dollars(usd);
}

/** A sum that may leave out unpriced requests, and is not $0 if it has only those. */
export const knownMoney = (usd, unpriced) => money(unpriced && !usd ? null : usd, unpriced);

/** A row's whole `cents`, which add up to their total. Its exact `usd` tells little from nothing. */
export const apportioned = (cents, usd, unpriced) => (!cents && usd > 0 && !unpriced ? "<$0.01" : knownMoney(cents / 100, unpriced));

export const cost = (figures) => money(figures.cost_usd, figures.unpriced_requests > 0);

export function duration(seconds) {
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${String(minutes).padStart(2, "0")}m`;
  return minutes ? `${minutes}m` : `${Math.floor(seconds)}s`;
}

const STYLES = {
  clock: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  day: { month: "short", day: "numeric" },
  date: { month: "short", day: "numeric", year: "numeric" },
  month: { month: "short" },
  monthYear: { month: "short", year: "numeric" },
};
STYLES.moment = { ...STYLES.day, ...STYLES.clock };
STYLES.weekdayClock = { weekday: "short", ...STYLES.clock };
STYLES.weekdayDate = { weekday: "short", ...STYLES.date };
const formats = new Map();

/** `at` is a moment, shown in the ledger's zone, or a bare date, which has none. */
export function when(at, style) {
  const zone = at.length === 10 ? "UTC" : timeZone;
  const key = `${style} ${zone}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-US", { ...STYLES[style], timeZone: zone }));
  return formats.get(key).format(new Date(at));
}

export const projectName = (path) => projects.get(path) ?? path;
export const modelName = (name) => name || "(unknown)";
export const conversationName = (row) => row.label || row.session.slice(0, 13) || "(no session)";

/** A file within its project. */
export function shortPath(name) {
  const inside = [...projects.keys()].filter((path) => path && name.startsWith(path) && /[\\/]/.test(name[path.length]));
  const project = inside.at(-1);
  return project ? projectName(project) + name.slice(project.length) : name;
}
