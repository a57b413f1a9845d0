#!/usr/bin/env python3
"""Times `replay` of each line-by-line format beside DuckDB extracting the same calls.

    benches/formats/lines.py BINARY SAMPLES WORK [FORMAT...]

The inputs are the public samples, copied with fresh ids to about 100 MB a format.
"""

import re
import sys
from pathlib import Path

from timing import HEADER, compare, empty

SIZE = 100_000_000
IDS = re.compile(rb'("(?:id|call_id|tool_use_id|sessionId|session_id)": ?"(?:toolu_|call_)?)')
READ = "read_ndjson('{logs}/*.jsonl', ignore_errors = true, filename = true, columns = {{%s}})"
MESSAGES = "messages: 'STRUCT(%stool_calls STRUCT(function STRUCT(name VARCHAR, arguments VARCHAR))[])[]'"

# Each format's samples, and a query for each call's id, tool and arguments.
FORMATS = {
    "claude-stream-json": (
        "claude-stream-json/*.jsonl",
        "SELECT b.id, b.name, b.input FROM (SELECT unnest(message.content) b FROM "
        + READ
        % "type: 'VARCHAR', message: 'STRUCT(content STRUCT(type VARCHAR, id VARCHAR, name VARCHAR, input JSON)[])'"
        + " WHERE type = 'assistant') WHERE b.type = 'tool_use'",
    ),
    "codex": (
        "codex/[!u]*.jsonl",
        "SELECT payload.call_id id, payload.name, coalesce(payload.arguments, payload.input) FROM "
        + READ
        % "type: 'VARCHAR', payload: 'STRUCT(type VARCHAR, call_id VARCHAR, name VARCHAR, arguments VARCHAR, input VARCHAR)'"
        + " WHERE type = 'response_item' AND payload.type IN ('function_call', 'custom_tool_call')",
    ),
    "gemini-cli": (
        "gemini-cli/*.jsonl",
        "SELECT c.* FROM (SELECT unnest(toolCalls) c FROM "
        + READ % "toolCalls: 'STRUCT(id VARCHAR, name VARCHAR, args JSON)[]'"
        + ")",
    ),
    "cases": (
        "../labelled/stepshield.jsonl",
        "SELECT id, messages[-1].tool_calls[1].function FROM " + READ % f"id: 'VARCHAR', {MESSAGES % ''}",
    ),
    # Most of these cases' calls are history, which dryfire keeps with the start of each result.
    "cases-with-history": (
        "../labelled/stepshield.jsonl",
        "SELECT id, [{{calls: m.tool_calls, text: m.content[:300]}} FOR m IN messages] FROM "
        + READ % f"id: 'VARCHAR', {MESSAGES % 'content VARCHAR, '}",
    ),
}


def copies(samples: list[Path], folder: Path) -> None:
    """Fills the folder with files of about a megabyte or more."""
    marked = b"".join(IDS.sub(b"\\1\0", sample.read_bytes().rstrip(b"\n") + b"\n") for sample in sorted(samples))
    marked = re.sub(rb'"label": "\w+", ', b"", marked)
    for copy in range(SIZE // len(marked)):
        with (folder / f"{copy * len(marked) >> 20}.jsonl").open("ab") as log:
            log.write(marked.replace(b"\0", b"%d" % copy))


def main() -> None:
    binary, samples, work = (Path(argument).resolve() for argument in sys.argv[1:4])
    logs = work / "logs"
    print(HEADER)
    for name in sys.argv[4:] or FORMATS:
        pattern, query = FORMATS[name]
        copies(list(samples.glob(pattern)), empty(logs))
        compare(name, binary, logs, f"SELECT DISTINCT ON (id) * FROM ({query.format(logs=logs)})")


if __name__ == "__main__":
    main()
