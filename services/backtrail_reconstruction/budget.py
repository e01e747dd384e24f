"""Sharing out an episode's steps and context, so that the outline and the draft always fit."""

from dataclasses import dataclass

from backtrail.agent.execution import View
from backtrail.agent.transcript import Transcript
from backtrail.errors import InputError
from backtrail.records.options import ReconstructionSettings
from backtrail.records.trajectory import Action

MIN_CONTEXT_TOKENS = 4096
MAX_SAMPLE_TOKENS = 32_768
"""Longer samples are dropped from training, so none is made."""
_SOURCE_TOKENS = 120
"""What one more source adds to the outline and the draft."""
_CLOSING_TOKENS = 450
"""The last instruction, the outline's frame, headings and the notes not yet placed."""
_COMPARISON_TOKENS = 220


@dataclass(frozen=True)
class Budget:
    transcript: Transcript
    settings: ReconstructionSettings
    context_tokens: int

    @staticmethod
    def check(context_tokens: int) -> None:
        if context_tokens < MIN_CONTEXT_TOKENS:
            raise InputError(
                f"the model's context is {context_tokens} tokens; at least {MIN_CONTEXT_TOKENS} are needed"
            )

    @property
    def view(self) -> View:
        return View(self.settings.hits, self.context_tokens)

    @property
    def tokens_left(self) -> int:
        return min(self.context_tokens, MAX_SAMPLE_TOKENS) - self.transcript.tokens

    @property
    def research_tokens(self) -> int:
        """What is left once the share of the outline and the draft is set aside."""
        return self.tokens_left - _CLOSING_TOKENS - _SOURCE_TOKENS * (len(self.transcript.opened) + 1)

    @property
    def research_steps(self) -> int:
        return self.settings.max_steps - len(self.transcript.steps) - 2

    def left(self, action: Action) -> int:
        most = self.settings.max_searches if action == Action.SEARCH else self.settings.max_opens
        return most - sum(step.action == action for step in self.transcript.steps)

    def opens(self, searches_to_come: int, comparisons_to_come: int) -> int:
        """How many more documents fit, if that many searches and comparisons are still to be made."""
        search_tokens = 60 + self.settings.hits * (75 if self.view.snippets else 42)
        tokens = self.research_tokens - searches_to_come * search_tokens - comparisons_to_come * _COMPARISON_TOKENS
        open_tokens = 130 + self.view.open_characters // 5 + _SOURCE_TOKENS
        steps = self.research_steps - searches_to_come - comparisons_to_come
        return max(0, min(self.left(Action.OPEN), steps, tokens // open_tokens))
