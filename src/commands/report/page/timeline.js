// This file draws the timeline, each process's ranges above its streams, on a zoomable canvas.

const [LANE_RANGES, LANE_STREAM, LANE_GPU, LANE_PATH] = [0, 2, 3, 4]; // 1 is for operators
// The colours of boxes, in the order in which they are stacked, with their names in the legend.
const FILLS = {
  ...WORK_COLOURS,
  ...PATH_PARTS,
  range: "Ranges",
  operator: "Outermost operators",
};
const FILL_ORDER = Object.keys(FILLS);
const LIGHT_FILLS = ["compute-1", "compute-3", "comm", "copy", "wait", "host"];
const CANVAS_COLOURS = ["text", "muted", "line", "inset", "on-light", "on-compute", ...FILL_ORDER];
const [LOW_LANE, HIGH_LANE] = [20, 28];
const TITLE_HEIGHT = 28;
const AXIS_HEIGHT = 22;
const LANES_AT_ONCE = 36;
const NARROW_BOX = 10; // pixels
const NARROWEST_VIEW = 200; // nanoseconds

// Returns how much of a box each colour fills, in percent.
function fillsOf(box, kind) {
  if (kind === LANE_PATH) return { [workColour(box)]: 100 };
  if (kind < LANE_STREAM) return { [kind === LANE_RANGES ? "range" : "operator"]: box.compute_pct };
  const parts = [
    [categoryColour(box.category), box.compute_pct],
    ["comm", box.comm_pct],
    ["copy", box.copy_pct],
  ];
  const filled = parts.filter(([, percent]) => percent);
  return Object.fromEntries(filled.length ? filled : parts.slice(0, 1));
}

// Puts each process's part of the critical path above its other lanes. Returns null without lanes.
function readTimeline() {
  const tables = ["lanes", "boxes", "marked", "marks"].map(readTable);
  const lanes = dealOut(tables[0], tables[1]);
  const groups = groupBy(lanes, (lane) => `${lane.process} ${lane.file}`);
  const ofFile = new Map(groupBy(groups, (own) => own[0].file).map((all) => [all[0][0].file, all]));
  for (const path of dealOut(tables[2], tables[3])) {
    const all = ofFile.get(path.file) ?? [];
    // The work of an unknown process is drawn with its file's only host.
    const own = all.find(([lane]) => lane.process === path.process) ?? (all.length === 1 && all[0]);
    if (own && own[0].kind !== LANE_PATH)
      own.unshift({ ...own[0], ...path, kind: LANE_PATH, resolution_ns: 0 });
  }
  const isCut = tables.some((table) => table.omitted);
  return groups.length ? new Timeline(groups, isCut) : null;
}

function laneLabel(lane) {
  if (lane.kind === LANE_PATH) return "Critical path";
  if (lane.kind === LANE_GPU) return `GPU ${lane.owner ?? ""}`;
  if (lane.kind === LANE_STREAM) return `GPU ${lane.owner ?? ""} · stream ${lane.number ?? "?"}`;
  return `${lane.kind === LANE_RANGES ? "Ranges" : "Operators"}${lane.owner === null ? "" : ` · ${lane.owner}`}`;
}

// Only the path's boxes have a class.
const boxName = (box) =>
  box.class && box.name
    ? `${box.class}: ${box.count > 1 ? "mostly " : ""}${box.name}`
    : (box.class ?? box.name);

function describeBox(box) {
  const name = boxName(box) ?? "(name left out)";
  const when = `${asDuration(box.duration_ns)} from ${asTime(box.start)}`;
  if (box.count === 1) return `${name}\n${box.category ? `${box.category}, ` : ""}${when}`;
  if (box.class) return `${name}\n${asCount(box.count)} segments, ${when}`;
  const filled = box.compute_pct + box.comm_pct + box.copy_pct;
  return `${asCount(box.count)} events, mostly ${name}\n${when}, ${filled}% filled`;
}

const isSameWindow = (a, b) => a.run === b.run && a.window === b.window;

// Lists the picker's choices: groups of processes that fit on screen together, then each alone.
// Windows of profiling may lie days apart, so they never share a group.
function timelineViews(processes, label) {
  const pages = [[]];
  for (const process of processes) {
    const lanes = sum(pages.at(-1), (other) => other.lanes.length + 1);
    const isFull = lanes + process.lanes.length > LANES_AT_ONCE;
    if (lanes && (isFull || !isSameWindow(process, pages.at(-1)[0]))) pages.push([]);
    pages.at(-1).push(process);
  }
  const together = pages.filter((page) => page.length > 1);
  const views = [...together, ...processes.map((process) => [process])];
  const name = (view) => label(view[0]) + (view.length > 1 ? ` to ${label(view.at(-1))}` : "");
  return { views, names: views.map(name), first: pages[0].length > 1 ? 0 : together.length };
}

