"""Supervised fine-tuning on a dataset's own tokens and masks."""

import math
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import Dataset
from pyarrow import parquet
from trl.data_utils import pack_dataset
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from backtrail.errors import InputError
from backtrail.records.training import SftRecipe
from backtrail_trainer.data.shelf import check_files, split_file
from backtrail_trainer.runs.session import Session

PAPERS_RATE, PAPERS_STEP_TOKENS, PAPERS_STEPS = 1e-5, 524_288, 95
_NO_LOSS = -100


def sft_trainer(session: Session) -> SFTTrainer:
    recipe, folder, renderer = session.run.recipe, Path(session.run.data_folder), session.renderer
    assert isinstance(recipe, SftRecipe)
    dataset = check_files(folder)
    if dataset.tokenizer != renderer.identity or dataset.longest > renderer.context_tokens:
        raise InputError(
            f"the dataset was built for {dataset.model}, whose tokenizer, chat template or context differs;"
            " build it again for this model"
        )
    tokens = dataset.total("train").tokens
    step_tokens = recipe.tokens_per_step or min(PAPERS_STEP_TOKENS, tokens // PAPERS_STEPS)
    length = max(dataset.longest, min(recipe.pack_tokens, renderer.context_tokens, step_tokens // session.processes))
    train = _labelled(split_file(folder, "train"), recipe)
    validation = _labelled(split_file(folder, "validation"), recipe) if dataset.total("validation").samples else None
    # Each sample of a pack gets positions of its own, by which attention is kept within it.
    packed = pack_dataset(train.shuffle(seed=recipe.seed), length, "bfd")
    accumulation = max(1, round(step_tokens / (tokens / len(packed) * session.processes)))
    steps = session.steps(len(packed), accumulation * session.processes)
    own = {
        "per_device_train_batch_size": 1,
        "per_device_eval_batch_size": 1,
        "gradient_accumulation_steps": accumulation,
        "lr_scheduler_type": recipe.schedule,
        "warmup_steps": math.floor(recipe.warmup * steps),
        "max_length": None,
        "dataset_kwargs": {"skip_prepare_dataset": True},
        "padding_free": True,
    }
    return SFTTrainer(
        str(session.weights),
        session.configure(SFTConfig, steps, PAPERS_RATE, validation is not None, own),
        train_dataset=packed,
        eval_dataset=validation,
        processing_class=renderer.tokenizer,
        peft_config=session.lora(),
    )


def _labelled(path: Path, recipe: SftRecipe) -> Dataset:
    batches = []
    for batch in parquet.ParquetFile(path).iter_batches(1024, columns=["input_ids", "assistant"]):
        ids, counts = batch["input_ids"], batch["assistant"].flatten().to_numpy(zero_copy_only=False)
        labels = np.where(counts | (recipe.loss == "all"), ids.flatten().to_numpy(), _NO_LOSS).astype(np.int32)
        batches.append(pa.record_batch({"input_ids": ids, "labels": pa.ListArray.from_arrays(ids.offsets, labels)}))
    return Dataset(pa.Table.from_batches(batches), fingerprint=path.stem)
