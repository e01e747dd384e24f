"""Learning with and without EviBack's backoff, in a made-up world, through `backtrail train grpo`.

python -m benchmarks.backoff FOLDER [STEPS]

The actor is a tiny model. The teacher's model is scripted: it reads the supporting-passage labels, and is never wrong.
It writes FOLDER/backoff.svg.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path
from statistics import fmean

from tests.support.command import Command
from tests.support.crates import RECIPE, LabelReader, save_searcher, write_world
from tests.support.pipeline import read_jsonl
from tests.support.server import ModelServer

SEEDS, WINDOW = (0, 1, 2), 10
REWARDS = {"em": ("exact match alone", "#a04a00"), "eviback": ("with backoff", "#17703a")}


def plot(curves: dict[tuple[str, int], list[float]], steps: int) -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 330" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20">Exact match of training rollouts, over {WINDOW} steps. One line for each seed.</text>',
    ]
    for percent in range(0, 101, 25):
        y, x = 290 - 2.4 * percent, 50 + 5.2 * percent
        parts.append(
            f'<path d="M50 {y}H570" stroke="#d9dee4"/><text x="44" y="{y + 4}" text-anchor="end">{percent}%</text>'
        )
        parts.append(
            f'<text x="{x}" y="310" text-anchor="middle">{"step " * (not percent)}{steps * percent // 100}</text>'
        )
    for at, (name, colour) in enumerate(REWARDS.values()):
        parts.append(f'<text x="{50 + 160 * at}" y="40" fill="{colour}">● {name}</text>')
    for (reward, _), curve in curves.items():
        means = ((end, fmean(curve[end - WINDOW : end])) for end in range(WINDOW, steps + 1))
        points = " ".join(f"{50 + 520 * end / steps:.0f},{290 - 240 * mean:.1f}" for end, mean in means)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{REWARDS[reward][1]}" stroke-width="1.5"/>')
    return "\n".join([*parts, "</svg>\n"])


def main(folder: Path, steps: int) -> None:
    folder.mkdir(exist_ok=True)
    corpus, questions = write_world(folder)
    save_searcher(folder / "searcher")
    recipe = f"{RECIPE}questions_per_step = 8\nlearning_rate = 1e-4\nkl = 0\n[launch.trl]\nbf16 = false\n"
    (folder / "recipe.toml").write_text(recipe)
    with closing(ModelServer()) as teacher:
        teacher.script = LabelReader()
        command = Command(folder, teacher.url)
        command("index", corpus, "--name", "crates")

        def train(run: tuple[str, int]) -> list[float]:
            out = folder / "-".join(map(str, run))
            line = ["train", "grpo", questions, "--corpus", "crates", "--model", "searcher", "--config", "recipe.toml"]
            line += ["--base-url", teacher.url, "--reward", run[0], "--seed", run[1], "--steps", steps, "--out", out]
            done = command(*line, timeout=3600, OMP_NUM_THREADS="1")
            assert done.returncode == 0, done.stderr
            points = read_jsonl(out / "curves.jsonl")
            curve = [point["agent/exact_match"] for point in points]
            zero = [point.get("agent/all_zero_groups", point.get("eviback/fallback")) for point in points]
            result = {"reward": run[0], "seed": run[1], "all-zero groups at first": fmean(zero[:WINDOW])}
            result |= {"first": fmean(curve[:WINDOW]), "mean": fmean(curve), "last": fmean(curve[-WINDOW:])}
            result["steps to 50%"] = next(
                (n for n in range(WINDOW, steps + 1) if fmean(curve[n - WINDOW : n]) >= 0.5), None
            )
            print(json.dumps(result), flush=True)
            return curve

        runs = list(product(REWARDS, SEEDS))
        with ThreadPoolExecutor(2) as pool:
            (folder / "backoff.svg").write_text(plot(dict(zip(runs, pool.map(train, runs), strict=True)), steps))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int([*sys.argv, 160][2]))
