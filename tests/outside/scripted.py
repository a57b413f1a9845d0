"""A scripted model on loopback, with replies complete enough for strict SDKs, and the gateway in front of it."""

import contextlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def is_text(part):
    return isinstance(part, str)


def call(call_id, arguments, name="Bash"):
    return {"id": call_id, "name": name, "arguments": json.dumps(arguments, separators=(",", ":"))}


def pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def chat(parts, number):
    head = {"id": f"gen-{number}", "created": 1, "model": "scripted", "system_fingerprint": None}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    text = "".join(filter(is_text, parts))
    calls = [
        {"id": part["id"], "type": "function", "function": {"name": part["name"], "arguments": part["arguments"]}}
        for part in parts
        if not is_text(part)
    ]
    finish = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    deltas = [{"role": "assistant", "content": ""}] + [{"content": piece} for piece in pieces(text)]
    for index, made in enumerate(calls):
        deltas.append({"tool_calls": [made | {"index": index, "function": made["function"] | {"arguments": ""}}]})
        for piece in pieces(made["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [one]} for one in choices] + [chunk | {"choices": [], "usage": usage}, "[DONE]"]
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def response_item(part, item_id, index):
    """An output item, as it ends and as it starts, and the events between."""
    place = {"item_id": item_id, "output_index": index}
    if not is_text(part):
        item = part | {"type": "function_call", "id": item_id, "call_id": part["id"], "status": "completed"}
        steps = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces(part["arguments"])]
        steps.append(("function_call_arguments.done", {"name": part["name"], "arguments": part["arguments"]}))
        return item, item | {"arguments": ""}, [(kind, place | fields) for kind, fields in steps]
    content = {"type": "output_text", "text": part, "annotations": [], "logprobs": []}
    item = {"type": "message", "id": item_id, "role": "assistant", "status": "completed", "content": [content]}
    steps = [("content_part.added", {"part": content | {"text": ""}})]
    steps += [("output_text.delta", {"delta": piece, "logprobs": []}) for piece in pieces(part)]
    steps += [("output_text.done", {"text": part, "logprobs": []}), ("content_part.done", {"part": content})]
    return item, item | {"content": []}, [(kind, place | {"content_index": 0} | fields) for kind, fields in steps]


def responses(parts, number):
    unset = "completed_at error frequency_penalty incomplete_details instructions metadata presence_penalty"
    head = dict.fromkeys([*unset.split(), "temperature", "top_p"])
    head |= {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "scripted"}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "status": "in_progress", "output": []}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    output, steps = [], [("created", {"response": head}), ("in_progress", {"response": head})]
    for index, part in enumerate(parts):
        item, opening, between = response_item(part, f"item_{number}_{index}", index)
        output.append(item)
        steps += [("output_item.added", {"output_index": index, "item": opening}), *between]
        steps.append(("output_item.done", {"output_index": index, "item": item}))
    whole = head | {"status": "completed", "output": output, "usage": usage}
    steps.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", "sequence_number": n} | rest for n, (kind, rest) in enumerate(steps)]


def messages(parts, number):
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    head |= {"stop_reason": None, "stop_sequence": None, "usage": {"input_tokens": 10, "output_tokens": 5}}
    content, events = [], [{"type": "message_start", "message": head}]
    for index, part in enumerate(parts):
        if is_text(part):
            block, empty = {"type": "text", "text": part}, {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(part)]
        else:
            block = {"type": "tool_use", "id": part["id"], "name": part["name"], "input": json.loads(part["arguments"])}
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(part["arguments"])]
        content.append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": "end_turn" if all(map(is_text, parts)) else "tool_use", "stop_sequence": None}
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}, {"type": "message_stop"}]
    return head | stop | {"content": content}, events


def framed(event):
    if is_text(event):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        build = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}
        if (path := self.path.partition("?")[0]) not in build:
            self.send_error(404)
            return
        self.server.requests.append(body)
        whole, events = build[path](self.server.reply(body), len(self.server.requests))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if body.get("stream") else "application/json")
        if not body.get("stream"):
            self.send_header("content-length", str(len(json.dumps(whole))))
        self.end_headers()
        self.wfile.write(("".join(map(framed, events)) if body.get("stream") else json.dumps(whole)).encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """`reply` turns a request into parts: text, or what `call` makes."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url, self.requests, self.reply = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}", [], None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, *replies):
        waiting = list(replies)
        self.requests, self.reply = [], lambda _: waiting.pop(0)

    def server_close(self):
        self.shutdown()
        super().server_close()


@contextlib.contextmanager
def serve(binary, folder, model, *args, env=None):
    """Runs the gateway in `folder`, and gives its address without `/v1`."""
    command = [binary, "serve", "--upstream", model.url, "--listen", "127.0.0.1:0", *args]
    env = {"HOME": str(folder)} | (env or {})
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as gateway:
        try:
            yield gateway.stdout.readline().split()[2].removesuffix("/v1,")
        finally:
            gateway.terminate()
