"""An actor behind the model client."""

from collections.abc import Sequence
from dataclasses import dataclass

from backtrail.agent.loop import Play, Task
from backtrail.errors import ContextOverflowError
from backtrail.llm.model import Model, together
from backtrail.llm.request import Message, Request


@dataclass(frozen=True)
class ChatActor:
    model: Model
    turn_tokens: int
    temperature: float = 0.0
    seed: int = 0

    async def speak(self, plays: Sequence[Play[Task]]) -> list[str | None]:
        return await together(map(self._turn, plays))

    async def _turn(self, play: Play[Task]) -> str | None:
        messages, own = list(play.task.opening), ""
        for turn, feedback in zip(play.turns, play.feedback, strict=True):
            own += turn + feedback.text * feedback.inline
            if not feedback.inline:
                messages += [Message(role="assistant", content=own), Message(role="user", content=feedback.text)]
                own = ""
        request = Request(
            messages=tuple(messages),
            prefill=own,
            max_tokens=self.turn_tokens,
            temperature=self.temperature,
            seed=self.seed,
            stop=play.task.stops,
        )
        try:
            choice = await self.model.sample("act", request)
        except ContextOverflowError:
            return None
        # A server leaves out the tag that it stopped at, which is the one that closes the last to be opened.
        at, tag = max(((choice.text.rfind(stop.replace("/", "")), stop) for stop in request.stop), default=(-1, ""))
        return choice.text + tag if at >= 0 and choice.finish == "stop" else choice.text
