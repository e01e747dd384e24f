"""`backtrail dataset`: reporting on a dataset, exporting it, and showing one sample."""

from collections.abc import Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import get_args

from pyarrow import parquet
from rich.console import Console
from rich.text import Text

from backtrail.errors import InputError
from backtrail.records.datasets import Dataset, DatasetFormat, Split
from backtrail_cli.folder import OutputFolder
from backtrail_cli.terminal import printable, say, say_bad_records
from backtrail_trainer.data.exports import export_name, export_split, llama_factory_index
from backtrail_trainer.data.shelf import CARD, MANIFEST, check_files, split_file

_INDEX = "dataset_info.json"


def report(dataset: Dataset, as_json: bool = False) -> None:
    say_bad_records(dataset.bad_records, dataset.unreadable)
    if as_json:
        print(dataset.model_dump_json(indent=2))
        return
    train, validation = dataset.total("train"), dataset.total("validation")
    print(f"Dataset {dataset.id}: {train.samples:,} samples, {train.tokens:,} tokens; {validation.samples:,} held out")
    for name, part in dataset.parts.items():
        notes = [f"{part.shortfall_tokens:,} tokens short"] if part.shortfall_tokens else []
        notes += [f"{count:,} dropped as {cause}" for cause, count in part.dropped.items()]
        share = f"{part.train.tokens / train.tokens:.0%} for {part.share:.0%} asked"
        print(printable(f"  {name}: {'; '.join([f'{part.train.tokens:,} tokens, {share}', *notes])}"))


def export(folder: Path, out: Path, forms: Sequence[str]) -> None:
    known: tuple[DatasetFormat, ...] = get_args(DatasetFormat)
    if unknown := set(map(str.lower, forms)) - set(known):
        raise InputError(f"unknown format {min(unknown)!r}; choose from: {', '.join(known)}")
    dataset, chosen = check_files(folder), [form for form in known if not forms or form in map(str.lower, forms)]
    splits: list[Split] = [split for split in get_args(Split) if dataset.total(split).samples]
    files = {export_name(split, form): export_split(folder, split, form) for split in splits for form in chosen}
    files |= {name: iter([(folder / name).read_bytes()]) for name in (CARD, MANIFEST)}
    files |= {_INDEX: iter([llama_factory_index(splits)])} if "sharegpt" in chosen else {}
    output = OutputFolder(out, {"dataset": dataset.id}, files)
    output.check()
    for name, chunks in files.items():
        output.write(name, chunks)
    say(f"Wrote {', '.join(files)} to {out}")


def show_sample(folder: Path, split: Split, number: int) -> None:
    """From the stored tokens, so it is what the trainer sees. Without colour, the loss is marked by brackets."""
    from tokenizers import Tokenizer

    file = parquet.ParquetFile(split_file(folder, split))
    rows = (batch.slice(at, 1) for batch in file.iter_batches(64) for at in range(len(batch)))
    if (found := next(islice(rows, number - 1, None), None)) is None:
        raise InputError(f"the {split} split has {file.metadata.num_rows} samples")
    (row,), tokenizer, console = (
        found.to_pylist(),
        Tokenizer.from_file(str(folder / "tokenizer/tokenizer.json")),
        Console(),
    )
    text, coloured = Text(), console.color_system is not None and not console.no_color
    for counts, run in groupby(zip(row["input_ids"], row["assistant"], strict=True), key=lambda pair: pair[1]):
        decoded = tokenizer.decode([token for token, _ in run], skip_special_tokens=False)
        piece = "\n".join(map(printable, decoded.split("\n")))
        text.append(f"⟦{piece}⟧" if counts and not coloured else piece, style="bold green" if counts else "dim")
    say(
        f"{row['id']}, from {row['part']}: {len(row['input_ids']):,} tokens, of which {sum(row['assistant']):,}"
        f" bear loss and are {'green' if coloured else 'in ⟦ ⟧'}"
    )
    console.print(text, soft_wrap=True)
