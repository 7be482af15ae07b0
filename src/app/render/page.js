// Sorts, searches and shortens the tables, and reads the charts. Without it, every row is shown.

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
    const order = Number(a.dataset.value) - Number(b.dataset.value) || a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    return lateness(left) - lateness(right) || (isDescending ? -order : order);
  };
}

/**
 * Returns what a reader sees of a row, without its closed examples and its picture.
 * @param {HTMLTableRowElement} row
 * @returns {string}
 */
function visibleText(row) {
  const cells = [...row.cells].filter((cell) => !cell.matches(".distribution"));
  return cells.map((cell) => (cell.querySelector("details:not([open]) summary") ?? cell).textContent).join(" ");
}

/**
 * Spells a number by three significant digits.
 * @param {number} value
 * @param {string[]} suffixes
 * @returns {string}
 */
function scaled(value, suffixes) {
  return value >= 999.5 ? scaled(value / 1000, suffixes.slice(1)) : value.toPrecision(3) + suffixes[0];
}

/**
 * These spell a sum as the program spells the figures above it.
 * @type {Record<string, (value: number) => string>}
 */
const SPELLINGS = {
  count: (count) => (count < 10_000 ? count.toLocaleString("en") : scaled(count, ["", "k", "M", "G", "T", "P", "E"])),
  bytes: (bytes) => (bytes < 1000 ? `${bytes} B` : scaled(bytes, ["", " kB", " MB", " GB", " TB", " PB", " EB"])),
  dollars: (cost) => (cost > 0 && cost < 0.005 ? "<$0.01" : cost.toLocaleString("en", { style: "currency", currency: "USD" })),
  share: (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`),
  duration: (ms) => {
    if (ms < 59_950) return ms < 1000 ? `${ms}ms` : `${(ms / 1000).toFixed(1)}s`;
    const [large, small, names] = ms < 3.6e6 ? [6e4, 1e3, "ms"] : ms < 8.64e7 ? [3.6e6, 6e4, "hm"] : [8.64e7, 3.6e6, "dh"];
    const whole = Math.max(ms, 6e4);
    return `${Math.floor(whole / large)}${names[0]}${String(Math.floor((whole % large) / small)).padStart(2, "0")}${names[1]}`;
  },
};

/**
 * Returns the sign of a sum: it is a bound if a part is one, or is unknown.
 * @param {HTMLTableCellElement[]} cells
 * @returns {string}
 */
function signOfSum(cells) {
  const signs = new Set(cells.flatMap((cell) => cell.textContent.replace("?", "≥").match(/^[≥≤≈]/) ?? []));
  return signs.size > 1 ? "≈" : [...signs].join("");
}

/**
 * Makes the row that stands for some folded rows, so that the figures in view still add up.
 * @param {HTMLTableRowElement[]} folded
 * @returns {HTMLTableRowElement}
 */
function standIn(folded) {
  const row = document.createElement("tr");
  row.className = folded[0].matches(".nested") ? "stand-in tail nested" : "stand-in tail";
  const headers = [...(folded[0].closest("table")?.querySelectorAll("th") ?? [])];
  const named = headers.find((header) => !header.dataset.sum);
  for (const header of headers) {
    const cell = Object.assign(row.insertCell(), { className: header.className });
    const parts = folded.map((other) => other.cells[header.cellIndex]);
    cell.dataset.label = header.textContent;
    if (header === named) {
      cell.textContent = `(${folded.length.toLocaleString("en")} folded)`;
    } else if (header.dataset.sum && parts.some((part) => part.dataset.value)) {
      const sum = parts.reduce((sum, part) => sum + Number(part.dataset.value ?? 0), 0);
      cell.dataset.value = String(sum);
      cell.appendChild(document.createElement("span")).textContent = signOfSum(parts) + SPELLINGS[header.dataset.sum](sum);
    }
  }
  return row;
}

/**
 * Folds away all but the first rows, those that stand for others, and those that always fail.
 * @param {HTMLTableRowElement[]} rows
 * @param {number} limit
 * @returns {HTMLTableRowElement[]}
 */
function beyond(rows, limit) {
  return rows.slice(limit).filter((row) => !row.matches('.tail, :has([data-label="failed"][data-value="1"])'));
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
  const noMatch = Object.assign(document.createElement("p"), { className: "note", role: "status" });
  const addsUp = table.querySelector("th[data-sum]") !== null;
  let isWhole = false;

  /** @type {(query: string) => void} */
  const find = (query) => {
    /** @type {(text: string) => boolean} */
    const matches = (text) => text.toLowerCase().replace(/\s+/g, " ").includes(query);
    for (const { row, parts } of items) {
      const isNamed = matches(visibleText(row));
      // A subtool is found by the name that it has everywhere else, such as "Bash: git add".
      for (const part of parts) part.hidden = !isNamed && !matches(`${row.cells[0].textContent}: ${visibleText(part)}`);
      row.hidden = !isNamed && parts.every((part) => part.hidden);
    }
    if (items.every(({ row }) => row.hidden)) noMatch.textContent = `No row matches “${search.value.trim()}”.`;
  };
  const fold = () => {
    const folded = new Set(beyond(items.map(({ row }) => row), ROWS));
    for (const { row, parts } of items) {
      const foldedParts = folded.has(row) ? parts : beyond(parts, NESTED_ROWS);
      for (const part of foldedParts) part.classList.add("folded");
      if (addsUp && !folded.has(row) && foldedParts.length > 0) parts[parts.length - 1].after(standIn(foldedParts));
    }
    for (const row of folded) row.classList.add("folded");
    if (addsUp && folded.size > 0) body.append(standIn([...folded]));
  };
  const show = () => {
    for (const row of body.querySelectorAll(".stand-in")) row.remove();
    for (const row of body.rows) {
      row.hidden = false;
      row.classList.remove("folded");
    }
    noMatch.textContent = "";
    const query = search.value.trim().toLowerCase().replace(/\s+/g, " ");
    if (query) find(query);
    else if (!isWhole) fold();
    const folded = body.querySelectorAll(".folded").length;
    more.hidden = Boolean(query) || (!isWhole && folded === 0);
    more.textContent = isWhole ? "Show fewer" : `Show ${folded.toLocaleString("en")} more`;
  };
  search.addEventListener("input", show);
  more.addEventListener("click", () => {
    const top = more.getBoundingClientRect().top;
    isWhole = !isWhole;
    show();
    // The rows above the button have gone, so the page follows it.
    if (!isWhole) window.scrollBy(0, more.getBoundingClientRect().top - top);
  });
  if (body.rows.length > NESTED_ROWS) table.before(search);
  table.after(noMatch, more);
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
  if (plots.length === 0) return;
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

for (const table of document.querySelectorAll("table")) if (!table.matches(".sequence")) enliven(table);
document.querySelectorAll(".chart").forEach(makeReadable);
