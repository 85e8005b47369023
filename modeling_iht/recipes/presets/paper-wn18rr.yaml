# iHT-G on WN18RR: section 4.2 and Table 6 of the paper.
base: paper
max_tokens: 12
negatives: 1500
epochs: 5
