"""A dataset's card, in Markdown."""

import re
from collections.abc import Iterable

from backtrail.records.datasets import Dataset

_MARKUP = re.compile("[`|\x00-\x1f\x7f-\x9f]")
_KINDS = {
    "retrogen": "Trajectories that a model reconstructed from finished documents, and that the verifier kept.",
    "forward": "A baseline: kept trajectories that a model made for the same tasks, with no anchor.",
    "artifact-only": "A baseline: each task with the expert's own text, and no steps.",
    "public": "A baseline: public data in place of trajectories.",
}


def data_card(dataset: Dataset) -> str:
    mixing, total = dataset.mixing, dataset.total("train").tokens
    lines = [
        f"# Dataset {dataset.id}",
        "",
        _KINDS[mixing.kind],
        "",
        f"It has {total:,} training tokens, of a budget of {mixing.tokens:,}, in the tokenizer of"
        f" {_listed([dataset.model])}. The longest sample has {dataset.longest:,}. None was cut or repeated.",
        "",
        "| part | share asked | share got | samples | tokens | the assistant's | short by | held out | dropped |",
        "| --- | --- | --- | --- | --- | --- | --- | --- | --- |",
    ]
    for name, part in dataset.parts.items():
        train, dropped = part.train, ", ".join(f"{count:,} {cause}" for cause, count in part.dropped.items())
        cells = [_listed([name]), f"{part.share:.0%}", f"{train.tokens / total:.0%}"]
        counts = (train.samples, train.tokens, train.assistant_tokens, part.shortfall_tokens, part.validation.samples)
        lines.append(f"| {' | '.join([*cells, *(f'{count:,}' for count in counts), dropped or 'none'])} |")
    lines += [
        "",
        f"- Inputs: {_listed(dataset.inputs)}. Unreadable records: {dataset.unreadable:,}.",
        f"- Trajectories written by: {_listed(dataset.writers)}.",
        f"- Evaluation sets whose overlap was removed: {_listed(dataset.evaluation_sets)}.",
        f"- Held out: about {mixing.validation:.0%} of each part's source documents, by seed {mixing.seed}.",
        "- Samples quote the documents that they were made from, whose terms of use still apply.",
    ]
    return "\n".join([*lines, ""])


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{_MARKUP.sub(' ', name)}`" for name in names) or "none"
