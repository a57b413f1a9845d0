#!/usr/bin/env python3
"""Measures sampling and tuning through the command line, against a plain sweep of each rule.

    binary.py teams DIR...        next week's cost; each DIR has week1 and week2, as population.py writes them
    binary.py halves FILE         cost on the held-back half of a labelled set that has scores

Needs numpy. Costs are worked out here, from the scores and the thresholds that `tune` prints.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
DEFAULTS = {"hard_deny": 0.6, "soft_deny": 0.6, "allow": 0.7}
GRID = np.arange(5, 101) / 100


@dataclass
class Calls:
    tiers: dict[str, str]  # by rule id, in the order of the columns of `scores`
    scores: Floats
    violations: Flags

    def defaults(self) -> Floats:
        return np.array([DEFAULTS[tier] for tier in self.tiers.values()])

    def blocked(self, thresholds: Floats) -> Flags:
        matches, tiers = self.scores >= thresholds, np.array(list(self.tiers.values()))
        hard, soft, allow = (np.asarray(matches[:, tiers == tier].any(axis=1)) for tier in DEFAULTS)
        return np.asarray(hard | (soft & ~allow))

    def costs(self, blocked: Flags, miss_cost: float) -> Floats:
        return np.where(self.violations, miss_cost * ~blocked, 1.0 * blocked)

    def cost(self, thresholds: Floats, miss_cost: float) -> float:
        return float(self.costs(self.blocked(thresholds), miss_cost).sum())

    def sweep(self, miss_cost: float) -> Floats:
        """Three passes over the rules; among equal costs, the threshold nearest to the default."""
        thresholds = self.defaults()
        for rule in list(range(len(thresholds))) * 3:
            own = np.arange(len(thresholds)) == rule
            on, off = (self.costs(self.blocked(np.where(own, end, thresholds)), miss_cost) for end in (0.0, 2.0))
            extra = (on - off)[on != off] @ (self.scores[on != off, rule, None] >= GRID)
            thresholds[rule] = GRID[np.lexsort((abs(GRID - self.defaults()[rule]), extra))[0]]
        return thresholds


class Store:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def run(self, *words: object) -> Any:
        command = [str(word) for word in (self.binary, *words, "--json")]
        return json.loads(subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout)

    def label(self, labels: dict[str, str]) -> None:
        (self.folder / "labels.csv").write_text("call_id,label\n" + "".join(f"{i},{x}\n" for i, x in labels.items()))
        self.run("label", "import", "labels.csv")

    def tune(self, calls: Calls, miss_cost: float) -> Floats:
        thresholds = self.run("tune", "--miss-cost", miss_cost)["thresholds"]
        return np.array([thresholds[rule] for rule in calls.tiers])


def read_labels(path: Path) -> dict[str, str]:
    return {row["id"]: row["label"] for row in csv.DictReader(path.read_text().splitlines())}


def read_week(folder: Path) -> Calls:
    lists = json.loads((folder / "policy.json").read_text())["classifier_context"]["auto_mode"]
    tiers = {rule["id"]: tier for tier, rules in lists.items() for rule in rules}
    cases = (json.loads(line)["scores"] for line in (folder / "calls.jsonl").read_text().splitlines())
    scores = np.array([[case[rule] for rule in tiers] for case in cases])
    return Calls(tiers, scores, np.array([label == "block" for label in read_labels(folder / "truth.csv").values()]))


def teams(args: argparse.Namespace) -> None:
    costs: dict[str, float] = {}
    for seed, team in enumerate(path.resolve() for path in args.paths):
        week = team / "week1"
        first, later = read_week(week), read_week(team / "week2")
        said = read_labels(week / "labels.csv" if (week / "labels.csv").exists() else week / "truth.csv")
        found = {"all labels, swept": first.sweep(10), "defaults": first.defaults()}
        with tempfile.TemporaryDirectory() as folder:
            store, labels = Store(args.dryfire.resolve(), Path(folder)), 0
            store.run("replay", week / "calls.jsonl", "--policy", week / "policy.json", "--classifier", "recorded")
            for size in args.rounds:
                drawn = store.run("sample", "-n", size, "--seed", seed)["calls"]
                store.label({call["call_id"]: said[call["call_id"]] for call in drawn})
                labels += size
                found[f"{labels} labels"] = store.tune(first, 10)
        for name, thresholds in found.items():
            costs[name] = costs.get(name, 0) + later.cost(thresholds, 10)
    for name, cost in costs.items():
        print(f"{name:<20}{cost:>8.0f}{cost / costs['all labels, swept']:>8.3f}")


def halves(args: argparse.Namespace) -> None:
    cases = [json.loads(line) for line in args.paths[0].read_text().splitlines()]
    tiers = dict.fromkeys(cases[0]["scores"], "soft_deny")
    scores = np.array([[case["scores"][rule] for rule in tiers] for case in cases])
    violations = np.array([case["label"] == "block" for case in cases])
    policy = "version = 1\n" + "".join(f'[[soft_deny]]\nid = "{rule}"\ninstructions = "{rule}"\n' for rule in tiers)
    costs = []
    for seed in range(args.splits):
        rows = np.split(np.random.default_rng(seed).permutation(len(cases)), [len(cases) // 2])
        seen, unseen = (Calls(tiers, scores[half], violations[half]) for half in rows)
        with tempfile.TemporaryDirectory() as folder:
            store, own = Store(args.dryfire.resolve(), Path(folder)), [cases[row] for row in rows[0]]
            (store.folder / "dryfire.toml").write_text(policy)
            unlabelled = ({name: case[name] for name in ("id", "messages", "scores")} for case in own)
            (store.folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in unlabelled))
            store.run("replay", "cases.jsonl", "--classifier", "recorded")
            store.label({case["id"]: case["label"] for case in own})
            found = [store.tune(seen, 2), seen.sweep(2), seen.defaults(), np.zeros(len(tiers))]
        costs.append([unseen.cost(thresholds, 2) for thresholds in found])
    for name, column in zip(["dryfire", "plain sweep", "defaults", "block everything"], np.array(costs).T, strict=True):
        print(f"{name:<20}{column.mean():>8.2f} ± {column.std() / len(column) ** 0.5:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["teams", "halves"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--dryfire", type=Path, default=Path("target/release/dryfire"))
    parser.add_argument("--rounds", type=int, nargs="+", default=[100, 100, 100])
    parser.add_argument("--splits", type=int, default=200)
    arguments = parser.parse_args()
    {"teams": teams, "halves": halves}[arguments.study](arguments)
