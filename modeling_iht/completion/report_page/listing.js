// A table that sorts, filters and pages. Its items are its tbody elements.

const collator = new Intl.Collator(undefined, { numeric: true });
const grouped = (number) => number.toLocaleString("en");

// The page's security policy forbids style attributes, but not this.
function drawBars(parent) {
  for (const bar of parent.querySelectorAll(".bar")) bar.style.setProperty("--share", bar.dataset.value);
}

// Only one page of the items is in the document at a time. Each new page is announced by a "shown" event.
class Listing extends EventTarget {
  constructor(root) {
    super();
    this.root = root;
    this.table = root.querySelector("table");
    this.searchBox = root.querySelector("[type=search]");
    // A filter such as data-filter="relation" keeps the items whose data-relation is its value.
    this.filters = [...root.querySelectorAll("[data-filter]")];
    this.pageSize = root.querySelector(".page-size");
    this.previous = root.querySelector(".previous");
    this.next = root.querySelector(".next");
    this.items = Array.from(this.table.tBodies, (body) => ({ body }));
    this.sorted = this.items;
    this.start = 0;

    this.searchBox?.addEventListener("input", () => this.update());
    for (const select of [...this.filters, this.pageSize]) select.addEventListener("change", () => this.update());
    this.previous.addEventListener("click", () => this.turnPage(-1));
    this.next.addEventListener("click", () => this.turnPage(1));
    this.table.tHead.addEventListener("click", (event) => {
      const heading = event.target.closest("button")?.closest("th");
      if (heading) this.sort(heading);
    });
    // After Back, a browser refills the controls without any event of their own.
    window.addEventListener("pageshow", () => {
      if (this.settings() !== this.appliedSettings) this.update();
    });
    this.update();
    root.classList.add("ready");
  }

  get size() {
    return Number(this.pageSize.value);
  }

  settings() {
    return JSON.stringify([this.searchBox, this.pageSize, ...this.filters].map((control) => control?.value));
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
      .map((item) => ({ item, key: keyOf(item.body.rows[0].cells[heading.cellIndex]) }))
      .sort((a, b) => sign * compare(a.key, b.key))
      .map(({ item }) => item);
    this.update();
  }

  // Makes the rows match the controls, from the first page on.
  update() {
    this.appliedSettings = this.settings();
    // The search sees every item. Or else deciding the last "ear" would bring up the hearts.
    this.found = search(this.sorted, this.searchBox?.value ?? "");
    this.filter();
    this.show(0);
  }

  filter() {
    const chosen = this.filters.filter(({ value }) => value).map(({ dataset, value }) => [dataset.filter, value]);
    this.matches = this.found.filter(({ body }) => chosen.every(([name, value]) => body.dataset[name] === value));
  }

  turnPage(direction) {
    this.show(this.start + direction * this.size);
    if (this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
  }

  // Shows the page that has this place among the matches, or the last page if there is no such place.
  show(place) {
    const last = Math.max(0, this.matches.length - 1);
    this.start = Math.floor(Math.min(place, last) / this.size) * this.size;
    this.shown = this.matches.slice(this.start, this.start + this.size);
    this.setBodies(this.shown.map(({ body }) => body));
    this.describePage();
    this.dispatchEvent(new Event("shown"));
  }

  // What stays is not touched: it keeps the keyboard's focus, and a long page is not laid out anew.
  setBodies(bodies) {
    const wanted = new Set(bodies);
    for (const body of [...this.table.tBodies]) if (!wanted.has(body)) body.remove();
    let above = this.table.tHead;
    for (const body of bodies) {
      if (above.nextElementSibling !== body) {
        above.after(body);
        drawBars(body);
      }
      above = body;
    }
  }

  describePage() {
    const end = this.start + this.shown.length;
    this.previous.disabled = this.start === 0;
    this.next.disabled = end === this.matches.length;
    const among = this.matches.length < this.items.length ? ` found among ${grouped(this.items.length)}` : "";
    this.root.querySelector("[role=status]").textContent = end
      ? `${grouped(this.start + 1)}–${grouped(end)} of ${grouped(this.matches.length)}${among}`
      : "Nothing matches.";
  }
}
