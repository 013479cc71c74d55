// Only a page of rows is in the document at a time, so that 10,000 runs stay quick.
// A row is its cells, then further text to search. A cell is text, or a number with its text.
const PAGE = 20, STATE = 1, LONG = 26;
const compare = new Intl.Collator("en", { numeric: true }).compare;
const textOf = (cell) => (Array.isArray(cell) ? cell[1] : cell);

for (const listing of document.querySelectorAll(".listing")) {
  const $ = (selector) => listing.querySelector(selector);
  const headings = listing.querySelectorAll("th");
  const rows = JSON.parse($("script").textContent).map((cells) => ({ cells }));
  const isEmpty = [...headings].map((_, column) => rows.every((row) => !textOf(row.cells[column])));
  const searched = (row) => (row.text ??= row.cells.map(textOf).join(" ").toLowerCase());
  let page = 0;

  const turnTo = (number) => {
    page = number;
    const words = $("input").value.toLowerCase().split(/\s+/).filter(Boolean);
    const state = $("select").value;
    const found = rows.filter((row) => (
      (!state || row.cells[STATE] === state) && words.every((word) => searched(row).includes(word))
    ));
    const first = page * PAGE, shown = found.slice(first, first + PAGE);
    $("tbody").replaceChildren();
    for (const { cells } of shown) {
      const line = $("tbody").insertRow();
      cells.slice(0, -1).forEach((value, column) => {
        const cell = line.insertCell(), text = textOf(value);
        cell.textContent = text;
        cell.hidden = isEmpty[column];
        cell.classList.toggle("number", Array.isArray(value));
        cell.classList.toggle("long", text.length > LONG);
        cell.classList.toggle("outlier", text.startsWith("outlier: "));
      });
      line.cells[STATE].className = cells[STATE];
    }
    const [from, to, all] = [first + 1, first + shown.length, found.length].map((n) => n.toLocaleString("en"));
    $(".count").textContent = shown.length ? `${from}–${to} of ${all}` : "No match";
    $(".previous").disabled = page === 0;
    $(".next").disabled = first + PAGE >= found.length;
  };

  $("input").oninput = $("select").onchange = () => turnTo(0);
  $(".previous").onclick = () => turnTo(page - 1);
  $(".next").onclick = () => turnTo(page + 1);
  headings.forEach((heading, column) => {
    const isNumber = Array.isArray(rows[0].cells[column]);
    const order = isNumber ? (a, b) => a[0] - b[0] : compare;
    heading.hidden = isEmpty[column];
    heading.classList.toggle("number", isNumber);
    heading.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows.sort((a, b) => sign * order(a.cells[column], b.cells[column]));
      turnTo(0);
    };
  });
  turnTo(0);
}
