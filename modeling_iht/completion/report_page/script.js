"use strict";

// Without scripts the page shows every row and all evidence. This class lets the styles fold them away.
document.documentElement.classList.add("scripted");

const collator = new Intl.Collator(undefined, { numeric: true });
const grouped = (number) => number.toLocaleString("en");
const withoutCaseOrAccents = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

// The page's security policy forbids style attributes, but not this.
function drawBars(parent) {
  for (const bar of parent.querySelectorAll(".bar")) bar.style.setProperty("--share", bar.dataset.value);
}

// A table whose items are its tbody elements. Only one page of them is in the document at a time.
class Listing {
  constructor(root) {
    this.root = root;
    this.table = root.querySelector("table");
    this.search = root.querySelector("input");
    this.relation = root.querySelector("select.relation");
    this.pageSize = root.querySelector(".page-size");
    this.previous = root.querySelector(".previous");
    this.next = root.querySelector(".next");
    this.items = Array.from(this.table.tBodies, (body) => ({ body, cells: body.rows[0].cells }));
    this.sorted = this.items;

    this.search?.addEventListener("input", () => this.filter());
    this.relation?.addEventListener("change", () => this.filter());
    this.pageSize.addEventListener("change", () => this.show(0));
    this.previous.addEventListener("click", () => this.turnPage(-1));
    this.next.addEventListener("click", () => this.turnPage(1));
    this.table.addEventListener("click", (event) => {
      const button = event.target.closest("button");
      if (button?.closest("thead")) this.sort(button.closest("th"));
      else if (button) button.setAttribute("aria-expanded", button.closest("tbody").classList.toggle("open"));
    });
    this.filter();
    root.classList.add("ready");
  }

  sort(heading) {
    const reversed = { ascending: "descending", descending: "ascending" };
    const order = reversed[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);

    const isNumber = heading.classList.contains("number");
    const keyOf = (cell) => (isNumber ? Number(cell.dataset.value) : (cell.firstChild?.textContent ?? ""));
    const compare = isNumber ? (a, b) => a - b : collator.compare;
    const sign = order === "ascending" ? 1 : -1;
    // Always from the original order, so that ties stay in it.
    this.sorted = this.items
      .map((item) => ({ item, key: keyOf(item.cells[heading.cellIndex]) }))
      .sort((a, b) => sign * compare(a.key, b.key))
      .map(({ item }) => item);
    this.filter();
  }

  filter() {
    const words = withoutCaseOrAccents(this.search?.value ?? "").split(/\s+/).filter(Boolean);
    const relation = this.relation?.value;
    const textOf = (item) =>
      (item.text ??= withoutCaseOrAccents(
        Array.from(item.body.querySelectorAll(".name, .id"), (label) => label.textContent).join(" "),
      ));
    this.matches = this.sorted.filter(
      (item) =>
        (!relation || item.body.dataset.relation === relation) &&
        words.every((word) => textOf(item).includes(word)),
    );
    this.show(0);
  }

  turnPage(direction) {
    this.show(this.start + direction * Number(this.pageSize.value));
    if (this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
  }

  show(start) {
    this.start = start;
    const end = Math.min(start + Number(this.pageSize.value), this.matches.length);
    // The heading stays where it is, and so keeps the keyboard's focus.
    while (this.table.lastChild !== this.table.tHead) this.table.lastChild.remove();
    for (const { body } of this.matches.slice(start, end)) this.table.append(body);
    drawBars(this.table);

    this.previous.disabled = start === 0;
    this.next.disabled = end === this.matches.length;
    const among = this.matches.length < this.items.length ? ` found among ${grouped(this.items.length)}` : "";
    this.root.querySelector("[role=status]").textContent = end
      ? `${grouped(start + 1)}–${grouped(end)} of ${grouped(this.matches.length)}${among}`
      : "Nothing matches.";
  }
}

document.addEventListener("DOMContentLoaded", () => {
  for (const root of document.querySelectorAll(".listing")) new Listing(root);
  drawBars(document);
});
