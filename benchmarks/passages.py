"""Large corpora and real questions for the retrieval benchmarks.

python -m benchmarks.passages DATA/qa COUNT OUT.jsonl

The corpus is the pooled passages, and then seeded ones of four of their sentences each, in Search-R1's format. Its
vocabulary is that of 28,387 passages: far smaller than Wikipedia's, so each word is in more passages.
"""

import gzip
import json
import random
import sys
from pathlib import Path

import orjson

from backtrail.text.sentences import sentences

_QUESTION_FILES = (
    "nq_open_oracle.jsonl.gz",
    "hotpotqa_dev_gold_sentences.json",
    "hotpotqa_dev_fullwiki.json.gz",
    "2wiki_dev_open.json",
    "2wiki_train.json.gz",
    "musique_dev.jsonl.gz",
    "ambignq_dev_light.json",
    "asqa_ambiguous.json.gz",
    "popqa_questions.json",
    "triviaqa_questions.json",
    "bamboogle.jsonl",
)


def rows(path: Path) -> list[dict]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()] if ".jsonl" in path.suffixes else json.loads(content)


def questions(folder: Path) -> list[str]:
    """Each once, in a seeded order."""
    found = sorted({row.get("question") or row["query"] for name in _QUESTION_FILES for row in rows(folder / name)})
    random.Random(0).shuffle(found)
    return found


def write_corpus(folder: Path, count: int, out: Path) -> None:
    real, draw = rows(folder / "passages.jsonl.gz"), random.Random(0)
    pool = [(row["title"], sentence) for row in real for sentence in sentences(row["text"])]
    with out.open("wb") as file:
        for number in range(count):
            if number < len(real):
                title, text = real[number]["title"], real[number]["text"]
            else:
                parts = draw.choices(pool, k=4)
                title, text = parts[0][0], " ".join(sentence for _, sentence in parts)
            file.write(orjson.dumps({"id": str(number), "contents": f'"{title}"\n{text}'}) + b"\n")


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
