"""Candidate queries: those that the task and the reading give, and those that are dropped before hindsight chooses."""

from collections.abc import Sequence
from random import Random

from backtrail.agent.transcript import Transcript
from backtrail.records.anchor import Names
from backtrail.records.document import Document
from backtrail.text.authors import surname
from backtrail.text.names import is_coined, method_in_title, unseen_coinages, unseen_names
from backtrail.text.overlap import similarity
from backtrail.text.phrases import recurring_phrases
from backtrail.text.words import plain_words, terms, title_key
from backtrail_reconstruction.writer import Query

_NARROWING_WORDS = 3
_SHORT_THEME_WORDS = 6


def from_task(theme: str, topic: str) -> list[Query]:
    """The task's own words are queries too, and the ones to fall back on: the theme, and it narrowed by the topic."""
    narrowing = [word for word in topic.split() if set(terms(word)) - set(terms(theme))]
    return [Query(theme), Query(" ".join([theme, *narrowing[-_NARROWING_WORDS:]]))]


def from_reading(theme: str, transcript: Transcript, count: int, random: Random) -> list[Query]:
    """Follow-ups as a researcher makes them: the theme, or a term that keeps coming up, narrowed by another term."""
    if not count:
        return []
    phrases = recurring_phrases(list(transcript.opened.values()), [hit.title for hit in transcript.shown.values()])
    asked = set(terms(" ".join([theme, *transcript.queries])))
    fresh = [phrase for phrase in phrases if set(terms(phrase)) - asked][:count]
    found = [
        f"{theme} {phrase}" for phrase in fresh if len(theme.split()) <= _SHORT_THEME_WORDS and _apart(theme, phrase)
    ]
    near = [phrase for phrase in phrases if not _apart(theme, phrase)][:3]
    found += [f"{phrase} {wider}" for phrase in fresh for wider in near if _apart(phrase, wider)]
    found += [phrase for phrase in fresh if len(phrase.split()) > 2 or not _apart(theme, phrase)]
    return [Query(text) for text in random.sample(found, min(count, len(found)))]


def _apart(one: str, other: str) -> bool:
    return set(terms(one)).isdisjoint(terms(other))


def is_new(query: Query, earlier: Sequence[str]) -> bool:
    return all(similarity(query.text, text) < 0.85 for text in earlier)


def from_memory(query: Query, hits: Sequence[Document], known: Names, transcript: Transcript) -> bool:
    """A remembered title would win by what it retrieves, and teach a student to make titles up.

    The query's own hits show which of its words are names, even those that the artifact never cites.
    """
    hits = hits if known.results else ()
    text, plain = f"{query.text}. {query.note or ''}", plain_words(" ".join(hit.text for hit in hits))
    methods = [name for hit in hits if (name := method_in_title(hit.title))]
    authors = [surname(author) for hit in hits for author in hit.authors]
    names = Names(
        titles=(*known.titles, *(hit.title for hit in hits)),
        methods=(*known.methods, *(name for name in methods if is_coined(name) and name.lower() not in plain)),
        authors=(*known.authors, *(name for name in authors if name in text and name.lower() not in plain)),
    )
    # An abbreviation in capitals, such as NLP, is a word of the field.
    coined = [word for word in unseen_coinages(text, transcript.seen) if not word.removesuffix("s").isupper()]
    return bool(coined or unseen_names(text, names, transcript.seen))


def is_garbled(query: Query, hits: Sequence[Document], transcript: Transcript) -> bool:
    """Whether it just repeats a title that was read, or holds a word that neither the agent nor any hit knows."""
    known = set(terms(" ".join(f"{hit.title} {hit.text}" for hit in hits)))
    return any(title_key(read.title) == title_key(query.text) for read in transcript.opened.values()) or any(
        term not in known and not transcript.seen.has_term(term) for term in terms(query.text)
    )
