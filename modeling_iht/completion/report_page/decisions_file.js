// The decisions as a CSV file, which `iht suggest --decisions` and `iht export` read.

const DECISION_COLUMNS = [
  "head", "relation", "tail", "decision", "head_name", "relation_name", "tail_name", "head_description",
  "tail_description",
];
// FORMULA in exports.py, with Python's \s spelled out.
const FORMULA = /^'*[\p{White_Space}\x1c-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]/u;
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel assumes a local encoding

function csvCell(text) {
  const inert = FORMULA.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function downloadDecisions(records, fileName) {
  const rows = [DECISION_COLUMNS, ...records.map((record) => DECISION_COLUMNS.map((column) => record[column] ?? ""))];
  const lines = rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv;charset=utf-8" }));
  link.download = fileName;
  link.click();
}

// The buttons that download and clear, and the words on what they would act on.
function offerDecisions(decisions, { file, links }) {
  const onThisPage = new Set(links.map(keyOfLink));
  const counted = (count) => `${grouped(count)} ${count === 1 ? "decision" : "decisions"}`;
  const downloads = document.querySelectorAll(".download");
  const clear = document.querySelector(".clear");

  function describe() {
    const total = decisions.records.size;
    const others = [...decisions.records.keys()].filter((key) => !onThisPage.has(key)).length;
    const fromOthers = others ? `, ${grouped(others)} of them from other lists` : "";
    document.querySelector(".stored").textContent = total ? `${counted(total)}${fromOthers}.` : "No decisions yet.";
    for (const button of [...downloads, clear]) button.disabled = !total;
  }

  for (const button of downloads) button.addEventListener("click", () => downloadDecisions(decisions.all(), file));
  clear.addEventListener("click", () => {
    const question = `Clear ${counted(decisions.records.size)} on this graph, from every round? This cannot be undone.`;
    if (confirm(question)) decisions.clear();
  });
  decisions.addEventListener("change", describe);
  describe();
}
