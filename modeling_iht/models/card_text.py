"""The fixed parts of a model card, and telling a card that we wrote from the user's own."""

import re
import zlib

CARD_MARK = re.compile(r"^<!-- model fingerprint: (\w+) -->", re.MULTILINE)
SOURCE_LINE = re.compile(
    r"""^path_or_repo = ["'].*["'](?= +# this model's folder or repository)""", re.MULTILINE
)
SNIPPET = """\
```python
from transformers import AutoModel

path_or_repo = "."  # this model's folder or repository
model = AutoModel.from_pretrained(path_or_repo, trust_remote_code=True)
print(model.predict(head={head}, relation={relation}, top_k=5))
```"""
PLAIN_CARD = f"""\
---
library_name: transformers
tags: [knowledge-graph, link-prediction, iht]
---

# A link predictor

This model ranks the missing links of a knowledge graph. No record of a training run comes with these weights.
The checkpoint holds the graph: its ids, names, descriptions and edges. Share it only as you would the graph.

{SNIPPET.format(head="model.graph.entities.ids[0]", relation="model.graph.relations.ids[0]")}

A score orders the candidates of one query. It is not a probability.
"""
CHECKSUM = re.compile(r"<!-- card checksum: (\w+) -->")
# The cards of release 0.1.0 have no checksum, and end in one of these.
LAST_WORDS = ("repeats the graph's gaps and errors.", "so there are no figures.")


def with_checksum(card: str) -> str:
    return CARD_MARK.sub(lambda mark: f"{mark[0]}<!-- card checksum: {_checksum(card)} -->", card)


def is_unedited(card: str) -> bool:
    """Whether `card` is one of ours, with nothing in it that the user would lose if it were replaced."""
    if found := CHECKSUM.search(card):
        return found[1] == _checksum(card.replace(found[0], ""))
    if CARD_MARK.search(card):
        return card.rstrip().endswith(LAST_WORDS) and "\nlicense:" not in card
    return _checksum(card) == _checksum(PLAIN_CARD)


def _checksum(card: str) -> str:
    """A push puts the repository's name into the snippet, which is no edit."""
    return f"{zlib.crc32(SOURCE_LINE.sub('', card).encode()):08x}"
