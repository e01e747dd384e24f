"""A conversation as the student's tokens, with a mask over exactly what the assistant wrote.

The whole conversation goes through the chat template at once, with marks around each reply. So the template needs no
generation markers of its own, and one that drops or alters a text is found out.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jinja2 import TemplateError
from numpy.typing import NDArray
from pydantic import JsonValue
from tokenizers import Encoding, Tokenizer
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerFast
from trl.chat_template_utils import get_training_chat_template

from backtrail.agent.tools import tool_schemas
from backtrail.errors import InputError
from backtrail.llm.request import Message
from backtrail.records.base import digest
from backtrail.records.datasets import Drop
from backtrail.store.hub import cannot_load

_BEGIN, _END = "\ufdd0", "\ufdd1"
"""Code points that Unicode keeps for such use."""
_THINKING = re.compile(r"\A(?:<think>\s*)?")
_TOKEN_SHAPE = re.compile(r"<[^<>\s]{1,80}>|\[[^\[\]\s]{1,80}\]")
_SYSTEM_FIRST = (
    "{%- if messages[0]['role'] == 'system' and messages | length > 1 -%}{%- set messages = [{'role': 'user',"
    " 'content': messages[0]['content'] + '\\n\\n' + messages[1]['content']}] + messages[2:] -%}{%- endif -%}"
)
_NO_THINKING = "{%- if enable_thinking is not defined -%}{%- set enable_thinking = false -%}{%- endif -%}"
_PROBE = [
    Message.model_validate({"role": role, "content": f"Probe{at}"})
    for at, role in enumerate(("system", "user", "assistant", "user", "assistant", "user", "assistant"))
]

Conversation = tuple[Sequence[Message], list[JsonValue]]


@dataclass(frozen=True)
class Tokens:
    ids: NDArray[np.int32]
    mask: NDArray[np.bool_]


@dataclass(frozen=True)
class Frame:
    """What the template puts around a user's turn that follows a reply."""

    before: str
    after: str


