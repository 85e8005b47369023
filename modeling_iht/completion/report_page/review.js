// Going down the suggestions: the current row, deciding it, and undoing that.

class Review {
  // `links` has each row's exact ids and names, in the order of the listing's items.
  constructor(listing, decisions, links) {
    this.listing = listing;
    this.decisions = decisions;
    this.root = listing.root;
    this.allEvidence = this.root.querySelector(".all-evidence");
    this.undoButton = this.root.querySelector(".undo-last");
    listing.items.forEach((item, row) => Object.assign(item, { link: links[row], key: keyOfLink(links[row]) }));

    listing.addEventListener("shown", () => this.preparePage());
    listing.table.addEventListener("click", (event) => this.onClick(event));
    listing.table.addEventListener("focusin", (event) => this.setCurrent(this.itemAt(event.target) ?? this.current));
    this.undoButton.addEventListener("click", () => this.undo());
    this.allEvidence.addEventListener("change", () => this.applyAllEvidence());
    window.addEventListener("pageshow", (event) => event.persisted || this.applyAllEvidence());
    decisions.addEventListener("load", () => this.load());
    decisions.addEventListener("change", () => this.showProgress());

    this.load();
    this.showProgress();
    this.resume();
  }

  // Turns to the first undecided row after the one that was decided last.
  resume() {
    const { items } = this.listing;
    const after = items.slice(items.indexOf(this.history.at(-1)?.item) + 1);
    const open = [...after, ...items].find((item) => this.decisionOf(item) === "none");
    if (open) this.turnTo(open);
  }

  decisionOf(item) {
    return this.decisions.get(item.key);
  }

  itemAt(element) {
    return this.listing.shown.find(({ body }) => body.contains(element));
  }

  // Takes the stored decisions, which can then be undone in the order that they were made.
  load() {
    const byKey = new Map(this.listing.items.map((item) => [item.key, item]));
    const decided = this.decisions.all().map((record) => byKey.get(keyOfLink(record)));
    this.history = decided.filter(Boolean).map((item) => ({ item, before: "none" }));
    for (const item of this.listing.items) this.mark(item);
    this.listing.filter();
    this.listing.show(this.listing.start);
  }

  // A row gets its buttons when it is first shown, which keeps a long list's file small.
  preparePage() {
    const { shown } = this.listing;
    shown.forEach((item, place) => {
      if (!item.buttons) {
        const cell = item.body.querySelector(".actions");
        cell.append(document.querySelector("#actions").content.cloneNode(true));
        item.buttons = Object.fromEntries(Array.from(cell.querySelectorAll("button"), (one) => [one.value, one]));
        item.body.tabIndex = -1;
        this.mark(item);
        this.setOpen(item, this.allEvidence.checked);
      }
      item.body.classList.toggle("same-head", item.link.head === shown[place - 1]?.link.head);
    });
    if (!this.current?.body.isConnected) this.setCurrent(shown[0]);
  }

  mark(item) {
    const decision = this.decisionOf(item);
    item.body.dataset.decision = decision;
    for (const choice of ["accept", "reject"]) item.buttons?.[choice].setAttribute("aria-pressed", decision === choice);
  }

  setOpen(item, isOpen = !item.body.classList.contains("open")) {
    item.body.classList.toggle("open", isOpen);
    item.buttons.why.setAttribute("aria-expanded", isOpen);
  }

  applyAllEvidence() {
    for (const item of this.listing.items) if (item.buttons) this.setOpen(item, this.allEvidence.checked);
  }

  setCurrent(item) {
    this.current?.body.classList.remove("current");
    this.current = item;
    item?.body.classList.add("current");
  }

  // If the filters hide the item, the page stays.
  turnTo(item) {
    const place = this.listing.matches.indexOf(item);
    this.listing.show(place < 0 ? this.listing.start : place);
    if (place >= 0) this.setCurrent(item);
  }

  // Under a mouse, the rows should stay where they are, unless they are another page's.
  focus(item, scrolls = true) {
    const { start } = this.listing;
    this.turnTo(item);
    this.current?.body.focus({ preventScroll: true });
    if (scrolls || start !== this.listing.start) this.current?.body.scrollIntoView({ block: "nearest" });
  }

  move(direction) {
    const { matches } = this.listing;
    this.focus(matches[matches.indexOf(this.current) + direction] ?? this.current);
  }

  // Past the other parents of a new term, once it has the right one.
  moveToNextHead() {
    const { matches } = this.listing;
    const after = matches.slice(matches.indexOf(this.current) + 1);
    this.focus(after.find((item) => item.link.head !== this.current.link.head) ?? this.current);
  }

  decide(item, decision, scrolls = true) {
    const { matches } = this.listing;
    const next = decision === "none" ? item : matches[matches.indexOf(item) + 1];
    const before = this.decisionOf(item);
    if (before !== decision) this.history.push({ item, before });
    this.record(item, decision);
    this.focus(next ?? this.listing.matches.at(-1), scrolls);
  }

  undo() {
    if (!this.history.length) return;
    const { item, before } = this.history.pop();
    this.record(item, before);
    this.focus(item);
  }

  record(item, decision) {
    this.decisions.set(item.link, decision);
    this.mark(item);
    this.listing.filter();
  }

  onClick(event) {
    const item = this.itemAt(event.target);
    const action = event.target.closest("button")?.value;
    if (!item || !action) return;
    if (action === "why") return this.setOpen(item);
    // A filter may slide the next row under the second half of a double click.
    if (event.detail > 1) return;
    const isByKeyboard = event.detail === 0;
    this.decide(item, action === "undo" ? "none" : action, isByKeyboard);
  }

  showProgress() {
    const { items } = this.listing;
    const count = (decision) => items.filter((item) => this.decisionOf(item) === decision).length;
    const accepted = count("accept");
    const decided = accepted + count("reject");
    const percent = Math.round((100 * accepted) / decided);
    this.root.querySelector(".decided").textContent = `${grouped(decided)} of ${grouped(items.length)} decided`;
    this.root.querySelector(".accepted").textContent = decided ? `${grouped(accepted)} accepted (${percent}%)` : "";
    const meter = this.root.querySelector(".meter");
    meter.style.setProperty("--accepted", accepted / items.length);
    meter.style.setProperty("--decided", decided / items.length);
    this.undoButton.disabled = !this.history.length;
    this.root.querySelector(".unsaved").hidden = this.decisions.isStored;
  }
}
