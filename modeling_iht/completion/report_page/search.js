"use strict";

// Finding rows by the names and ids in them.

const withoutCaseOrAccents = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
// Without punctuation, HP:0000118 and HP_0000118 are the same two words.
const wordsOf = (text) => text.replace(/[^\p{L}\p{N}\p{M}]+/gu, " ").trim();
const isIri = (id) => /^<?\w+:\/\//.test(id);
const localName = (id) => wordsOf(id.replace(/\/$/, "").split(isIri(id) ? /[/#]/ : ":").at(-1));

// Built on the first search, so that a long list opens sooner.
function searchableOf(item) {
  if (!item.searchable) {
    const shown = item.body.querySelectorAll(".name, .id");
    const labels = Array.from(shown, (label) => withoutCaseOrAccents(label.textContent));
    // The bar keeps a match from running on from one label into the next.
    item.searchable = { labels, words: ` ${labels.map(wordsOf).join(" | ")} ` };
  }
  return item.searchable;
}

// A prefix is anybody's choice, so an IRI and a CURIE are the same if they end alike.
function isSameId(one, other) {
  const [iri, id] = isIri(one) ? [one, other] : [other, one];
  return isIri(iri) && [wordsOf(id), localName(id)].includes(localName(iri));
}

// The strictest reading that finds anything wins, so "ear" brings "heart" only if no row has an ear.
function withTerm(items, term) {
  const wanted = wordsOf(term);
  const readings = [
    ({ words }) => wanted && words.includes(` ${wanted} `),
    ({ labels }) => term.includes(":") && labels.some((label) => isSameId(label, term)),
    ({ words, labels }) => (wanted ? words.includes(wanted) : labels.some((label) => label.includes(term))),
  ];
  for (const fits of readings) {
    const found = items.filter((item) => fits(searchableOf(item)));
    if (found.length) return found;
  }
  return [];
}

function search(items, query) {
  return withoutCaseOrAccents(query).split(/\s+/).filter(Boolean).reduce(withTerm, items);
}
