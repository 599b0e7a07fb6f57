// This file builds the page, section by section. A section without data is left out.

const MAIN = document.querySelector("main");
const GPUS = readTable("gpus");
const STEPS = readTable("steps");
const MEMORY = readTable("memory");
const DEVICES = readTable("devices");
const CURVES = dealOut(readTable("curves"), readTable("points"));
const NOTES = readTable("notes");
const SEVERITY_WARNING = 1;

// The sections of a pair share a row where there is room.
const PAIRS = [
  ["path", "whatif"],
  ["categories", "steps"],
].map((ids) => ({ ids, row: div("pair") }));

function section(id, title, intro, ...content) {
  const heading = html("h2", { id: `${id}-title` }, title);
  const head = html("header", {}, heading, intro && muted(intro));
  const pair = PAIRS.find(({ ids }) => ids.includes(id));
  const parent = pair ? MAIN.appendChild(pair.row) : MAIN;
  parent.append(html("section", { id, "aria-labelledby": heading.id }, head, content));
  document.querySelector("nav").append(html("a", { href: `#${id}` }, title));
}

const isOthers = (gpu) => gpu.own !== null && !gpu.own;
const labelled = (rows, label = labeller(rows)) =>
  mapRows(rows, (row) => ({ ...row, label: label(row) }));
const noteText = (note) =>
  (note.file ? `${note.file}: ${note.message}` : capital(note.message)) +
  (note.count > 1 ? ` (${asCount(note.count)})` : "");
const warning = (note) =>
  html("p", { class: "warning" }, html("strong", {}, "Warning. "), noteText(note));
const notesOf = (id) =>
  NOTES.filter((note) => note.section === id).map((note) =>
    note.severity >= SEVERITY_WARNING ? warning(note) : muted(`${noteText(note)}.`),
  );

function tiles(notes) {
  const [job] = readTable("job");
  const [step] = readTable("mean_step");
  const peaks = MEMORY.filter((row) => row.device !== null && row.peak_bytes !== null);
  // The energy of a log that could not be matched to the trace is not this run's.
  const logsFit = !notes.some((note) => note.kind === "log_unused");
  const figures = [
    job.span_ns && ["GPU span", asDuration(job.span_ns)],
    job.span_ns && ["Busy", asPercent(job.busy_pct)],
    !job.span_ns &&
      CATEGORIES.length && ["GPU time", asDuration(sum(CATEGORIES, (row) => row.total_ns))],
    step && [step.phase ? `Mean ${step.phase} step` : "Mean step", asDuration(step.step_ns)],
    CATEGORIES.length && ["GPU operations", asCount(sum(CATEGORIES, (row) => row.count))],
    peaks.length && ["Peak memory", asBytes(most(peaks, (row) => row.peak_bytes))],
    logsFit && job.energy_j !== null && ["Energy", asJoules(job.energy_j)],
  ];
  const tile = ([name, value]) => div(null, html("dt", {}, name), html("dd", {}, value));
  return html("dl", { class: "tiles" }, figures.filter(Boolean).map(tile));
}

function addHead(notes) {
  const [job] = readTable("job");
  const gpus = GPUS.length ? GPUS : DEVICES;
  const models = [...new Set(gpus.map((gpu) => gpu.device_name).filter(Boolean))];
  const facts = [
    job.runs > 1 && counted(job.runs, "run"),
    job.windows > job.runs && counted(job.windows, "window"),
    gpus.length && counted(job.gpus || gpus.length + gpus.omitted, "GPU"),
    ...models.slice(0, 3),
    ABOUT.files > 1 && counted(ABOUT.files, "file"),
    ABOUT.has_selection && "a selection",
    ABOUT.base && `compared with ${ABOUT.base}`,
  ];
  const inputs = ABOUT.inputs.split(", ");
  const title = inputs.length > 3 ? `${inputs[0]} and ${inputs.length - 1} more` : ABOUT.inputs;
  document.title = `${title} · gputally`;
  const warnings = notes.filter((note) => note.severity >= SEVERITY_WARNING).slice(0, 3);
  MAIN.append(
    html(
      "header",
      {},
      html("h1", {}, title),
      muted(facts.filter(Boolean).join(" · ")),
      tiles(notes),
      warnings.map(warning),
    ),
  );
}