class Timeline {
  // Each of `groups` holds the lanes of one process.
  constructor(groups, isCut) {
    this.usedFills = new Set();
    for (const lane of groups.flat()) {
      let reach = -Infinity;
      for (const box of lane.items) {
        box.reach = reach = Math.max(reach, box.start + box.duration_ns);
        box.fills = fillsOf(box, lane.kind);
        for (const fill in box.fills) this.usedFills.add(fill);
      }
    }
    this.isCut = isCut;
    this.processes = groups.map((own) => {
      const { file, run, window, rank, pid } = own[0];
      return { file, run, window, rank, pid, lanes: own };
    });
    for (const key of ["rank", "window", "run"])
      this.processes.sort((a, b) => (a[key] ?? Number.MAX_VALUE) - (b[key] ?? Number.MAX_VALUE));
    this.label = labeller(this.processes);
    Object.assign(this, timelineViews(this.processes, this.label));
    this.canvas = html("canvas", {
      role: "img",
      "aria-label": "Timeline",
      "aria-describedby": "timeline-keys",
    });
    this.picker = select("Processes in the timeline", this.names, (index) => this.showView(index));
    this.status = statusLine();
    this.detail = muted();
    this.command = commandLine("");
    this.sought = "";
    this.width = 0;
    this.listen();
    this.showView(this.first);
    keepDrawn(this.canvas, (width) => this.draw((this.width = width)));
  }

