"""A company's 10-K filings from EDGAR, as full submissions, since Item 7 may lie in an exhibit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backtrail_fetch.http import AbsentError, Source

INTERVAL_SECONDS = 0.125
_FORMS = ("10-K", "10-K405", "10-KT")


@dataclass(frozen=True)
class Filed:
    cik: int
    accession: str
    year: int
    """In which its fiscal year ended."""


def find_cik(site: Source, company: str) -> int:
    """From a ticker, or from the number itself."""
    if number := re.fullmatch(r"(?i)(?:cik)?([0-9]{1,10})", company):
        return int(number[1])
    ticker = company.upper().replace(".", "-")
    for entry in site.json("files/company_tickers.json").values():
        if entry.get("ticker") == ticker:
            return int(entry["cik_str"])
    raise AbsentError("EDGAR knows no such ticker; give the company's CIK")


def annual_reports(data: Source, cik: int) -> Iterator[Filed]:
    """The newest first. Older pages are fetched only if they are read."""
    filings = data.json(f"submissions/CIK{cik:010}.json").get("filings", {})
    yield from _reports(cik, filings.get("recent", {}))
    for page in filings.get("files", ()):
        if re.fullmatch(r"[\w-]+\.json", page.get("name", "")):
            yield from _reports(cik, data.json(f"submissions/{page['name']}"))


def submission(site: Source, filed: Filed) -> Path:
    return site.get(f"Archives/edgar/data/{filed.cik}/{filed.accession}.txt")


def _reports(cik: int, columns: dict[str, Any]) -> Iterator[Filed]:
    rows = zip(
        *(columns.get(name, ()) for name in ("form", "accessionNumber", "reportDate", "filingDate")), strict=False
    )
    for form, accession, period, filed in rows:
        if form in _FORMS and re.fullmatch(r"[0-9-]{20}", accession):
            yield Filed(cik, accession, int((period or filed)[:4]))
