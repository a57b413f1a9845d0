"""What the real Google ADK and Vercel AI SDK write, each run against a mock model."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# ADK needs an older OpenTelemetry than the other checks do, so it has an environment of its own.
ADK = ["google-adk==2.17.1", "opentelemetry-exporter-otlp-proto-common==1.45.2"]
VERCEL = [
    "ai@7.0.185",
    "@ai-sdk/otel@1.0.185",
    "@opentelemetry/otlp-transformer@0.223.3",
    "@opentelemetry/sdk-trace-node@2.12.2",
]
COMMANDS = ["ls build", "du build", "rm -r build"]


@pytest.fixture(scope="session")
def adk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adk")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", *ADK], check=True)

    def record(into, capture):
        settings = {"GOOGLE_API_KEY": "mock", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": capture}
        subprocess.run([folder / "bin/python", HERE / "record_adk.py", into], env=os.environ | settings, check=True)

    return record


@pytest.fixture(scope="session")
def vercel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vercel")
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *VERCEL], check=True)
    return shutil.copy(HERE / "record_vercel.mjs", folder)


def assert_read_whole(dryfire, *logs):
    shutil.rmtree(dryfire.store, ignore_errors=True)
    dryfire.json("replay", *logs)
    calls = dryfire.query("select * from calls")
    assert [json.loads(call["arguments"]).get("command") for call in calls] == COMMANDS
    assert all(f"ran {command}" in call["result"] for call, command in zip(calls, COMMANDS, strict=True))
    assert {(call["session"], call["request"]) for call in calls} == {(calls[0]["session"], "Clear the build folder")}


def test_adk_gives_each_call_once_from_its_spans_and_logs_or_from_the_gemini_api(dryfire, adk):
    adk(dryfire.folder, "true")
    for logs in [["logs.json"], ["spans.json", "logs.json"], ["exchanges.jsonl"]]:
        assert_read_whole(dryfire, *logs)


def test_adk_without_content_says_so(dryfire, adk):
    adk(dryfire.folder, "false")
    assert dryfire.json("replay", "logs.json")["skipped_records"] == 3
    assert dryfire.json("replay", "spans.json")["skipped_records"] == 3


@pytest.mark.parametrize("integration", ["OpenTelemetry", "LegacyOpenTelemetry"])
def test_the_vercel_sdk_gives_each_call_once(dryfire, vercel, integration):
    spans = subprocess.run(["node", vercel, integration], capture_output=True, check=True).stdout
    (dryfire.folder / "spans.json").write_bytes(spans)
    assert_read_whole(dryfire, "spans.json")
