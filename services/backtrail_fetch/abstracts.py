"""The abstracts of the papers that one cites, from Semantic Scholar or OpenAlex, as corpus records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from backtrail.domains.scientific.matching import best_match
from backtrail.records.artifact import Reference
from backtrail.records.document import Document
from backtrail.text.words import spelled_words
from backtrail_fetch.http import AbsentError, Source

SEMANTIC_SCHOLAR_INTERVAL_SECONDS = 1.0
OPENALEX_INTERVAL_SECONDS = 0.1
_REFERENCES_A_PAGE = 1000
_CANDIDATES = 10


def from_semantic_scholar(source: Source, arxiv_id: str) -> Iterator[Document]:
    """All that the paper cites, in any section. The rest are the distractors that a search needs."""
    fields, offset = "corpusId,title,abstract,authors,year,publicationDate", 0
    while True:
        query: dict[str, str | int] = {"fields": fields, "limit": _REFERENCES_A_PAGE, "offset": offset}
        page = source.json(f"graph/v1/paper/ARXIV:{arxiv_id}/references", query)
        for paper in (entry.get("citedPaper") or {} for entry in page.get("data") or ()):
            if paper.get("corpusId") and paper.get("title") and paper.get("abstract"):
                yield Document(
                    id=f"s{paper['corpusId']}",
                    title=paper["title"],
                    text=paper["abstract"],
                    authors=tuple(author["name"] for author in paper.get("authors") or () if author.get("name")),
                    date=paper.get("publicationDate") or (str(paper["year"]) if paper.get("year") else None),
                )
        if (page.get("next") or 0) <= offset:
            return
        offset = page["next"]


def from_openalex(source: Source, references: Sequence[Reference]) -> Iterator[Document]:
    """One search for each title. Its other results are near in topic, and are kept as distractors."""
    for reference in references:
        # Punctuation and capitals are operators there.
        if words := " ".join(spelled_words(reference.title or "")).lower():
            select = "id,title,abstract_inverted_index,authorships,publication_date"
            query: dict[str, str | int] = {"search": words, "per_page": _CANDIDATES, "select": select}
            with suppress(AbsentError):
                yield from filter(None, map(_work, source.json("works", query).get("results") or ()))


def unmatched(references: Sequence[Reference], documents: Sequence[Document]) -> list[Reference]:
    return [reference for reference in references if reference.title and not best_match(reference, documents)]


def _work(work: dict[str, Any]) -> Document | None:
    places = sorted((at, word) for word, found in (work.get("abstract_inverted_index") or {}).items() for at in found)
    if not (places and work.get("title") and work.get("id")):
        return None
    names = ((entry.get("author") or {}).get("display_name") for entry in work.get("authorships") or ())
    return Document(
        id=work["id"].rpartition("/")[2],
        title=work["title"],
        text=" ".join(word for _, word in places),
        authors=tuple(filter(None, names)),
        date=work.get("publication_date"),
    )
