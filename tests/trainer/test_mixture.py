import io
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from backtrail.errors import ConflictError, InputError, NotFoundError
from backtrail.formats.sources import entries_of
from backtrail.llm.request import Message
from backtrail.records.datasets import Mixing
from backtrail_trainer.data.building import build_dataset
from backtrail_trainer.data.exports import export_split
from backtrail_trainer.data.samples import Sample, document_of
from backtrail_trainer.data.shares import held_out, shares_of
from backtrail_trainer.data.shelf import Shelf, check_files, split_file
from tests.support.pipeline import write_jsonl


def sample(part, number, text=None, source=None):
    text = text or " ".join(Random(f"{part}{number}").choices(["alpha", "beta", "gamma", "delta"], k=10 + number % 20))
    messages = (Message(role="user", content=f"Task {part} {number}"), Message(role="assistant", content=text))
    return Sample(id=f"{part}{number}", part=part, source=source or f"{part}{number // 3}", messages=messages)


def plenty(*parts, count=300):
    return [sample(part, number) for part in parts for number in range(count)]


@pytest.fixture
def build(student, tmp_path):
    def built(samples, evaluation=(), **mixing):
        return build_dataset(Shelf(tmp_path), str(student), Mixing(**mixing), samples, [], entries_of(evaluation))

    built.rows = lambda dataset, split: parquet.read_table(
        split_file(Shelf(tmp_path).folder(dataset.id), split)
    ).to_pylist()
    return built


def test_each_part_is_filled_to_its_share_of_the_students_tokens(build):
    dataset = build(plenty("scientific", "financial", "legal", "chat"), tokens=40_000)
    rows = build.rows(dataset, "train")
    for name, wanted in {"scientific": 16_000, "financial": 8000, "legal": 8000, "chat": 8000}.items():
        tokens = sum(len(row["input_ids"]) for row in rows if row["part"] == name)
        assert wanted - dataset.longest < tokens == dataset.parts[name].train.tokens <= wanted
        assert dataset.parts[name].shortfall_tokens == 0
    assert not {row["source"] for row in rows} & {row["source"] for row in build.rows(dataset, "validation")}
    assert all(part.validation.samples for part in dataset.parts.values())


def test_a_shortfall_is_reported_and_chat_does_not_pad_it(build):
    dataset = build(plenty("scientific", count=30) * 2 + plenty("chat"), tokens=30_000)
    science, chat = dataset.parts["scientific"], dataset.parts["chat"]
    assert (science.shortfall_tokens, science.dropped) == (20_000 - science.train.tokens, {"duplicate": 30})
    assert science.train.tokens / 2 - dataset.longest < chat.train.tokens <= science.train.tokens / 2


def test_a_long_sample_is_dropped_and_counted_and_never_cut(build):
    long = [sample("legal", 500, "word " * 400), sample("legal", 501, "word " * 10**5)]
    dataset = build(plenty("legal", count=9) + long, max_tokens=300)
    assert dataset.parts["legal"].dropped == {"too_long": 2}
    assert len(build.rows(dataset, "train") + build.rows(dataset, "validation")) == 9
    with pytest.raises(InputError, match="no sample is left to train on: 2 too_long"):
        build(long + plenty("chat"), max_tokens=300)


def test_what_overlaps_an_evaluation_set_is_removed(build, tmp_path):
    long = "Which river runs through the old town of the capital, and where does it rise?"
    items = [{"Question": long, "answer": "alpha"}, {"query": "Who built the first lighthouse?"}, {"id": "paper#2"}]
    samples = [
        sample("chat", 1, f"I was asked: {long.upper()[:-9]}"),
        sample("chat", 2, "So who built the first lighthouse, then?"),
        sample("chat", 3, source="paper"),
        sample("chat", 4, "Who built the first bridge? Which river runs through the old town of Ulm?"),
    ]
    dataset = build(samples, [write_jsonl(tmp_path / "test.jsonl", items)], validation=0)
    assert [row["id"] for row in build.rows(dataset, "train")] == ["chat4"]
    (tmp_path / "broken.jsonl").write_text("{broken")
    with pytest.raises(InputError, match=r"evaluation set .*broken.jsonl:1"):
        build(samples, [tmp_path / "broken.jsonl"])
    with pytest.raises(InputError, match="holds no records"):
        build(samples, [write_jsonl(tmp_path / "empty.jsonl", [])])


def test_the_id_follows_the_content_and_neither_it_nor_a_name_can_change(build, tmp_path):
    samples, shelf = plenty("legal", count=20), Shelf(tmp_path)
    first, other = build(samples), build(samples[1:])
    assert build(reversed(samples)).id == first.id != other.id
    for _ in range(2):
        shelf.name("mix", first.id)
    with pytest.raises(ConflictError, match=first.id):
        shelf.name("mix", other.id)
    with pytest.raises(NotFoundError):
        shelf.folder(f"../{first.id}")
    split_file(shelf.folder("mix"), "train").write_bytes(b"edited")
    with pytest.raises(InputError, match="no longer matches"):
        check_files(shelf.folder("mix"))
    shelf.remove("mix")
    assert shelf.ids() == [other.id]


def test_every_export_holds_the_same_turns(build, tmp_path):
    first = sample("legal", 0)
    messages = (Message(role="system", content="Be brief."), *first.messages)
    folder = Shelf(tmp_path).folder(build([first.model_copy(update={"messages": messages})]).id)
    files = {form: b"".join(export_split(folder, "train", form)) for form in ("trl", "parquet", "sharegpt", "verl")}
    turns = [message.model_dump() for message in messages]
    assert json.loads(files["trl"]) == {"id": "legal0", "messages": turns, "tools": []}
    assert all(
        parquet.read_table(io.BytesIO(files[form]))["messages"].to_pylist() == [turns] for form in ("parquet", "verl")
    )
    spoken = [{"from": "human", "value": turns[1]["content"]}, {"from": "gpt", "value": turns[2]["content"]}]
    assert json.loads(files["sharegpt"]) == {"id": "legal0", "system": "Be brief.", "conversations": spoken}


@given(st.dictionaries(st.sampled_from(["scientific", "legal", "chat", "own"]), st.integers(2, 1000)))
def test_shares_sum_to_one_and_keep_their_ratios(given):
    shares = shares_of(["scientific", "legal", "chat", "own"], given)
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["legal"] / shares["scientific"] == pytest.approx(given.get("legal", 20) / given.get("scientific", 40))


@pytest.mark.parametrize(("given", "cause"), [({"legal": 5}, "nothing for 'legal'"), ({"chat": 0.2}, "fractions")])
def test_a_share_that_cannot_mean_what_it_says_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        shares_of(["scientific", "chat"], given)


@given(st.sets(st.text(), min_size=2), st.floats(0.001, 0.5), st.integers(0, 99))
def test_neither_split_is_empty(sources, share, seed):
    assert set() < held_out(sources, share, seed) < sources


def test_a_baseline_holds_out_the_same_documents_and_a_filings_parts_stay_together():
    sources = {str(number) for number in range(2000)}
    apart, fewer = held_out(sources, 0.05, 0), set(sorted(sources)[:900])
    assert 70 < len(apart) < 130
    assert held_out(fewer, 0.05, 0) == apart & fewer
    assert document_of("nvda-10k#3") == document_of("nvda-10k#12")
