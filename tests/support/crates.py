"""A made-up world small enough for a tiny model: each crate holds one item, which only a search can tell."""

import math
import re
from itertools import product
from random import Random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from backtrail.llm.request import Message
from backtrail_trainer.data.rendering import Renderer
from tests.support.pipeline import write_jsonl

CRATES = [f"{one}{two}x" for one, two in product("bdfgkl", ("a", "e", "i", "o"))]
ITEMS = [f"{one}{two}z" for one, two in product("mnprtv", ("a", "e", "i", "o"))]
PROMPT = "Question: {question}"
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TAGS = [f"<{slash}{name}>" for name in ("search", "information", "answer") for slash in ("", "/")]
RECIPE = f'[grpo]\nprompt = "{PROMPT}"\ntop_k = 1\nturn_tokens = 8\nmax_turns = 2\nmicro_batch = 64\n'


def question(crate):
    return f"What is in {crate}?"


def reply(query, held, answer):
    """The search, what comes back, and the answer."""
    found = f'\n\n<information>Doc 1(Title: "{query}") It holds {held}.</information>\n\n'
    return f"<search> {query}</search>", found, f"<answer> {answer}</answer>"


def save_student(folder, context=8192, more_text=()):
    """Random weights, and a tokenizer in which each of the world's words is one token."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    texts = [
        f"user assistant {PROMPT} {question(c)} {' '.join(reply(c, i, i))}" for c, i in zip(CRATES, ITEMS, strict=True)
    ]
    specials, alphabet = ["<|im_start|>", "<|im_end|>"], pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        [*texts, *more_text],
        trainers.BpeTrainer(special_tokens=specials, initial_alphabet=alphabet, show_progress=False),
    )
    core.add_tokens(TAGS)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|im_end|>", chat_template=CHATML)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=context, **sizes, **ends)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def save_searcher(folder, right_search=0.3, right_answer=0.25, steps=400):
    """It keeps to the protocol, but searches for the right crate, and answers what it read, only that often."""
    renderer, random = Renderer.of(str(save_student(folder))), Random(0)
    model = AutoModelForCausalLM.from_pretrained(folder)
    prompts = {
        c: renderer.prompt([Message(role="user", content=PROMPT.format(question=question(c)))], []) for c in CRATES
    }
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for step in range(steps):
        rows = []
        # Copying is learnt quickly only from examples that all copy. The noise comes afterwards.
        clean = step < steps // 2
        for crate in random.choices(CRATES, k=32):
            held = random.choice(ITEMS)
            query = crate if clean or random.random() < right_search else random.choice(CRATES)
            answer = held if clean or random.random() < right_answer else random.choice(ITEMS)
            search, found, final = map(renderer.encode, reply(query, held, answer))
            rows.append(
                (
                    prompts[crate] + search + found + final,
                    [-100] * len(prompts[crate]) + search + [-100] * len(found) + final,
                )
            )
        ids, labels = map(torch.tensor, zip(*rows, strict=True))
        model(input_ids=ids, labels=labels).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


def write_world(folder, seed=0):
    """Its corpus, and its questions."""
    held = dict(zip(CRATES, Random(seed).sample(ITEMS, len(ITEMS)), strict=True))
    corpus = [{"id": crate, "title": crate, "text": f"It holds {item}."} for crate, item in held.items()]
    questions = [{"question": question(crate), "answer": item} for crate, item in held.items()]
    return write_jsonl(folder / "corpus.jsonl", corpus), write_jsonl(folder / "questions.jsonl", questions)


class LabelReader:
    """A scripted teacher that reads the supporting-passage label: a question's passage is that of its crate."""

    def held(self, messages):
        asked = re.search(r"What is in (\w+)\?", prompt := messages[-1]["content"])
        return asked and re.search(rf"- {asked[1]}: It holds (\w+)", prompt)

    def first_token(self, messages):
        likely = "Yes" if self.held(messages) else "No"
        return [(token, math.log(0.98 if token == likely else 0.01)) for token in ("Yes", "No", "Ambiguous")]

    def text(self, messages, prefill, schema, sample):
        return found[1] if (found := self.held(messages)) else "nothing"
