import json
import re
import sys
from types import SimpleNamespace

import pytest
from datasets import load_dataset
from omegaconf import OmegaConf
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

from backtrail.errors import InputError
from backtrail.formats.sources import entries_of
from backtrail.records.datasets import Mixing
from backtrail_cli.datasets import export
from backtrail_cli.settings import Settings
from backtrail_cli.training_data import Sources, mix
from backtrail_trainer.data.shelf import Shelf
from tests.support.pipeline import read_jsonl, write_jsonl


@pytest.fixture
def mixed(made, student, tmp_path):
    def rows(kind, **sources):
        home = made.folder / "home"
        dataset = mix(Settings(home=home), str(student), Mixing(kind=kind), Sources(**sources), None)
        export(Shelf(home).folder(dataset.id), tmp_path / kind, ["trl"])
        return [row for file in (tmp_path / kind).glob("*.jsonl") for row in read_jsonl(file)]

    return rows


def test_the_command_builds_shows_and_exports_what_trl_and_verl_load(made, student, chats, tmp_path, monkeypatch):
    # Its vision code needs an older transformers.
    monkeypatch.setitem(sys.modules, "verl.models.transformers.qwen2_vl", SimpleNamespace(get_rope_index=None))
    from verl.utils.dataset.multiturn_sft_dataset import MultiTurnSFTDataset

    done = made(
        "dataset", "build", made.out, "--model", student, "--chat", chats, "--name", "mix", "--out", tmp_path, "--json"
    )
    parts = json.loads(done.stdout)["parts"]
    assert (parts["scientific"]["train"]["samples"], parts["scientific"]["validation"]["sources"]) == (4, 1)
    assert f"{parts['scientific']['shortfall_tokens']:,}" in (tmp_path / "README.md").read_text()
    assert "mix" in made("dataset", "list").stdout

    first = read_jsonl(tmp_path / "train.jsonl")[0]["messages"]
    shown = re.findall("(?s)⟦(.*?)<\\|im_end\\|>⟧", made("dataset", "show", "mix").stdout)
    assert shown == [message["content"] for message in first if message["role"] == "assistant"]
    assert "\x1b[1;32m" in made("dataset", "show", "mix", FORCE_COLOR="1", TERM="xterm", NO_COLOR="").stdout

    tokenizer, count = AutoTokenizer.from_pretrained(student), sum(part["train"]["samples"] for part in parts.values())
    config = SFTConfig(tmp_path / "sft", max_length=None, use_cpu=True, bf16=False, report_to="none")
    for form, name in (("json", "train.jsonl"), ("parquet", "train.parquet")):
        loaded = load_dataset(form, data_files=str(tmp_path / name), split="train", cache_dir=tmp_path / "cache")
        prepared = SFTTrainer(str(student), config, train_dataset=loaded).train_dataset
        assert (len(prepared), first[-1]["content"] in tokenizer.decode(prepared[0]["input_ids"])) == (count, True)
    options = OmegaConf.create({"pad_mode": "no_padding", "max_length": 10**5})
    item = MultiTurnSFTDataset(str(tmp_path / "train.verl.parquet"), tokenizer, options)[0]
    assert first[-1]["content"] in tokenizer.decode(item["input_ids"][item["loss_mask"].bool()])


def test_only_kept_trajectories_of_the_kinds_method_are_taken(made, mixed, tmp_path):
    rows = made.trajectories()
    rows[0]["status"], rows[1]["provenance"]["method"] = "rejected", "forward"
    runs = [write_jsonl(tmp_path / "edited.jsonl", rows)]
    assert {row["id"] for row in mixed("retrogen", runs=runs)} == {row["id"] for row in rows[2:]}
    assert [row["id"] for row in mixed("forward", runs=runs)] == [rows[1]["id"]]
    with pytest.raises(InputError, match="the inputs hold: 6 kept retrogen"):
        mixed("forward", runs=[made.out])


def test_the_artifact_only_baseline_has_each_experts_text_once_and_no_steps(made, mixed, artifacts):
    rows = mixed("artifact-only", batches=[made.summary()["batch"]])
    assert sorted(row["messages"][1]["content"] for row in rows) == sorted(artifact.text for artifact in artifacts)
    assert {len(row["messages"]) for row in rows} == {2}


def test_public_data_takes_the_place_of_trajectories(made, mixed, chats):
    assert len(mixed("public", public=entries_of([chats]))) == 60
    with pytest.raises(InputError, match="takes the place"):
        mixed("public", runs=[made.out], public=entries_of([chats]))
