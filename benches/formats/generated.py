"""Logs of which no large public sample exists: scripted conversations, in which each request repeats the history."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]
STEPS = 40
OUTPUT = "".join(f'{line:4}  let value = read("item-{line}");\n' for line in range(40))


def conversation(number: int) -> Iterator[tuple[str, list[Json], Json]]:
    """Each request's id and messages, with the message that answers them."""
    messages: list[Json] = [{"role": "user", "content": f"Fix test {number}"}]
    for step in range(STEPS):
        function = {"name": "bash", "arguments": json.dumps({"command": f"cat src/{step}.rs"})}
        call = {"id": f"call_Bench{number:010}{step:010}", "type": "function", "function": function}
        answer = {"role": "assistant", "tool_calls": [call]}
        yield f"{number:08}{step:08}", messages, answer
        messages = [*messages, answer, {"role": "tool", "tool_call_id": call["id"], "content": OUTPUT}]


def pairs(number: int) -> Iterator[Json]:
    for name, messages, answer in conversation(number):
        response = {"id": f"chatcmpl-{name}", "model": "m", "choices": [{"message": answer}]}
        yield {"request": {"model": "m", "messages": messages}, "response": response}


def exchanges(number: int) -> dict[str, str]:
    return {f"{number}.json": "".join(f"{json.dumps(pair)}\n" for pair in pairs(number))}


def har(number: int) -> dict[str, str]:
    def entry(pair: Json) -> Json:
        asked, answered = ({"mimeType": "application/json", "text": json.dumps(body)} for body in pair.values())
        request = {"method": "POST", "url": "https://api.example/v1/chat/completions", "headers": [], "postData": asked}
        response = {"status": 200, "headers": [], "content": answered}
        return {"startedDateTime": "2026-01-01T00:00:00.000Z", "request": request, "response": response}

    return {f"{number}.json": json.dumps({"log": {"entries": [entry(pair) for pair in pairs(number)]}}, indent=2)}


def broadcast_objects(number: int) -> dict[str, str]:
    def trace(name: str, messages: list[Json], answer: Json) -> Json:
        output = {"completion": "", "toolCalls": answer["tool_calls"]}
        generation = {"id": name, "type": "GENERATION", "startTime": "2026-01-01T00:00:00.000Z", "model": "m"}
        content = {"input": {"messages": messages}, "output": output, "observations": [generation]}
        return {"trace": {"id": f"gen-{name}", "timestamp": generation["startTime"], **content}}

    return {f"gen-{request[0]}.json": json.dumps(trace(*request)) for request in conversation(number)}


def any_value(value: Any) -> Json:
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": any_value(item)} for key, item in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"stringValue": value}


def otel_spans(number: int) -> dict[str, str]:
    """An export for each request, with the content in its span's attributes."""

    def parts(message: Json) -> Json:
        own = [
            {
                "type": "tool_call",
                "id": call["id"],
                "name": "bash",
                "arguments": json.loads(call["function"]["arguments"]),
            }
            for call in message.get("tool_calls", [])
        ]
        if message["role"] == "tool":
            own = [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
        return {"role": message["role"], "parts": own or [{"type": "text", "content": message["content"]}]}

    def export(name: str, messages: list[Json], answer: Json) -> str:
        values = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.input.messages": json.dumps([parts(message) for message in messages]),
            "gen_ai.output.messages": json.dumps([parts(answer)]),
        }
        span = {
            "startTimeUnixNano": f"17672256{name[-2:]}000000000",
            "traceId": 2 * name,
            "spanId": name,
            "name": "chat",
        }
        attributes = any_value(values)["kvlistValue"]["values"]
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [{**span, "attributes": attributes}]}]}]})

    return {f"{number}.json": "".join(f"{export(*request)}\n" for request in conversation(number))}


def otel_logs(number: int) -> dict[str, str]:
    """An export for each request, with a log record for each message, as the official instrumentation writes."""

    def export(name: str, messages: list[Json], answer: Json) -> str:
        events = [(f"gen_ai.{message['role']}.message", message) for message in messages]
        attributes = [{"key": "gen_ai.system", "value": any_value("openai")}]
        common = {"timeUnixNano": f"17672256{name[-2:]}000000000", "traceId": 2 * name, "spanId": name}
        records = [
            {**common, "eventName": event, "body": any_value(body), "attributes": attributes}
            for event, body in [*events, ("gen_ai.choice", {"message": answer})]
        ]
        return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}, separators=(",", ":"))

    return {f"{number}.json": "".join(f"{export(*request)}\n" for request in conversation(number))}


def fill(folder: Path, size: int, files_of: Callable[[int], dict[str, str]]) -> None:
    for number in range(size // sum(map(len, files_of(0).values()))):
        for name, text in files_of(number).items():
            (folder / name).write_text(text)
