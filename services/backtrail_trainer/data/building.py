"""Building a dataset. It appears whole, under the hash of what it holds, or not at all."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import get_args

import numpy as np
import orjson
import pyarrow as pa
from pyarrow import parquet

from backtrail.errors import InputError
from backtrail.formats.sources import Entry
from backtrail.records.artifact import BadRecord
from backtrail.records.base import digest
from backtrail.records.datasets import Dataset, Mixing, Split
from backtrail.text.rows import file_digest
from backtrail_trainer.data.card import data_card
from backtrail_trainer.data.exports import MESSAGES
from backtrail_trainer.data.mixture import Mixer, Pool
from backtrail_trainer.data.overlap import EvaluationSets
from backtrail_trainer.data.rendering import Renderer, Tokens
from backtrail_trainer.data.samples import Sample
from backtrail_trainer.data.shelf import CARD, MANIFEST, Shelf, split_file

_LISTED_BAD_RECORDS = 100
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "part", "source")),
        ("messages", MESSAGES),
        ("tools", pa.string()),
        ("input_ids", pa.list_(pa.int32())),
        ("assistant", pa.list_(pa.bool_())),
    ]
)


class _Files:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.content = hashlib.sha256()
        self.writers: set[str] = set()
        self.longest = 0
        self._files = {
            split: stack.enter_context(parquet.ParquetWriter(split_file(folder, split), SCHEMA, compression="zstd"))
            for split in get_args(Split)
        }

    def write(self, split: Split, taken: list[tuple[Sample, Tokens]]) -> None:
        if not taken:
            return
        for sample, tokens in taken:
            own = digest(split, sample.id, sample.part, sample.source, sample.messages, sample.tools)
            self.content.update(own.encode() + tokens.ids.astype("<i4").tobytes() + tokens.mask.tobytes())
            self.longest = max(self.longest, len(tokens.ids))
        self.writers.update(sample.writer for sample, _ in taken if sample.writer)
        rows = [sample.model_dump() | {"tools": orjson.dumps(sample.tools).decode()} for sample, _ in taken]
        offsets = np.cumsum([0, *(len(tokens.ids) for _, tokens in taken)], dtype=np.int32)
        columns = {name: [row[name] for row in rows] for name in SCHEMA.names if name in rows[0]}
        columns["input_ids"] = pa.ListArray.from_arrays(offsets, np.concatenate([tokens.ids for _, tokens in taken]))
        columns["assistant"] = pa.ListArray.from_arrays(offsets, np.concatenate([tokens.mask for _, tokens in taken]))
        self._files[split].write_table(pa.table(columns, schema=SCHEMA))


def build_dataset(
    shelf: Shelf,
    model: str,
    mixing: Mixing,
    samples: Iterable[Sample | BadRecord],
    inputs: Sequence[str],
    evaluation: Sequence[Sequence[Entry]],
) -> Dataset:
    renderer, sets = Renderer.of(model), EvaluationSets.read(evaluation)
    bad_records, unreadable = list[BadRecord](), 0
    with shelf.staging() as folder, TemporaryFile(dir=folder) as spool:
        pool = Pool(spool, mixing.seed)
        for sample in samples:
            if isinstance(sample, Sample):
                pool.add(sample)
            elif (unreadable := unreadable + 1) <= _LISTED_BAD_RECORDS:
                bad_records.append(sample)
        if not pool.parts:
            raise InputError(f"no sample can be read: {bad_records[0] if bad_records else 'the inputs are empty'}")
        with ExitStack() as stack:
            files = _Files(folder, stack)
            parts = Mixer(pool, mixing, renderer, sets, files.write).mix()
        evaluation_sets = tuple(entry.id for group in evaluation for entry in group)
        dataset = Dataset(
            id=digest(files.content.hexdigest(), renderer.identity, mixing, parts, evaluation_sets, unreadable)[:16],
            model=model,
            tokenizer=renderer.identity,
            mixing=mixing,
            parts=parts,
            longest=files.longest,
            writers=tuple(sorted(files.writers)),
            inputs=tuple(inputs),
            evaluation_sets=evaluation_sets,
            unreadable=unreadable,
            bad_records=tuple(bad_records),
            files={split: file_digest(split_file(folder, split)) for split in get_args(Split)},
        )
        renderer.tokenizer.save_pretrained(folder / "tokenizer")
        (folder / MANIFEST).write_text(dataset.model_dump_json(indent=2), encoding="utf-8")
        (folder / CARD).write_text(data_card(dataset), encoding="utf-8")
        return shelf.put(folder, dataset.id)
