# iHT-G on transductive Wikidata5M: section 3.2 and Table 2 of the paper.
base: paper
entity_text: descriptions
