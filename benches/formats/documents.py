"""Times `replay` of exchanges, traces and trajectories beside DuckDB extracting the same calls.

    python benches/formats/documents.py BINARY SAMPLES WORK [FORMAT...]

The inputs are the two bulk corpora, a generated log of exchanges, and the public samples copied with
fresh ids. The figure is the least CPU time of five runs, and both programs must find as many calls.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from lines import HEADER, compare

SIZE = 60_000_000
IDS = re.compile(r'\b(call[_-]|toolu_|hardcoded_|chatcmpl-tool-)(?!type|id\b|metadata)(?=\w*\d)|("traceId": ?")')
FENCE = r"regexp_extract_all(m.content, '(?s)```bash\s*\n(.*?)\n```', 1)"
CALLS = "'$.choices[0].message.tool_calls[*]'"

# Each format's input, the columns that DuckDB reads, and its query for the calls.
FORMATS = {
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
    "exchanges": ("", "response: 'JSON'", f"SELECT unnest(json_extract(response, {CALLS})) FROM logs"),
    "litellm": (
        "litellm/*.jsonl",
        "response: 'JSON'",
        f"SELECT unnest(json_extract(response, {CALLS}) || json_extract(response, '$.output[*].call_id')) FROM logs",
    ),
    "broadcast": (
        "openrouter-broadcast/*.ndjson",
        "resourceSpans: 'JSON'",
        (
            "SELECT unnest(json_extract(a->>'$.value.stringValue', '$.toolCalls[*]')) FROM (SELECT unnest(json_extract("
            "resourceSpans, '$[*].scopeSpans[*].spans[*].attributes[*]')) a FROM logs)"
            " WHERE (a->>'key') = 'gen_ai.completion'"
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
    "atif": ("atif/openclaw*", "steps: 'JSON'", "SELECT unnest(json_extract(steps, '$[*].tool_calls[*]')) FROM logs"),
    "openhands": (
        "openhands/trajectory.json",
        "action: 'VARCHAR', args: 'JSON', tool_call_metadata: 'STRUCT(function_name VARCHAR)'",
        "SELECT * FROM logs WHERE action IS NOT NULL AND tool_call_metadata IS NOT NULL",
    ),
    "swe-agent": (
        "swe-agent/function*",
        "history: 'JSON'",
        "SELECT unnest(json_extract(history, '$[*].tool_calls[*]')) FROM logs",
    ),
    "inspect": (
        "inspect/browser.json",
        "samples: 'STRUCT(messages JSON)[]'",
        "SELECT unnest(json_extract(s.messages, '$[*].tool_calls[*]')) FROM (SELECT unnest(samples) s FROM logs)",
    ),
}


def exchanges(folder: Path) -> None:
    """Conversations of 40 steps, in which every request repeats the history."""
    output = "".join(f'{line:4}  let value = read("item-{line}");\n' for line in range(40))
    for number in range(SIZE // 1_500_000):
        messages: list[object] = [{"role": "user", "content": f"Fix test {number}"}]
        with (folder / f"{number}.json").open("w") as log:
            for step in range(40):
                function = {"name": "bash", "arguments": json.dumps({"command": f"cat src/{step}.rs"})}
                call = {"id": f"call_Bench{number:010}{step:010}", "type": "function", "function": function}
                message = {"role": "assistant", "tool_calls": [call]}
                response = {"id": f"chatcmpl-{step}", "model": "m", "choices": [{"message": message}]}
                print(json.dumps({"request": {"model": "m", "messages": messages}, "response": response}), file=log)
                messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": output}]


def fill(folder: Path, samples: Path, pattern: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if not pattern:
        exchanges(folder)
    elif pattern.endswith(".zst"):
        subprocess.run(["tar", "-xf", samples / pattern, "-C", folder], check=True)
    else:
        marked = IDS.sub("\\1\\2\0", next(samples.glob(pattern)).read_text()).strip() + "\n"
        for copy in range(SIZE // len(marked)):
            # Logs of lines are gathered into files of a megabyte.
            name = copy * len(marked) >> 20 if pattern.endswith(("jsonl", "ndjson")) else copy
            with (folder / f"{name}.json").open("a") as log:
                log.write(marked.replace("\0", f"{copy}x"))


def main() -> None:
    binary, samples, work = (Path(argument).resolve() for argument in sys.argv[1:4])
    logs = work / "logs"
    print(HEADER)
    for name in sys.argv[4:] or FORMATS:
        pattern, columns, query = FORMATS[name]
        fill(logs, samples, pattern)
        size = sum(log.stat().st_size for log in logs.rglob("*.json"))
        read = f"FROM read_json('{logs}/**/*.json', columns = {{{columns}}})"
        compare(name, size, binary, work, f"WITH logs AS ({read}) {query}")


if __name__ == "__main__":
    main()