function findingCard(finding) {
  const hasGain = finding.gain_ns !== null;
  const [percent, ns] = hasGain
    ? [finding.gain_pct, finding.gain_ns]
    : [finding.cost_pct, finding.cost_ns];
  const worth = ns !== null && [
    muted(hasGain ? (finding.gain_is_ceiling ? "Gains up to" : "Gains") : "Costs"),
    html("p", { class: "cost" }, percent === null ? "" : asPercent(percent)),
    muted(asDuration(ns)),
  ];
  const title = html(
    "h3",
    {},
    capital(inWords(finding.kind)),
    finding.culprit && [": ", html("code", { class: "culprit" }, finding.culprit)],
  );
  const story = div(null, title, html("p", {}, finding.message), commandLine(finding.command));
  return html("article", { class: "finding" }, div(null, worth), story);
}

// Says where most of the time goes, what was checked, and what the inputs left unchecked.
function allClear(checked) {
  const part = (row) => `${row.part} ${asPercent(row.percent)}`;
  const largest = readTable("largest").slice(0, 4).map(part);
  const fullyCheckedFirst = [...checked].sort((a, b) => !b.blind_spot - !a.blind_spot);
  const kinds = (rows) => rows.map((row) => inWords(row.kind)).join(", ");
  return [
    largest.length > 0 && html("p", {}, `Most of the GPU's time: ${largest.join(", ")}.`),
    groupBy(fullyCheckedFirst, (row) => row.blind_spot).map((rows) => {
      const [{ blind_spot: reason }] = rows;
      return muted(
        reason ? `Not fully checked: ${kinds(rows)}; ${reason}.` : `Checked: ${kinds(rows)}.`,
      );
    }),
  ];
}

function addFindings() {
  const [findings, checked] = ["findings", "checked"].map(readTable);
  const intro = "What is worth fixing, largest gain first.";
  if (findings.length) section("findings", "Findings", intro, findings.map(findingCard));
  else if (checked.length)
    section("findings", "Findings", "There are none.", div("stack", allClear(checked)));
}

function addComparison() {
  const [lead, ...sentences] = readTable("headline");
  if (!lead) return;
  const verdict = {
    ...words("verdict", "Verdict"),
    show: (word) => html("span", { class: word }, word),
  };
  const change = (key) => signed(byUnit(key));
  const changeColumns = (suffix) => [
    words("phase", "Phase"),
    amount(`base${suffix}`, "Base"),
    amount(`new${suffix}`, "New"),
    amount(`delta${suffix}`, "Change", change(`delta${suffix}`)),
    amount("delta_pct", "Percent", change("delta_pct")),
    amount(`ci_low${suffix}`, "95% interval", (low, row) =>
      [low, row[`ci_high${suffix}`]].map((end) => change(`ci_low${suffix}`)(end, row)).join(" to "),
    ),
    verdict,
  ];
  const measureName = (metric) => capital(inWords(metric.replace(/_(ns|bytes)$/, "")));
  const measures = dataTable(
    readTable("measures").filter((row) => row.base || row.new),
    [
      { ...mainName("metric", "Measure"), show: measureName, style: "left" },
      ...changeColumns(""),
    ],
  );
  const changes = readTable("changes");
  const byName = dataTable(
    changes,
    [
      mainName(changes[0]?.short_name ? "short_name" : "name", "Name"),
      { ...words("short_shapes", "Shapes"), style: "left wide half name" },
      amount("base_count", "Base count"),
      amount("new_count", "New count"),
      ...changeColumns("_ns"),
    ],
    { noun: "changes", detail: (row) => html("code", {}, row.name) },
  );
  const stalls = readTable("stalls");
  const stallColumns = [
    mainName("host_activity", "The host was in"),
    words("side", "Side"),
    amount("rank", "Rank"),
    amount("start_ns", "Start"),
    amount("duration_ns", "Duration"),
  ];
  const sentence = ({ kind, message }) =>
    html("p", { class: kind === "basis" ? "muted" : null }, message);
  section(
    "comparison",
    "Comparison",
    null,
    div(null, html("p", { class: "lead" }, lead.message), sentences.map(sentence)),
    measures,
    stalls.length > 0 && titled("Stalls", dataTable(stalls, stallColumns)),
    changes.length > 0 && titled("By name, largest change first", byName),
  );
}

