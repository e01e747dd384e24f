"""Loading a model on the best device."""

from dataclasses import dataclass

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import logging

from backtrail.errors import InputError
from backtrail.store.hub import cannot_load, locate
from backtrail_inference.attention import IMPLEMENTATION

_CPU_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_GPU_MODEL = "Qwen/Qwen3-8B"
_GPU_MODEL_BYTES = 22 * 2**30


@dataclass(frozen=True)
class Weights:
    name: str
    identity: str
    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerFast


def default_model() -> str:
    roomy = torch.cuda.is_available() and torch.cuda.mem_get_info()[0] >= _GPU_MODEL_BYTES
    return _GPU_MODEL if roomy else _CPU_MODEL


def load_weights(name: str) -> Weights:
    """`name` is a folder or a model on the Hugging Face hub. Code that comes with a model is never run."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        folder, identity = locate(name)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=precision(),
            device_map="cuda" if torch.cuda.is_available() else "cpu",
            attn_implementation=IMPLEMENTATION,
            trust_remote_code=False,
        )
    except Exception as error:
        raise cannot_load(name, error) from error
    if not isinstance(tokenizer, PreTrainedTokenizerFast) or not tokenizer.chat_template:
        raise InputError(f"model {name!r} has no chat template; use an instruction-tuned model")
    kinds = set(getattr(model.config, "layer_types", None) or ())
    if (
        not model._supports_attention_backend
        or kinds - {"full_attention", "sliding_attention"}
        or getattr(model.config, "attn_logit_softcapping", None)
    ):
        raise InputError(f"the small engine cannot run {name!r}; serve it with vLLM and pass --base-url")
    return Weights(name, identity, model.eval(), tokenizer)


def precision() -> torch.dtype:
    """Without hardware for it, bfloat16 is several times slower than float32."""
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
