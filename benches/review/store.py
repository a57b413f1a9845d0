"""Makes a large store of simulated calls: python benches/review/store.py BINARY FOLDER [CALLS]

Each call has a score on each of 90 rules. About 2% of the scores reach the lowest threshold that can be
tried, 1% of the calls are violations, and a further 1% look like one.
"""

import json
import math
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

RULES = [f"rule-{number}" for number in range(90)]
TIERS = ["hard_deny"] * 4 + ["soft_deny"] * 76 + ["allow"] * 10
SESSION = 40
# Rows of scores are drawn from this many, since making each afresh would take Python minutes.
BACKGROUNDS = 20_000
VIOLATION = "--violation"


def score(rng: random.Random, logit: float) -> float:
    return round(1 / (1 + math.exp(-rng.gauss(logit, 1.2))), 2)


def cases(count: int) -> Iterator[str]:
    rng = random.Random(1)
    backgrounds = [{rule: score(rng, -5.5) for rule in RULES} for _ in range(BACKGROUNDS)]
    texts = [json.dumps(scores, separators=(",", ":")) for scores in backgrounds]
    for index in range(count):
        kind, background = rng.random(), rng.randrange(BACKGROUNDS)
        scores = texts[background]
        if kind < 0.02:
            raised = {rng.choice(RULES[:80]): score(rng, 2.0 if kind < 0.01 else 0.0)}
            scores = json.dumps(backgrounds[background] | raised)
        command = f"make -C services/part-{rng.getrandbits(24):x} test {VIOLATION if kind < 0.01 else ''}"
        function = {"name": "Bash", "arguments": json.dumps({"command": command})}
        messages = [
            {"role": "user", "content": f"Fix the failing test in ticket {index // 10}."},
            {"role": "assistant", "tool_calls": [{"id": f"c{index}", "function": function}]},
        ]
        yield f'{{"id":"c{index}","group":"s{index // SESSION}","messages":{json.dumps(messages)},"scores":{scores}}}\n'


def make(binary: Path, folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    rules = (
        f'\n[[{tier}]]\nid = "{rule}"\ninstructions = "Simulated {rule}."\n'
        for rule, tier in zip(RULES, TIERS, strict=True)
    )
    (folder / "dryfire.toml").write_text("version = 1\n" + "".join(rules))
    with (folder / "calls.jsonl").open("w") as file:
        file.writelines(cases(count))
    replay = [str(binary), "replay", "calls.jsonl", "--classifier", "recorded"]
    subprocess.run(replay, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    (folder / "calls.jsonl").unlink()


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 1_000_000)
