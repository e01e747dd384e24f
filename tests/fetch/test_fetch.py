"""Against loopback mocks that answer as the services' documentation says. The real services have never been called."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from backtrail.errors import ServiceError
from backtrail_fetch.http import AbsentError, Source
from tests.support import documents as d

ENTRY = """<entry><id>http://arxiv.org/abs/{}v2</id><updated>2021-03-03T10:00:00Z</updated>
<title>Elastic\n Jobs</title><summary>We let jobs grow.</summary></entry>"""
PACKING = {"corpusId": 1, "title": "Packing Jobs by Declared Run Time", "abstract": "We pack.", "year": 2015}
LEARNING = {"id": "https://openalex.org/W2", "title": "Learning run times from history"}


def filings(*rows):
    return dict(zip(("form", "accessionNumber", "reportDate", "filingDate"), zip(*rows, strict=True), strict=True))


@pytest.fixture
def service():
    """`routes` maps a path to a body, or to a function of the query that gives one or `(status, headers)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            server.seen.append((url.path, self.headers, time.monotonic()))
            reply = server.routes.get(url.path, (404, {}))
            reply = reply(dict(parse_qsl(url.query))) if callable(reply) else reply
            status, headers, body = (*reply, b"") if isinstance(reply, tuple) else (200, {}, reply)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(
                body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.seen, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(backtrail, service):
    names = ("ARXIV", "SEMANTIC_SCHOLAR", "OPENALEX", "EDGAR", "EDGAR_DATA")
    backtrail.environment |= {f"BACKTRAIL_FETCH__{name}_URL": service.url for name in names}
    return lambda *arguments, **variables: backtrail("fetch", *arguments, "--out", "got", **variables)


def test_a_list_of_ids_becomes_artifacts_and_a_corpus_that_holds_what_they_cite(fetch, service, backtrail):
    pages = {
        "0": {"next": 1, "data": [{"citedPaper": {"title": "No abstract"}}]},
        "1": {"data": [{"citedPaper": PACKING}]},
    }
    service.routes = {
        "/api/query": f'<feed xmlns="http://www.w3.org/2005/Atom">{ENTRY.format("2103.00001")}{ENTRY.format("2103.00002")}</feed>',
        "/e-print/2103.00001v2": d.tarball(d.LATEX | {"main.bbl": d.BBL}),
        "/pdf/2103.00002v2": d.pdf(),
        "/graph/v1/paper/ARXIV:2103.00001/references": lambda query: pages[query["offset"]],
        "/works": {"results": [LEARNING | {"abstract_inverted_index": {"learn.": [1], "We": [0]}}]},
    }
    (backtrail.folder / "ids.txt").write_text(
        "arXiv_ID\r\narXiv:2103.00001\nhttps://arxiv.org/pdf/2103.00002v2.pdf\n2103.99999"
    )
    done = fetch("arxiv", "ids.txt", "--abstracts", "both", BACKTRAIL_FETCH__OPENALEX_KEY="sesame")
    assert (done.returncode, "skipped 2103.99999: arXiv has no such paper" in done.stderr) == (1, True)
    found = json.loads(backtrail("inspect", "got/artifacts.jsonl", "--corpus", "got/corpus.jsonl", "--json").stdout)
    assert [(paper["id"], paper["date"], [e["id"] for e in paper["evidence"]]) for paper in found] == [
        (own, "2021-03-03", ["s1", "W2"]) for own in ("2103.00001", "2103.00002")
    ]
    assert '"We learn."' in (backtrail.folder / "got/corpus.jsonl").read_text()
    assert {path for path, headers, _ in service.seen if "sesame" in str(headers)} == {"/works"}
    at_arxiv = [at for path, _, at in service.seen if path.startswith(("/api", "/e-print", "/pdf"))]
    assert min(later - earlier for earlier, later in pairwise(at_arxiv)) >= 2.9

    service.seen.clear()
    fetch("arxiv", "ids.txt", "--abstracts", "both")
    assert [path for path, _, _ in service.seen if path in service.routes] == []


def test_filings_come_from_every_page_and_only_with_a_contact(fetch, service, backtrail):
    numbers = [f"0000000007-2{n}-000001" for n in range(4)]
    recent = filings(("10-Q", numbers[3], "2023-03-31", ""), ("10-K", numbers[2], "2022-12-31", ""))
    service.routes = {
        "/files/company_tickers.json": {"0": {"ticker": "KTL-A", "cik_str": 7}},
        "/submissions/CIK0000000007.json": {"filings": {"recent": recent, "files": [{"name": "older.json"}]}},
        "/submissions/older.json": filings(
            ("10-K405", numbers[1], "2021-12-31", ""), ("10-K", numbers[0], "2020-12-31", "")
        ),
        **{f"/Archives/edgar/data/7/{number}.txt": d.filing() for number in numbers},
    }
    assert (fetch("edgar", "ktl.a").returncode, service.seen) == (2, [])
    done = fetch(
        "edgar", "ktl.a", "nope", "--years", "2021-2023", BACKTRAIL_FETCH__CONTACT="Example Lab lab@example.org"
    )
    assert (done.returncode, [name[6:10] for name in done.stdout.split()]) == (1, ["2022", "2021"])
    assert all("lab@example.org" in headers["User-Agent"] for _, headers, _ in service.seen)
    assert len(json.loads(backtrail("inspect", "got", "--json").stdout)) == 2


def test_a_source_backs_off_stops_when_told_and_follows_no_redirect_elsewhere(service, tmp_path):
    replies = iter([(429, {"Retry-After": "0"}), (503, {}), "at last"])
    service.routes = {
        "/busy": lambda _: next(replies),
        "/spent": (429, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "5000"}),
        "/blocked": (403, {}),
        "/away": (302, {"Location": f"http://localhost:{service.server_port}/busy"}),
        "/moved": (302, {"Location": "/paper"}),
        "/paper": "paper",
    }
    with httpx.Client() as client:
        source = Source("mock", service.url, 0.001, tmp_path, client)
        assert [source.get(path).read_text() for path in ("busy", "moved")] == ["at last", "paper"]
        service.seen.clear()
        for path, error in (("spent", ServiceError), ("blocked", ServiceError), ("away", AbsentError)):
            with pytest.raises(error):
                source.get(path)
    assert len(service.seen) == 3
