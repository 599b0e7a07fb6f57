// This file draws the flame graph of GPU time, with its root at the top.

const FLAME_ROW = 18;
const MOST_FLAME_ROWS = 40;
const FLAME_LEVELS = { range: "Ranges", module: "Modules", operator: "Operators" };
const DARK_COLOURS = ["compute", "compute-2", "compute-rest"];

// Rows come with their depth, each parent before its children. Returns the root above them all.
function flameTree(rows, total) {
  const root = { name: "All GPU time", level: "range", depth: -1, total_ns: total, children: [] };
  const open = [root];
  for (const row of rows) {
    const parent = open[row.depth];
    open[row.depth + 1] = Object.assign(row, { parent, children: [] });
    parent.children.push(row);
  }
  return root;
}

// Lays out `focus` and the nodes above it at full width, and under it all that are wide enough.
function flameBoxes(focus, width) {
  const boxes = [];
  for (let node = focus.parent; node; node = node.parent) boxes.unshift({ node, x: 0, width });
  boxes.splice(1, Math.max(boxes.length - MOST_FLAME_ROWS / 2, 0));
  boxes.forEach((box, row) => (box.row = row));
  const place = (node, x, row) => {
    const box = { node, x, row, width: (width * node.total_ns) / focus.total_ns };
    if (box.width >= 0.5 && row < MOST_FLAME_ROWS) {
      boxes.push(box);
      node.children.reduce((at, child) => at + place(child, at, row + 1), x);
    }
    return box.width;
  };
  place(focus, 0, boxes.length);
  return boxes;
}

function flameGraph(root) {
  const canvas = html("canvas", { role: "img", "aria-label": "Flame graph of GPU time" });
  const status = statusLine();
  let focus = root;
  let chosen = null;
  let boxes = [];
  const describe = (node) =>
    `${node.name}\n${asDuration(node.total_ns)}, ` +
    `${asPercent((100 * node.total_ns) / root.total_ns)} of GPU time`;

  function draw(width = canvas.clientWidth) {
    boxes = flameBoxes(focus, width);
    const pen = clearCanvas(canvas, width, FLAME_ROW * (most(boxes, (box) => box.row) + 1));
    const colours = new Map();
    const paint = (name) => colours.get(name) ?? colours.set(name, colour(name)).get(name);
    for (const { node, x, row, width: length } of boxes) {
      const name = node.level === "kernel" ? workColour(node) : node.level;
      const place = [x, row * FLAME_ROW, Math.max(length - 1, 0.5), FLAME_ROW - 1];
      pen.fillStyle = paint(name);
      pen.fillRect(...place);
      pen.strokeStyle = paint("text");
      if (node === chosen) pen.strokeRect(place[0] + 0.5, place[1] + 0.5, place[2], place[3] - 1);
      const onKernel = DARK_COLOURS.includes(name) ? "on-compute" : "on-light";
      pen.fillStyle = paint(node.level === "kernel" ? onKernel : "text");
      if (length > 30)
        pen.fillText(fitText(pen, node.name, length - 8), x + 4, (row + 0.5) * FLAME_ROW);
    }
  }

  const nodeAt = (x, y) =>
    boxes.find(
      (box) => box.row === Math.floor(y / FLAME_ROW) && x >= box.x && x < box.x + box.width,
    )?.node;
  function choose(node, zooms) {
    if (!node) return;
    chosen = node;
    // The keyboard can reach a node that is too narrow or too deep to be drawn.
    if (zooms || !boxes.some((box) => box.node === node)) focus = node;
    status.say(describe(node));
    draw();
  }
  const sibling = (by) => chosen?.parent?.children[chosen.parent.children.indexOf(chosen) + by];
  canvas.addEventListener("click", (event) => choose(nodeAt(event.offsetX, event.offsetY), true));
  takeKeys(canvas, {
    ArrowDown: () => choose((chosen ?? root).children[0]),
    ArrowUp: () => choose(chosen?.parent),
    ArrowLeft: () => choose(sibling(-1)),
    ArrowRight: () => choose(sibling(1)),
    Enter: () => choose(chosen, true),
    0: () => choose(root, true),
  });
  showTips(canvas, (x, y) => nodeAt(x, y) && describe(nodeAt(x, y)));
  keepDrawn(canvas, draw);
  return [canvas, status];
}

function addFlameGraph() {
  const rows = readTable("stacks");
  const isPlaced = (row) => row.level !== "kernel" && row.name !== "(unattributed)";
  if (!rows.some(isPlaced)) return;
  const root = flameTree(
    rows,
    sum(CATEGORIES, (row) => row.total_ns),
  );
  const levels = Object.entries(FLAME_LEVELS).filter(([level]) =>
    rows.some((row) => row.level === level),
  );
  const used = new Set(rows.filter((row) => row.level === "kernel").map(workColour));
  const kernels = Object.entries(WORK_COLOURS).filter(([name]) => used.has(name));
  section(
    "flame",
    "Flame graph",
    "GPU time by the code that launched it. Click a box to zoom in, and one above it to zoom out." +
      (rows.omitted ? ` The ${asCount(rows.omitted)} smallest did not fit in this file.` : ""),
    legend(Object.fromEntries([...levels, ...kernels])),
    div("stack", flameGraph(root)),
  );
}
