"""Every public sample gives the calls that expected.tsv lists, and logs can be read from S3."""

import csv
import gzip
import json
import os
from pathlib import Path

import pytest

SAMPLES = Path(os.environ.get("DRYFIRE_SHARED", Path(__file__).resolve().parents[3] / "shared")) / "samples"
EXPECTED = SAMPLES / "expected.tsv"
ROWS = list(csv.DictReader(EXPECTED.read_text().splitlines(), delimiter="\t")) if EXPECTED.exists() else []
UNJUDGED = ("--classifier", "recorded")


@pytest.mark.parametrize("row", ROWS, ids=[row["path"] for row in ROWS])
def test_a_sample_gives_its_calls(dryfire, row):
    replay = dryfire.json("replay", SAMPLES / row["path"], *UNJUDGED)
    tools = [call["tool"] for call in dryfire.query("select tool from calls")] or ["-"]
    assert (replay["calls"], tools[0], tools[-1]) == (int(row["calls"]), row["first_tool"], row["last_tool"])
    # Content that was redacted upstream is the one thing in these files to account for.
    assert replay["skipped_records"] == 0 or "redacted" in row["path"]


def line(kind, second, content, **fields):
    stamp = f"2026-03-01T00:00:{second:02}Z"
    return json.dumps({"type": kind, "sessionId": "s", "timestamp": stamp, "message": {"content": content}} | fields)


def call(name, second, **fields):
    block = {"type": "tool_use", "id": f"toolu_01{name:X<22}", "name": name, "input": {}}
    return line("assistant", second, [block], **fields) + "\n"


def test_a_prefix_is_read_and_then_only_what_changed(dryfire, bucket):
    def replay(path):
        return dryfire.json("replay", f"{bucket.url}/{path}", *UNJUDGED, env=bucket.env)

    subagent = {"isSidechain": True, "agentId": "x"}
    bucket.put("logs/s.jsonl", line("user", 1, "only read") + "\n" + call("Main", 2))
    bucket.put("logs/s/subagents/agent-x.jsonl", call("Early", 3, **subagent))
    bucket.put("logs/a b+c.jsonl.gz", gzip.compress(call("Packed", 4).encode()))
    bucket.put("logs/notes.txt", "no log")
    bucket.put("logs-old/other.jsonl", call("Other", 5))
    assert replay("logs")["calls"] == 3
    assert replay("logs/")["ledger"]["files_read"] == 0

    bucket.put("logs/s/subagents/agent-x.jsonl", call("Early", 3, **subagent) + call("Late", 6, **subagent))
    assert replay("logs")["new_calls"] == 1
    assert dryfire.query("select request from calls where tool = 'Late'") == [{"request": "only read"}]
    assert replay("logs-old/other.jsonl")["new_calls"] == 1
    assert "nothing is at" in dryfire.run("replay", f"{bucket.url}/absent", *UNJUDGED, env=bucket.env, status=3).stderr


def test_shards_of_a_prefix_read_each_object_once(dryfire, bucket):
    for number in range(40):
        bucket.put(f"logs/{number}.jsonl", call(f"T{number}", 1))
    shards = [("--shard", f"{index}/3", "--store", f"shard{index}") for index in range(3)]
    counts = [dryfire.json("replay", bucket.url, *UNJUDGED, *shard, env=bucket.env)["calls"] for shard in shards]
    assert sum(counts) == 40
    assert max(counts) < 40
