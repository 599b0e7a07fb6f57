// This file shows what `efficiency` finds: a roofline plot, and a table of operators.

const MOST_DOTS = 200;
const SERIES_COUNT = 4;

const asFigure = (value) => asCount(Number(value.toPrecision(3)));
const asTflops = (value) => `${value < 1 ? value.toPrecision(2) : asFigure(value)} TFLOP/s`;
const intensity = (row) => (1000 * row.tflops) / row.gb_per_s;

// Returns the powers of ten that enclose `values`, lowest first.
function decades(values) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.1));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.1));
  return Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i));
}

const logScale = (marks, from, to) => (value) =>
  from + ((to - from) * Math.log(value / marks[0])) / Math.log(marks.at(-1) / marks[0]);

function describeOperator(row) {
  const share = row.roofline_pct !== null && `${asPercent(row.roofline_pct)} of the roofline`;
  return [
    row.operator,
    [row.short_shapes, row.precision].filter(Boolean).join(", "),
    `${asDuration(row.gpu_ns)} in ${counted(row.count, "call")}`,
    `${asTflops(row.tflops)}, ${asRate(1e9 * row.gb_per_s)}`,
    [share, row.flag && inWords(row.flag)].filter(Boolean).join(", "),
  ]
    .filter(Boolean)
    .join("\n");
}

// `peak` is the GPU's row of peaks, or nothing. Each type has a colour, and a roof if it is known.
function rooflineChart(rows, peak) {
  const height = 340;
  const bottom = height - MARGIN.bottom - 16;
  const types = [...new Set(rows.map((row) => row.precision))];
  const paint = (type) => `var(--series-${types.indexOf(type) % SERIES_COUNT})`;
  const roofs = types.filter((type) => peak?.[type] && peak.gb_per_s);
  const ridge = (type) => (1000 * peak[type]) / peak.gb_per_s;
  const across = decades([...rows.map(intensity), ...roofs.map(ridge)]);
  const up = decades([...rows.map((row) => row.tflops), ...roofs.map((type) => peak[type])]);
  const y = logScale(up, bottom, MARGIN.top);
  const radius = (row) => 3 + 11 * Math.sqrt(row.gpu_ns / rows[0].gpu_ns);
  const label = (value) => (value < 1 ? String(Number(value.toPrecision(1))) : asCount(value));
  let x;
  const draw = (width) => {
    const right = width - 2 * MARGIN.right;
    const chart = svg("svg", { width, height });
    x = logScale(across, MARGIN.left, right);
    for (const value of up)
      chart.append(
        svgLine(MARGIN.left, y(value), right, y(value), { class: "rule" }),
        svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, label(value)),
      );
    for (const value of across)
      chart.append(
        svgLine(x(value), MARGIN.top, x(value), bottom, { class: "rule" }),
        centredText(x(value), bottom + 16, label(value)),
      );
    chart.append(
      svg("text", { x: 0, y: 9 }, "TFLOP/s"),
      centredText((MARGIN.left + right) / 2, height - 4, "FLOPs per byte"),
    );
    for (const type of roofs) {
      const start = Math.max(across[0], (1000 * up[0]) / peak.gb_per_s);
      const slope = `M${x(start)} ${y((start * peak.gb_per_s) / 1000)}L${x(ridge(type))}`;
      const d = `${slope} ${y(peak[type])}H${right}`;
      const line = { class: "roof", d, fill: "none", stroke: paint(type), "stroke-width": 1.5 };
      chart.append(svg("path", line));
    }
    for (const row of rows) {
      const place = { cx: x(intensity(row)), cy: y(row.tflops), r: radius(row) };
      const look = { fill: paint(row.precision), "fill-opacity": 0.65, stroke: "var(--card)" };
      chart.append(svg("circle", { ...place, ...look }));
    }
    return chart;
  };
  const nearest = (left, top) => {
    const distance = (row) => Math.hypot(x(intensity(row)) - left, y(row.tflops) - top);
    const under = rows.filter((row) => x && distance(row) <= radius(row) + 4);
    return rows.indexOf(under.sort((a, b) => distance(a) - distance(b))[0]);
  };
  const keys = types.map((type) =>
    html(
      "span",
      {},
      html("i", { style: `background: ${paint(type)}` }),
      (type ?? "Other types") + (roofs.includes(type) ? `, peak ${asTflops(peak[type])}` : ""),
    ),
  );
  if (roofs.length) keys.push(html("span", {}, `Memory, peak ${asRate(1e9 * peak.gb_per_s)}`));
  const describe = (index) => describeOperator(rows[index]);
  const frame = chartFrame("Roofline of matrix operators", rows.length, draw, describe, nearest);
  const title = "Matrix operators; a larger dot took more time";
  return titled(title, div("legend", keys), frame);
}

function addEfficiency() {
  const [totals] = readTable("efficiency_totals");
  if (!totals.counted_ns) return;
  const rows = readTable("efficiency");
  const peaks = readTable("peaks");
  const dots = rows.filter((row) => row.tflops > 0 && row.gb_per_s > 0).slice(0, MOST_DOTS);
  const intro = [
    ABOUT.coverage,
    ABOUT.mfu,
    totals.roofline_pct === null && "The GPU's peak rates are unknown; give them with --peak.",
    peaks.length > 1 && "The GPUs differ, so no roof is drawn.",
  ];
  const columns = [
    { ...mainName("operator", "Operator"), style: "left wide half name" },
    { ...words("short_shapes", "Shapes"), style: "left wide half name" },
    words("precision", "Type"),
    amount("count", "Count"),
    amount("gpu_ns", "GPU time"),
    amount("tflops", "TFLOP/s", (value) => asTflops(value).split(" ")[0]),
    amount("gb_per_s", "Memory", (value) => asRate(1e9 * value)),
    words("bound", "Bound"),
    amount("roofline_pct", "Of roofline"),
    { ...words("flag", "Flag"), show: inWords },
  ];
  section(
    "efficiency",
    "Efficiency",
    intro.filter(Boolean).join(" "),
    dots.length > 0 && rooflineChart(dots, peaks.length === 1 ? peaks[0] : null),
    dataTable(rows, columns, { noun: "shapes", sortedBy: "gpu_ns", first: 8 }),
  );
}
