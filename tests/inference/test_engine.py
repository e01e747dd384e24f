"""The engine against transformers' own forward pass, on tiny random models."""

import asyncio
import json
from contextlib import closing

import pytest
import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from backtrail.errors import CallError, ContextOverflowError, InputError
from backtrail.llm.prompts import Prompt
from backtrail.llm.request import Request
from backtrail_inference.attention import IMPLEMENTATION
from backtrail_inference.engine import SmallEngine
from backtrail_inference.weights import Weights, load_weights
from tests.support.tiny import save_tiny

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
LONG = "A start that several prompts share, longer than one step of the engine. " * 2


class Tiny:
    def __init__(self, folder, device):
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        self.reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation=IMPLEMENTATION)
        self.engine = SmallEngine(Weights("tiny", "tiny@1", model.to(device), self.tokenizer), step_tokens=50)

    def ask(self, text, **options):
        return self.engine.complete(Request.of(Prompt(text), **{"max_tokens": 12} | options))

    def encoded(self, text):
        return torch.tensor([self.tokenizer.encode(f"{text}\n>", add_special_tokens=False)])

    def greedy(self, text):
        prompt = self.encoded(text)
        output = self.reference.generate(prompt, max_new_tokens=12, do_sample=False)
        return self.tokenizer.decode(output[0, prompt.shape[1] :], skip_special_tokens=True)


@pytest.fixture(
    scope="module",
    params=[("llama", "cpu"), ("qwen3", "cpu"), ("mistral", "cpu"), pytest.param(("qwen3", "cuda"), marks=needs_gpu)],
    ids="-".join,
)
def tiny(request, tmp_path_factory):
    family, device = request.param
    built = Tiny(save_tiny(tmp_path_factory.mktemp(family), family), device)
    with closing(built.engine):
        yield built


async def test_batched_and_cached_generation_equals_plain_generation(tiny):
    prompts = [f"{LONG}one", f"{LONG}two", "short", f"{LONG}one"]
    replies = await asyncio.gather(*map(tiny.ask, prompts))
    assert [reply.choices[0].text for reply in replies] == [tiny.greedy(prompt) for prompt in prompts]
    cached = [reply.usage.cached_tokens for reply in replies]
    assert cached[1] == len(LONG)
    assert cached[3] >= len(LONG)


async def test_samples_of_one_request_do_not_see_each_other(tiny):
    together = await tiny.ask(LONG, samples=3, temperature=1.0, seed=5)
    alone = [await tiny.ask(LONG, temperature=1.0, seed=5 + sample) for sample in range(3)]
    assert [choice.text for choice in together.choices] == [reply.choices[0].text for reply in alone]
    assert len({choice.text for choice in together.choices}) == 3


async def test_logprobs_are_the_models_own(tiny):
    (choice,) = (await tiny.ask("Yes or no?", max_tokens=1, top_logprobs=5)).choices
    expected = tiny.reference(tiny.encoded("Yes or no?")).logits[0, -1].log_softmax(-1).topk(5).values
    assert [logprob for _, logprob in choice.first_token] == pytest.approx(expected.tolist(), abs=1e-3)


async def test_even_a_random_model_follows_a_schema(tiny):
    schema = {
        "type": "object",
        "properties": {"status": {"enum": ["S", "I"]}},
        "required": ["status"],
        "additionalProperties": False,
    }
    reply = await tiny.ask("Status?", json_schema=schema, max_tokens=30, samples=4, temperature=1.0)
    assert all(json.loads(choice.text)["status"] in "SI" and choice.finish == "stop" for choice in reply.choices)


async def test_a_reply_says_whether_it_stopped_or_ran_out(tiny):
    schema = {"const": "abc.def"}
    (stopped,) = (await tiny.ask("x", json_schema=schema, stop=("c.",))).choices
    (cut,) = (await tiny.ask("x", json_schema=schema, max_tokens=3)).choices
    assert (stopped.text, stopped.finish, cut.text, cut.finish) == ('"ab', "stop", '"ab', "length")


async def test_a_bad_request_fails_alone(tiny):
    with pytest.raises(ContextOverflowError):
        await tiny.ask("x" * 400)
    with pytest.raises(CallError):
        await tiny.ask("x", top_logprobs=9999)
    assert (await tiny.ask("short")).choices[0].text == tiny.greedy("short")


async def test_a_folder_loads_on_the_best_device_and_new_weights_change_its_identity(tmp_path):
    weights = load_weights(str(save_tiny(tmp_path, "llama")))
    assert weights.model.device.type == ("cuda" if torch.cuda.is_available() else "cpu")
    with closing(SmallEngine(weights)) as engine:
        assert (await engine.complete(Request.of(Prompt("x"), max_tokens=1))).usage.completion_tokens == 1
    assert load_weights(str(save_tiny(tmp_path, "qwen3"))).identity != weights.identity


def test_a_folder_without_a_model_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot load model"):
        load_weights(str(tmp_path))
