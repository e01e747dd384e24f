from datasets import load_dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

from tests.support.tiny import save_tiny


def test_trl_loads_the_training_file_with_every_note_call_and_draft(backtrail, tmp_path):
    backtrail.run()
    dataset = load_dataset("json", data_files=str(backtrail.out / "sft.jsonl"), split="train", cache_dir=tmp_path)
    assert {len(tools) for tools in dataset["tools"]} == {0, 5}
    model = str(save_tiny(tmp_path / "model", "llama"))
    config = SFTConfig(tmp_path / "sft", max_length=None, use_cpu=True, bf16=False, report_to="none")
    trainer = SFTTrainer(model, config, train_dataset=dataset)
    tokenizer = AutoTokenizer.from_pretrained(model)
    for sample, trajectory in zip(trainer.train_dataset, backtrail.trajectories(), strict=True):
        text = tokenizer.decode(sample["input_ids"])
        assert trajectory["draft"] in text
        for step in trajectory["steps"]:
            assert (step["note"] or "") in text
            assert (step["observation"] or "") in text
        assert not any(item["description"] in text for item in trajectory["rubric"])
