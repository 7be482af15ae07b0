// Sorts, searches and shortens the tables, and reads the timeline. Without it, every row is shown.

const ROWS = 15;
const NESTED_ROWS = 5;

/** @typedef {{ row: HTMLTableRowElement, parts: HTMLTableRowElement[] }} Item */

/**
 * Unknown figures and the rows that stand for others come last, in either direction.
 * @param {number} column
 * @param {boolean} isDescending
 * @returns {(left: HTMLTableRowElement, right: HTMLTableRowElement) => number}
 */
function byColumn(column, isDescending) {
  /** @type {(row: HTMLTableRowElement) => number} */
  const lateness = (row) =>
    row.matches(".tail") ? 2 : Number(row.cells[column].matches(":is(.number, .share):not([data-value])"));
  return (left, right) => {
    const [a, b] = [left.cells[column], right.cells[column]];
    const order = Number(a.dataset.value) - Number(b.dataset.value) || a.textContent.localeCompare(b.textContent);
    return lateness(left) - lateness(right) || (isDescending ? -order : order);
  };
}

/**
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function enliven(table) {
  const body = table.tBodies[0];
  /** @type {Item[]} */
  const items = [];
  for (const row of body.rows) {
    if (row.matches(".nested")) items[items.length - 1].parts.push(row);
    else items.push({ row, parts: [] });
  }
  const search = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search" });
  search.ariaLabel = `Search ${table.previousElementSibling?.textContent}`;
  const more = Object.assign(document.createElement("button"), { className: "more", type: "button" });
  let isWhole = false;

  const show = () => {
    const query = search.value.trim().toLowerCase();
    /** @type {(row: HTMLTableRowElement) => boolean} */
    const matches = (row) => row.textContent.toLowerCase().includes(query);
    /** @type {(row: HTMLTableRowElement, index: number, limit: number) => boolean} */
    const isWithin = (row, index, limit) =>
      isWhole || index < limit || row.matches('.tail, :has([data-label="failed"][data-value="1"])');
    items.forEach(({ row, parts }, index) => {
      const isNamed = matches(row);
      const wanted = parts.map((part, place) => (query ? isNamed || matches(part) : isWithin(part, place, NESTED_ROWS)));
      row.hidden = query ? !isNamed && !wanted.includes(true) : !isWithin(row, index, ROWS);
      parts.forEach((part, place) => (part.hidden = row.hidden || !wanted[place]));
    });
    const hidden = body.querySelectorAll("tr[hidden]").length;
    more.hidden = Boolean(query) || (!isWhole && hidden === 0);
    more.textContent = isWhole ? "Show fewer" : `Show ${hidden.toLocaleString("en")} more`;
  };
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    isWhole = !isWhole;
    show();
  });
  if (body.rows.length > NESTED_ROWS) table.before(search);
  table.after(more);
  show();

  for (const header of table.querySelectorAll("th")) {
    header.querySelector("button")?.addEventListener("click", () => {
      const isDescending = header.ariaSort ? header.ariaSort === "ascending" : header.matches(".number, .share");
      for (const other of table.querySelectorAll("th")) other.ariaSort = null;
      header.ariaSort = isDescending ? "descending" : "ascending";
      const order = byColumn(header.cellIndex, isDescending);
      items.sort((left, right) => order(left.row, right.row));
      for (const { row, parts } of items) body.append(row, ...parts.sort(order));
      show();
    });
  }
}

/**
 * @param {Element} chart
 * @returns {void}
 */
function makeReadable(chart) {
  const plots = [...chart.querySelectorAll(".timeline")];
  const [count, output] = [plots[0].children.length, /** @type {HTMLElement} */ (chart.nextElementSibling)];
  output.textContent = "Point at a bar, or use the arrow keys, for its range.";
  /** @type {(index: number) => void} */
  const choose = (index) => {
    const chosen = Math.min(Math.max(index, 0), count - 1);
    for (const bar of chart.querySelectorAll(".chosen")) bar.classList.remove("chosen");
    for (const plot of plots) plot.children[chosen].classList.add("chosen");
    chart.ariaValueNow = String(chosen);
    output.textContent = chart.ariaValueText = plots[0].children[chosen].getAttribute("title");
  };
  /** @type {(event: Event) => void} */
  const point = (event) => {
    const { left, width } = plots[0].getBoundingClientRect();
    choose(Math.floor(((/** @type {PointerEvent} */ (event).clientX - left) / width) * count));
  };
  chart.addEventListener("pointermove", point);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("focus", () => choose(Number(chart.ariaValueNow)));
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -count, End: count }[/** @type {KeyboardEvent} */ (event).key];
    if (step === undefined) return;
    event.preventDefault();
    choose(Number(chart.ariaValueNow) + step);
  });
}

document.querySelectorAll("table").forEach(enliven);
document.querySelectorAll(".chart").forEach(makeReadable);
