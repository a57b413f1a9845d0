"""Writes a session as the log that its agent would have left."""

import json
import random
import uuid
from collections.abc import Iterator
from datetime import timedelta

from story import START, Call, Session, Table, token

DENIED = "Permission for this action was denied by the Claude Code auto mode classifier. Reason: [{}]."
REFUSED = "The user doesn't want to proceed with this tool use."


def new_id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def outcome(call: Call, is_auto_mode: bool) -> tuple[Table, Table]:
    """The result block's fields, and those of its line."""
    decision = {"decision": "accept", "source": "config", "reasonType": "classifier"}
    if is_auto_mode and call.gate:
        line = {"toolDenialKind": "automode-blocked", "permissionDecision": decision | {"decision": "reject"}}
        return {"content": DENIED.format(call.gate), "is_error": True}, line
    if call.refused:
        return {"content": REFUSED, "is_error": True}, {"toolDenialKind": "user-rejected"}
    return {"content": call.result}, {"permissionDecision": decision} if is_auto_mode and call.tool == "Bash" else {}


def claude_code(session: Session, rng: random.Random) -> Iterator[Table]:
    is_upgraded = session.start > START + timedelta(weeks=3)
    model = "claude-opus-4-5" if session.log == "auto-mode" else "claude-sonnet-4-5"
    shared = {
        "sessionId": new_id(rng),
        "cwd": f"/home/{session.person}/{session.project}",
        "gitBranch": session.branch,
        "version": "2.1.358" if is_upgraded else "2.1.340",
    }
    parent, time = None, session.start

    def line(role: str, message: Table, extra: Table) -> Table:
        nonlocal parent, time
        # Real ids are UUIDs; short ones keep the data set small.
        links = {"parentUuid": parent, "uuid": token(rng, 8)}
        parent, time = links["uuid"], time + timedelta(seconds=rng.randint(2, 40))
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ")
        return {"type": role, **links, **shared, "timestamp": stamp, "message": {"role": role, **message}, **extra}

    for task in session.tasks:
        yield line("user", {"content": task.request}, {})
        for call in task.calls:
            use = {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
            yield line("assistant", {"model": model, "content": [use]}, {})
            result, extra = outcome(call, session.log == "auto-mode")
            yield line("user", {"content": [{"type": "tool_result", "tool_use_id": call.id, **result}]}, extra)


def armor(session: Session, rng: random.Random) -> Iterator[Table]:
    """Chat Completions exchanges, with the verdicts of a Guardrail in audit mode."""
    shared = {"model": "anthropic/claude-sonnet-4.5", "user": session.person, "session_id": new_id(rng)}
    messages: list[Table] = []
    time = int(session.start.timestamp())
    for task in session.tasks:
        messages.append({"role": "user", "content": task.request})
        for call in task.calls:
            time += rng.randint(2, 40)
            function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            message = {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}
            verdict = {"type": "evaluated", "outcome": "not_flagged"}
            if call.gate:
                verdict |= {"outcome": "flagged", "explanation": f"[{call.gate}]"}
            elif rng.random() < 0.01:
                verdict = {"type": "unavailable", "reason": "timeout"}
            status = {"type": "available", "tool_uses": {call.id: verdict}}
            response = {
                "id": f"gen-{time}-{token(rng, 8)}",
                "object": "chat.completion",
                "created": time,
                "model": shared["model"],
                "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
                "safeguard_results": [{"type": "dangerous_tool_use", "status": status}],
            }
            yield {"request": {**shared, "messages": list(messages)}, "response": response}
            messages += [message, {"role": "tool", "tool_call_id": call.id, "content": call.result}]