function shareColumns(rows, colourOf = () => "compute") {
  const top = most(rows, (row) => row.percent);
  return [
    amount("percent", "Share"),
    picture("percent", "", (row) => bar({ [colourOf(row)]: row.percent / top }, "thin")),
  ];
}

function addTime() {
  const gpus = labelled(GPUS);
  const longest = most(gpus, (gpu) => gpu.span_ns);
  // Where classes overlap, the time goes to compute first, then to communication.
  const division = (gpu) => {
    const comm = gpu.comm_ns - gpu.overlap_ns;
    const parts = {
      compute: gpu.compute_ns,
      comm,
      copy: gpu.busy_ns - gpu.compute_ns - comm,
      operator: gpu.unselected_ns,
      idle: gpu.idle_ns,
    };
    return bar(Object.fromEntries(Object.entries(parts).map(([name, ns]) => [name, ns / longest])));
  };
  const perGpu = dataTable(
    gpus,
    [
      words("label", "GPU"),
      { ...picture("span_ns", "", division), style: "wide" },
      amount("span_ns", "Span"),
      amount("busy_pct", "Busy"),
      amount("compute_ns", "Compute"),
      gpus.some((gpu) => gpu.comm_ns) && amount("comm_ns", "Comm."),
      gpus.some((gpu) => gpu.overlap_ns) && amount("overlap_ns", "Overlap"),
      amount("copy_ns", "Copies"),
      amount("idle_ns", "Idle"),
    ],
    { first: 8 },
  );
  const [share, shareBar] = shareColumns(CATEGORIES, workColour);
  const perCategory = dataTable(
    CATEGORIES,
    [
      words("category", "Category"),
      { ...shareBar, style: "wide" },
      share,
      amount("total_ns", "Total"),
      amount("count", "Count"),
      amount("mean_ns", "Mean"),
    ],
    { sortedBy: "total_ns", first: 8 },
  );
  const parts = gpus.some((gpu) => gpu.unselected_ns)
    ? { ...PARTS, operator: "Not selected" }
    : PARTS;
  if (longest > 0)
    section(
      "gpus",
      "GPU time",
      "Each GPU from its first operation to its last.",
      legend(parts),
      perGpu,
    );
  if (CATEGORIES.length)
    section(
      "categories",
      "Categories",
      "The durations of all GPU work, added up by its kind.",
      perCategory,
    );
}

function addSteps(timeline) {
  const processes = readTable("heat_rows");
  if (STEPS.length) {
    const isMean = STEPS.some((step) => step.count > 1);
    const intro = `What the GPU did during each step.${isMean ? " Bars are means; lines show the range." : ""}`;
    const hasWork = STEPS.some((step) => step.idle_ns !== null);
    section(
      "steps",
      "Steps",
      hasWork ? intro : "The time of each step.",
      hasWork && legend(PARTS),
      stepChart(STEPS),
    );
  }
  if (processes.length) {
    const map = heatMap(processes, readTable("heat_cells"), (process) =>
      timeline?.showProcess(process),
    );
    section("ranks", "Ranks", "A rank that stands out in every step holds up the others.", map);
  }
}

function durationDetail(row) {
  const figures = [
    ["Min", row.min_ns],
    ["Median", row.median_ns],
    ["Max", row.max_ns],
    ["Standard deviation", row.stddev_ns],
  ];
  const known = figures
    .filter(([, ns]) => ns !== null)
    .map(([name, ns]) => `${name} ${asDuration(ns)}`);
  return div(
    "stack",
    html("code", {}, row.name),
    muted(known.join(" · ")),
    row.histogram && largeHistogram(row),
  );
}

const statisticColumns = (rows, colourOf) => [
  amount("count", "Count"),
  amount("total_ns", "Total"),
  ...shareColumns(rows, colourOf),
  amount("mean_ns", "Mean"),
  amount("max_ns", "Max"),
];

