"""Times `tune` beside Optuna, and DuckDB's what-if: tuning_peers_speed.py BINARY SHARED FOLDER"""

import csv
import importlib
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np

TEAM = 201


def median_seconds(work: Callable[[], object], runs: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(runs))


def tune_seconds(binary: Path, folder: Path) -> float:
    def dryfire(*words: str) -> bytes:
        return subprocess.check_output([binary, *words, "--json"], cwd=folder)

    shutil.rmtree(folder / ".dryfire", ignore_errors=True)
    dryfire("replay", "calls.jsonl", "--policy", "policy.json", "--classifier", "recorded")
    truth = {row["id"]: row["label"] for row in csv.DictReader((folder / "truth.csv").open())}
    for _ in range(3):
        drawn = json.loads(dryfire("sample", "-n", "100"))["calls"]
        rows = "".join(f"{call['key']},{truth[call['call_id']]}\n" for call in drawn)
        (folder / "labels.csv").write_text("key,label\n" + rows)
        dryfire("label", "import", "labels.csv")
    return median_seconds(lambda: dryfire("tune"), 9)


def what_if_seconds() -> float:
    """Counts the blocks among 1,000,000 calls by 90 rules, held in memory."""
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(
        f"CREATE TABLE s AS SELECT {', '.join(f'pow(random(), 400)::FLOAT r{n}' for n in range(90))} FROM range(1000000)"
    )
    hard, soft, allow = (" OR ".join(f"r{n} >= 0.6" for n in tier) for tier in (range(2), range(2, 87), range(87, 90)))
    count = f"SELECT count(*) FROM s WHERE {hard} OR (({soft}) AND NOT ({allow}))"
    return median_seconds(lambda: duckdb.execute(count).fetchall(), 9)


def main() -> None:
    binary, shared, folder = (Path(word).resolve() for word in sys.argv[1:])
    sys.path.append(str(shared / "tools"))
    population, peers = importlib.import_module("population"), importlib.import_module("tuning_peers")
    population.write(folder, TEAM, 1, 50_000, 12, 0.01)
    print(f"dryfire tune, 50,000 calls and 300 labels: {tune_seconds(binary, folder):.3f} s")
    scores, violations = peers.week(TEAM, 1)
    rows, weights = peers.stratified(scores, np.random.default_rng(TEAM))
    optuna = median_seconds(lambda: peers.optuna_search(scores[rows], violations[rows], weights, TEAM), 3)
    print(f"Optuna, 300 trials on 300 labels: {optuna:.2f} s")
    print(f"DuckDB {duckdb.__version__}, one what-if: {1000 * what_if_seconds():.0f} ms")


if __name__ == "__main__":
    main()
