"""Pretrain-KGE's Figure 3: the entity table before and after the training phase, by top-level hypernym."""

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors
from transformers import AutoModel

GROUPS, ENTITIES_PER_GROUP, NEIGHBORS = 5, 200, 10
MIN_ENTITIES = 50  # t-SNE needs more than its perplexity of 30
# A hypernym of more of the graph than this, such as "entity", tells nothing apart.
MAX_GROUP_SHARE = 0.1


def top_level_groups(graph, relation):
    """{name: entity rows}: samples of the largest subtrees of the hierarchy that do not overlap."""
    ids, triples = graph.relations["id"].to_pylist(), np.concatenate(list(graph.splits.values()))
    if relation not in ids:
        return {}
    parents = dict(triples[triples[:, 1] == ids.index(relation)][:, ::2].tolist())
    below = {}
    for entity in parents:
        ancestor, seen = entity, {entity}
        while (ancestor := parents.get(ancestor, entity)) not in seen:
            seen.add(ancestor)
            below.setdefault(ancestor, set()).add(entity)
    groups, taken, rng = {}, set(), np.random.default_rng(0)
    for ancestor, members in sorted(below.items(), key=lambda item: -len(item[1])):
        if (
            len(groups) < GROUPS
            and len(members) <= MAX_GROUP_SHARE * graph.num_entities
            and not members & taken
        ):
            groups[graph.entities["name"][ancestor].as_py()] = rng.permutation(sorted(members))[
                :ENTITIES_PER_GROUP
            ]
            taken |= members
    return groups


@torch.no_grad()
def before_and_after(checkpoint, rows):
    """The training phase leaves the encoder alone, so the checkpoint can still make its first table."""
    model = AutoModel.from_pretrained(checkpoint)
    if model.reads_text:
        before = model.text.entity_vectors(model.encode_rows(rows))
    else:
        torch.manual_seed(0)
        before = type(model)(model.config).entity_table()[rows]
    return {
        "before": model.scorer.place(before).numpy(),
        "after": model.scorer.place(model.entity_table()[rows]).numpy(),
    }


def draw(checkpoints, groups, path):
    """Saves the t-SNE maps, and returns a table of how well each keeps a group together."""
    if len(groups) < 2 or sum(map(len, groups.values())) < MIN_ENTITIES:
        return "## The embedding map\n\nNot drawn: --hierarchy names no relation with large subtrees."
    rows = np.concatenate(list(groups.values()))
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
    figure = Figure(figsize=(3 * len(checkpoints), 6.4), layout="constrained")
    lines = [
        "## The embedding map",
        "",
        f"The share of an entity's {NEIGHBORS} nearest neighbours, of {len(rows):,} entities under "
        f"{', '.join(groups)}, that have its own hypernym.",
        "",
        "| Model | Before the training phase | After |",
        "|---|---|---|",
    ]
    for column, (variant, checkpoint) in zip(
        figure.subplots(2, len(checkpoints)).T, checkpoints.items(), strict=True
    ):
        shares = []
        for axes, (moment, vectors) in zip(column, before_and_after(checkpoint, rows).items(), strict=True):
            nearest = NearestNeighbors(n_neighbors=NEIGHBORS).fit(vectors).kneighbors(return_distance=False)
            shares.append(f"{(labels[nearest] == labels[:, None]).mean():.2f}")
            points = TSNE(random_state=0, max_iter=500).fit_transform(vectors)
            for label, name in enumerate(groups):
                axes.scatter(*points[labels == label].T, s=5, label=name)
            axes.set(title=f"{variant}, {moment}", xticks=[], yticks=[])
        lines.append(f"| {variant} | {' | '.join(shares)} |")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=GROUPS, markerscale=3
    )
    figure.savefig(path, dpi=80)
    return "\n".join(lines)
