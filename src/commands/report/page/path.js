// This file shows the critical path's ledger and what fixes would gain, and gives work its colours.

// For each class of the path: its colour, and what it means.
const PATH_CLASSES = {
  compute: ["compute", "Kernels"],
  comm: ["comm", "Collectives, sends and receives"],
  copy: ["copy", "Copies and fills"],
  gpu_gap: ["wait", "Between queued operations"],
  launch_latency: ["wait", "From a launch to its work"],
  sync_return: ["wait", "From the GPU back to the host"],
  data_loading: ["loading", "The host waits for data"],
  host_op: ["host", "The host, in operators"],
  host_call: ["host", "The host, in API calls"],
  host_other: ["host", "The host, in other code"],
  unexplained: ["unexplained", "Waits that the file does not explain"],
  before_capture: ["idle", "Before a profiler started"],
};
const PATH_PARTS = {
  host: "Host",
  loading: "Data loading",
  wait: "Launch and sync latency",
  unexplained: "Unexplained",
};

// The largest categories of compute each have a colour, and the others share one.
const CATEGORIES = readTable("categories");
const COMPUTE_COLOURS = ["compute", "compute-1", "compute-2", "compute-3"];
const COLOURED_CATEGORIES = CATEGORIES.filter(
  (row) => (row.class ?? "compute") === "compute" && row.category !== "other",
)
  .slice(0, COMPUTE_COLOURS.length)
  .map((row) => row.category);
const categoryColour = (category) =>
  COMPUTE_COLOURS[COLOURED_CATEGORIES.indexOf(category)] ?? "compute-rest";
const workColour = (row) =>
  (row.class ?? "compute") === "compute"
    ? categoryColour(row.category)
    : (PATH_CLASSES[row.class]?.[0] ?? "compute-rest");
// The colours of GPU work, with their names in legends.
const WORK_COLOURS = {
  ...Object.fromEntries(COLOURED_CATEGORIES.map((name) => [categoryColour(name), name])),
  "compute-rest": "Other compute",
  comm: PARTS.comm,
  copy: PARTS.copy,
};

function addLedger() {
  const [totals] = readTable("path");
  const ledger = readTable("ledger");
  if (!ledger.length) return;
  const top = most(ledger, (row) => row.percent);
  const share = (row) => bar({ [PATH_CLASSES[row.class][0]]: row.percent / top }, "thin");
  const columns = [
    words("class", "Class"),
    amount("per_step_ns", totals.steps ? "Per step" : "Time"),
    amount("percent", "Share"),
    { ...picture("percent", "", share), style: "wide" },
    { ...picture("class", "", (row) => PATH_CLASSES[row.class][1]), style: "left aside" },
  ];
  const steps = totals.steps > 1 ? `mean of all ${asCount(totals.steps)} steps` : "only step";
  const whole = totals.steps
    ? `${asDuration(totals.step_ns)}, the ${steps}`
    : `${asDuration(totals.time_ns)}, the whole run, as no steps were found`;
  const pooled = readTable("job")[0].windows > 1 ? "processes, over all runs and windows" : "ranks";
  const intro =
    `What limits the run. The rows add up to ${whole}.` +
    (totals.ranks > 1 ? ` They are means of ${asCount(totals.ranks)} ${pooled}.` : "") +
    (ABOUT.has_selection ? " The selection chooses steps, and all their work counts." : "");
  const queue =
    totals.queue_max !== null &&
    muted(
      `The launch queue held a median of ${counted(totals.queue_median, "operation")}, ` +
        `and at most ${asCount(totals.queue_max)}.`,
    );
  const table = dataTable(ledger, columns, { sortedBy: "per_step_ns" });
  section("path", "Critical path", intro, table, div("stack", queue, notesOf("path")));
}

// Writes a prediction that may be a range, and leaves out the first end's unit if both share it.
function rangeText(format, ...ends) {
  const [low, high] = [least, most].map((pick) => format(pick(ends, (end) => end)));
  const unit = high.replace(/^[-\d.]+/, "");
  return low === high ? low : `${low.endsWith(unit) ? low.slice(0, -unit.length) : low} to ${high}`;
}

function addWhatIf() {
  const all = readTable("whatif");
  // The usual fixes are about GPU work.
  if (!all.length || !CATEGORIES.length) return;
  const [{ steps, time_ns: whole }] = readTable("path");
  const isGain = (row) => (row.best_gain_pct ?? row.gain_pct) >= 0.05;
  const rows = all.filter(isGain);
  const others = all.filter((row) => !isGain(row)).map((row) => row.meaning);
  const top = most(rows, (row) => row.best_gain_pct ?? row.gain_pct);
  const gainBar = ({ gain_pct: gain, best_gain_pct: best }) =>
    bar(
      { accent: gain / top, ...(best > gain && { "accent-faint": (best - gain) / top }) },
      "thin",
    );
  const perStep = (ns) => asDuration(ns / (steps || 1));
  // Not waiting for a rank is predicted for the other ranks alone, whose mean differs.
  const meaning = (text, row) =>
    perStep(row.measured_ns) === perStep(whole)
      ? text
      : [text, muted(`for the others, from ${perStep(row.measured_ns)}`)];
  const columns = [
    { ...words("meaning", "With"), show: meaning, style: "left wraps" },
    amount("gain_pct", "Gain", (gain, row) => rangeText(asPercent, gain, row.best_gain_pct)),
    { ...picture("gain_pct", "", gainBar), style: "wide aside" },
    amount("predicted_ns", steps ? "Mean step" : "Time", (ns, row) =>
      rangeText(perStep, ns, row.best_ns),
    ),
  ];
  section(
    "whatif",
    "What if",
    "The run replayed with one change, largest gain first.",
    rows.length > 0 && dataTable(rows, columns, { sortedBy: "gain_pct" }),
    div("stack", others.length > 0 && muted(`No gain: ${others.join(", ")}.`), notesOf("whatif")),
  );
}
