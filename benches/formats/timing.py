"""Times `replay` beside DuckDB. Each figure is the least of several runs, in which the two take turns."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

RUNS = 7
HEADER = (
    "| Format | MB | Calls | dryfire, wall s | DuckDB, wall s | Ratio | dryfire, CPU s | DuckDB, CPU s | Ratio |\n"
    "|---|---:|---:|---:|---:|---:|---:|---:|---:|"
)
DUCKDB = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall()[0][0])"


@dataclass
class Program:
    command: list[str]
    wall: float = float("inf")
    cpu: float = float("inf")
    output: str = ""

    def run(self) -> None:
        start = time.perf_counter()
        with subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True) as process:
            self.output = process.stdout.read() if process.stdout else ""
            usage = os.wait4(process.pid, 0)[2]
        self.wall = min(self.wall, time.perf_counter() - start)
        self.cpu = min(self.cpu, usage.ru_utime + usage.ru_stime)


def empty(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def compare(name: str, binary: Path, logs: Path, query: str | None) -> None:
    """Prints one row. DuckDB saves the calls that `query` finds, and there must be as many as dryfire's."""
    store = logs.with_name("store")
    ours = Program([str(binary), "replay", str(logs), "--classifier", "recorded", "--store", str(store), "--json"])
    theirs = Program([sys.executable, "-c", DUCKDB, f"COPY ({query}) TO '{store}/calls.parquet' (COMPRESSION zstd)"])
    # Otherwise dryfire, which syncs its store, would wait for the inputs to be written out.
    os.sync()
    for program in RUNS * ([ours, theirs] if query else [ours]):
        empty(store)
        program.run()
    calls = json.loads(ours.output)["calls"]
    if query and calls != int(theirs.output):
        sys.exit(f"{name}: dryfire found {calls} calls and DuckDB {theirs.output}")
    size = sum(log.stat().st_size for log in logs.rglob("*") if log.is_file())
    cells = [
        f"{own:.3f} | {other:.3f} | {other / own:.1f}" if query else f"{own:.3f} | cannot read it |"
        for own, other in [(ours.wall, theirs.wall), (ours.cpu, theirs.cpu)]
    ]
    print(f"| {name} | {size / 1e6:.0f} | {calls:,} | {' | '.join(cells)} |", flush=True)
