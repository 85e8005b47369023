// Without scripts the page shows every row and all evidence. This class lets the styles fold them away.
document.documentElement.classList.add("scripted");

document.addEventListener("DOMContentLoaded", () => {
  const data = JSON.parse(document.querySelector("#review-data").textContent);
  const decisions = new Decisions(data.graph);
  for (const root of document.querySelectorAll(".listing")) {
    const listing = new Listing(root);
    if (root.closest("#suggestions")) listenToKeys(new Review(listing, decisions, data.links));
  }
  offerDecisions(decisions, data);
  drawBars(document);
});
