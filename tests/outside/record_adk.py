"""Runs a short Google ADK agent against a mock of the Gemini API on loopback.

Usage: record_adk.py FOLDER. It writes spans.json and logs.json (OTLP) and exchanges.jsonl there.
"""

import asyncio
import json
import sys
from pathlib import Path

from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from google.protobuf.json_format import MessageToJson
from loopback import Json, serve
from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

FOLDER = Path(sys.argv[1])
# The first step's two calls are parallel, which ADK sums up in one more span.
STEPS = [["ls build", "du build"], ["rm -r build"]]


def answer(request: Json) -> Json:
    """Proposes each command in turn, then stops."""
    step = sum(content["role"] == "model" for content in request["contents"])
    commands = STEPS[step] if step < len(STEPS) else []
    parts = [{"functionCall": {"name": "shell", "args": {"command": command}}} for command in commands]
    candidate = {"content": {"role": "model", "parts": parts or [{"text": "Done."}]}, "finishReason": "STOP"}
    reply = {"candidates": [candidate], "modelVersion": "gemini-mock", "responseId": f"r{step}"}
    with (FOLDER / "exchanges.jsonl").open("a") as log:
        print(json.dumps({"request": request, "response": reply}), file=log)
    return reply


def shell(command: str) -> str:
    """Pretends to run a command."""
    return f"ran {command}"


async def converse(address: str) -> None:
    model = Gemini(model="gemini-mock", base_url=address)
    runner = InMemoryRunner(Agent(name="tidier", model=model, tools=[shell]))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="kim")
    message = types.Content(role="user", parts=[types.Part(text="Clear the build folder")])
    async for _ in runner.run_async(user_id="kim", session_id=session.id, new_message=message):
        pass


def main() -> None:
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    trace.set_tracer_provider(tracers)
    _logs.set_logger_provider(loggers)
    asyncio.run(converse(serve(answer)))
    (FOLDER / "spans.json").write_text(MessageToJson(encode_spans(spans.get_finished_spans())))
    (FOLDER / "logs.json").write_text(MessageToJson(encode_logs(logs.get_finished_logs())))


if __name__ == "__main__":
    main()
