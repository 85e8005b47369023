// The keyboard's way through a review.

function listenToKeys(review) {
  const { searchBox, table } = review.listing;
  const bar = review.root.querySelector(".review-bar");

  // Nobody should decide a row that they cannot see, so there the first press only brings it into view.
  function onCurrent(action) {
    if (!review.current) return;
    const { top, bottom } = review.current.body.getBoundingClientRect();
    const isInView = bottom > Math.max(0, bar.getBoundingClientRect().bottom) && top < window.innerHeight;
    if (isInView) action(review.current);
    else review.focus(review.current);
  }

  const changes = {
    a: () => onCurrent((item) => review.decide(item, "accept")),
    r: () => onCurrent((item) => review.decide(item, "reject")),
    u: () => review.undo(),
  };
  const moves = {
    j: () => review.move(1),
    k: () => review.move(-1),
    n: () => review.moveToNextHead(),
    w: () => onCurrent((item) => {
      review.setOpen(item);
      review.focus(item);
    }),
    "/": () => searchBox.focus(),
  };
  const movesInTable = { arrowdown: moves.j, arrowup: moves.k }; // elsewhere, arrows scroll the page

  function actionFor({ key, target, repeat }) {
    const name = key.toLowerCase();
    if (target === searchBox) return name === "enter" ? () => review.focus(review.current) : undefined;
    if (target.matches("select")) return undefined;
    if (name in changes) return repeat ? undefined : changes[name]; // a key that is held down decides once
    if (name in movesInTable) return table.contains(target) ? movesInTable[name] : undefined;
    return moves[name];
  }

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
