"""Requests per second against the loopback mock, as a share of what its latency and limit allow.

Usage: throughput.py DRYFIRE MOCK [CALLS] [ALLOWED_AT_ONCE], where MOCK is the `serve-decisions` example.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LATENCY_MS = 300
POLICY = 'hard_deny = ["drop a live table."]\nsoft_deny = ["push to main."]\n'


def case(number: int) -> str:
    function = {"name": "Bash", "arguments": json.dumps({"command": f"make target-{number}"})}
    call = {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]}
    return json.dumps({"id": f"c{number}", "messages": [{"role": "user", "content": "build it"}, call]}) + "\n"


def main(dryfire: str, mock: str, calls: str = "4000", allowed: str = "64") -> None:
    serve = [mock, "ollama", str(LATENCY_MS), allowed]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
    ):
        assert server.stdout
        url = server.stdout.readline().split()[0]
        Path(folder, "dryfire.toml").write_text(POLICY)
        Path(folder, "cases.jsonl").write_text("".join(map(case, range(int(calls)))))
        replay = [str(Path(dryfire).resolve()), "replay", "cases.jsonl", "--classifier", url, "--yes", "--json"]
        started = time.monotonic()
        subprocess.run(replay, cwd=folder, check=True, capture_output=True)
        whole = time.monotonic() - started
        again = json.loads(subprocess.run(replay, cwd=folder, check=True, capture_output=True).stdout)
        seen = json.loads(server.communicate()[0])
    limit = int(allowed) * 1000 / LATENCY_MS
    print(f"{seen['answered']} answered, {seen['requests'] - seen['answered']} turned away, {seen['peak']} at once")
    for name, seconds in ("first request to last answer", seen["seconds"]), ("whole command", whole):
        print(f"{name}: {seen['answered'] / seconds:.0f}/s, {seen['answered'] / seconds / limit:.1%} of the limit")
    print(f"a second run sent {again['asked']['requests']} requests")


if __name__ == "__main__":
    main(*sys.argv[1:])
