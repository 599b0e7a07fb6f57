// This file builds small elements. Names from profiles only become text nodes or attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter((child) => child));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const div = (style, ...children) => html("div", { class: style }, ...children);
const titled = (title, ...content) => div(null, html("h3", {}, title), ...content);
const searchBox = (label, oninput) =>
  html("input", { type: "search", placeholder: label, "aria-label": label, oninput });
const muted = (...children) => html("p", { class: "muted" }, ...children);
const button = (label, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, label);
const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function select(label, options, onchange) {
  const choices = options.map((option) => html("option", {}, option));
  const chosen = (event) => onchange(event.target.selectedIndex);
  return html("select", { "aria-label": label, onchange: chosen }, choices);
}

function commandLine(text) {
  const code = html("code", {}, text);
  const copy = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent).catch(() => {});
  };
  return div("command", code, button("Copy", copy));
}

const PARTS = { compute: "Compute", comm: "Communication", copy: "Copies", idle: "Idle" };

function legend(entries) {
  const swatch = (name) => html("i", { style: `background: var(--${name})` });
  const items = Object.entries(entries).map(([name, label]) =>
    html("span", {}, swatch(name), label),
  );
  return div("legend", items);
}

// `shares` holds a fraction of the width for each colour.
function bar(shares, style = "") {
  const parts = Object.entries(shares).map(([name, share]) =>
    html("span", { style: `width: ${100 * share}%; background: var(--${name})` }),
  );
  return html("div", { class: `bar ${style}`, "aria-hidden": true }, parts);
}

const TIP = document.getElementById("tip");

// `describe` takes a position in the element, and returns the tooltip's text or nothing.
function showTips(element, describe) {
  element.addEventListener("pointerleave", () => (TIP.hidden = true));
  element.addEventListener("pointermove", (event) => {
    const bounds = element.getBoundingClientRect();
    const text =
      !event.buttons && describe(event.clientX - bounds.left, event.clientY - bounds.top);
    TIP.hidden = !text;
    if (!text) return;
    TIP.textContent = text;
    TIP.style.left = "0";
    TIP.style.left = `${Math.min(event.clientX + 14, innerWidth - TIP.offsetWidth - 20)}px`;
    TIP.style.top = `${Math.min(event.clientY + 16, innerHeight - TIP.offsetHeight - 8)}px`;
  });
}

// `actions` has a function for each key that the element takes.
function takeKeys(element, actions) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key]();
  });
}

// Makes the line that describes the part of a chart that the keyboard has selected.
function statusLine() {
  const line = html("p", { class: "muted status", "aria-live": "polite" });
  line.say = (text) => (line.textContent = text.replaceAll("\n", " · "));
  return line;
}

// Calls `draw` with the element's width, now and whenever that or the theme changes.
function keepDrawn(element, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth && element.clientWidth !== width)
      requestAnimationFrame(() => draw((width = element.clientWidth)));
  }).observe(element);
  document.addEventListener("theme", () => width && draw(width));
}

function clearCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

// Returns as much of `text` as fits, with an ellipsis if it is cut.
function fitText(pen, text, width) {
  const whole = pen.measureText(text).width;
  if (whole <= width) return text;
  const cut = (length) => `${text.slice(0, length)}…`;
  let length = Math.max(Math.floor((text.length * width) / whole), 0);
  while (length && pen.measureText(cut(length)).width > width) length--;
  return cut(length);
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    toggle.textContent = isDark ? "Light theme" : "Dark theme";
    document.dispatchEvent(new Event("theme"));
  };
  toggle.addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
}
