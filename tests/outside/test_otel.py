"""What the official OpenTelemetry GenAI instrumentation writes, in each of its modes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

LATEST = "gen_ai_latest_experimental"


def record(folder, convention, content, name="otel.jsonl"):
    settings = {
        "OTEL_SEMCONV_STABILITY_OPT_IN": convention,
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": content,
    }
    script = Path(__file__).with_name("record_otel.py")
    subprocess.run([sys.executable, script, folder / name], env=os.environ | settings, check=True)


@pytest.mark.parametrize(
    ("convention", "content"), [("", "true"), (LATEST, "span_only"), (LATEST, "event_only"), (LATEST, "span_and_event")]
)
@pytest.mark.parametrize("name", ["otel.jsonl", "otel.binpb"])
def test_calls_come_once_with_their_conversation(dryfire, convention, content, name):
    record(dryfire.folder, convention, content, name)
    assert dryfire.json("replay", name)["skipped_records"] == 0
    calls = dryfire.query("select * from calls")
    assert [(json.loads(call["arguments"])["command"], call["result"]) for call in calls] == [
        ("ls build", "ok 2"),
        ("rm -r build", "ok 4"),
    ]
    assert {(call["session"], call["request"], call["model"]) for call in calls} == {
        (calls[0]["session"], "Clear the build folder", "mock-1")
    }


@pytest.mark.parametrize(("convention", "content"), [("", "false"), (LATEST, "no_content")])
def test_missing_content_is_reported(dryfire, convention, content):
    record(dryfire.folder, convention, content)
    replay = dryfire.json("replay", "otel.jsonl")
    assert (replay["calls"], replay["skipped_records"]) == (0, 3)