function addNameTables() {
  const durations = picture("histogram", "Durations", smallHistogram);
  const activity = amount(
    "sm_active_pct",
    "SM active",
    (value, row) => (row.approximate ? "~" : "") + asPercent(value),
  );
  const tableNames = ["kernels", "ranges", "tree", "operators", "copies", "calls"];
  const [kernels, ranges, tree, operators, copies, calls] = tableNames.map(readTable);
  const kernelColumns = [
    mainName("short_name", "Kernel"),
    words("category", "Category"),
    ...statisticColumns(kernels, workColour),
    activity,
    durations,
  ];
  const rangeColumns = (rows) => [
    mainName("name", rows === operators ? "Operator" : "Range"),
    words("domain", "Domain"),
    amount("count", "Count"),
    amount("total_ns", "Total"),
    rows === tree && shareColumns(rows)[1],
    amount("self_ns", "Self"),
    amount("mean_ns", "Mean"),
    amount("gpu_ops", "GPU ops"),
    amount("gpu_busy_ns", "GPU busy"),
    amount("energy_j", "Energy"),
    amount("cpu_mean_pct", "CPU"),
    amount("rss_max_bytes", "Host memory"),
    activity,
    durations,
  ];
  const copyColumns = [
    mainName("name", "Copy or fill"),
    ...statisticColumns(copies, () => "copy"),
    amount("bytes", "Size"),
    amount("bytes_per_s", "Rate"),
  ];
  const callColumns = [mainName("name", "Call"), ...statisticColumns(calls)];
  const addTable = (id, title, intro, rows, columns, more = { noun: id }) => {
    const options = { sortedBy: "total_ns", detail: durationDetail, ...more };
    if (rows.length) section(id, title, intro, dataTable(rows, columns, options));
  };
  const intros = {
    kernels: "Open a row for its full name. Histograms are on a logarithmic scale.",
    ranges: "Host time in each range, and the GPU work that it launched.",
    tree: "How the ranges lie inside each other.",
    operators: "Host time in each of the framework's operators, and the GPU work that it launched.",
    calls: "Host time in the runtime and the driver.",
  };
  addTable("kernels", "Kernels", intros.kernels, kernels, kernelColumns);
  addTable("ranges", "Ranges", intros.ranges, ranges, rangeColumns(ranges));
  if (tree.some((row) => row.depth))
    section("tree", "Range tree", intros.tree, treeTable(tree, rangeColumns(tree)));
  addTable("operators", "Operators", intros.operators, operators, rangeColumns(operators), {
    noun: "operators",
    detail: null,
  });
  addTable("copies", "Copies", null, copies, copyColumns, {});
  addTable("calls", "API calls", intros.calls, calls, callColumns, { noun: "calls", first: 6 });
}

function addCollectives() {
  const rows = readTable("collectives");
  if (!rows.length) return;
  const [share, shareBar] = shareColumns(rows, () => "comm");
  const columns = [
    words("kind", "Kind"),
    words("group", "Group"),
    amount("total_ns", "Total"),
    share,
    { ...shareBar, style: "wide" },
    amount("exposed_ns", "Exposed"),
    amount("count", "Count"),
    amount("mean_ns", "Mean"),
    amount("group_size", "Ranks"),
    amount("size_bytes", "Mean size"),
    amount("bus_bytes_per_s", "Bus bandwidth"),
  ];
  const intro = "Communication over all ranks. Durations include waiting for the other ranks.";
  const table = dataTable(rows, columns, { sortedBy: "total_ns" });
  section("collectives", "Collectives", intro, table, notesOf("collectives"));
}

