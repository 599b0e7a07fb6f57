// This file draws a heat map of each rank's time in each step.

const HEAT_MEASURES = [
  // Waiting for a slow rank evens out step times, so only this measure reveals that rank.
  ["Step time without communication", (cell) => cell.step_ns - cell.comm_ns],
  ["Step time", (cell) => cell.step_ns],
  ["Compute", (cell) => cell.compute_ns],
  ["Communication without compute", (cell) => cell.comm_ns],
  ["Idle", (cell) => cell.idle_ns],
];
const MOST_NAMED_RANKS = 48; // with more, ranks become columns, so that a thousand fit

function blend(low, high, share) {
  const channel = (hex, at) => parseInt(hex.slice(at, at + 2), 16);
  return `rgb(${[1, 3, 5].map((at) => channel(low, at) + share * (channel(high, at) - channel(low, at)))})`;
}

// `onChoose` is given the process of a cell that is clicked.
function heatMap(allProcesses, cells, onChoose) {
  const { step: firstStep, width: stepsPerCell, count: steps } = allProcesses[0];
  const processes = allProcesses.slice(0, Math.floor(cells.length / steps));
  const label = labeller(processes);
  const measures = HEAT_MEASURES.slice(cells.some((cell) => cell.comm_ns) ? 0 : 1);
  const isTurned = processes.length > MOST_NAMED_RANKS;
  const [rows, columns] = isTurned ? [steps, processes.length] : [processes.length, steps];
  const rowHeight = clamp(Math.floor(400 / rows), isTurned ? 2 : 14, 26);
  const canvas = html("canvas", { role: "img", "aria-label": "Heat map of ranks by steps" });
  const scale = div("legend");
  const status = statusLine();
  let measure = measures[0];
  let cursor = null;
  let left = 0;
  let width = 0;

  const placeOf = (row, column) => (isTurned ? [column, row] : [row, column]);
  const stepLabel = (step) => String(firstStep + step * stepsPerCell);
  const rowLabel = (row) => (isTurned ? `Step ${stepLabel(row)}` : label(processes[row]));
  const columnLabel = (column) =>
    isTurned ? String(processes[column].rank ?? column) : stepLabel(column);

  function valueAt(row, column) {
    const [process, step] = placeOf(row, column);
    const cell = cells[process * steps + step];
    return cell.step_ns === null ? null : measure[1](cell);
  }

  function describe([row, column]) {
    const [process, step] = placeOf(row, column);
    const value = valueAt(row, column);
    const when = stepName(firstStep + step * stepsPerCell, stepsPerCell).toLowerCase();
    return `${label(processes[process])}, ${when}\n${measure[0]}: ${value === null ? "–" : asDuration(value)}`;
  }

  function draw() {
    const pen = clearCanvas(canvas, width, rows * rowHeight + 22);
    const names = Array.from({ length: rows }, (_, row) => rowLabel(row));
    left = Math.min(most(names, (name) => pen.measureText(name).width) + 12, width / 3);
    const pitch = (width - left) / columns;
    const values = names.map((_, row) =>
      Array.from({ length: columns }, (_, column) => valueAt(row, column)),
    );
    // The scale spans at least a tenth of the values, so that noise does not look like a finding.
    const [low, highest] = [least, most].map((pick) => pick(values.flat(), (value) => value));
    const high = Math.max(highest, 1.1 * low);
    const [cold, hot, onCold, onHot] = ["heat-low", "heat-high", "text", "card"].map(colour);
    const [gapX, gapY] = [pitch > 6 ? 1 : 0, rowHeight > 6 ? 1 : 0];
    const edge = (column) =>
      Math.round((left + column * pitch) * devicePixelRatio) / devicePixelRatio;
    pen.textAlign = "center";
    values.forEach((line, row) => {
      // Where ranks outnumber pixels, the highest of those that share one is drawn.
      for (let column = 0, value = null; column < columns; column++) {
        if (line[column] !== null) value = Math.max(value ?? -Infinity, line[column]);
        if (edge(column + 1) === edge(column) || value === null) continue;
        const share = high > low ? (value - low) / (high - low) : 0;
        pen.fillStyle = blend(cold, hot, share);
        pen.fillRect(
          edge(column),
          row * rowHeight,
          edge(column + 1) - edge(column) - gapX,
          rowHeight - gapY,
        );
        pen.fillStyle = share > 0.55 ? onHot : onCold;
        if (pitch > 56 && rowHeight > 12)
          pen.fillText(asDuration(value), left + (column + 0.5) * pitch, (row + 0.5) * rowHeight);
        value = null;
      }
    });
    pen.fillStyle = colour("muted");
    const every = 2 ** Math.max(Math.ceil(Math.log2(44 / pitch)), 0);
    for (let column = 0; column < columns; column += every)
      pen.fillText(columnLabel(column), left + (column + 0.5) * pitch, rows * rowHeight + 12);
    pen.textAlign = "left";
    for (let row = 0; row < rows; row += Math.ceil(14 / rowHeight))
      pen.fillText(fitText(pen, names[row], left - 8), 0, Math.max((row + 0.5) * rowHeight, 6));
    pen.strokeStyle = colour("worse");
    pen.lineWidth = 2;
    if (cursor) pen.strokeRect(left + cursor[1] * pitch, cursor[0] * rowHeight, pitch, rowHeight);
    scale.replaceChildren(
      low <= high
        ? html("span", {}, asDuration(low), html("i", { class: "ramp" }), asDuration(high))
        : "",
    );
  }

  function cellAt(x, y) {
    const cell = [Math.floor(y / rowHeight), Math.floor(((x - left) * columns) / (width - left))];
    return cell[0] >= 0 && cell[0] < rows && cell[1] >= 0 && cell[1] < columns ? cell : null;
  }

  const choose = (cell) => cell && onChoose(processes[placeOf(...cell)[0]]);
  const move = (down, right) => () => {
    cursor = cursor
      ? [clamp(cursor[0] + down, 0, rows - 1), clamp(cursor[1] + right, 0, columns - 1)]
      : [0, 0];
    status.say(describe(cursor));
    draw();
  };
  takeKeys(canvas, {
    ArrowUp: move(-1, 0),
    ArrowDown: move(1, 0),
    ArrowLeft: move(0, -1),
    ArrowRight: move(0, 1),
    Enter: () => choose(cursor),
  });
  canvas.addEventListener("click", (event) => choose(cellAt(event.offsetX, event.offsetY)));
  showTips(canvas, (x, y) => cellAt(x, y) && describe(cellAt(x, y)));
  keepDrawn(canvas, (now) => draw((width = now)));
  const picker = select(
    "What the heat map shows",
    measures.map(([name]) => name),
    (index) => draw((measure = measures[index])),
  );
  const ownCells = (index) =>
    cells.slice(index * steps, (index + 1) * steps).filter((cell) => cell.step_ns !== null);
  const means = processes.map(
    (_, index) => sum(ownCells(index), measure[1]) / ownCells(index).length,
  );
  const highest = processes[means.indexOf(most(means, (mean) => mean))];
  const missing = allProcesses.length + allProcesses.omitted - processes.length;
  status.say(
    `${isTurned ? "Ranks run across and steps down" : "Steps run across"}. ${label(highest)} has the highest mean ${measure[0].toLowerCase()}. Click a cell to see its rank in the timeline.` +
      (missing ? ` ${asCount(missing)} more ranks did not fit in this file.` : ""),
  );
  return [div("tools", picker, html("span", { class: "grow" }), scale), canvas, status];
}
