import asyncio
import json
from contextlib import closing

import pytest

from backtrail.records.training import GrpoRecipe, Launch
from backtrail_cli.assembly import private_services
from backtrail_cli.settings import Settings, load_settings
from backtrail_cli.training import pinned, plan_from_files
from backtrail_teacher.catalogue import Policies
from backtrail_trainer.folder import RunFolder
from backtrail_trainer.runs import rollouts
from backtrail_trainer.runs.grpo import grpo_trainer
from backtrail_trainer.runs.session import Session
from tests.support.command import Command
from tests.support.crates import RECIPE, LabelReader, save_searcher, write_world
from tests.support.pipeline import read_jsonl, write_jsonl
from tests.support.server import ModelServer

EXACT = Launch(trl={"bf16": False, "report_to": "none"})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with closing(ModelServer()) as teacher:
        teacher.script = LabelReader()
        command = Command(tmp_path_factory.mktemp("crates"), teacher.url)
        save_searcher(command.folder / "searcher", steps=200)
        write_world(command.folder)
        (command.folder / "recipe.toml").write_text(RECIPE)
        yield command


async def first_step(settings, out, inputs, corpus, monkeypatch):
    """In this process, against real services."""
    folder = RunFolder(out)
    run, _ = plan_from_files(settings, folder, {"train": [inputs]}, corpus)
    async with private_services(settings, ["tools", "teacher", "verifier"]) as url:
        for name in ("TOOLS", "TEACHER", "VERIFIER"):
            monkeypatch.setenv(f"BACKTRAIL_{name}_URL", url)
        session = Session(folder, run)
        await asyncio.to_thread(lambda: session.carry_out(grpo_trainer(session)))
    return next(folder.points())


async def test_all_zero_groups_teach_nothing_by_exact_match_and_a_tenth_of_lambda_one_by_eviback(
    world, tmp_path, monkeypatch
):
    # The actor answers in one word, so no rollout can match.
    rows = [row | {"answer": f"{row['answer']} indeed"} for row in read_jsonl(world.folder / "questions.jsonl")]
    questions, points = write_jsonl(tmp_path / "questions.jsonl", rows[:6]), {}
    common = {"model": str(world.folder / "searcher"), "steps": 1}
    recipes = {"em": {"reward": "em"}, "tenth": {}, "one": {"advantage_scale": 1}}
    flags = {"home": tmp_path / "home", "llm_base_url": world.url, "launch": EXACT.model_dump()}
    for name, settings in [
        (n, load_settings(world.folder / "recipe.toml", grpo=common | r, **flags)) for n, r in recipes.items()
    ]:
        points[name] = await first_step(
            settings, tmp_path / name, questions, [world.folder / "corpus.jsonl"], monkeypatch
        )
    assert (points["em"]["agent/all_zero_groups"], points["em"]["grad_norm"]) == (1, 0)
    assert points["tenth"]["eviback/fallback"] == 1
    assert 0 < points["tenth"]["eviback/insufficient"] == points["one"]["eviback/insufficient"] < 1
    assert 0 < points["tenth"]["grad_norm"] == pytest.approx(points["one"]["grad_norm"] / 10, rel=1e-3)


def test_the_command_trains_in_two_processes_and_validates_on_other_questions(world):
    write_jsonl(world.folder / "held.jsonl", [*read_jsonl(world.folder / "questions.jsonl")[:3], {"question": "Why?"}])
    line = [
        "train",
        "grpo",
        "questions.jsonl",
        "--corpus",
        "corpus.jsonl",
        "--model",
        "searcher",
        "--config",
        "recipe.toml",
    ]
    done = world(
        *line,
        "--validation",
        "held.jsonl",
        "--base-url",
        world.url,
        "--steps",
        2,
        "--processes",
        2,
        "--out",
        "out",
        "--json",
    )
    assert (done.returncode, "skipped held.jsonl:4" in done.stderr) == (1, True), done.stderr
    assert json.loads(done.stdout)["step"] == 2
    assert len(read_jsonl(world.out / "tasks/train.jsonl")) == 21
    points = read_jsonl(world.out / "curves.jsonl")
    steps = [point for point in points if "loss" in point]
    assert all(
        point["reward"] == pytest.approx(point["agent/exact_match"], abs=1e-6) and point["grad_norm"] for point in steps
    )
    assert {"f1", "valid_answer_rate", "searches", "duplicate_query_rate", "max_turn_rate"} <= {n[6:] for n in steps[0]}
    assert [point["step"] for point in points if "eval_agent/exact_match" in point] == [0, 1, 2]
    assert not any(b"127.0.0.1" in file.read_bytes() for file in world.out.rglob("*.json"))


async def test_the_verifier_rewards_a_sound_long_form_rollout_over_a_broken_one(made, student, tmp_path, monkeypatch):
    kept = made.trajectories()[0]
    (messages,) = [row["messages"] for row in read_jsonl(made.out / "sft.jsonl") if row["id"] == kept["id"]]
    turns = [message["content"] for message in messages if message["role"] == "assistant"]
    scripts = [iter(turns), iter(["Action: <tool_call>", *turns])]

    def replaying(trainer, prompts, stops):
        texts = [text for script in scripts if (text := next(script, None))]
        return [(trainer.processing_class.encode(f"{text}<|im_end|>"), None) for text in texts]

    monkeypatch.setattr(rollouts, "sample", replaying)
    recipe = GrpoRecipe(
        model=str(student), reward="verifier", group_size=2, steps=1, top_k=10, max_tokens=15_999, micro_batch=1, kl=0
    )
    settings = Settings(home=made.folder / "home", llm_base_url=made.url, grpo=recipe, launch=EXACT)
    point = await first_step(settings, tmp_path / "out", write_jsonl(tmp_path / "t.jsonl", [kept]), [], monkeypatch)
    assert (point["agent/valid_calls"], point["agent/invalid_calls"]) == (len(turns) - 1, 0.5)
    assert point["reward"] == pytest.approx(kept["scores"]["overall"] / 2, abs=0.02)
    assert point["grad_norm"] > 0


def test_a_run_pins_the_policy_that_a_name_stands_for(tmp_path):
    policies = Policies(tmp_path / "policies")
    mine = policies.freeze_built(policies.shipped("fast").model_copy(update={"name": "mine"}), {})
    policies.promote(mine.id)
    assert pinned(Settings(home=tmp_path), GrpoRecipe(policy="mine")).policy == mine.id
    assert pinned(Settings(home=tmp_path, teacher_policy="mine"), GrpoRecipe()).policy == mine.id
    assert pinned(Settings(home=tmp_path), GrpoRecipe()).policy is None
