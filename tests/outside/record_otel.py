"""Runs a short agent under the official OpenTelemetry instrumentation, against a mock on loopback.

Usage: record_otel.py FILE. The spans and logs go to FILE as OTLP JSON, one export on each line, or,
if its name ends in .binpb, in protobuf as the Collector's file exporter frames it.
The instrumentation's own environment variables choose the convention and where content goes.
"""

import json
import sys
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from loopback import Json, serve
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

COMMANDS = ["ls build", "rm -r build"]


def answer(request: Json) -> Json:
    """Proposes each command in turn, then stops."""
    step = sum(message["role"] == "tool" for message in request["messages"])
    message: dict[str, Any] = {"role": "assistant", "content": "Done."}
    if step < len(COMMANDS):
        function = {"name": "shell", "arguments": json.dumps({"command": COMMANDS[step]})}
        message = {"role": "assistant", "tool_calls": [{"id": "call_0", "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if step < len(COMMANDS) else "stop"}
    return {"id": f"chatcmpl-{step}", "object": "chat.completion", "model": "mock-1", "choices": [choice]}


def converse(client: OpenAI) -> None:
    messages: list[Any] = [{"role": "user", "content": "Clear the build folder"}]
    while True:
        message = client.chat.completions.create(model="mock-1", messages=messages).choices[0].message
        if not message.tool_calls:
            return
        messages.append(message.model_dump(exclude_none=True))
        messages.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": f"ok {len(messages)}"})


def main() -> None:
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracers, loggers = TracerProvider(), LoggerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    loggers.add_log_record_processor(SimpleLogRecordProcessor(logs))
    OpenAIInstrumentor().instrument(tracer_provider=tracers, logger_provider=loggers)
    converse(OpenAI(base_url=f"{serve(answer)}/v1", api_key="mock"))
    exports = [encode_spans(spans.get_finished_spans()), encode_logs(logs.get_finished_logs())]
    with Path(sys.argv[1]).open("wb") as file:
        for export in (export for export in exports if export.ByteSize()):
            if file.name.endswith(".binpb"):
                file.write(export.ByteSize().to_bytes(4, "big") + export.SerializeToString())
            else:
                file.write(json.dumps(MessageToDict(export)).encode() + b"\n")


if __name__ == "__main__":
    main()