function addGaps() {
  const [idle, gaps] = ["idle", "gaps"].map(readTable);
  if (!gaps.length) return;
  const activity = mainName("host_activity", "The host was in");
  const totalColumns = [
    activity,
    amount("total_ns", "Total"),
    ...shareColumns(idle, () => "wait"),
    words("cause", "Cause"),
    amount("count", "Count"),
    amount("max_ns", "Max"),
  ];
  const columns = [
    amount("duration_ns", "Duration"),
    amount("start_ns", "Start"),
    GPUS.length > 1 && words("label", "GPU"),
    words("cause", "Cause"),
    { ...activity, style: "left wide half name" },
    { ...mainName("next_op", "Next operation"), style: "left wide half name" },
  ];
  // All but the longest are left out on purpose, so they are not counted as omitted.
  const windows = new Map(readTable("lanes").map((lane) => [lane.file, lane]));
  const longest = labelled(
    gaps.map((gap) => {
      const { run, window } = windows.get(gap.file) ?? {};
      return { ...gap, run, window };
    }),
  );
  section(
    "gaps",
    "Gaps",
    "When a whole GPU was idle, and what the host was doing.",
    dataTable(idle, totalColumns, { sortedBy: "total_ns", first: 6 }),
    titled("The longest", dataTable(longest, columns, { sortedBy: "duration_ns", first: 6 })),
  );
}

function curvesOf(metric, isHost) {
  const curves = CURVES.filter(
    (curve) => curve.metric === metric && (curve.device === null) === isHost,
  );
  return labelled(curves).sort((a, b) => COLLATOR.compare(a.label, b.label));
}

function memoryChart(isHost) {
  const allocated = curvesOf("allocated_bytes", isHost);
  const curves = allocated.length ? allocated : curvesOf("growth_bytes", isHost);
  if (!curves.length) return null;
  const rows = MEMORY.filter((row) => (row.device === null) === isHost);
  const peak = rows.find((row) => row.peak_time_ns !== null);
  const failure = rows.find((row) => row.oom_count && row.oom_time_ns !== null);
  const hasTimes = !NOTES.some((note) => note.kind === "no_times");
  const marks = [];
  if (peak)
    marks.push({
      time: peak.peak_time_ns,
      value: peak.peak_bytes,
      label: `Peak ${asBytes(peak.peak_bytes)}`,
    });
  else {
    const top = curves
      .flatMap((curve) => curve.items)
      .reduce((a, b) => (b.value > a.value ? b : a));
    const label = `Peak ${allocated.length ? "" : "growth "}${asBytes(top.value)}`;
    marks.push({ time: top.start, value: top.value, label });
  }
  if (failure)
    marks.push({
      time: failure.oom_time_ns,
      value: failure.peak_bytes ?? 0,
      label: "Out of memory",
      isBelow: true,
    });
  const reserved = curves.length === 1 ? curvesOf("reserved_bytes", isHost).slice(0, 1) : [];
  if (reserved.length) curves[0].label = "Allocated";
  curves.push(...reserved.map((curve) => ({ ...curve, label: "Reserved", isFaint: true })));
  const title = `${isHost ? "Host" : "GPU"} memory${allocated.length ? "" : " growth"}`;
  const options = { marks, height: isHost ? 140 : 220, hasTimes };
  return curveChart(hasTimes ? title : `${title}, in order of events`, curves, asBytes, options);
}

// Shows what only allocator snapshots tell: the state at the dump, and which lines hold memory.
function snapshotTables() {
  const dumps = MEMORY.filter((row) => row.reserved_bytes !== null);
  if (!dumps.length) return null;
  const label = labeller(MEMORY);
  const dumpColumns = [
    words("label", "Allocator"),
    amount("allocated_bytes", "Allocated"),
    amount("reserved_bytes", "Reserved"),
    amount("largest_free_bytes", "Largest free block"),
  ];
  const liveColumns = [
    mainName("source", "Line"),
    dumps.length > 1 && words("label", "Allocator"),
    amount("count", "Blocks"),
    amount("bytes", "Size"),
    amount("percent", "Share"),
  ];
  const live = mapRows(readTable("live"), (row) => ({
    ...row,
    source: row.source ?? "(no line of yours)",
    label: label(row),
  }));
  const moment = dumps.some((row) => row.peak_bytes !== null) ? "peak" : "dump";
  return [
    titled("At the dump", dataTable(labelled(dumps, label), dumpColumns, { first: 8 })),
    live.length > 0 &&
      titled(`Live at the ${moment}`, dataTable(live, liveColumns, { sortedBy: "bytes", first: 8 })),
  ];
}

