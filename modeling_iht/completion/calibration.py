"""Scores to probabilities, by logistic regression on held-out links."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logsumexp
from scipy.stats import beta, binom

from ..models.edges import EdgeIndex
from .answers import Answers
from .candidates import Candidates

BINS = 10
FITTED_PLACES = 3
# How strongly a weight is held to its prior, and a relation's own offset to zero.
PRIOR_STRENGTH, OFFSET_STRENGTH = 1.0, 4.0
ANSWER_PRIOR = [0.0, 0, 1, 1, 0]
USUAL_RATE = 0.05
UNCHECKED_CEILING = 0.5
CEILING_RISK = 0.05


@dataclass(frozen=True)
class Calibration:
    """`sharpness` turns scores into shares. The two lists are the weights of the two probabilities.

    No probability is shown as more than the `ceiling`.
    """

    sharpness: float
    link: list[float]
    answer: list[float]
    ceiling: float = UNCHECKED_CEILING

    @classmethod
    def of(cls, assessment: dict[str, Any]) -> "Calibration":
        """With nothing measured, that of the priors."""
        measured = assessment["calibration"]
        return cls(**measured) if measured else cls(1.0, _link_prior(USUAL_RATE), ANSWER_PRIOR)

    @classmethod
    def fit(
        cls, sharpness: float, links: Candidates, answers: Candidates, true: EdgeIndex, rate: float
    ) -> "Calibration":
        """On the whole graph's `links`, of which a `rate` is missing, and the `true` links' own `answers`.

        With little to learn from, the first stays near rate x gap x share, and the second near the share.
        """
        answers, relations = answers[answers.places < FITTED_PLACES], true.num_relations
        features, is_true = _link_features(links, relations), true.positions(links.asked) >= 0
        link = _fit(features, is_true, _link_prior(rate))
        answer = _fit(_answer_features(answers, relations), true.positions(answers.asked) >= 0, ANSWER_PRIOR)
        ceiling = borne_out(features @ np.array(link), is_true) if len(is_true) else UNCHECKED_CEILING
        return cls(sharpness, link, answer, ceiling)

    def link_logits(self, found: Candidates, relations: int) -> np.ndarray:
        return _logits(_link_features(found, relations), self.link)

    def link_probabilities(self, found: Candidates, relations: int) -> np.ndarray:
        return expit(self.link_logits(found, relations))

    def answer_probabilities(self, found: Candidates, relations: int) -> np.ndarray:
        return expit(_logits(_answer_features(found, relations), self.answer))


def borne_out(claims: np.ndarray, is_right: np.ndarray) -> float:
    """The highest share of right rows that the top of this list shows beyond reasonable luck.

    Ten right rows of ten bear out 76%, and a hundred of a hundred 97%.
    """
    right = is_right[np.argsort(-claims, kind="stable")].cumsum()
    return float(beta.ppf(CEILING_RISK, 1 + right, 1 + np.arange(1, len(right) + 1) - right).max())


def fit_sharpness(answers: Answers, true: EdgeIndex) -> float:
    """The factor on the scores under which the true answers among these are likeliest."""
    rows, places = np.nonzero((true.positions(answers.links()) >= 0) & np.isfinite(answers.scores))
    behind = answers.scores[rows].astype(np.float64) - answers.scores[rows, places][:, None]

    def loss(log_factor: float) -> float:
        return logsumexp(np.exp(log_factor) * behind, axis=1).sum() + PRIOR_STRENGTH * log_factor**2 / 2

    return float(np.exp(minimize_scalar(loss, bounds=(-6, 6), method="bounded").x))


def reliability(claimed: np.ndarray, is_right: np.ndarray) -> dict[str, Any]:
    """Expected calibration error in bins of equal count, and what true probabilities would show by chance."""
    parts = np.array_split(np.argsort(claimed, kind="stable"), min(BINS, len(claimed)))
    bins = [
        {
            "claimed": float(claimed[part].mean()),
            "observed": float(is_right[part].mean()),
            "queries": len(part),
        }
        for part in parts
    ]

    def expected_miss(queries: int, chance: float) -> float:
        hits = np.arange(queries + 1)
        return float(binom.pmf(hits, queries, chance) @ np.abs(hits - queries * chance))

    return {
        "bins": bins,
        "error": sum(b["queries"] * abs(b["claimed"] - b["observed"]) for b in bins) / len(claimed),
        "error_by_chance": sum(expected_miss(int(b["queries"]), b["claimed"]) for b in bins) / len(claimed),
    }


def _link_prior(rate: float) -> list[float]:
    return [np.log(rate), 1, 1, 0, 0]


def _logits(features: sparse.csr_array, weights: list[float]) -> np.ndarray:
    """A relation that was added after the fit has no offset of its own."""
    return features @ np.pad(weights, (0, features.shape[1] - len(weights)))


def _link_features(found: Candidates, relations: int) -> sparse.csr_array:
    return _features(found, np.log1p(found.second_backing / 0.01), found.asked.relations // 2, relations)


def _answer_features(found: Candidates, relations: int) -> sparse.csr_array:
    return _features(found, np.log1p(found.places), found.asked.relations, 2 * relations)


def _features(found: Candidates, extra: np.ndarray, groups: np.ndarray, width: int) -> sparse.csr_array:
    """1, log gap, log share, -log(1 - share), `extra`, and a column for each group's own offset."""
    log_shares = found.log_shares.clip(-30, -1e-3)
    shared = [np.ones(len(groups)), np.log(found.gaps), log_shares, -np.log(-np.expm1(log_shares)), extra]
    own = sparse.csr_array((shared[0], (np.arange(len(groups)), groups)), shape=(len(groups), width))
    return sparse.hstack([sparse.csr_array(np.column_stack(shared)), own], format="csr")


def _fit(features: sparse.csr_array, labels: np.ndarray, prior: list[float]) -> list[float]:
    offsets = features.shape[1] - len(prior)
    centre = np.r_[prior, np.zeros(offsets)]
    strengths = np.r_[np.full(len(prior), PRIOR_STRENGTH), np.full(offsets, OFFSET_STRENGTH)]
    return logistic_weights(features, labels, centre, strengths).tolist()


def logistic_weights(
    features: sparse.csr_array, labels: np.ndarray, centre: np.ndarray, strengths: np.ndarray
) -> np.ndarray:
    """Unlike scikit-learn's, this shrinks towards a prior `centre`, and takes labels that are all alike."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = features @ weights, strengths * (weights - centre)
        value = (np.logaddexp(0, logits) - labels * logits).sum() + pull @ (weights - centre) / 2
        return value, features.T @ (expit(logits) - labels) + pull

    return minimize(loss, centre, jac=True, method="L-BFGS-B").x
