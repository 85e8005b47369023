# iHT-E on inductive FB15k-237: section 4.2 and Table 6 of the paper.
base: paper
entity_text: descriptions
epochs: 5
num_neighbors: 0
