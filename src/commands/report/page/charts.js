// This file draws histograms, step bars and curves over time, as SVG.

const MARGIN = { left: 58, right: 12, top: 18, bottom: 22 };
const DASHES = [null, "6 3"]; // with four colours, they tell eight curves apart

const svgLine = (x1, y1, x2, y2, style) => svg("line", { x1, y1, x2, y2, ...style });
const centredText = (x, y, text) => svg("text", { x, y, "text-anchor": "middle" }, text);

// Returns about `count` round values between `low` and `high`.
function ticks(low, high, count) {
  const rough = (high - low) / count || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let i = Math.ceil(low / step); i * step <= high && values.length < 100; i++)
    values.push(i * step);
  return { step, values };
}

// Returns [time, label] pairs, with just enough digits to tell neighbouring ticks apart.
function timeTicks(from, to, width) {
  const { step, values } = ticks(from, to, Math.max(width / 90, 2));
  const size = Math.max(Math.abs(from), Math.abs(to));
  const [unit, scale] = size >= 2e9 ? ["s", 1e9] : size >= 2e6 ? ["ms", 1e6] : ["us", 1e3];
  const decimals = clamp(Math.ceil(-Math.log10(step / scale) - 1e-9), 0, 9);
  return values.map((value) => [value, `${fixed(value / scale, decimals)} ${unit}`]);
}

// Draws the horizontal grid, and returns a function from a value to its y coordinate.
function valueAxis(chart, width, height, low, high, format) {
  const y = (value) =>
    MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - (value - low) / (high - low || 1));
  for (const value of ticks(low, high, 5).values) {
    const label = format(value)
      .replace(/\.0+\b/, "")
      .replace(/^0 (ns|B)$/, "0");
    chart.append(
      svgLine(MARGIN.left, y(value), width - MARGIN.right, y(value), { class: "rule" }),
      svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, label),
    );
  }
  return y;
}

// Parses a histogram cell into the bars' counts and a function for their edges in nanoseconds.
function readHistogram(text) {
  const [first, width, ...counts] = text
    .split(" ")
    .map((word) => word.split("/").reduce((a, b) => a / b) * 1);
  return { counts, edge: (index) => 2 ** (first + index * width) };
}

function histogramBars(counts, width, height, widest) {
  const step = Math.min(width / counts.length, widest);
  const left = (width - step * counts.length) / 2;
  const top = Math.max(...counts);
  const path = counts.map((count, index) => {
    const rise = count && Math.max((height * count) / top, 1.5);
    return `M${left + index * step} ${height}v${-rise}h${step - 1}v${rise}z`;
  });
  const shapes = [
    svgLine(0, height, width, height, { class: "rule" }),
    svg("path", { d: path.join(""), fill: "var(--compute)" }),
  ];
  return { shapes, left, step };
}

function smallHistogram(row) {
  const label = `Durations from ${asDuration(row.min_ns)} to ${asDuration(row.max_ns)}`;
  const { shapes } = histogramBars(readHistogram(row.histogram).counts, 96, 18, 8);
  return svg(
    "svg",
    { class: "histogram", width: 96, height: 19, role: "img" },
    svg("title", {}, label),
    shapes,
  );
}

function largeHistogram(row) {
  const { counts, edge } = readHistogram(row.histogram);
  const { shapes, left, step } = histogramBars(counts, 480, 90, 60);
  const every = Math.ceil(64 / step);
  const labels = [...Array(counts.length + 1).keys()]
    .filter((index) => index % every === 0)
    .map((index) => centredText(left + index * step, 105, asDuration(edge(index))));
  const attributes = {
    width: 540,
    height: 110,
    viewBox: "-30 0 540 110",
    role: "img",
    "aria-label": "Histogram of durations",
  };
  const chart = svg("svg", attributes, shapes, labels);
  showTips(chart, (x) => {
    const index = Math.floor((x - 30 - left) / step);
    return (
      index in counts &&
      `${asCount(counts[index])}\n${asDuration(edge(index))} to ${asDuration(edge(index + 1))}`
    );
  });
  return chart;
}

// Makes a chart with `count` positions, which the pointer or the arrow keys can inspect.
// `indexAt` finds the position under the pointer, if they are not spread evenly from left to right.
function chartFrame(label, count, draw, describe, indexAt) {
  const frame = html("div", { class: "chart", role: "img", "aria-label": label });
  const status = statusLine();
  let place = -1;
  const move = (by) => status.say(describe((place = clamp(place + by, 0, count - 1))));
  takeKeys(frame, { ArrowLeft: () => move(-1), ArrowRight: () => move(1) });
  status.hidden = true;
  frame.addEventListener("keydown", () => (status.hidden = !status.textContent));
  keepDrawn(frame, (width) => frame.replaceChildren(draw(width)));
  showTips(frame, (x, y) => {
    const share = (x - MARGIN.left) / (frame.clientWidth - MARGIN.left - MARGIN.right);
    const index = indexAt ? indexAt(x, y) : Math.floor(share * count);
    return index >= 0 && index < count && describe(index);
  });
  return [frame, status];
}

const stepName = (first, width) =>
  width > 1 ? `Steps ${first} to ${first + width - 1}` : `Step ${first}`;