  elements() {
    const oninput = (event) => this.draw((this.sought = event.target.value.toLowerCase()));
    const tools = div(
      "tools",
      this.views.length > 1 && this.picker,
      searchBox("Highlight a name", oninput),
      html("span", { class: "grow" }),
      button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)),
      button("Show all", () => this.look(this.start, this.end)),
    );
    const keys = muted(
      "Drag to pan; Ctrl and the wheel, or a double click, zooms. Keys: + and − zoom, ← and → pan, " +
        "0 shows all, ↑ and ↓ pick a row, comma and full stop step through its events.",
    );
    keys.id = "timeline-keys";
    const used = Object.entries(FILLS).filter(([fill]) => this.usedFills.has(fill));
    const colours = legend(Object.fromEntries(used));
    const exporting = div("stack", this.detail, this.command);
    return [tools, colours, this.canvas, div(null, this.status, keys), exporting];
  }

  describePath() {
    const pathOf = (process) => (process.lanes[0].kind === LANE_PATH ? process.lanes[0].items : []);
    const isMerged = this.shown.some((process) => pathOf(process).some((box) => box.count > 1));
    const peers = this.processes.filter((process) => isSameWindow(process, this.shown[0]));
    const times = peers.map((process) => sum(pathOf(process), (box) => box.duration_ns));
    const longest = most(times, (time) => time);
    const isShared = times.some((time) => time < 0.9 * longest) && readTable("collectives").length;
    return (
      (isShared
        ? "The critical path is drawn in the process where its time was spent; " +
          `${this.label(peers[times.indexOf(longest)])} has the most of it. `
        : "") + (isMerged ? "Short segments of the path are merged, and grouped by class. " : "")
    );
  }

  showProcess({ file, rank, pid }) {
    const isIt = (view) =>
      view.length === 1 && view[0].file === file && view[0].rank === rank && view[0].pid === pid;
    const index = this.views.findIndex(isIt);
    if (index < 0) return;
    this.showView(index);
    this.canvas.closest("section").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  showView(index) {
    const wasZoomed =
      (this.from > this.start || this.to < this.end) &&
      isSameWindow(this.shown[0], this.views[index][0]);
    this.picker.selectedIndex = index;
    this.shown = this.views[index];
    this.lanes = this.shown.flatMap((process) => process.lanes);
    this.laneHeight = this.lanes.length > LANES_AT_ONCE / 3 ? LOW_LANE : HIGH_LANE;
    this.height = AXIS_HEIGHT;
    for (const process of this.shown) {
      if (this.processes.length > 1) this.height += TITLE_HEIGHT;
      for (const lane of process.lanes)
        [lane.top, this.height] = [this.height, this.height + this.laneHeight];
    }
    this.start = least(this.lanes, (lane) => lane.start_ns);
    this.end = Math.max(
      most(this.lanes, (lane) => lane.items.at(-1).reach),
      this.start + NARROWEST_VIEW,
    );
    this.picked = null;
    const resolution = most(this.lanes, (lane) => lane.resolution_ns);
    const hidden = sum(this.shown, (process) => process.lanes[0].hidden_threads);
    this.detail.textContent =
      (resolution
        ? `This timeline is aggregated to keep the file small: events shorter than ${asDuration(resolution)} ` +
          "are merged, and a box's height is how much of it they fill. "
        : "") +
      this.describePath() +
      (hidden ? `The ranges of ${counted(hidden, "more thread")} are not drawn. ` : "") +
      (this.isCut ? "Some rows did not fit in this file. " : "") +
      "For every event of the window in view, run this and open the file in Perfetto:";
    if (wasZoomed) this.look(this.from, this.to);
    else this.look(this.start, this.end);
  }

  look(from, to) {
    const length = clamp(to - from, NARROWEST_VIEW, this.end - this.start);
    this.from = clamp(from, this.start, this.end - length);
    this.to = this.from + length;
    const ranks = [...new Set(this.shown.map((process) => process.rank))];
    const hasOthers = this.processes.some((other) => !ranks.includes(other.rank));
    const isPart = !ranks.includes(null) && (ABOUT.has_selection || hasOthers);
    const time = (ns) => `${ns / 1000}us`;
    this.command.firstChild.textContent =
      `${ABOUT.export}${isPart ? ` --rank ${ranks}` : ""}` +
      ` --from ${time(Math.floor(this.from))} --to ${time(Math.ceil(this.to))} -o window.json`;
    this.draw();
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    factor = Math.max(factor, NARROWEST_VIEW / (this.to - this.from));
    this.look(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  pan(share) {
    const by = share * (this.to - this.from);
    this.look(this.from + by, this.to + by);
  }

  get left() {
    return Math.min(150, this.width / 3);
  }

  x(time) {
    return this.left + ((this.width - this.left) * (time - this.from)) / (this.to - this.from);
  }

  timeAt(x) {
    return this.from + ((x - this.left) * (this.to - this.from)) / (this.width - this.left);
  }

  boxAt(x, y) {
    const lane = this.lanes.find(({ top }) => y >= top && y < top + this.laneHeight);
    if (!lane || x < this.left) return null;
    const startedBy = (time) => lane.items[countWhile(lane.items, (box) => box.start <= time) - 1];
    const holds = (box, time) => box && box.start + box.duration_ns >= time;
    const [under, near] = [startedBy(this.timeAt(x)), startedBy(this.timeAt(x + 2))];
    if (holds(under, this.timeAt(x))) return under;
    const covering = lane.items[countWhile(lane.items, (box) => box.reach < this.timeAt(x - 2))];
    return near && covering?.start <= near.start ? covering : null;
  }

  // Moves the keyboard's selection by rows or by events, and keeps it in view.
  pick(down, along) {
    const row = this.picked ? clamp(this.picked.row + down, 0, this.lanes.length - 1) : 0;
    const { items } = this.lanes[row];
    const time = Math.max(this.picked?.box.start ?? this.from, this.from);
    const index =
      along && this.picked
        ? this.picked.index + along
        : countWhile(items, (box) => box.reach <= time);
    this.picked = { row, index: clamp(index, 0, items.length - 1) };
    const box = (this.picked.box = items[this.picked.index]);
    this.status.say(`${laneLabel(this.lanes[row])}: ${describeBox(box)}`);
    const isInView = box.start < this.to && box.start + box.duration_ns > this.from;
    this.pan(isInView ? 0 : (box.start - this.from) / (this.to - this.from) - 0.25);
  }

  listen() {
    const { canvas } = this;
    const [closer, further] = [() => this.zoom(0.5), () => this.zoom(2)];
    const [back, on] = [() => this.pan(-0.2), () => this.pan(0.2)];
    takeKeys(canvas, {
      "+": closer,
      "=": closer,
      w: closer,
      "-": further,
      s: further,
      ArrowLeft: back,
      a: back,
      ArrowRight: on,
      d: on,
      0: () => this.look(this.start, this.end),
      ArrowUp: () => this.pick(-1, 0),
      ArrowDown: () => this.pick(1, 0),
      ",": () => this.pick(0, -1),
      ".": () => this.pick(0, 1),
    });
    const timeUnder = (event) => this.timeAt(Math.max(event.offsetX, this.left));
    // The plain wheel scrolls the page, unless the timeline has been clicked.
    const onWheel = (event) => {
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / this.width);
      else if (event.ctrlKey || event.metaKey || document.activeElement === canvas)
        this.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 120), timeUnder(event));
      else return;
      event.preventDefault();
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(0.25, timeUnder(event)));
    let held = 0;
    canvas.addEventListener("pointerdown", (event) => {
      held = event.clientX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.pan((held - event.clientX) / (this.width - this.left));
      held = event.clientX;
    });
    showTips(canvas, (x, y) => this.boxAt(x, y) && describeBox(this.boxAt(x, y)));
  }

  draw() {
    if (!this.width) return;
    const pen = clearCanvas(this.canvas, this.width, this.height);
    const colours = Object.fromEntries(CANVAS_COLOURS.map((name) => [name, colour(name)]));
    for (const lane of this.lanes) {
      pen.fillStyle = colours.inset;
      if (lane.kind >= LANE_STREAM)
        pen.fillRect(this.left, lane.top + 1, this.width, this.laneHeight - 2);
      pen.fillStyle = colours.muted;
      const isDeeper =
        lane.kind === LANE_RANGES &&
        lane.number &&
        this.lanes[this.lanes.indexOf(lane) - 1]?.owner === lane.owner;
      if (!isDeeper)
        pen.fillText(
          fitText(pen, laneLabel(lane), this.left - 8),
          0,
          lane.top + this.laneHeight / 2,
        );
    }
    for (const [time, label] of timeTicks(this.from, this.to, this.width - this.left - 60)) {
      pen.fillStyle = colours.line;
      pen.fillRect(Math.round(this.x(time)), 2, 1, this.height);
      pen.fillStyle = colours.muted;
      if (this.x(time) + pen.measureText(label).width + 5 < this.width)
        pen.fillText(label, this.x(time) + 5, 9);
    }
    for (const lane of this.lanes) this.drawLane(pen, lane, colours);
    if (this.picked) {
      const { box, row } = this.picked;
      const [left, right] = [box.start, box.start + box.duration_ns].map((time) =>
        clamp(this.x(time), this.left, this.width),
      );
      pen.strokeStyle = colours.text;
      pen.lineWidth = 2;
      pen.strokeRect(left, this.lanes[row].top + 1, Math.max(right - left, 1), this.laneHeight - 2);
    }
    pen.font = `600 12px ${getComputedStyle(this.canvas).fontFamily}`;
    pen.fillStyle = colours.text;
    for (const process of this.processes.length > 1 ? this.shown : [])
      pen.fillText(fitText(pen, this.label(process), this.width), 0, process.lanes[0].top - 10);
  }

  // Boxes narrower than a few pixels are added up by pixel, so that a full row looks full.
  drawLane(pen, lane, colours) {
    const height = this.laneHeight - 2;
    const bottom = lane.top + 1 + height;
    // `percents` are stacked, and at least four pixels high so that a sliver still shows.
    const paint = (x, width, percents, isLit) => {
      const fills = FILL_ORDER.filter((fill) => fill in percents);
      const total = sum(fills, (fill) => percents[fill]);
      const rise = clamp((height * total) / 100, 4, height);
      let level = bottom;
      pen.globalAlpha = isLit ? 1 : 0.18;
      fills.forEach((fill, index) => {
        const part = total ? (rise * percents[fill]) / total : index ? 0 : rise;
        pen.fillStyle = colours[fill];
        if (part) pen.fillRect(x, (level -= part), width, part);
      });
    };
    const pixels = new Map();
    const first = countWhile(lane.items, (box) => box.reach < this.from);
    for (let i = first; lane.items[i]?.start < this.to; i++) {
      const box = lane.items[i];
      const left = Math.max(this.x(box.start), this.left);
      const right = Math.min(this.x(box.start + box.duration_ns), this.width);
      const isLit = !this.sought || boxName(box)?.toLowerCase().includes(this.sought);
      for (let x = Math.floor(left); right - left < NARROW_BOX && x <= right; x++) {
        const share = Math.max(Math.min(right, x + 1) - Math.max(left, x), 1e-9);
        const pixel = pixels.get(x) ?? pixels.set(x, { percents: {} }).get(x);
        for (const fill in box.fills)
          pixel.percents[fill] = (pixel.percents[fill] ?? 0) + share * box.fills[fill];
        pixel.isLit ||= isLit;
      }
      if (right - left < NARROW_BOX) continue;
      paint(Math.round(left), Math.round(right) - Math.round(left) - 1, box.fills, isLit);
      const name = box.count === 1 ? boxName(box) : box.class;
      if (right - left < 44 || !name) continue;
      const onWork = LIGHT_FILLS.includes(Object.keys(box.fills)[0]) ? "on-light" : "on-compute";
      pen.fillStyle = colours[lane.kind < LANE_STREAM ? "text" : onWork];
      pen.fillText(fitText(pen, name, right - left - 10), left + 5, bottom - height / 2 + 0.5);
    }
    for (const [x, { percents, isLit }] of pixels) paint(x, 1, percents, isLit);
    pen.globalAlpha = 1;
  }
}
