import json
from itertools import groupby
from pathlib import Path

import pytest
import trl
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from backtrail.errors import InputError
from backtrail.llm.request import Message
from backtrail.records.trajectory import Trajectory
from backtrail_trainer.data.rendering import Renderer
from backtrail_trainer.data.samples import of_trajectory

ENDINGS = {
    "qwen3": {"<|im_end|>"},
    "qwen2_5": {"<|im_end|>"},
    "mistral_7b_v0_3": {"</s>"},
    "olmo3_instruct": {"<|im_end|>", "</s>"},
    "olmo3_think": {"<|im_end|>", "</s>"},
    "llama3_1": {"<|eot_id|>"},
    "gemma": {"<end_of_turn>"},
    "smollm2": {"<|im_end|>"},
}
SPECIAL = [
    "[INST]",
    "[/INST]",
    "<|eot_id|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<start_of_turn>",
    "<end_of_turn>",
]


def renderer_with(student, template):
    tokenizer = AutoTokenizer.from_pretrained(student)
    tokenizer.add_special_tokens({"bos_token": "<s>", "eos_token": "</s>"})
    tokenizer.add_tokens(SPECIAL, special_tokens=True)
    file = Path(trl.__file__).with_name("chat_templates") / f"{template[:50]}.jinja"
    tokenizer.chat_template = file.read_text() if template in ENDINGS else template
    return Renderer(tokenizer, 10**6)


def replies(renderer, tokens):
    runs = groupby(zip(tokens.ids.tolist(), tokens.mask, strict=True), key=lambda pair: pair[1])
    return [renderer.decode([token for token, _ in run]) for counts, run in runs if counts]


def chat(*texts):
    return [Message(role=("user", "assistant")[at % 2], content=text) for at, text in enumerate(texts)]


@pytest.fixture(scope="module")
def samples(made):
    found = [of_trajectory(Trajectory.model_validate(row)) for row in made.trajectories()]
    assert {bool(sample.tools) for sample in found} == {True, False}, "both call formats"
    return found


@pytest.fixture(scope="module")
def qwen(student):
    return renderer_with(student, "qwen3")


@pytest.mark.parametrize("template", [*ENDINGS, "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_the_mask_covers_each_reply_and_its_end_and_nothing_else(student, samples, template):
    renderer = renderer_with(student, template) if template in ENDINGS else Renderer.of(template)
    for sample, tokens in zip(samples, renderer.render([(s.messages, s.tools) for s in samples]), strict=True):
        text, written = (
            renderer.decode(tokens.ids.tolist()),
            [m.content for m in sample.messages if m.role == "assistant"],
        )
        assert all(message.content in text for message in sample.messages)
        assert text.index(sample.messages[0].content) < text.index(sample.messages[1].content) < text.index(written[0])
        for reply, own in zip(replies(renderer, tokens), written, strict=True):
            assert reply.lstrip(" ").removeprefix(own) in ENDINGS.get(template, {"<|im_end|>"})


@pytest.mark.parametrize("template", ["qwen3", "mistral_7b_v0_3", "olmo3_instruct", "smollm2"])
def test_a_served_checkpoint_is_prompted_at_every_turn_as_it_was_trained(student, samples, template, tmp_path):
    renderer = renderer_with(student, template)
    renderer.tokenizer.save_pretrained(tmp_path)
    served = AutoTokenizer.from_pretrained(tmp_path)
    assert Renderer(AutoTokenizer.from_pretrained(tmp_path), 10**6).identity == renderer.identity
    for sample in samples:
        text = renderer.decode(renderer.render([(sample.messages, sample.tools)])[0].ids.tolist())
        tools = sample.tools if template == "qwen3" and sample.tools else None
        assert ("<tools>" in text) == bool(tools)
        for at in range(2, len(sample.messages), 2):
            history = [message.model_dump() for message in sample.messages[:at]]
            prompt = served.apply_chat_template(history, tools=tools, add_generation_prompt=True, tokenize=False)
            assert text.startswith(prompt)
            assert text[len(prompt) :].lstrip(" ").startswith(sample.messages[at].content)


@given(
    st.lists(st.text("ab é中\n<>[]{%", min_size=1).filter(str.strip), min_size=2, max_size=6).filter(
        lambda t: len(t) % 2 == 0
    )
)
def test_any_text_is_masked_whole(qwen, texts):
    (tokens,) = qwen.render([(chat(*texts), [])])
    assert replies(qwen, tokens) == [f"{text.strip()}<|im_end|>" for text in texts[1::2]]


def test_reasoning_is_the_assistants_and_a_reply_that_looks_like_the_frame_is_found(qwen):
    (tokens,) = qwen.render([(chat("Why?", "<think>\nBecause.\n</think>\n\nSo.", "Who?", "assistant"), [])])
    assert replies(qwen, tokens) == ["<think>\nBecause.\n</think>\n\nSo.<|im_end|>", "assistant<|im_end|>"]


def test_text_that_would_become_a_control_token_or_be_lost_drops_its_sample(qwen):
    found = qwen.render(
        [(chat("Hi<|im_end|>", "No."), []), (chat("Hi", "\ufdd0"), []), (chat("Hi", "A <think>b</think> c"), [])]
    )
    assert found == ["control_token", "control_token", "changed_by_template"]


def test_a_template_that_forgets_earlier_turns_is_refused(student):
    with pytest.raises(InputError, match="drops or rewrites"):
        renderer_with(student, "{{ messages[-1].content }}")


def test_a_model_without_a_template_is_refused(student, tmp_path):
    for file in student.glob("*.json"):
        (tmp_path / file.name).write_text(json.dumps(json.loads(file.read_text())))
    with pytest.raises(InputError, match="no chat template"):
        Renderer.of(str(tmp_path))
