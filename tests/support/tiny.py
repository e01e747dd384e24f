"""A tiny random model with a byte-level tokenizer, made without a download."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast


def save_tiny(folder, family):
    vocabulary = {symbol: at for at, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    core = Tokenizer(models.BPE(vocabulary, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    template = "{% for m in messages %}{{ m.content }}\n{% endfor %}>"
    PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|end|>", chat_template=template).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 8, "vocab_size": 257}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 400}
    window = {"sliding_window": 16} if family == "mistral" else {}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, eos_token_id=256, initializer_range=0.3, **sizes, **window)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder
