"""Queries a second over HTTP, beside the peers; and agreement with exhaustive BM25.

python -m benchmarks.retrieval DATA/qa CORPUS.jsonl FOLDER [PEER_PYTHON]

FOLDER keeps the indexes. Each server is warmed with questions of its own, and then sees each question once.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import orjson
import psutil
import tantivy

from backtrail_tools.catalogue import Catalogue
from backtrail_tools.schema import analyzer
from benchmarks.passages import questions
from deploy.compose import free_port
from tests.support.command import Command, is_healthy, until

TOP_K = 5


async def ask(url: str, asked: list[str], size: int, clients: int) -> tuple[float, list[float], dict[str, list]]:
    """Queries a second, the seconds of each request, and each query's hits."""
    batches, seconds, replies = (asked[at : at + size] for at in range(0, len(asked), size)), [], []

    async def client(session: aiohttp.ClientSession) -> None:
        for batch in batches:
            started = time.monotonic()
            body = {"queries": batch, "topk": TOP_K, "return_scores": True}
            async with session.post(f"{url}/retrieve", json=body, raise_for_status=True) as response:
                replies.append((batch, await response.read()))
            seconds.append(time.monotonic() - started)

    async with aiohttp.ClientSession() as session:
        started = time.monotonic()
        await asyncio.gather(*(client(session) for _ in range(clients)))
        pace = len(asked) / (time.monotonic() - started)
    found = (zip(batch, orjson.loads(reply)["result"], strict=True) for batch, reply in replies)
    return pace, seconds, {query: hits for pairs in found for query, hits in pairs}


def own_megabytes(pid: int) -> int:
    """Without mapped files, which are the page cache."""
    memory = psutil.Process(pid).memory_info()
    return (memory.rss - memory.shared) >> 20


@contextmanager
def peer(python: str, engine: str, corpus: Path, folder: Path) -> Iterator[tuple[str, subprocess.Popen]]:
    line = [python, Path(__file__).with_name("peer_retriever.py"), engine, corpus, folder, str(port := free_port())]
    with subprocess.Popen(line, stdout=sys.stderr) as process:
        try:
            until(lambda: process.poll() is not None or is_healthy(f"http://127.0.0.1:{port}"), 3600)
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()


def agreement(folder: Path, found: dict[str, list]) -> float:
    """The share of exhaustive search's top scores that our hits have, when they too are scored by a plain query."""
    index = tantivy.Index.open(str(folder))
    searcher, words, same, total = index.searcher(), analyzer(), 0, 0
    for query, hits in found.items():
        terms = [tantivy.Query.term_query(index.schema, "content", t, "freq") for t in set(words.analyze(query))]
        plain = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        best = searcher.search(plain, 200, count=True).hits
        ranked = [
            (score, orjson.loads(searcher.doc(at)["record"][0])["id"])
            for score, at in best
            if best[:TOP_K][-1][0] - score < 1e-4
        ]
        same += min(TOP_K, sum(hit["document"]["id"] in {found for _, found in ranked} for hit in hits))
        total += len(best[:TOP_K])
    return same / total


def measure(name: str, url: str, pid: int, asked: list[str]) -> dict[str, list]:
    warm, batched, single = asked[:1500], asked[1500:4060], asked[4060:]
    asyncio.run(ask(url, warm[:1000], 500, 1))
    asyncio.run(ask(url, warm[1000:], 1, 64))
    result: dict[str, object] = {"server": name}
    for case, (pace, _, hits) in {
        "batches of 512": (first := asyncio.run(ask(url, batched, 512, 1))),
        "64 clients": asyncio.run(ask(url, single, 1, 64)),
        "repeated, batches": asyncio.run(ask(url, batched[:512] * 4, 512, 1)),
        "repeated, 64 clients": asyncio.run(ask(url, single[:512] * 4, 1, 64)),
    }.items():
        assert sum(map(len, hits.values())) > 0.98 * TOP_K * len(hits)
        result[case] = round(pace)
    print(json.dumps(result | {"mb": own_megabytes(pid), "questions": len(batched) + len(single)}), flush=True)
    return first[2]


def main(data: Path, corpus: Path, folder: Path, python: str | None) -> None:
    folder.mkdir(exist_ok=True)
    command, asked = Command(folder, None), questions(data)
    assert command("index", corpus, "--name", "large", timeout=3600).returncode == 0
    with command.serving("serve", "tools", "--corpus", "large") as (url, process):
        found = measure("backtrail", url, process.pid, asked)
    for engine in ("lucene", "bm25s") if python else ():
        with peer(python, engine, corpus, folder) as (url, process):
            measure(engine, url, process.pid, asked)
    indexes = folder / "home/indexes"
    print(json.dumps({"agreement": agreement(indexes / Catalogue(indexes).version("large"), found)}))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:4]), [*sys.argv, None][4])