function addMemory() {
  if (!MEMORY.length) return;
  const isOfSnapshots = MEMORY.every((row) => row.reserved_bytes !== null);
  const columns = [
    words("label", "Allocator"),
    amount("peak_bytes", "Peak"),
    amount("peak_reserved_bytes", "Reserved"),
    amount("capacity_bytes", "Capacity"),
    amount("growth_max_bytes", "Growth"),
    MEMORY.some((row) => row.oom_count) && amount("oom_count", "Failures"),
    amount("peak_time_ns", "Peak at"),
    { ...mainName("peak_range", "In range"), style: "left wide half name" },
    isOfSnapshots
      ? { ...mainName("peak_source", "At line"), style: "left wide half name" }
      : { ...mainName("peak_operator", "In operator"), style: "left wide half name" },
  ];
  const table = dataTable(labelled(MEMORY), columns, { first: 8 });
  // Beside a GPU, the host often holds a few bytes of scalars.
  const hostMatters =
    MEMORY.every((row) => row.device === null) ||
    MEMORY.some((row) => row.device === null && row.growth_max_bytes > 1e6);
  section(
    "memory",
    "Memory",
    "What the framework's allocator held.",
    memoryChart(false),
    hostMatters && memoryChart(true),
    (!isOfSnapshots || MEMORY.some((row) => row.peak_bytes !== null)) && table,
    snapshotTables(),
  );
}

function addSamples() {
  const metrics = [
    ["util_pct", "Utilisation", asPercent],
    ["sm_active_pct", "SM activity", asPercent],
    ["tensor_active_pct", "Tensor core activity", asPercent],
    ["power_w", "Power", asWatts],
    ["mem_used_bytes", "Memory in use", asBytes],
    ["temperature_c", "Temperature", asCelsius],
    ["cpu_pct", "Host CPU", asPercent],
    ["rss_bytes", "Host memory", asBytes],
  ];
  const charts = metrics.flatMap(([metric, title, format]) =>
    [curvesOf(metric, false), curvesOf(metric, true)]
      .filter((curves) => curves.length)
      .map((curves) =>
        curveChart(title, curves, format, { ceiling: format === asPercent ? 100 : 0 }),
      ),
  );
  const columns = [
    words("label", "GPU"),
    DEVICES.some(isOthers) && words("use", "Used by the job"),
    amount("duration_ns", "Duration"),
    amount("util_mean_pct", "Mean utilisation"),
    amount("sm_active_mean_pct", "Mean SM activity"),
    amount("mem_used_max_bytes", "Most memory"),
    amount("power_mean_w", "Mean power"),
    amount("power_max_w", "Most power"),
    amount("energy_j", "Energy"),
  ];
  const gpus = labelled(DEVICES);
  for (const gpu of gpus) gpu.use = gpu.own ? "yes" : isOthers(gpu) ? "no" : null;
  const table = gpus.length > 0 && dataTable(gpus, columns, { first: 8 });
  if (charts.length || table)
    section(
      "samples",
      "Samples",
      "Means over slices of time.",
      charts.length > 0 && div("columns", charts),
      table,
    );
}

function buildPage() {
  const notes = NOTES.filter((note) => !note.section);
  notes.omitted = NOTES.omitted;
  const timeline = readTimeline();
  setUpTheme();
  addHead(notes);
  addFindings();
  addComparison();
  addLedger();
  addWhatIf();
  addTime();
  addSteps(timeline);
  if (timeline) section("timeline", "Timeline", null, timeline.elements());
  addFlameGraph();
  addEfficiency();
  addNameTables();
  addCollectives();
  addGaps();
  addMemory();
  addSamples();
  if (notes.length) {
    const rows = mapRows(notes, (note) => ({ text: noteText(note) }));
    const column = {
      ...words("text", "What was repaired, lost or passed over"),
      style: "left prose",
    };
    section("notes", "Notes", null, dataTable(rows, [column], { first: 6 }));
  }
  MAIN.append(html("footer", {}, `Made by gputally ${ABOUT.version}`));
}

buildPage();
