"""A dataset in the forms that other trainers read."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import orjson
import pyarrow as pa
from pyarrow import parquet

from backtrail.records.datasets import DatasetFormat, Split
from backtrail_trainer.data.shelf import split_file

MESSAGES = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())]))
_ROWS = 256
_SUFFIXES = {"trl": "jsonl", "parquet": "parquet", "sharegpt": "sharegpt.jsonl", "verl": "verl.parquet"}
_SPEAKERS = {"user": "human", "assistant": "gpt"}
_PARQUET = {
    "parquet": pa.schema([("id", pa.string()), ("messages", MESSAGES), ("tools", pa.string())]),
    "verl": pa.schema([("id", pa.string()), ("messages", MESSAGES), ("enable_thinking", pa.bool_())]),
}


def export_name(split: Split, form: DatasetFormat) -> str:
    return f"{split}.{_SUFFIXES[form]}"


def export_split(folder: Path, split: Split, form: DatasetFormat) -> Iterator[bytes]:
    """ShareGPT's and verl's have no tools, for which those trainers would add a call format of their own."""
    file = parquet.ParquetFile(split_file(folder, split))
    batches = (batch.to_pylist() for batch in file.iter_batches(_ROWS, columns=["id", "messages", "tools"]))
    if form not in _PARQUET:
        for rows in batches:
            lines = (
                _sharegpt(row) if form == "sharegpt" else row | {"tools": orjson.loads(row["tools"])} for row in rows
            )
            yield b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)
        return
    with TemporaryFile() as written:
        with parquet.ParquetWriter(written, _PARQUET[form], compression="zstd") as writer:
            for rows in batches:
                writer.write_table(
                    pa.Table.from_pylist([row | {"enable_thinking": False} for row in rows], writer.schema)
                )
        written.seek(0)
        yield from iter(lambda: written.read(2**20), b"")


def llama_factory_index(splits: list[Split]) -> bytes:
    """Its `dataset_info.json`."""
    columns = {"messages": "conversations", "system": "system"}
    entries = {
        f"backtrail_{split}": {
            "file_name": export_name(split, "sharegpt"),
            "formatting": "sharegpt",
            "columns": columns,
        }
        for split in splits
    }
    return orjson.dumps(entries, option=orjson.OPT_INDENT_2)


def _sharegpt(row: dict[str, Any]) -> dict[str, object]:
    messages = row["messages"]
    return {
        "id": row["id"],
        "system": next((message["content"] for message in messages if message["role"] == "system"), ""),
        "conversations": [
            {"from": _SPEAKERS[m["role"]], "value": m["content"]} for m in messages if m["role"] != "system"
        ],
    }
