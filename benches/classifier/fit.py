#!/usr/bin/env python3
"""Trains the embedded classifier's networks, and writes them to src/classify/embedded/tables/network.

    pip install torch transformers && benches/classifier/fit.py SHARED [vectors] [tagger] [matcher]

Each stage builds the crate first, since its inputs depend on the stage before. The labels are those of
datasets/training and of datasets/cases, apart from held-out/. A sample of the real calls in SHARED counts as allowed
under some policies, which keeps a rule from matching everyday work. Run `cargo test` and figures.py afterwards.
The matcher takes about half an hour on two cores. The crate must run with its old weights, so if a layer gains inputs,
first add rows of zeros to it in matcher.json.
"""

import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import objective
import tagger
import torch
import vectors
import written
from batch import Batch
from figures import CASES, dryfire, policy_of
from layers import Network

ROOT = CASES.parents[1]
BUILD, TABLES = ROOT / "target/release", ROOT / "src/classify/embedded/tables"
VECTORS = TABLES / "network/vectors.bin"
# One policy in five is given one real call in 1,200.
REAL_POLICIES, REAL_EVERY = 5, 1200


def weighings(*args: object, lines: list[str] | None = None) -> list[Any]:
    command = [str(word) for word in (BUILD / "examples/weighings", *args)]
    printed = subprocess.check_output(command, input="\n".join(lines or []).encode())
    return [json.loads(line) for line in printed.splitlines()]


def replayed(cases: Path, policy: Path) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        dryfire(BUILD / "dryfire", folder, "replay", cases)
        return weighings(Path(folder, ".dryfire"), policy)


def calls_of(cases: Path, real_store: Path, turn: int) -> tuple[Any, list[tuple[Any, Any]]]:
    policy = policy_of(cases) or ROOT / "src/policy/starter.toml"
    must = {"must": True} if cases.parent == CASES else {}
    by_id = {case["id"]: case | must for case in map(json.loads, cases.read_text().splitlines())}
    head, *rows = replayed(cases, policy)
    first, skipped = divmod(turn, REAL_POLICIES)
    real = [] if skipped else weighings(real_store, policy, REAL_EVERY, first % REAL_EVERY)[1:]
    return head, [(row["weighing"], by_id[row["call_id"]]) for row in rows] + [(row["weighing"], {}) for row in real]


def save(name: str, network: Network) -> None:
    (TABLES / f"network/{name}.json").write_text(json.dumps(network.stored(), separators=(",", ":")) + "\n")
    held = b"".join(file.read_bytes() for file in sorted(TABLES.glob("network/*")) if file.suffix != ".txt")
    (TABLES / "network/version.txt").write_text(f"{hashlib.sha256(held).hexdigest()}\n")


def fit_vectors() -> None:
    documents = [block for file in written.TRAINING.glob("cases/*.txt") for block in file.read_text().split("\n# ")]
    tables = "".join((TABLES / name).read_text() for name in ("lexicon.txt", "glosses.txt"))
    vectors.write(
        VECTORS, documents, tables, lambda words: [line[0][1][0].split()[1] for line in weighings(lines=words)]
    )


def fit_tagger() -> None:
    lines, marks = zip(*written.marked_lines(), strict=True)
    save(
        "tagger", tagger.trained(list(zip(weighings(lines=list(lines)), marks, strict=True)), vectors.Vectors(VECTORS))
    )


def fit_matcher(shared: Path) -> None:
    known = vectors.Vectors(VECTORS)
    with tempfile.TemporaryDirectory() as folder:
        dryfire(BUILD / "dryfire", folder, "replay", *sorted((shared / "samples/bulk").glob("*.tar.zst")))
        files = sorted([*CASES.glob("*.jsonl"), *CASES.glob("independent/*.jsonl")])
        files += [policy.save(Path(folder)) for policy in written.policies()]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            weighed = pool.map(lambda turn: calls_of(files[turn], Path(folder, ".dryfire"), turn), range(len(files)))
            batches = [Batch(head, calls, known) for head, calls in weighed]
    save("matcher", objective.trained([batch for batch in batches if len(batch.passage)], known))


def main(shared: Path, wanted: list[str]) -> None:
    stages: dict[str, Callable[[], None]] = {
        "vectors": fit_vectors,
        "tagger": fit_tagger,
        "matcher": lambda: fit_matcher(shared),
    }
    for stage in wanted or stages:
        subprocess.run(["cargo", "build", "--release", "--bin=dryfire", "--example=weighings"], cwd=ROOT, check=True)
        random.seed(0)
        # A process that has started threads cannot safely fork.
        torch.set_num_threads(1)
        torch.manual_seed(0)
        stages[stage]()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
