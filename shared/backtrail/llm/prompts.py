"""Prompt templates. Whatever is put into one stays text."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from backtrail.errors import InputError
from backtrail.records.base import digest, overlaid
from backtrail.text.markup import inert


@dataclass(frozen=True)
class Prompt:
    text: str
    prefill: str = ""
    """The reply's first words, which a template gives as `{% set prefill = ... %}`."""


class Prompts:
    def __init__(self, *sources: Path | Mapping[str, str]) -> None:
        """Each source is a folder, or texts by file name. Of two files with one name, the earlier is used."""
        self._loader = ChoiceLoader([FileSystemLoader(s) if isinstance(s, Path) else DictLoader(s) for s in sources])
        self._environment = SandboxedEnvironment(
            loader=self._loader,
            undefined=StrictUndefined,
            finalize=lambda value: inert(str(value)),
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )

    def render(self, name: str, /, **values: object) -> Prompt:
        try:
            module = self._environment.get_template(f"{name}.j2").make_module(values)
        except TemplateError as error:
            raise InputError(f"prompt template {name}.j2: {error.message}") from error
        return Prompt(str(module).strip(), getattr(module, "prefill", ""))

    def table(self, name: str) -> dict[str, Any]:
        """A key that an earlier file lacks is taken from a later one."""
        merged: dict[str, Any] = {}
        for text in reversed(self._sources(f"{name}.toml")):
            try:
                merged = overlaid(merged, tomllib.loads(text))
            except tomllib.TOMLDecodeError as error:
                raise InputError(f"prompt file {name}.toml: {error}") from error
        return merged

    def names(self) -> Sequence[str]:
        return [name for name in self._loader.list_templates() if name.endswith((".j2", ".toml"))]

    def digest(self) -> str:
        return digest([(name, self._sources(name)) for name in self.names()])

    def _sources(self, name: str) -> list[str]:
        holding = (loader for loader in self._loader.loaders if name in loader.list_templates())
        return [loader.get_source(self._environment, name)[0] for loader in holding]
