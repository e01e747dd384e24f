"""`report.html`: one file with no script and no outside resource, in which every text stays text."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from jinja2 import Environment, PackageLoader, StrictUndefined

from backtrail.agent.drafts import draft_sections
from backtrail.records.artifact import Artifact
from backtrail.records.summary import Summary
from backtrail.records.trajectory import Trajectory
from backtrail.text.sentences import sentences

MAX_ARTIFACTS = 200
"""About 20 MB, which a browser still opens at once."""


def render_report(summary: Summary, results: Iterable[tuple[Artifact, list[Trajectory]]]) -> Iterator[str]:
    environment = Environment(
        loader=PackageLoader("backtrail.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "sections": draft_sections,
        "sentences": sentences,
        "arguments": lambda arguments: json.dumps(arguments, ensure_ascii=False),
        "score": lambda score: "–" if score is None else f"{score:.2f}",
        "number": "{:,}".format,
    }
    return environment.get_template("report.html").generate(
        summary=summary, results=islice(results, MAX_ARTIFACTS), most=MAX_ARTIFACTS
    )
