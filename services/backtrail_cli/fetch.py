"""`backtrail fetch`: from ids to files that `run` reads. An item that cannot be had is named, and the others go on."""

import gzip
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import islice, takewhile
from pathlib import Path
from typing import Protocol

import httpx
import orjson
from anyascii import anyascii

from backtrail.errors import InputError
from backtrail.formats.blocks import decoded
from backtrail.records.base import digest
from backtrail.records.document import Document
from backtrail.text.words import title_key
from backtrail_cli.folder import OutputFolder
from backtrail_cli.settings import FetchSettings, Settings, secret
from backtrail_cli.terminal import printable, say
from backtrail_fetch import abstracts, arxiv, edgar
from backtrail_fetch.http import AbsentError, Source

ABSTRACTS = ("semantic-scholar", "openalex", "both")
_PAPER_FILES = ("artifacts.jsonl", "corpus.jsonl")
_HEADERS = ("id", "ids", "arxiv", "arxiv_id", "ticker", "tickers", "cik", "company")


class _Opener(Protocol):
    def __call__(self, name: str, base_url: str, interval_seconds: float, **headers: str) -> Source: ...


@contextmanager
def _sources(settings: Settings) -> Iterator[_Opener]:
    agent = f"Backtrail/{version('backtrail')} {anyascii(printable(settings.fetch.contact or ''))}".strip()
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with httpx.Client(timeout=60, headers={"User-Agent": agent}) as client:

        def opened(name: str, base_url: str, interval_seconds: float, **headers: str) -> Source:
            return Source(name, base_url, interval_seconds, settings.home / "fetched", client, headers)

        yield opened


def fetch_papers(settings: Settings, given: Sequence[str], where: str, out: Path) -> bool:
    """False if a paper could not be had."""
    if where not in ABSTRACTS:
        raise InputError(f"--abstracts: choose from {', '.join(ABSTRACTS)}")
    parsed = {text: arxiv.parse_id(text) for text in _listed(given)}
    ids = list({found[0]: found for found in parsed.values() if found}.values())
    if not ids:
        raise InputError(f"{next(iter(parsed), '')!r} is neither an arXiv id nor a file of them")
    skipped = [_skip(text, "is not an arXiv id") for text, found in parsed.items() if not found]
    folder = OutputFolder(out, {"fetch": "arxiv", "list of papers": digest(ids)}, _PAPER_FILES)
    folder.check()
    records, corpus = [], dict[str, Document]()
    with _sources(settings) as opened:
        papers, (scholar, openalex) = (
            opened("arXiv", settings.fetch.arxiv_url, arxiv.INTERVAL_SECONDS),
            _libraries(settings.fetch, opened),
        )
        for own, listing in arxiv.listings(papers, ids):
            try:
                if listing is None:
                    raise AbsentError("arXiv has no such paper")
                artifact = arxiv.read_paper(papers, listing)
            except AbsentError as error:
                skipped.append(_skip(own, error))
                continue
            cited = [artifact.references[at] for at in sorted({at for cue in artifact.cues for at in cue.references})]
            found: list[Document] = []
            with suppress(AbsentError):
                found += abstracts.from_semantic_scholar(scholar, own) if where != "openalex" else ()
            if where != "semantic-scholar":
                found += abstracts.from_openalex(openalex, abstracts.unmatched(cited, found))
            for document in found:
                corpus.setdefault(title_key(document.title), document)
            records.append(arxiv.paper_record(listing, artifact))
            lacking = len(abstracts.unmatched(cited, found))
            say(f"{own}: abstracts for {len(cited) - lacking} of {len(cited)} cited papers")
    line = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE)
    folder.write("artifacts.jsonl", map(line, records))
    folder.write("corpus.jsonl", (line(document.model_dump()) for document in corpus.values()))
    print(f"{len(records)} papers in {out / 'artifacts.jsonl'}, {len(corpus)} abstracts in {out / 'corpus.jsonl'}")
    return not skipped


def _libraries(settings: FetchSettings, opened: _Opener) -> tuple[Source, Source]:
    """Keys go in headers, which keeps them out of addresses, and so out of the cache's names and of errors."""
    scholar = {"x-api-key": key} if (key := secret(settings.semantic_scholar_key, None)) else {}
    openalex = {"Authorization": f"Bearer {key}"} if (key := secret(settings.openalex_key, None)) else {}
    return (
        opened(
            "Semantic Scholar", settings.semantic_scholar_url, abstracts.SEMANTIC_SCHOLAR_INTERVAL_SECONDS, **scholar
        ),
        opened("OpenAlex", settings.openalex_url, abstracts.OPENALEX_INTERVAL_SECONDS, **openalex),
    )


def fetch_filings(settings: Settings, given: Sequence[str], years: str | None, out: Path) -> bool:
    """False if a company has none. A file that is already there is left as it is."""
    if not re.search(r"\S+ .*\S+@\S+\.\S+", settings.fetch.contact or ""):
        raise InputError("EDGAR asks who is calling: set BACKTRAIL_FETCH__CONTACT to your organisation and email")
    if years and not re.fullmatch(r"[0-9]{4}(?:[-–][0-9]{4})?", years):
        raise InputError("--years: give a year or a range, as in 2019-2024")
    first, last = sorted((int(years[:4]), int(years[-4:]))) if years else (0, 9999)
    out.mkdir(parents=True, exist_ok=True)
    skipped = []
    with _sources(settings) as opened:
        # One name for both hosts, since EDGAR's limit is on the two together.
        site, data = (
            opened("EDGAR", url, edgar.INTERVAL_SECONDS)
            for url in (settings.fetch.edgar_url, settings.fetch.edgar_data_url)
        )
        for company in _listed(given):
            try:
                reports = takewhile(
                    lambda filed: filed.year >= first, edgar.annual_reports(data, edgar.find_cik(site, company))
                )
                if not (chosen := list(islice((f for f in reports if f.year <= last), None if years else 1))):
                    raise AbsentError("has no 10-K in those years")
                for filed in chosen:
                    print(
                        _packed(
                            edgar.submission(site, filed), out / f"{filed.cik}-{filed.year}-{filed.accession}.txt.gz"
                        )
                    )
            except AbsentError as error:
                skipped.append(_skip(company, error))
    return not skipped


def _packed(source: Path, target: Path) -> Path:
    if not target.exists():
        partial_file = target.with_name(f".{target.name}")
        with source.open("rb") as content, gzip.open(partial_file, "wb", compresslevel=3) as packed:
            shutil.copyfileobj(content, packed)
        partial_file.replace(target)
    return target


def _listed(given: Sequence[str]) -> list[str]:
    """Each is an id, or a file of ids."""
    texts = (decoded(Path(item).read_bytes()) if len(item) < 256 and Path(item).is_file() else item for item in given)
    items = (item for text in texts for item in re.split(r"""[\s,;"']+""", re.sub(r"(?m)#.*", "", text)))
    return list(dict.fromkeys(item for item in items if item and item.lower() not in _HEADERS))


def _skip(item: str, cause: object) -> str:
    say(f"skipped {item}: {cause}")
    return item
