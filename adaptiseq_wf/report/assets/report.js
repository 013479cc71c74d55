// Only a page of rows is in the document at a time, so that 10,000 runs stay quick.
// A row is its visible cells, then its size in bytes, then further text to search.
const headings = document.querySelectorAll("th");
const PAGE = 100, STATE = 1, CELLS = headings.length, SIZE = CELLS - 2, BYTES = CELLS;
const $ = (id) => document.getElementById(id);
const rows = JSON.parse($("rows").textContent).map((cells) => (
  { cells, text: [...cells.slice(0, CELLS), cells.at(-1)].join(" ").toLowerCase() }
));
let page = 0;

function draw() {
  const words = $("search").value.toLowerCase().split(/\s+/);
  const state = $("state").value;
  const found = rows.filter((row) => (
    (!state || row.cells[STATE] === state) && words.every((word) => row.text.includes(word))
  ));
  const first = page * PAGE, shown = found.slice(first, first + PAGE);
  $("runs").replaceChildren();
  for (const { cells } of shown) {
    const line = $("runs").insertRow();
    for (const text of cells.slice(0, CELLS)) line.insertCell().textContent = text;
    line.cells[STATE].className = cells[STATE];
  }
  const [from, to, all] = [first + 1, first + shown.length, found.length].map((n) => n.toLocaleString("en"));
  $("count").textContent = shown.length ? `${from}–${to} of ${all}` : "No match";
  $("previous").disabled = page === 0;
  $("next").disabled = first + PAGE >= found.length;
}

function turnTo(number) {
  page = number;
  draw();
}

$("search").oninput = $("state").onchange = () => turnTo(0);
$("previous").onclick = () => turnTo(page - 1);
$("next").onclick = () => turnTo(page + 1);

const compare = new Intl.Collator("en", { numeric: true }).compare;
headings.forEach((heading, column) => {
  heading.onclick = () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = column === SIZE ? BYTES : column;
    rows.sort((a, b) => sign * compare(a.cells[key], b.cells[key]));
    turnTo(0);
  };
});
draw();
