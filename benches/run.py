#!/usr/bin/env python3
"""Times dryfire beside its peers, and prints wall time, peak memory and ratios as Markdown.

    benches/run.py [SUITE...]

The suites are replay, diff, scale, formats, tuning, review and gateway; the default is all of them.
It needs a release build, the public samples (--shared), `pip install -r benches/requirements.txt`
and `cargo install amont-agent`. Inputs are generated once, under --work.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import inputs

BENCHES = Path(__file__).resolve().parent
Command = Sequence[object]


@dataclass
class Timing:
    seconds: float
    mebibytes: float


@dataclass
class Job:
    name: str
    command: Command
    fresh: Path | None = None  # removed before each run


def run_once(job: Job, folder: Path) -> Timing:
    if job.fresh:
        shutil.rmtree(job.fresh, ignore_errors=True)
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in job.command], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    # Status 1 is a gate that found something, which is a finished run.
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{job.name} failed: {job.command}")
    return Timing(seconds, usage.ru_maxrss / 1024)


@dataclass
class Bench:
    dryfire: Path
    shared: Path
    work: Path
    runs: int

    def table(self, title: str, jobs: list[Job], runs: int | None = None, ratios: bool = True) -> None:
        """Runs the jobs in turn, so that drift touches all alike. Ratios are to the first job."""
        rounds = [[run_once(job, self.work) for job in jobs] for _ in range(runs or self.runs)]
        seconds = [statistics.median(timing.seconds for timing in column) for column in zip(*rounds, strict=True)]
        memory = [max(timing.mebibytes for timing in column) for column in zip(*rounds, strict=True)]
        print(f"\n### {title}\n\n| | Wall | Peak memory |{' Time, relative |' * ratios}")
        print(f"|---|---:|---:|{'---:|' * ratios}")
        for job, wall, peak in zip(jobs, seconds, memory, strict=True):
            ratio = f" {wall / seconds[0]:.2f} |" * ratios
            print(f"| {job.name} | {wall:.3f} s | {peak:,.0f} MiB |{ratio}", flush=True)

    def first_replay(self, name: str, logs: Path, *options: object) -> Job:
        store = self.work / f"{logs.stem}.store"
        return Job(name, [self.dryfire, "replay", logs, "--store", store, *options], fresh=store)

    def duckdb(self, logs: Path) -> Job:
        script = self.shared / "tools/duckdb_calls.py"
        return Job("DuckDB, extracting the calls", [sys.executable, script, logs, self.work / "calls.parquet"])

    def replay(self) -> None:
        corpus = inputs.unpacked(self.shared / "samples/bulk/claude-code.tar.zst", self.work)
        first = self.first_replay("dryfire, first replay", corpus)
        jobs = [
            first,
            self.duckdb(corpus),
            Job("amont-agent, shell calls only", ["amont-agent", "backtest", "--transcripts", corpus, "--json"]),
            Job("Only reading the bytes (`cat`)", ["find", corpus, "-type", "f", "-exec", "cat", "{}", "+"]),
            Job("dryfire, nothing new", first.command),
        ]
        self.table("The Claude Code corpus", jobs)
        for title, logs in [
            ("The corpus as one file", inputs.one_file(corpus, self.work)),
            ("Ten times the corpus, with fresh ids", inputs.tenfold(corpus, self.work)),
        ]:
            self.table(title, [self.first_replay("dryfire", logs), self.duckdb(logs)], runs=3)

    def diff(self) -> None:
        cases, traces, repository = inputs.shell_calls(self.work, 100_000)
        old, new = repository / "old.toml", repository / "new.toml"
        ingest = self.first_replay("dryfire replay, needed once", cases, "--policy", old)
        run_once(ingest, self.work)
        store = self.work / f"{cases.stem}.store"
        peer = ["permdiff", "diff", "--repo", repository, "--base", "HEAD~1", "--head", "HEAD", "--policy", "policy"]
        peer += ["--engine", "python:permdiff_engine:decide", "--traces", traces, "--fail-on", "none"]
        command = [self.dryfire, "diff", old, new, "--store", store]
        jobs = [
            Job("dryfire diff, scoring the new rule", command),
            Job("dryfire diff, again", command),
            Job("permdiff", ["env", f"PYTHONPATH={BENCHES}", *peer]),
            ingest,
        ]
        self.table("`diff` on 100,000 shell calls", jobs, runs=3)

    def scale(self) -> None:
        for calls, rules in [(10_000, 15), (10_000, 90), (1_000_000, 90), (10_000_000, 15)]:
            cases, policy, stricter = inputs.scored_calls(self.work, calls, rules)
            first = self.first_replay("replay", cases, "--policy", policy, "--classifier", "recorded")
            title, common = f"{calls:,} calls by {rules} rules", ["--store", self.work / f"{cases.stem}.store"]
            self.table(f"{title}: reading", [first], runs=1, ratios=False)
            labels = self.work / "labels.csv"
            for _ in range(3):
                draw = subprocess.check_output(
                    [str(word) for word in [self.dryfire, "sample", "-n", 100, "--json", *common]]
                )
                labels.write_text(inputs.labels(json.loads(draw)["calls"]))
                run_once(Job("label", [self.dryfire, "label", "import", labels, *common]), self.work)
            commands: dict[str, Command] = {
                "replay, nothing new": ["replay", cases],
                "report": ["report"],
                "report --html": ["report", "--html", self.work / "report.html"],
                "report --readiness": ["report", "--readiness"],
                "tune": ["tune"],
                "diff": ["diff", policy, stricter],
                "explain": ["explain", json.loads(draw)["calls"][0]["key"]],
                "query": ["query", "SELECT rule, count(*) AS n FROM verdicts GROUP BY rule"],
                "label import": ["label", "import", labels],
                "label export": ["label", "export"],
                "export": ["export", "--to", "armor"],
                "sample": ["sample", "-n", 120],
            }
            jobs = [Job(name, [self.dryfire, *words, *common]) for name, words in commands.items()]
            self.table(f"{title}, with 300 labels", jobs, runs=1, ratios=False)

    def script(self, path: str, *arguments: object) -> None:
        print(f"\n### {path}\n", flush=True)
        subprocess.run([sys.executable, BENCHES / path, *map(str, arguments)], check=True)

    def cargo_bench(self, name: str, *arguments: str) -> None:
        print(f"\n### cargo bench --bench {name}\n", flush=True)
        subprocess.run(["cargo", "bench", "--quiet", "--bench", name, "--", *arguments], cwd=BENCHES, check=True)

    def formats(self) -> None:
        for script in ["formats/lines.py", "formats/documents.py"]:
            self.script(script, self.dryfire, self.shared / "samples", self.work / "formats")

    def tuning(self) -> None:
        self.script("tuning_peers_speed.py", self.dryfire, self.shared, self.work / "team")
        self.cargo_bench("tuning", "what-if")

    def review(self) -> None:
        folder = self.work / "million"
        if not folder.exists():
            self.script("review/store.py", self.dryfire, folder)
        self.script("review/latency.py", self.dryfire, folder)

    def gateway(self) -> None:
        for part in ["latency", "streams", "hook"]:
            self.cargo_bench("gateway", part)


SUITES: dict[str, Callable[[Bench], None]] = {
    suite.__name__: suite
    for suite in [Bench.replay, Bench.diff, Bench.scale, Bench.formats, Bench.tuning, Bench.review, Bench.gateway]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("--dryfire", type=Path, default=BENCHES.parent / "target/release/dryfire")
    parser.add_argument("--shared", type=Path, default=BENCHES.parents[1] / "shared")
    parser.add_argument("--work", type=Path, default=BENCHES.parent / "target/bench")
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.dryfire.resolve(), args.shared.resolve(), args.work.resolve(), args.runs)
    for name in args.suites or SUITES:
        SUITES[name](bench)


if __name__ == "__main__":
    main()
