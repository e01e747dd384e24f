"""What Backtrail asks of a model server, as checks that can be run against any backend."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from pydantic import ValidationError

from backtrail.errors import BacktrailError, ContextOverflowError
from backtrail.llm import shapes
from backtrail.llm.prompts import Prompt
from backtrail.llm.request import Backend, Choice, Request, TransientError

_COUNT = "Count from one to twenty in words, with commas."


@dataclass(frozen=True)
class Clause:
    name: str
    check: Callable[[Backend], Awaitable[bool]]
    remedy: str
    required: bool = False
    """Without it, results are wrong or there are none. Without any other, work costs more or is coarser."""


async def _ask(backend: Backend, text: str, prefill: str = "", **options: object) -> Choice:
    return (await backend.complete(Request.of(Prompt(text, prefill), **options))).choices[0]


async def _answers(backend: Backend) -> bool:
    choice = await _ask(backend, "Reply with the one word: hello", max_tokens=200)
    return bool(choice.text.strip())


async def _marks_cut_replies(backend: Backend) -> bool:
    return (await _ask(backend, _COUNT, max_tokens=2)).finish == "length"


async def _continues_and_stops(backend: Backend) -> bool:
    choice = await _ask(backend, _COUNT, "one, two, three,", max_tokens=24, stop=(",",))
    return (choice.text.strip().lower(), choice.finish) == ("four", "stop")


async def _obeys_schemas(backend: Backend) -> bool:
    # The prompt does not mention the shape, so only a server that enforces it can pass.
    shape = shapes.shape("Probe", zq=shapes.one_of(("vx7", "kw2")))
    choice = await _ask(backend, "Say hello.", max_tokens=64, json_schema=shape.model_json_schema())
    try:
        return bool(shape.model_validate_json(choice.text))
    except ValidationError:
        return False


async def _gives_logprobs(backend: Backend) -> bool:
    top = (await _ask(backend, "Is water wet? Answer yes or no.", max_tokens=1, top_logprobs=10)).first_token
    return len(top) > 1 and all(logprob <= 1e-6 for _, logprob in top)


async def _gives_samples(backend: Backend) -> bool:
    request = Request.of(Prompt("Name a colour."), max_tokens=4, samples=3, temperature=1.0)
    return backend.info.max_samples > 1 and len((await backend.complete(request)).choices) == 3


async def _counts_tokens(backend: Backend) -> bool:
    usage = (await backend.complete(Request.of(Prompt(_COUNT), max_tokens=2))).usage
    return usage.prompt_tokens > 5 and 0 < usage.completion_tokens <= 2


async def _reuses_prefixes(backend: Backend) -> bool:
    shared = "The river runs past the mill and under the bridge. " * 30
    for question in ("What runs?", "Where to?"):
        reply = await backend.complete(Request.of(Prompt(shared + question), max_tokens=1))
    return reply.usage.cached_tokens > 0


async def _refuses_long_prompts(backend: Backend) -> bool:
    try:
        await _ask(backend, "a b " * backend.info.context_tokens, max_tokens=1)
    except ContextOverflowError:
        return True
    return False


CLAUSES = (
    Clause("replies", _answers, "turn the model's thinking off on the server, and check its chat template", True),
    Clause("cut-off replies are marked", _marks_cut_replies, "use a server that reports finish_reason 'length'", True),
    Clause(
        "first words and stop strings",
        _continues_and_stops,
        "a small model needs a server that continues a reply: vLLM, SGLang or llama-server",
    ),
    Clause("JSON schemas", _obeys_schemas, "turn on structured outputs; without them more calls are repeated"),
    Clause("logprobs", _gives_logprobs, "allow 10 top_logprobs; without them each verdict is a bare yes or no"),
    Clause("several samples a request", _gives_samples, "use vLLM or SGLang; here each sample pays for its prompt"),
    Clause("token counts", _counts_tokens, "usage and cost will be wrong until the server reports usage"),
    Clause(
        "cached prefixes",
        _reuses_prefixes,
        "start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report",
    ),
    Clause(
        "over-long prompts are refused",
        _refuses_long_prompts,
        "turn off any truncation of prompts, and set BACKTRAIL_LLM_CONTEXT_TOKENS to the server's real context",
    ),
)


async def breaches(backend: Backend) -> AsyncIterator[tuple[Clause, str | None]]:
    """Each clause, with None if it holds and otherwise what went wrong."""
    for clause in CLAUSES:
        try:
            yield clause, None if await clause.check(backend) else "not supported"
        except (BacktrailError, TransientError) as error:
            yield clause, str(error)
