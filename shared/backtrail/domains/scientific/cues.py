"""Citation cues in a section's text, matched to the artifact's references."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from backtrail.records.artifact import Cue, Reference, Section
from backtrail.text.authors import surname
from backtrail.text.words import title_key

MAX_RANGE = 50

_KEYS = re.compile(r"\[(@[^\[\]]+)\]")
_NUMBERS = re.compile(r"\[(\d{1,4}(?: ?(?:[,;]|[-–—]{1,2}) ?\d{1,4})*)\]")
_NAME = r"[^\W\d_a-z](?:[^\W\d_]|['’´¨˘ˇ˜`\u0300-\u036f-]){1,40}"
_YEAR = r"(?:19|20)\d\d(?!\d)(?:[a-z]\b(?:, ?[a-z]\b)*)?"
_AUTHOR_YEAR = re.compile(
    rf"(?<!\w)(?P<names>{_NAME}(?:, {_NAME}){{0,4}},? (?:and|&) (?:[a-z]{{2,3}} ){{0,2}}{_NAME}|{_NAME})"
    rf"(?P<others>,? et\.? ?al\.?)?(?:['’]s)?(?P<gap>,? ?[(\[]?)(?P<years>{_YEAR}(?:[,;] ?{_YEAR})*)"
)


def find_cues(sections: Sequence[Section], references: Sequence[Reference], own_list: bool = True) -> tuple[Cue, ...]:
    """Where the text holds no citation at all, a list that is its own, and not a whole paper's, is what it cites."""
    bibliography = _Bibliography(references)
    keyed = [cue for at, part in enumerate(sections) for cue in bibliography.keyed(part.text, at)]
    dated = [cue for at, part in enumerate(sections) for cue in bibliography.dated(part.text, at)]
    # Beside another style of citation, `[1, 2]` is more likely an interval than a citation.
    numbered = [cue for at, part in enumerate(sections) for cue in bibliography.numbered(part.text, at)]
    brackets = sum(len(_NUMBERS.findall(part.text)) for part in sections)
    # A converter links most of a paper's citations, and leaves the rest as they were typeset.
    keyed += [cue for cue in dated if keyed and cue.references and not own_list]
    cues = keyed or (numbered if brackets > sum(bool(cue.references) for cue in dated) else dated)
    listed = [
        Cue(kind="listed", text=reference.title, section=0, references=(at,))
        for at, reference in enumerate(references)
        if reference.title and own_list
    ]
    return tuple(dict.fromkeys(cues or listed))


class _Bibliography:
    def __init__(self, references: Sequence[Reference]) -> None:
        self._references = references
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        self._by_author: defaultdict[str, list[int]] = defaultdict(list)
        for at, reference in enumerate(references):
            if reference.key:
                self._by_key[reference.key.strip("[]").casefold()].append(at)
            if reference.authors:
                self._by_author[title_key(surname(reference.authors[0]))].append(at)
        self._has_numbers = any(key.isdigit() for key in self._by_key)

    def keyed(self, text: str, section: int) -> Iterator[Cue]:
        for group in _KEYS.findall(text):
            for key in (part.strip().removeprefix("@") for part in group.split(";")):
                found = self._by_key.get(key.casefold(), [])
                exact = [at for at in found if self._references[at].key == key]
                yield Cue(kind="key", text=key, section=section, references=tuple(exact or found))

    def numbered(self, text: str, section: int) -> Iterator[Cue]:
        for group in _NUMBERS.findall(text):
            for part in re.split("[,;]", group):
                bounds = [int(number) for number in re.findall(r"\d+", part)]
                for number in range(bounds[0], min(bounds[-1], bounds[0] + MAX_RANGE) + 1):
                    by_position = [number - 1] if 0 < number <= len(self._references) else []
                    found = self._by_key.get(str(number), []) if self._has_numbers else by_position
                    yield Cue(kind="numbered", text=f"[{number}]", section=section, references=tuple(found))

    def dated(self, text: str, section: int) -> Iterator[Cue]:
        for match in _AUTHOR_YEAR.finditer(text):
            names = [part.split()[-1] for part in re.split(r",? (?:and|&) |, ", match["names"])]
            # A capitalised word before the names, as in `Recently, Wu and Li`, reads as one of them.
            names = next((names[at:] for at in range(len(names)) if title_key(names[at]) in self._by_author), names)
            for year in re.findall(r"\d{4}", match["years"]):
                found = self._by_year(names, int(year), bool(match["others"]))
                if found or match["others"] or match["gap"].strip():
                    label = f"{' and '.join(names)}{' et al.' if match['others'] else ''} {year}"
                    yield Cue(kind="author_year", text=label, section=section, references=found)

    def _by_year(self, names: list[str], year: int, others: bool) -> tuple[int, ...]:
        """References by this first author, narrowed by year and co-authors as far as leaves any."""
        by_author = self._by_author.get(title_key(names[0]), [])
        years = {at: self._references[at].year for at in by_author}
        found = [at for at in by_author if years[at] == year]
        # A preprint and its published version are often a year apart.
        found = found or [at for at in by_author if abs((years[at] or year) - year) <= 1]
        keys = [title_key(name) for name in names]
        fitting = []
        for at in found:
            surnames = [title_key(surname(author)) for author in self._references[at].authors]
            if len(surnames) > 2 if others else surnames == keys:
                fitting.append(at)
        return tuple(fitting or found)
