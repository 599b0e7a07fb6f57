// This file reads the report's tables, and formats numbers as the command line does.

const DATA = JSON.parse(document.getElementById("data").textContent);

// Under this key, each row has the unit of each of its columns.
const UNITS = Symbol("units");

// Returns a table's rows as objects. `omitted` counts the rows that did not fit in the file.
function readTable(name) {
  const { columns = [], units = [], cells = [], omitted = 0 } = DATA[name] ?? {};
  const unitOf = Object.fromEntries(columns.map(([column], i) => [column, units[i]]));
  const rows = [];
  for (let at = 0; at < cells.length; ) {
    const row = { [UNITS]: unitOf };
    for (const [column, kind] of columns) {
      const cell = kind === "empty" ? null : cells[at++];
      row[column] = kind === "text" && cell !== null ? DATA.strings[cell] : cell;
    }
    rows.push(row);
  }
  return Object.assign(rows, { omitted });
}

// Gives each owner its `count` items. An item starts `later_ns` after the one before it.
function dealOut(owners, items) {
  let next = 0;
  for (const owner of owners) {
    let time = owner.start_ns;
    owner.items = items.slice(next, (next += owner.count));
    for (const item of owner.items) item.start = time += item.later_ns;
  }
  return owners.filter((owner) => owner.items.length);
}

const ABOUT = readTable("about")[0];

const sum = (rows, of) => rows.reduce((total, row) => total + of(row), 0);
const most = (rows, of) => rows.reduce((top, row) => Math.max(top, of(row) ?? top), -Infinity);
const least = (rows, of) => rows.reduce((low, row) => Math.min(low, of(row) ?? low), Infinity);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const varies = (rows, key) => rows.some((row) => row[key] !== rows[0][key]);

// Maps a table's rows, and keeps its count of omitted rows.
const mapRows = (rows, change) => Object.assign(rows.map(change), { omitted: rows.omitted });

function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    if (!groups.has(keyOf(row))) groups.set(keyOf(row), []);
    groups.get(keyOf(row)).push(row);
  }
  return [...groups.values()];
}

// Counts the leading items that pass, by binary search. The items that pass must come first.
function countWhile(items, passes) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

function fixed(value, decimals) {
  const digits = Math.round(Math.abs(value) * 10 ** decimals);
  return (value < 0 && digits ? "-" : "") + (digits / 10 ** decimals).toFixed(decimals);
}

function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = unit ? (Math.abs(value) < 99.95) + (Math.abs(value) < 9.995) : 0;
  return `${fixed(value, decimals)} ${units[unit]}`;
}

const COUNTS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const asCount = (value) => COUNTS.format(value);
const asDuration = (ns) => scaled(ns, ["ns", "us", "ms", "s"]);
const asTime = (ns) => `${fixed(ns / 1e6, 3)} ms`;
const asBytes = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);
const asRate = (bytes) => `${asBytes(bytes)}/s`;
const asPercent = (value) => `${fixed(value, 1)}%`;
const asWatts = (value) => `${fixed(value, 1)} W`;
const asJoules = (value) => scaled(value * 1e6, ["uJ", "mJ", "J", "kJ", "MJ", "GJ"]);
const asCelsius = (value) => `${fixed(value, 0)} °C`;
const FORMATS = {
  count: asCount,
  ns: asDuration,
  time: asTime,
  bytes: asBytes,
  rate: asRate,
  percent: asPercent,
  watts: asWatts,
  joules: asJoules,
  celsius: asCelsius,
  of_metric: (value, row) => (row.metric.endsWith("_bytes") ? asBytes : asDuration)(value),
};
const byUnit = (key) => (value, row) => (FORMATS[row[UNITS][key]] ?? String)(value, row);
const signed = (format) => (value, row) => (value > 0 ? "+" : "") + format(value, row);
const capital = (text) => text[0].toUpperCase() + text.slice(1);
// Turns a name such as "serial_gpus" into words.
const inWords = (name) =>
  name.replaceAll("_", " ").replace(/\b(gpu|fp\d+)/g, (word) => word.toUpperCase());
const counted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;

// Returns a function that names a process or GPU, using only what tells `rows` apart.
function labeller(rows) {
  const place = (row) => `${row.run} ${row.window} ${row.rank}`;
  const hasRanks = rows.every((row) => row.rank != null);
  const ranked = groupBy(rows, hasRanks ? place : (row) => row.rank);
  const needsFile = ranked.some((group) => varies(group, "file"));
  const needsPid = groupBy(rows, (row) => `${row.rank} ${row.file}`).some((g) => varies(g, "pid"));
  const stages = needsFile ? [] : ["run", "window"].filter((key) => varies(rows, key));
  const needsDevice = ranked.some((group) => varies(group, "device"));
  return (row) => {
    const parts = stages.flatMap((key) => (row[key] == null ? [] : `${capital(key)} ${row[key]}`));
    if (row.rank != null) parts.push(`Rank ${row.rank}`);
    if (needsFile) parts.push(row.file);
    if (needsPid) parts.push(`pid ${row.pid ?? "unknown"}`);
    if (row.device !== undefined && (needsDevice || !parts.length))
      parts.push(row.device === null ? "Host" : `GPU ${row.device}`);
    return parts.join(" · ") || row.file;
  };
}
