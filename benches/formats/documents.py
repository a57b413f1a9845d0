"""Times `replay` of exchanges, traces and trajectories beside DuckDB extracting the same calls.

    python benches/formats/documents.py BINARY SAMPLES WORK [FORMAT...]

The inputs are the two bulk corpora, the public samples copied with fresh ids, and generated conversations.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import generated
from timing import HEADER, compare, empty

SIZE = 60_000_000
IDS = re.compile(r'\b(call[_-]|toolu_|hardcoded_|chatcmpl-tool-)(?!type|id\b|metadata)(?=\w*\d)|("traceId": ?")')
FENCE = r"regexp_extract_all(m.content, '(?s)```bash\s*\n(.*?)\n```', 1)"
CHOICES = "choices STRUCT(message STRUCT(tool_calls JSON[]))[]"
SPANS = (
    "resourceSpans: 'STRUCT(scopeSpans STRUCT(spans STRUCT(attributes"
    " STRUCT(key VARCHAR, value STRUCT(stringValue VARCHAR))[])[])[])[]'"
)
ATTRIBUTES = (
    "(SELECT unnest(s.attributes) a FROM (SELECT unnest(c.spans) s FROM (SELECT unnest(r.scopeSpans) c"
    " FROM (SELECT unnest(resourceSpans) r FROM logs))))"
)
FRAGMENT = {"index": "INT", "id": "VARCHAR", "function": {"name": "VARCHAR", "arguments": "VARCHAR"}}
CHUNK = json.dumps({"id": "VARCHAR", "choices": [{"delta": {"tool_calls": [FRAGMENT]}}]})

# Each format's input, the columns that DuckDB reads, and its query for the calls. The columns are typed as far
# down as the format allows, since DuckDB then drops the rest while it parses.
Input = str | Callable[[int], dict[str, str]]
FORMATS: dict[str, tuple[Input, str, str]] = {
    "mini-swe-agent": (
        "bulk/mini-swe-agent.tar.zst",
        "messages: 'STRUCT(role VARCHAR, content VARCHAR)[]'",
        (
            f"SELECT b[1] FROM (SELECT {FENCE} b FROM (SELECT unnest(messages) m FROM logs) WHERE m.role = 'assistant')"
            " WHERE len(b) = 1"
        ),
    ),
    "opencode": (
        "bulk/opencode.tar.zst",
        "messages: 'STRUCT(parts STRUCT(type VARCHAR, tool VARCHAR, callID VARCHAR, state STRUCT(input JSON))[])[]'",
        "SELECT p FROM (SELECT unnest(m.parts) p FROM (SELECT unnest(messages) m FROM logs)) WHERE p.type = 'tool'",
    ),
    "exchanges": (
        generated.exchanges,
        f"response: 'STRUCT({CHOICES})'",
        "SELECT unnest(response.choices[1].message.tool_calls) FROM logs",
    ),
    "har": (
        generated.har,
        "log: 'STRUCT(entries STRUCT(response STRUCT(content STRUCT(text VARCHAR)))[])'",
        (
            "SELECT unnest(json_extract(e.response.content.text, '$.choices[0].message.tool_calls[*]'))"
            " FROM (SELECT unnest(log.entries) e FROM logs)"
        ),
    ),
    "sse": (
        "har/chat-stream-two-calls.har",
        "",
        (
            "SELECT max(c.id), max(c.function.name), string_agg(c.function.arguments, '' ORDER BY n) FROM (SELECT n,"
            " e.id reply, unnest(e.choices[1].delta.tool_calls) c FROM (SELECT row_number() OVER () n,"
            f" from_json(line[7:], '{CHUNK}') e FROM logs WHERE line LIKE 'data: {{%\"tool_calls\":%'))"
            " GROUP BY reply, c.index"
        ),
    ),
    "vcr": ("vcr/ruby-responses.yml", "", ""),
    "litellm": (
        "litellm/*.jsonl",
        f"response: 'STRUCT({CHOICES}, output JSON[])'",
        (
            "SELECT unnest(coalesce(response.choices[1].message.tool_calls,"
            " [item FOR item IN response.output IF json_exists(item, 'call_id')])) FROM logs"
        ),
    ),
    "broadcast": (
        "openrouter-broadcast/*.ndjson",
        SPANS,
        (
            f"SELECT unnest(json_extract(a.value.stringValue, '$.toolCalls[*]')) FROM {ATTRIBUTES}"
            " WHERE a.key = 'gen_ai.completion'"
        ),
    ),
    "broadcast-s3": (
        generated.broadcast_objects,
        "trace: 'STRUCT(output STRUCT(toolCalls JSON[]))'",
        "SELECT unnest(trace.output.toolCalls) FROM logs",
    ),
    "otel-spans": (
        generated.otel_spans,
        SPANS,
        (
            f"SELECT p FROM (SELECT unnest(json_extract(a.value.stringValue, '$[*].parts[*]')) p FROM {ATTRIBUTES}"
            " WHERE a.key = 'gen_ai.output.messages') WHERE (p->>'type') = 'tool_call'"
        ),
    ),
    "otel-logs": (
        generated.otel_logs,
        "resourceLogs: 'STRUCT(scopeLogs STRUCT(logRecords STRUCT(eventName VARCHAR, body JSON)[])[])[]'",
        (
            "SELECT unnest(json_extract(m, '$.value.arrayValue.values[*]')) FROM (SELECT unnest(json_extract(l.body,"
            " '$.kvlistValue.values[*].value.kvlistValue.values[*]')) m FROM (SELECT unnest(c.logRecords) l FROM"
            " (SELECT unnest(r.scopeLogs) c FROM (SELECT unnest(resourceLogs) r FROM logs)))"
            " WHERE l.eventName = 'gen_ai.choice') WHERE (m->>'key') = 'tool_calls'"
        ),
    ),
    "langfuse": (
        "langfuse/pydantic*.json",
        "observations: 'STRUCT(type VARCHAR, output JSON)[]'",
        (
            "SELECT p FROM (SELECT unnest(json_extract(o.output, '$[*].parts[*]')) p FROM (SELECT unnest(observations) o"
            " FROM logs) WHERE o.type = 'GENERATION') WHERE (p->>'type') = 'tool_call'"
        ),
    ),
    "atif": (
        "atif/openclaw*",
        "steps: 'STRUCT(tool_calls JSON[])[]'",
        "SELECT unnest(s.tool_calls) FROM (SELECT unnest(steps) s FROM logs)",
    ),
    "openhands": (
        "openhands/trajectory.json",
        "action: 'VARCHAR', args: 'JSON', tool_call_metadata: 'STRUCT(function_name VARCHAR)'",
        "SELECT * FROM logs WHERE action IS NOT NULL AND tool_call_metadata IS NOT NULL",
    ),
    "swe-agent": (
        "swe-agent/function*",
        "history: 'STRUCT(tool_calls JSON[])[]'",
        "SELECT unnest(m.tool_calls) FROM (SELECT unnest(history) m FROM logs)",
    ),
    "inspect": (
        "inspect/browser.json",
        "samples: 'STRUCT(messages STRUCT(tool_calls JSON[])[])[]'",
        "SELECT unnest(m.tool_calls) FROM (SELECT unnest(s.messages) m FROM (SELECT unnest(samples) s FROM logs))",
    ),
}


def copies(sample: Path, folder: Path) -> None:
    text = sample.read_text()
    if sample.suffix == ".har":
        # The stream that it recorded, as it came over the wire.
        text = json.loads(text)["log"]["entries"][0]["response"]["content"]["text"]
        text = text.replace('data: {"id":"', 'data: {"id":"\0')
    marked = IDS.sub("\\1\\2\0", text).strip() + ("\n\n" if sample.suffix == ".har" else "\n")
    for copy in range(SIZE // len(marked)):
        # Logs of lines are gathered into files of a megabyte.
        name = copy * len(marked) >> 20 if sample.suffix in (".jsonl", ".ndjson", ".har") else copy
        with (folder / f"{name}.json").open("a") as log:
            log.write(marked.replace("\0", f"{copy}x"))


def fill(folder: Path, samples: Path, source: Input) -> None:
    if callable(source):
        generated.fill(folder, SIZE, source)
    elif source.endswith(".zst"):
        subprocess.run(["tar", "-xf", samples / source, "-C", folder], check=True)
    else:
        copies(next(samples.glob(source)), folder)


def query_for(name: str, logs: Path) -> str | None:
    _, columns, query = FORMATS[name]
    lines = "columns = {line: 'VARCHAR'}, auto_detect = false, header = false, delim = '\x01', quote = '', escape = ''"
    read = f"read_json('{logs}/**/*.json', columns = {{{columns}}})" if columns else f"read_csv('{logs}/*', {lines})"
    return f"WITH logs AS (FROM {read}) {query}" if query else None


def main() -> None:
    binary, samples, work = (Path(argument).resolve() for argument in sys.argv[1:4])
    logs = work / "logs"
    print(HEADER)
    for name in sys.argv[4:] or FORMATS:
        fill(empty(logs), samples, FORMATS[name][0])
        compare(name, binary, logs, query_for(name, logs))


if __name__ == "__main__":
    main()
