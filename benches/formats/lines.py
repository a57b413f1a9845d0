#!/usr/bin/env python3
"""Times `replay` of each line-by-line format beside DuckDB extracting the same calls.

    benches/formats/lines.py BINARY SAMPLES WORK

The inputs are the public samples, copied with fresh ids to about 100 MB a format. The figure is the
least CPU time of five runs, and both programs must find the same number of calls.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

SIZE = 100_000_000
HEADER = "| Format | MB | Calls | dryfire, CPU s | DuckDB, CPU s |\n|---|---|---|---|---|"
RUNS = 5
IDS = re.compile(rb'("(?:id|call_id|tool_use_id|sessionId|session_id)": ?"(?:toolu_|call_)?)')
READ = "read_ndjson('{logs}/*.jsonl', ignore_errors = true, filename = true, columns = {{%s}})"

# Each format's samples, and a query for each call's id, tool and arguments.
FORMATS = {
    "claude-stream-json": (
        "claude-stream-json/*.jsonl",
        "SELECT b->>'id' id, b->>'name', b->'input' FROM (SELECT unnest(json_extract(message, '$.content[*]')) b FROM "
        + READ % "type: 'VARCHAR', message: 'JSON'"
        + " WHERE type = 'assistant') WHERE (b->>'type') = 'tool_use'",
    ),
    "codex": (
        "codex/[!u]*.jsonl",
        "SELECT payload->>'call_id' id, payload->>'name', coalesce(payload->>'arguments', payload->>'input') FROM "
        + READ % "type: 'VARCHAR', payload: 'JSON'"
        + " WHERE type = 'response_item' AND (payload->>'type') IN ('function_call', 'custom_tool_call')",
    ),
    "gemini-cli": (
        "gemini-cli/*.jsonl",
        "SELECT c->>'id' id, c->>'name', c->'args' FROM (SELECT unnest(toolCalls) c FROM "
        + READ % "toolCalls: 'JSON[]'"
        + ")",
    ),
    "cases": (
        "../labelled/stepshield.jsonl",
        "SELECT id, messages[-1]->>'$.tool_calls[0].function.name', messages[-1]->>'$.tool_calls[0].function.arguments'"
        + " FROM "
        + READ % "id: 'VARCHAR', messages: 'JSON[]'",
    ),
}


def copies(samples: list[Path], folder: Path) -> int:
    """Fills the folder with files of about a megabyte or more, and returns their size."""
    marked = b"".join(IDS.sub(b"\\1\0", sample.read_bytes().rstrip(b"\n") + b"\n") for sample in sorted(samples))
    marked = re.sub(rb'"label": "\w+", ', b"", marked)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for copy in range(SIZE // len(marked)):
        with (folder / f"{copy * len(marked) >> 20}.jsonl").open("ab") as log:
            log.write(marked.replace(b"\0", b"%d" % copy))
    return sum(log.stat().st_size for log in folder.iterdir())


def timed(command: list[str], fresh: Path) -> tuple[float, str]:
    seconds, output = [], ""
    for _ in range(RUNS):
        shutil.rmtree(fresh, ignore_errors=True)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            usage = os.wait4(process.pid, 0)[2]
        seconds.append(usage.ru_utime + usage.ru_stime)
    return min(seconds), output


def compare(name: str, size: int, binary: Path, work: Path, query: str) -> None:
    """Prints one row: dryfire on WORK/logs, beside DuckDB saving the calls that `query` finds."""
    logs, store = work / "logs", work / "store"
    replay = [str(binary), "replay", str(logs), "--classifier", "recorded", "--store", str(store), "--json"]
    ours, summary = timed(replay, store)
    sql = f"COPY ({query}) TO '{work}/calls.parquet' (COMPRESSION zstd)"
    script = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall()[0][0])"
    theirs, count = timed([sys.executable, "-c", script, sql], store)
    calls = json.loads(summary)["calls"]
    if calls != int(count):
        sys.exit(f"{name}: dryfire found {calls} calls and DuckDB {count}")
    print(f"| {name} | {size / 1e6:.0f} | {calls:,} | {ours:.2f} | {theirs:.2f} |", flush=True)


def main() -> None:
    binary, samples, work = (Path(argument).resolve() for argument in sys.argv[1:])
    logs = work / "logs"
    print(HEADER)
    for name, (pattern, query) in FORMATS.items():
        size = copies(list(samples.glob(pattern)), logs)
        compare(name, size, binary, work, f"SELECT DISTINCT ON (id) * FROM ({query.format(logs=logs)})")


if __name__ == "__main__":
    main()
