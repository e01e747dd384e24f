"""The titles, methods and authors that a related-work section would give away."""

import re
from collections.abc import Sequence

from backtrail.records.anchor import Names
from backtrail.records.artifact import Artifact
from backtrail.records.document import Document
from backtrail.text.authors import surname
from backtrail.text.names import Mentions, is_coined, method_in_title
from backtrail.text.words import STOP_WORDS, plain_words, spelled_words, words

_BEFORE_CITATION = re.compile(r"(?<![\w-])([\w+-]{2,40})\)? ?(?:\[[@\d]|\([A-Z][^()]{0,300}(?:19|20)\d\d)")
_INTRODUCED = re.compile(
    r"\b(?:(?:[Ww]e|paper|work) (?:\w+ )?(?:propose|introduce|present)s?|called|named|dubbed|termed) ([\w+-]{2,40})"
)


def find_names(artifact: Artifact, evidence: Sequence[Document]) -> Names:
    """A name that is also a plain word of this field, as the surname Long is, gives nothing away."""
    cited = [artifact.references[at] for cue in artifact.cues for at in cue.references]
    titles = [artifact.title, *(work.title or "" for work in cited), *(work.title for work in evidence)]
    prose = " ".join([artifact.context, re.sub(r"\[@[^\]]*\]", "", artifact.text), *(d.text for d in evidence)])
    plain = STOP_WORDS | plain_words(prose)

    def is_name(text: str) -> bool:
        return any(map(is_coined, spelled_words(text))) or not plain.issuperset(words(text))

    # An abbreviation that the paper's own title, abstract or headings use belongs to the field.
    headings = (section.heading or "" for section in artifact.sections)
    field = Mentions(" ".join([artifact.title, artifact.context, *headings]))
    methods = [name for title in titles if (name := method_in_title(title))]
    methods += [name for name in _INTRODUCED.findall(artifact.context) if not name.islower()]
    methods += [
        name
        for name in _BEFORE_CITATION.findall(artifact.text)
        if not name.islower() and not name[0].isdigit() and not field.has_name(name)
    ]
    authors = [surname(author) for work in cited for author in work.authors]
    authors += [surname(author) for document in evidence for author in document.authors]
    return Names(
        titles=tuple(dict.fromkeys(filter(None, titles))),
        methods=tuple(dict.fromkeys(filter(is_name, methods))),
        authors=tuple(dict.fromkeys(a for a in authors if len(a) > 1 and not plain.issuperset(words(a)))),
    )
