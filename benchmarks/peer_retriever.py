"""The baselines of `benchmarks.retrieval`, run in an environment that has pyserini, bm25s, numba and a JDK 21.

python peer_retriever.py lucene|bm25s CORPUS FOLDER PORT

`lucene` works as Search-R1's server does: one FastAPI process, a plain `def` route, a loop over the queries, and each
hit's stored JSON fetched by its id. `bm25s` is the same server over that library's numba backend and a list in memory.
"""

import json
import subprocess
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Asked(BaseModel):
    queries: list[str]
    topk: int = 3
    return_scores: bool = False


def lucene(corpus: Path, folder: Path):
    if not (folder / "lucene").exists():
        (folder / "input").mkdir(parents=True)
        (folder / "input/corpus.jsonl").symlink_to(corpus)
        line = [sys.executable, "-m", "pyserini.index.lucene", "--collection", "JsonCollection", "--storeRaw"]
        line += ["--input", folder / "input", "--index", folder / "lucene", "--threads", "2", "--optimize"]
        subprocess.run([*line, "--generator", "DefaultLuceneDocumentGenerator"], check=True)
    from pyserini.search.lucene import LuceneSearcher

    searcher = LuceneSearcher(str(folder / "lucene"))

    def search(queries: list[str], count: int) -> list:
        found = (searcher.search(query, count) for query in queries)
        return [[(json.loads(searcher.doc(hit.docid).raw()), hit.score) for hit in hits] for hits in found]

    return search


def bm25s(corpus: Path, folder: Path):
    import bm25s as library
    import Stemmer

    stemmer, lock = Stemmer.Stemmer("english"), threading.Lock()
    rows = [json.loads(line) for line in corpus.open(encoding="utf-8")]

    def tokens(texts: list[str], **options):
        return library.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False, **options)

    if not (folder / "bm25s").exists():
        built = library.BM25()
        built.index(tokens([row["contents"] for row in rows]), show_progress=False)
        built.save(folder / "bm25s")
    index = library.BM25.load(folder / "bm25s", override_params={"backend": "numba"})

    def search(queries: list[str], count: int) -> list:
        # Neither the stemmer nor numba's thread pool may be entered twice.
        with lock:
            asked, threads = tokens(queries, return_ids=False), min(2, len(queries))
            found = index.retrieve(asked, k=count, show_progress=False, n_threads=threads)
        return [
            [(rows[at], float(score)) for at, score in zip(*pair, strict=True)] for pair in zip(*found, strict=True)
        ]

    return search


def main(engine: str, corpus: Path, folder: Path, port: int) -> None:
    search, app = {"lucene": lucene, "bm25s": bm25s}[engine](corpus, folder), FastAPI()

    @app.post("/retrieve")
    def retrieve(asked: Asked):
        found = search(asked.queries, asked.topk)
        return {"result": [[{"document": document, "score": score} for document, score in hits] for hits in found]}

    @app.get("/health")
    def health():
        return {}

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
