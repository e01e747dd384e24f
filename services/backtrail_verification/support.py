"""How far a claim is supported, from its words and a judge's verdict, and which verdicts are faults.

The weights come from a logistic regression on labelled claims, and the limits from sound and damaged traces; see the
manual's benchmarks. Support only rises with the judge's probability, which is what lets verification stop early.
"""

from collections.abc import Mapping

from backtrail.records.trajectory import Claim
from backtrail.text.support import denial
from backtrail_verification.probe import logistic, logit

NLI_WEIGHT = 0.3
MODEL_WEIGHT = 1.0
"""A model that has passed the probe counts for more than the NLI model, which passes few paraphrases."""
_DOUBTED = 0.25
_CONTRADICTED = 0.9
_SOURCES_OWN_WORDS = 0.8
_ENTAILED = 0.5


def support(claim: Claim, probability: float | None = None, weight: float = NLI_WEIGHT) -> float:
    if not claim.overlap:
        return 0.0
    words = 2 * claim.overlap + 4 * claim.pairs - 2.2 - 1.2 * bool(claim.fault)
    return logistic(words + (claim.pairs - 1 if probability is None else weight * logit(probability)))


def model_fault(probability: float) -> str | None:
    return "the judge finds it unsupported" if probability < _DOUBTED else None


def nli_fault(claim: Claim, verdict: Mapping[str, float]) -> str | None:
    """An abstract seldom entails a fair summary. It should entail a denial, or a sentence in its own words."""
    if verdict.get("contradiction", 0) > _CONTRADICTED:
        return "the source contradicts it"
    if verdict["entailment"] < _ENTAILED and len(claim.passages) == 1:
        if claim.overlap >= _SOURCES_OWN_WORDS:
            return "it has the source's words, but does not follow from them"
        if denial(claim.text):
            return "the source does not make this denial"
    return None
