// Sorts a table by the column whose header was clicked. Nested rows follow their item, and the tail stays last.

/**
 * @param {HTMLTableRowElement} row
 * @param {number} column
 * @returns {number | string}
 */
function sortKey(row, column) {
  const cell = row.cells[column];
  if (cell.dataset.value !== undefined) return Number(cell.dataset.value);
  return cell.classList.contains("number") && !cell.textContent ? 0 : (cell.textContent ?? "");
}

/**
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} header
 * @returns {void}
 */
function sortBy(table, header) {
  const startsDescending = header.matches(".number, .share");
  const isDescending = header.ariaSort ? header.ariaSort === "ascending" : startsDescending;
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  header.ariaSort = isDescending ? "descending" : "ascending";

  const body = table.tBodies[0];
  /** @type {HTMLTableRowElement[][]} */
  const items = [];
  for (const row of body.rows) {
    if (row.matches(".nested")) items[items.length - 1].push(row);
    else if (!row.matches(".tail")) items.push([row]);
  }
  items.sort(([left], [right]) => {
    const [a, b] = [left, right].map((row) => sortKey(row, header.cellIndex));
    const order = typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b));
    return isDescending ? -order : order;
  });
  body.prepend(...items.flat());
}

for (const table of document.querySelectorAll("table")) {
  for (const header of table.querySelectorAll("th")) {
    if (header.querySelector("button")) header.addEventListener("click", () => sortBy(table, header));
  }
}
