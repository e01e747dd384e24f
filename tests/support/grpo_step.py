"""One real GRPO step on a tiny model. Each process writes down the advantages that reach its loss."""

import json
import os
import sys
from pathlib import Path

from datasets import Dataset
from torch import distributed
from trl import GRPOConfig

from backtrail.integrations.trl import EviBackTrainer
from tests.support.episodes import GROUPS, REFERENCE, ids_and_mask


def scripted_rollouts(prompts, trainer):
    """The sampler repeats each prompt four times in a row, across processes."""
    first = trainer.accelerator.process_index * len(prompts)
    tokenizer = trainer.processing_class
    rollouts = [GROUPS[prompt][(first + at) % 4] for at, prompt in enumerate(prompts)]
    ids, masks = zip(*(ids_and_mask(rollout, tokenizer) for rollout in rollouts), strict=True)
    output = {"prompt_ids": [tokenizer.encode(prompt) for prompt in prompts], "logprobs": None}
    return output | {"completion_ids": list(ids), "env_mask": list(masks)}


class Witness(EviBackTrainer):
    seen = []

    def compute_loss(self, model, inputs, *arguments, **options):
        for prompt, completion, advantage in zip(
            inputs["prompt_ids"], inputs["completion_ids"], inputs["advantages"], strict=True
        ):
            texts = self.processing_class.batch_decode([prompt, completion], skip_special_tokens=True)
            self.seen.append([*texts, advantage.item()])
        return super().compute_loss(model, inputs, *arguments, **options)


def main(model, out, questions):
    size = 4 * len(questions) // int(os.environ.get("WORLD_SIZE", 1))
    config = GRPOConfig(
        out,
        per_device_train_batch_size=size,
        num_generations=4,
        max_steps=1,
        scale_rewards="none",
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    dataset = Dataset.from_list([{"prompt": question, "references": [REFERENCE]} for question in questions])
    trainer = Witness(model, args=config, train_dataset=dataset, rollout_func=scripted_rollouts)
    trainer.train()
    Path(out, f"seen{trainer.accelerator.process_index}.json").write_text(json.dumps(trainer.seen))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
    if distributed.is_initialized():
        distributed.barrier()
    # Gloo's threads can abort an interpreter that is shutting down, so this one leaves without doing so.
    os._exit(0)