class Renderer:
    """It gives the tokenizer the template that it renders by, so that a checkpoint is served as it was trained."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast, context_tokens: int) -> None:
        self.tokenizer = tokenizer
        self.context_tokens = context_tokens
        self._core = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._core.no_padding()
        self._core.no_truncation()
        added = self._core.get_added_tokens_decoder().values()
        self._control = {token.content for token in added if token.special} | {_BEGIN, _END}
        self._odd_control = [token for token in self._control if not _TOKEN_SHAPE.fullmatch(token)]
        tokenizer.chat_template = self._steady_template()
        # Any other template tells the model to call tools in a form that the samples then contradict.
        self._takes_tools = all(sign in self._probe(2, tool_schemas()) for sign in ("<tool_call>", '"arguments"'))

    @classmethod
    def of(cls, model: str) -> "Renderer":
        try:
            tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            config = AutoConfig.from_pretrained(model, trust_remote_code=False).get_text_config()
        except Exception as error:
            raise cannot_load(model, error) from error
        if not isinstance(tokenizer, PreTrainedTokenizerFast) or not tokenizer.chat_template:
            raise InputError(f"model {model!r} has no chat template; use an instruction-tuned model")
        return cls(tokenizer, getattr(config, "max_position_embeddings", None) or 2**24)

    @cached_property
    def identity(self) -> str:
        """By what it does, since saving a tokenizer can respell its file."""
        text = self._probe(7, tool_schemas() if self._takes_tools else [])
        sample = self.encode(f"{text} Ünïcode, 中文 and 12345.6%\n\n  end")
        return digest(sorted(self._core.get_vocab().items()), sample, self.tokenizer.chat_template)[:16]

    @cached_property
    def frame(self) -> Frame:
        _, _, _, before, after, *_ = re.split(r"Probe\d", self._probe(7))
        return Frame(before, after.rstrip(" "))

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._core.encode(text, add_special_tokens=False).ids
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._core.decode(list(ids), skip_special_tokens=False)
        return text

    def prompt(self, messages: Sequence[Message], tools: list[JsonValue]) -> list[int]:
        """All that would stand before the next reply. A last space belongs to the reply's first token."""
        text = self._text([*messages, Message(role="assistant", content=_BEGIN)], tools if self._takes_tools else [])
        return self.encode(text.rpartition(_BEGIN)[0].rstrip(" "))

    def render(self, conversations: Sequence[Conversation]) -> list[Tokens | Drop]:
        marked = [self._marked(*conversation) for conversation in conversations]
        texts = [found[0] if isinstance(found, tuple) else "" for found in marked]
        encodings = self._core.encode_batch(texts, add_special_tokens=False)
        return [
            _masked(encoding, *found) if isinstance(found, tuple) else found
            for found, encoding in zip(marked, encodings, strict=True)
        ]

    def _marked(self, messages: Sequence[Message], tools: list[JsonValue]) -> tuple[str, list[range]] | Drop:
        """The text, and the characters of each reply."""
        if any(self._holds_control(message.content) for message in messages):
            return "control_token"
        own = [message.content.strip() for message in messages if message.role == "assistant"]
        # Templates take reasoning apart at its tags, so the mark goes inside them.
        marked = [
            Message(role=m.role, content=_THINKING.sub(rf"\g<0>{_BEGIN}", m.content.strip(), count=1) + _END)
            if m.role == "assistant"
            else m
            for m in messages
        ]
        try:
            pieces = re.split(f"[{_BEGIN}{_END}]", self._text(marked, tools if self._takes_tools else []))
        except TemplateError:
            return "changed_by_template"
        if len(pieces) != 2 * len(own) + 1:
            return "changed_by_template"
        text, spans, at = "".join(pieces), [], 0
        for before, reply, wanted in zip(pieces[::2], pieces[1::2], own, strict=False):
            start, at = at + len(before), at + len(before) + len(reply)
            start = max(text.rfind("<think>", 0, start), 0) if wanted.startswith("<think>") else start
            if text[start:at] != wanted and "".join(text[start:at].split()) != "".join(wanted.split()):
                return "changed_by_template"
            spans.append(range(start, at))
        others = "".join(pieces[::2])
        if any(message.content.strip() not in others for message in messages if message.role != "assistant"):
            return "changed_by_template"
        return text, spans

    def _holds_control(self, text: str) -> bool:
        return not self._control.isdisjoint(_TOKEN_SHAPE.findall(text)) or any(t in text for t in self._odd_control)

    def _text(self, messages: Sequence[Message], tools: list[JsonValue]) -> str:
        plain = [{"role": message.role, "content": message.content} for message in messages]
        return str(self.tokenizer.apply_chat_template(plain, tools=tools or None, tokenize=False))  # type: ignore[arg-type]

    def _probe(self, length: int, tools: list[JsonValue] | None = None) -> str:
        try:
            return self._text(_PROBE[:length], tools or [])
        except TemplateError:
            return ""

    def _steady_template(self) -> str:
        """One that keeps the system prompt in front, and frames the last reply as it does the others.

        Otherwise the student would learn that the frame, which it meets at every turn when served, asks for the draft.
        """
        tokenizer = self.tokenizer
        own = tokenizer.chat_template = tokenizer.get_chat_template()
        try:
            for_training = get_training_chat_template(tokenizer)
        except (ValueError, TemplateError):
            for_training = None
        for base in filter(None, (own, for_training)):
            thinks = "enable_thinking" in base and _NO_THINKING not in base
            for prelude in ("", _SYSTEM_FIRST):
                template = tokenizer.chat_template = prelude + _NO_THINKING * thinks + base
                whole, short = self._probe(7), self._probe(5).rpartition("Probe4")[0]
                in_order = re.findall(r"Probe\d", whole) == [message.content for message in _PROBE]
                if in_order and whole.startswith(f"{short}Probe4"):
                    return template
        raise InputError(
            f"the chat template of {tokenizer.name_or_path!r} drops or rewrites earlier turns; copy the model's folder,"
            " and put a template that does not in its chat_template.jinja"
        )


def _masked(encoding: Encoding, text: str, spans: Sequence[range]) -> Tokens:
    """A reply's tokens, and the one that ends its turn."""
    ids = np.array(encoding.ids, dtype=np.int32)
    mask = np.zeros(len(ids), dtype=np.bool_)
    for span in spans:
        after = text[span.stop : span.stop + 16]
        spaces = len(after) - len(after.lstrip())
        ending = span.stop + spaces * after[spaces:].startswith(("<", "["))
        first, last = encoding.char_to_token(span.start), encoding.char_to_token(min(ending, len(text) - 1))
        mask[first : None if last is None else last + 1] = True
    return Tokens(ids, mask)
