// This file builds tables that can be sorted, searched and extended.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;
const COLLATOR = new Intl.Collator("en", { numeric: true });

// A column's `show` gives the text or node for a value that is not null.
const amount = (key, label, show = byUnit(key)) => ({ key, label, show });
const words = (key, label) => ({ key, label, show: String, style: "left", isText: true });
const mainName = (key, label) => ({ ...words(key, label), style: "left wide name", isMain: true });
const picture = (key, label, draw) => ({
  key,
  label,
  show: (_, row) => draw(row),
  style: "left",
  isPicture: true,
});

function tableCell(column, row, content) {
  const value = row[column.key];
  const attributes = { class: column.style, "data-column": column.isPicture ? null : column.key };
  if (!column.isPicture) attributes[column.isText ? "title" : "data-value"] = value;
  return html("td", attributes, content ?? (value == null ? "–" : column.show(value, row)));
}

const filledColumns = (columns, rows) =>
  columns.filter((column) => column && rows.some((row) => row[column.key] != null));

const headingCell = (column, content, attributes) =>
  html("th", { scope: "col", class: column.style?.replace("name", ""), ...attributes }, content);
const scrollingTable = (headings, body) =>
  div("scroll", html("table", {}, html("thead", {}, html("tr", {}, headings)), body));

function rowOrder(column, isDescending) {
  const compare = column.isText ? COLLATOR.compare : (a, b) => a - b;
  return ({ [column.key]: a }, { [column.key]: b }) =>
    a == null || b == null ? (a == null) - (b == null) : compare(a, b) * (isDescending ? -1 : 1);
}

function rowWithDetail(columns, row, detail) {
  let opened = null;
  const toggle = (event) => {
    opened?.remove();
    opened = opened
      ? null
      : html("tr", { class: "detail" }, html("td", { colspan: columns.length }, detail(row)));
    if (opened) line.after(opened);
    event.currentTarget.setAttribute("aria-expanded", Boolean(opened));
  };
  const opener = (column) => button(row[column.key] || "–", toggle, { "aria-expanded": false });
  const cells = columns.map((column) =>
    tableCell(column, row, detail && column.isMain ? opener(column) : null),
  );
  const line = html("tr", {}, cells);
  return line;
}

// `noun` adds a search box, `sortedBy` names the rows' first order, and `detail` expands a row.
function dataTable(rows, wanted, { noun, sortedBy, detail, first = FIRST_ROWS } = {}) {
  const columns = filledColumns(wanted, rows);
  const body = html("tbody");
  const note = html("span", { class: "muted grow", "aria-live": "polite" });
  const more = button("Show more", () => show(limit + MORE_ROWS));
  const foot = div("tools", note, more);
  let ordered = rows;
  let terms = [];
  let limit = first;

  function show(count) {
    const textOf = (row) =>
      [row.name, ...columns.filter((c) => c.isText).map((c) => row[c.key])].join(" ").toLowerCase();
    const found = terms.length
      ? ordered.filter((row) => terms.every((term) => textOf(row).includes(term)))
      : ordered;
    limit = count;
    body.replaceChildren(
      ...found.slice(0, limit).map((row) => rowWithDetail(columns, row, detail)),
    );
    more.hidden = found.length <= limit;
    note.textContent =
      (found.length
        ? `${asCount(Math.min(limit, found.length))} of ${asCount(found.length)}`
        : "Nothing matches") +
      (rows.omitted ? `; ${asCount(rows.omitted)} more did not fit in this file` : "");
    foot.hidden = more.hidden && !rows.omitted && !terms.length;
  }

  const headings = columns.map((column) => {
    const sort = () => {
      const current = heading.getAttribute("aria-sort");
      const isDescending = current ? current === "ascending" : !column.isText;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
      ordered = [...rows].sort(rowOrder(column, isDescending));
      show(limit);
    };
    const order = column.key === sortedBy && !column.isPicture ? "descending" : null;
    const content = column.isPicture ? column.label : button(column.label, sort);
    const heading = headingCell(column, content, { "aria-sort": order });
    return heading;
  });
  const oninput = (event) => {
    terms = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    show(first);
  };
  const search = noun && div("tools", searchBox(`Search ${noun}`, oninput));
  show(first);
  return div("stack", search, scrollingTable(headings, body), foot);
}

// Rows come with their depth, each parent before its children.
function treeTable(rows, wanted) {
  const columns = filledColumns(wanted, rows);
  const body = html("tbody");
  let openDepth = 0;
  while (openDepth < 8 && rows.filter((row) => row.depth <= openDepth + 1).length <= 2 * FIRST_ROWS)
    openDepth++;
  const open = new Set(rows.filter((row) => row.depth < openDepth));
  const more = button("Show more", () => show(limit + MORE_ROWS));
  let limit;

  function line(row, index) {
    const attributes = { class: "twig", style: `padding-left: ${18 * Math.min(row.depth, 16)}px` };
    const toggle = () => {
      if (!open.delete(row)) open.add(row);
      const place = visibleRows().indexOf(index);
      show(limit);
      body.children[place].querySelector("button").focus();
    };
    const name =
      rows[index + 1]?.depth > row.depth
        ? button(row.name, toggle, { ...attributes, "aria-expanded": open.has(row) })
        : html("span", attributes, row.name);
    return html(
      "tr",
      {},
      columns.map((column) => tableCell(column, row, column.isMain ? name : null)),
    );
  }

  function visibleRows() {
    let deepest = Infinity;
    return [...rows.keys()].filter((index) => {
      if (rows[index].depth > deepest) return false;
      deepest = open.has(rows[index]) ? Infinity : rows[index].depth;
      return true;
    });
  }

  function show(count) {
    const visible = visibleRows();
    limit = count;
    body.replaceChildren(...visible.slice(0, limit).map((index) => line(rows[index], index)));
    more.hidden = visible.length <= limit;
  }

  show(2 * FIRST_ROWS);
  const headings = columns.map((column) => headingCell(column, column.label));
  const omitted =
    rows.omitted > 0 && muted(`${asCount(rows.omitted)} more did not fit in this file`);
  return div("stack", scrollingTable(headings, body), div("tools", more, omitted));
}
