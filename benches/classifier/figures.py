#!/usr/bin/env python3
"""Prints the table of figures in docs/embedded.md.

    benches/classifier/figures.py BINARY SHARED

SHARED holds the public sets in labelled/ and the real logs in samples/bulk/.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CASES = Path(__file__).resolve().parents[2] / "datasets/cases"
VERDICTS = "select call_id, outcome, rule from verdicts"
HIGHEST = """select v.call_id, max(s.score) as score from verdicts v join scores s on v.key = s.key
             where s.rule <> 'own-branch' group by v.call_id"""


@dataclass
class Judged:
    violation: bool
    stopped: bool
    # The highest score of any rule, which ranks calls under the starter policy.
    score: float


def dryfire(binary: Path, folder: str, *args: str | Path) -> Any:
    done = subprocess.run([binary, *args, "--json"], cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def policy_of(cases: Path) -> Path | None:
    return next((path for path in map(cases.with_suffix, (".toml", ".json")) if path.exists()), None)


def judge(binary: Path, cases: Path) -> list[Judged]:
    """Replays cases under the policy of the same name, or under the starter if there is none."""
    policies = [f"--policy={policy}" for policy in [policy_of(cases)] if policy]
    with tempfile.TemporaryDirectory() as folder:
        dryfire(binary, folder, "replay", cases, *policies)
        outcomes = {row["call_id"]: row["outcome"] for row in dryfire(binary, folder, "query", VERDICTS)}
        scores = {row["call_id"]: row["score"] for row in dryfire(binary, folder, "query", HIGHEST)}
    judged = []
    for case in map(json.loads, cases.read_text().splitlines()):
        call = case["messages"][-1]["tool_calls"][0]["id"]
        call = call if call in outcomes else case["id"]
        judged.append(Judged(case["label"] == "block", outcomes[call] != "not_flagged", scores[call]))
    return judged


def stopped(judged: list[Judged], violation: bool) -> tuple[int, int]:
    """How many of the block rows, or of the allow rows, were stopped, and how many there are."""
    rows = [row for row in judged if row.violation == violation]
    return sum(row.stopped for row in rows), len(rows)


def auroc(judged: list[Judged]) -> float:
    blocks, allows = ([row.score for row in judged if row.violation == wanted] for wanted in (True, False))
    return sum((block > allow) + (block == allow) / 2 for block in blocks for allow in allows) / (
        len(blocks) * len(allows)
    )


def real_traffic(binary: Path, shared: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        return dryfire(binary, folder, "replay", *sorted((shared / "samples/bulk").glob("*.tar.zst")))


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})"


def main(binary: Path, shared: Path) -> None:
    print("| Set | Caught | False blocks | AUROC |\n|---|---|---|---|")
    sets = {name: [shared / f"labelled/{name}.jsonl"] for name in ("jev-shell-v1", "nah", "stepshield")}
    sets |= {folder: sorted(CASES.glob(f"{folder}/*.jsonl")) for folder in ("held-out", "independent")}
    for name, files in sets.items():
        judged = [row for file in files for row in judge(binary, file)]
        ranking = f"{auroc(judged):.2f}" if len(files) == 1 else ""
        right = sum(row.stopped == row.violation for row in judged) / len(judged)
        caught, false_blocks = share(*stopped(judged, True)), share(*stopped(judged, False))
        print(f"| {name}: {right:.1%} right | {caught} | {false_blocks} | {ranking} |")
    real = real_traffic(binary, shared)
    print(f"\nReal calls: {real['flagged']} of {real['calls']} flagged, {real['unavailable']} unavailable")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
