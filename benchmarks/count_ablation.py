"""What each kind of count earns, and what more graphs earn, on pre-training graphs that are left out.

Usage: python benchmarks/count_ablation.py DATA OUTPUT_DIR

DATA is the folder that scripts/pretrain.sh takes. Every run trains the network anew on the same cuts, with
some features blanked or some graphs missing. The shortlists stay as they are, and only they are ranked: an
answer outside of its shortlist scores 0. A result that is in OUTPUT_DIR is not made again.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from statistics import mean

import numpy as np
import torch
from runs import remembered

from datasets_scripts import load_graph, mix_graphs
from modeling_iht import pretrained_model
from modeling_iht.batches.cut_collator import FEW_QUERIES, Lesson, make_lesson, with_noise
from modeling_iht.batches.cuts import Cut, draw_cut
from modeling_iht.batches.lookups import are_answers
from modeling_iht.models import clue_loops
from modeling_iht.models.clues import HOP_FROM_TEXT, HOP_FROM_WORDS
from modeling_iht.models.count_features import BY_FAMILY, PAIR_FEATURES, PAIR_GROUPS
from modeling_iht.models.count_network import CountNetwork
from modeling_iht.models.walks import MAX_HOPS
from modeling_iht.recipes.recipe import Recipe

LEFT_OUT = ("wiki27k", "zfa", "cl", "so", "uat")
FEWER_GRAPHS = {
    "One graph: LitWD1K": ("litwd1k",),
    "One graph: EMAPA": ("emapa",),
    "Four graphs: those, CoDEx-M and MONDO": ("litwd1k", "emapa", "codex-m", "mondo"),
}
CUTS_PER_GRAPH, LEFT_OUT_QUERIES, STEPS, SEEDS = 5, 2000, 800, (0, 1)
RATE, WEIGHT_DECAY, CUTS_PER_STEP, QUERIES_PER_CUT = 5e-3, 0.05, 16, 4


def group(name):
    end = np.cumsum([*PAIR_GROUPS.values()])[[*PAIR_GROUPS].index(name)]
    return [*range(end - PAIR_GROUPS[name], end)]


def families(*numbers):
    return [BY_FAMILY * number + column for number in numbers for column in range(BY_FAMILY)]


def origins(first, last):
    return range(MAX_HOPS + first, MAX_HOPS + last + 1)


KINDS = {
    "paths": families(*range(MAX_HOPS)),
    "shared facts": families(*origins(clue_loops.FACT_OF_SOURCE, clue_loops.FACT_OF_ANSWERS)),
    "text vectors": group("vectors")
    + families(*origins(clue_loops.LIKE_TEXT, clue_loops.LIKE_TEXT_WITH_ANSWERS), HOP_FROM_TEXT),
    "words": group("words")
    + families(*origins(clue_loops.LIKE_NAME, clue_loops.NAMES_US_IN_DESCRIPTION), HOP_FROM_WORDS),
    "degrees": group("degrees"),
}
# The totals mix all kinds, so a run that lacks one kind must lack them too.
BLANKED = {"Without the totals": group("totals")} | {
    f"Without the totals and {kind}": group("totals") + columns for kind, columns in KINDS.items()
}


def lessons_of(source, is_left_out):
    """Some cuts of a graph's training triples, or else the whole graph with its own held-out triples."""
    graph = mix_graphs([load_graph(source)], leave_out=("PO:", "HP:"))
    model, rng = pretrained_model(graph), np.random.default_rng(0)
    make = partial(make_lesson, model.graph, model.encodings(), "full")
    if not is_left_out:
        return [make(draw_cut(graph.train.astype(np.int64), rng)) for _ in range(CUTS_PER_GRAPH)]
    held_out = rng.permutation(np.r_[graph.validation, graph.test])
    whole = Cut(np.arange(graph.num_entities), graph.num_relations, graph.train, held_out, has_text=True)
    return [make(whole, LEFT_OUT_QUERIES)]


def rows_of(lesson: Lesson, rows):
    """Their features, which slots are filled, which hold the answer, and which hold its rivals."""
    queries, (listed, pairs, about, _) = lesson.queries[rows], (array[rows] for array in lesson.described)
    is_rival = (listed >= 0) & ~are_answers(lesson.true, queries, listed)
    return pairs, about, listed >= 0, listed == queries.answers[:, None], is_rival


def scores_of(network, kept, pairs, about, is_filled):
    pairs, about, is_filled = map(torch.from_numpy, (pairs, about, is_filled))
    with torch.autocast("cpu", torch.bfloat16):
        return network(pairs * kept, about, is_filled)[0]


def trained(lessons, kept, seed):
    torch.manual_seed(seed)
    network, rng = CountNetwork(), np.random.default_rng(seed)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    usable = [(of.described.entities == of.queries.answers[:, None]).any(1).nonzero()[0] for of in lessons]
    shares = np.minimum([len(rows) for rows in usable], FEW_QUERIES)
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = RATE * Recipe().rate_factor((step + 0.5) / STEPS)
        drawn = rng.choice(len(lessons), CUTS_PER_STEP, p=shares / shares.sum())
        parts = [rows_of(lessons[number], rng.choice(usable[number], QUERIES_PER_CUT)) for number in drawn]
        pairs, about, is_filled, is_answer, is_rival = map(np.concatenate, zip(*parts, strict=True))
        scores = scores_of(network, kept, *with_noise(pairs, about, rng), is_filled)
        scores = scores.masked_fill(torch.from_numpy(~is_answer & ~is_rival), -1e4)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores, torch.from_numpy(is_answer.argmax(1))).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
    return network


@torch.no_grad()
def mrr(network, kept, lesson):
    found = []
    for rows in np.array_split(np.arange(len(lesson.queries)), 32):
        *features, is_answer, is_rival = rows_of(lesson, rows)
        scores = scores_of(network, kept, *features).numpy()
        ahead = is_rival & (scores >= (scores * is_answer).sum(1, keepdims=True))
        found.append(is_answer.any(1) / (1 + ahead.sum(1)))
    return float(np.concatenate(found).mean())


def main(data, folder):
    sources = {source.name.split(".")[0]: source for source in sorted(data.glob("pretraining/*"))}
    sources |= {source.parent.name: source for source in sorted(data.glob("releases/*/new.*"))}
    others = [name for name in sources if name not in LEFT_OUT]
    lessons = cache(lambda name: lessons_of(sources[name], name in LEFT_OUT))

    def measure(graphs, blanked, seed):
        kept = torch.ones(PAIR_FEATURES)
        kept[blanked] = 0
        network = trained([lesson for name in graphs for lesson in lessons(name)], kept, seed)
        return [mrr(network, kept, *lessons(name)) for name in LEFT_OUT]

    runs = {f"All counts, {len(others)} graphs": (others, [])}
    runs |= {title: (others, columns) for title, columns in BLANKED.items()}
    runs |= {title: (graphs, []) for title, graphs in FEWER_GRAPHS.items()}
    print(f"| Run | {' | '.join(LEFT_OUT)} | Mean | Between seeds |\n" + "|---" * (3 + len(LEFT_OUT)) + "|")
    for number, (title, run) in enumerate(runs.items()):
        found = np.array(
            [remembered(folder, f"{number}-{seed}", partial(measure, *run, seed)) for seed in SEEDS]
        )
        figures = *found.mean(0), mean(found.ravel()), np.ptp(found.mean(1))
        print(f"| {title} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
