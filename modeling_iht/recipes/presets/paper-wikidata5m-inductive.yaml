# iHT-E on inductive Wikidata5M: section 3.2 and Table 3 of the paper.
base: paper
entity_text: descriptions
num_neighbors: 0
