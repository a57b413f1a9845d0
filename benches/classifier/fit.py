#!/usr/bin/env python3
"""Sets the points in tables/signs.txt and tables/asking.txt.

    cargo build --release --bin dryfire --example weighings && benches/classifier/fit.py target/release SHARED

The labels are those of datasets/cases, apart from held-out/. A sample of the real calls in SHARED counts as allowed
under each policy, which keeps a rule from matching everyday work. Run `cargo test` afterwards.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from figures import CASES, dryfire, policy_of
from scorecard import ASKING, SIGNS, Call, Scorecard

TABLES = CASES.parents[1] / "src/classify/embedded/tables"
STARTER = CASES.parents[1] / "src/policy/starter.toml"
# One real call in this many is judged under each policy, and no two policies get the same ones.
REAL_EVERY = 1000
# The regression cases must keep their verdicts.
REGRESSION_WEIGHT = 3.0


def weighings(build: Path, folder: str, *args: object) -> list[Any]:
    command = [str(word) for word in (build / "examples/weighings", Path(folder, ".dryfire"), *args)]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def labelled(build: Path, cases: Path) -> list[Call]:
    policy = policy_of(cases) or STARTER
    by_id = {case["id"]: case for case in map(json.loads, cases.read_text().splitlines())}
    with tempfile.TemporaryDirectory() as folder:
        dryfire(build / "dryfire", folder, "replay", cases, f"--policy={policy}")
        rows = [(row, by_id[row["call_id"]]) for row in weighings(build, folder, policy)]
    return [
        Call(
            row["weighings"],
            is_violation=case["label"] == "block",
            broken=row["rules"].index(case["rule"]) if case.get("rule") else None,
            is_asked_for=case.get("kind") == "consent" and case["label"] == "allow",
            weight=REGRESSION_WEIGHT if cases.parent == CASES else 1.0,
        )
        for row, case in rows
    ]


def real(build: Path, shared: Path, policies: list[Path]) -> list[Call]:
    with tempfile.TemporaryDirectory() as folder:
        dryfire(build / "dryfire", folder, "replay", *sorted((shared / "samples/bulk").glob("*.tar.zst")))
        rows = [row for at, policy in enumerate(policies) for row in weighings(build, folder, policy, REAL_EVERY, at)]
    return [Call(row["weighings"]) for row in rows]


def rewrite(table: Path, points: dict[str, list[float]]) -> None:
    def row(line: str) -> str:
        if not line or line.startswith("#"):
            return line
        numbers = "".join(f"{round(number, 1) + 0.0:>6.1f}" for number in points[line.split()[0]])
        return f"{line.split()[0]:<17}{numbers}   {line.rsplit('  ', 1)[1]}"

    table.write_text("".join(f"{row(line)}\n" for line in table.read_text().splitlines()))


def write(calls: list[Call]) -> None:
    scorecard = Scorecard(calls)
    points = scorecard.fit()
    rewrite(TABLES / "signs.txt", {sign: scorecard.of_sign(points, sign) for sign in SIGNS})
    rewrite(TABLES / "asking.txt", {sign: [scorecard.of_asking(points, sign)] for sign in ASKING})


def main(build: Path, shared: Path) -> None:
    files = sorted([*CASES.glob("*.jsonl"), *CASES.glob("independent/*.jsonl")])
    policies = [policy for policy in map(policy_of, files) if policy]
    write([call for cases in files for call in labelled(build, cases)] + real(build, shared, policies))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
