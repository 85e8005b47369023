"""Training the judge on its lessons."""

from collections import Counter

import numpy as np
import torch
from torch import nn

from ..hierarchy.judge import ADDED, KEPT, Judge
from .lessons import UNKNOWN, Lesson

# Of one lesson, so that no large ontology and no one sweeping change stands for all.
MOST_TRUE, MOST_TRUE_OF_A_PARENT, MOST_FALSE = 1_500, 30, 6_000
MOST_NOT_ADDED = 20_000
EPOCHS, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY, DROPPED_FEATURES = 5, 1_024, 4e-3, 0.1, 0.05


def sampled(lesson: Lesson, random: np.random.Generator) -> Lesson:
    lesson = lesson[random.permutation(len(lesson.labels))]
    is_true = (lesson.labels[:, :KEPT] == 1).any(1)
    true = []
    seen: Counter[str] = Counter()
    for row in np.flatnonzero(is_true):
        seen[lesson.candidates[row]] += 1
        if seen[lesson.candidates[row]] <= MOST_TRUE_OF_A_PARENT:
            true.append(row)
    most_false = MOST_FALSE if lesson.labels[0, ADDED] == UNKNOWN else MOST_NOT_ADDED
    return lesson[np.r_[true[:MOST_TRUE], np.flatnonzero(~is_true)[:most_false]].astype(np.int64)]


def teach(lesson: Lesson, seed: int = 0) -> Judge:
    torch.manual_seed(seed)
    features, labels = torch.from_numpy(lesson.features).float(), torch.from_numpy(lesson.labels).float()
    judge = Judge(features.shape[1])
    judge.centre.copy_(features.mean(0))
    judge.spread.copy_(features.std(0).clamp(min=0.05))
    optimizer = torch.optim.AdamW(judge.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(labels)).split(BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, len(batches), pct_start=0.1)
    for rows in batches:
        is_dropped = torch.rand(features.shape[1]) < DROPPED_FEATURES
        logits = judge(torch.where(is_dropped, judge.centre, features[rows]))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, labels[rows], labels[rows] != UNKNOWN)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return judge.eval()
