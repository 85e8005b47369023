// One graph's decisions, from every round, as the browser stores them.

const keyOfLink = (link) => JSON.stringify([link.head, link.relation, link.tail]);

// A record is a link with its `decision`, and the `time` of that. Each is stored on its own, so that a key
// press writes little, and two tabs never overwrite each other's work.
// A "change" event follows every change, and a "load" event those that were made elsewhere.
class Decisions extends EventTarget {
  constructor(graph) {
    super();
    this.prefix = `iht:${graph}:`;
    this.records = new Map();
    this.isStored = true;
    this.latestTime = 0;
    this.store(() => {
      localStorage.setItem("iht:trial", "trial");
      localStorage.removeItem("iht:trial");
    });
    this.store(() => this.read());
    window.addEventListener("storage", ({ key }) => {
      if (key === null || key.startsWith(this.prefix)) this.catchUp(); // null: all storage was cleared
    });
    // A page that was kept for the Back button has heard no "storage" event meanwhile.
    window.addEventListener("pageshow", (event) => event.persisted && this.catchUp());
  }

  get(key) {
    return this.records.get(key)?.decision ?? "none";
  }

  // Oldest first.
  all() {
    return [...this.records.values()].sort((a, b) => a.time - b.time);
  }

  // `decision` is "accept", "reject" or "none".
  set(link, decision) {
    const key = keyOfLink(link);
    if (decision === "none") {
      this.forget(key);
    } else {
      this.latestTime = Math.max(Date.now(), this.latestTime + 1);
      const record = { ...link, decision, time: this.latestTime };
      this.records.set(key, record);
      this.store(() => localStorage.setItem(this.prefix + key, JSON.stringify(record)));
    }
    this.dispatchEvent(new Event("change"));
  }

  clear() {
    for (const key of [...this.records.keys()]) this.forget(key);
    this.announceAll();
  }

  forget(key) {
    this.records.delete(key);
    this.store(() => localStorage.removeItem(this.prefix + key));
  }

  read() {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(this.prefix));
    const records = names.map((name) => JSON.parse(localStorage.getItem(name)));
    this.records = new Map(records.map((record) => [keyOfLink(record), record]));
  }

  catchUp() {
    if (!this.isStored) return; // some decisions are only in this page's memory, and would be lost
    this.store(() => this.read());
    this.announceAll();
  }

  announceAll() {
    this.dispatchEvent(new Event("load"));
    this.dispatchEvent(new Event("change"));
  }

  // Storage may be forbidden or full. The review then goes on in memory, under a warning.
  store(action) {
    try {
      action();
    } catch {
      this.isStored = false;
    }
  }
}