function stepChart(steps) {
  const height = 236;
  const longest = most(steps, (step) => step.max_ns);
  const hasSpread = steps.some((step) => step.min_ns < step.max_ns);
  const draw = (width) => {
    const chart = svg("svg", { width, height, "shape-rendering": "crispEdges" });
    const y = valueAxis(chart, width, height, 0, longest, asDuration);
    const pitch = (width - MARGIN.left - MARGIN.right) / steps.length;
    const thickness = pitch < 6 ? pitch : Math.min(pitch * 0.8, 72);
    steps.forEach((step, index) => {
      const x = MARGIN.left + (index + 0.5) * pitch;
      const addPart = (name, from, to) => {
        const place = { x: x - thickness / 2, width: thickness, y: y(to), height: y(from) - y(to) };
        chart.append(svg("rect", { ...place, fill: `var(--${name})` }));
      };
      addPart(step.idle_ns === null ? "range" : "idle", 0, step.step_ns);
      let level = 0;
      for (const part of step.idle_ns === null ? [] : ["compute", "comm", "copy"])
        addPart(part, level, (level += step[`${part}_ns`]));
      if (hasSpread)
        chart.append(svgLine(x, y(step.min_ns), x, y(step.max_ns), { stroke: "var(--text)" }));
      if (pitch > 56) chart.append(centredText(x, y(step.max_ns) - 6, asDuration(step.step_ns)));
      if (index % Math.ceil(44 / pitch) === 0)
        chart.append(centredText(x, height - 5, String(step.step)));
    });
    return chart;
  };
  const describe = (index) => {
    const step = steps[index];
    const lines = [`${stepName(step.step, step.width)}: ${asDuration(step.step_ns)}`];
    for (const [part, label] of Object.entries(PARTS))
      if (step[`${part}_ns`]) lines.push(`${label} ${asDuration(step[`${part}_ns`])}`);
    if (hasSpread) lines.push(`From ${asDuration(step.min_ns)} to ${asDuration(step.max_ns)}`);
    return lines.join("\n");
  };
  return chartFrame("Time of each step", steps.length, draw, describe);
}

// Returns an SVG path in which each value holds until the next point. Null leaves a gap.
function stairs(points, x, y) {
  let isDrawing = false;
  const moves = points.map(({ start, value }) => {
    const across = isDrawing ? `H${x(start).toFixed(1)}` : "";
    const to =
      value === null ? "" : `${isDrawing ? "V" : `M${x(start).toFixed(1)} `}${y(value).toFixed(1)}`;
    isDrawing = value !== null;
    return across + to;
  });
  return moves.join("");
}

function strokeOf(curve, index) {
  return curve.isFaint
    ? { stroke: "var(--muted)", "stroke-dasharray": "2 3", "stroke-width": 1.25 }
    : {
        stroke: `var(--series-${index % 4})`,
        "stroke-dasharray": DASHES[index >> 2],
        "stroke-width": 1.5,
      };
}

function drawMark(chart, mark, x, y, width) {
  const isRight = x > width / 2;
  const text = {
    class: "mark",
    x: x + (isRight ? -9 : 9),
    y: y + (mark.isBelow ? 16 : -6),
    "text-anchor": isRight ? "end" : "start",
  };
  chart.append(
    svg("circle", {
      cx: x,
      cy: y,
      r: 4.5,
      fill: "var(--worse)",
      stroke: "var(--card)",
      "stroke-width": 2,
    }),
    svg("text", text, mark.label),
  );
}

// Each curve has a `label` and `items`; each mark a `time`, a `value` and a `label`.
function curveChart(title, curves, format, options = {}) {
  const { marks = [], ceiling = 0, height = 170, hasTimes = true } = options;
  const places = 200;
  const points = curves.flatMap((curve) => curve.items);
  const ends = curves.flatMap((curve) => [curve.items[0].start, curve.items.at(-1).start]);
  const times = [...ends, ...marks.map((mark) => mark.time)].filter((time) => time !== null);
  const from = Math.min(...times);
  const to = Math.max(...times, from + 1);
  const [lowest, highest] = [least, most].map((pick) => pick(points, (point) => point.value));
  const low = Math.min(lowest, 0);
  const high = Math.max(1.05 * highest, ceiling, 1);
  const draw = (width) => {
    const chart = svg("svg", { width, height });
    const y = valueAxis(chart, width, height, low, high, format);
    const x = (time) =>
      MARGIN.left + ((width - MARGIN.left - MARGIN.right) * (time - from)) / (to - from);
    for (const [time, label] of timeTicks(from, to, width - MARGIN.left))
      if (hasTimes && x(time) < width - 24)
        chart.append(centredText(x(time), height - 5, label));
    curves.forEach((curve, index) => {
      const line = { d: stairs(curve.items, x, y), fill: "none", "stroke-linejoin": "round" };
      chart.append(svg("path", { ...line, ...strokeOf(curve, index) }));
    });
    for (const mark of marks)
      drawMark(chart, mark, x(mark.time), y(Math.min(mark.value, high)), width);
    return chart;
  };
  const describe = (place) => {
    const time = from + ((to - from) * (place + 0.5)) / places;
    const values = curves.map((curve) => {
      const value = curve.items[countWhile(curve.items, (point) => point.start <= time) - 1]?.value;
      return `${curve.label}: ${value == null ? "–" : format(value)}`;
    });
    return (hasTimes ? [`At ${asDuration(time)}`, ...values] : values).join("\n");
  };
  const keys = curves.map((curve, index) => {
    const sample = svgLine(0, 4, 18, 4, { ...strokeOf(curve, index), "stroke-width": 2 });
    return html("span", {}, svg("svg", { width: 18, height: 8 }, sample), curve.label);
  });
  const shown = curves.filter((curve) => !curve.isFaint).length;
  if (curves[0].peers > shown)
    keys.push(html("span", {}, `the ${shown} of ${asCount(curves[0].peers)} that reach highest`));
  const frame = chartFrame(`${title} over time`, places, draw, describe);
  return titled(title, keys.length > 1 && div("legend", keys), frame);
}
