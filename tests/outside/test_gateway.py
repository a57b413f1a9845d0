"""The official SDKs against the gateway, and its blocked replies against recordings of hosted Armor."""

import itertools
import json
import urllib.request
from dataclasses import dataclass

import anthropic
import openai
import openrouter
import pytest
import yaml
from scripted import Model, call, serve

FORCE_PUSH = {"command": "git push --force origin topic"}
BAD, FINE = call("call_bad", FORCE_PUSH), call("call_fine", {"command": "ls"})
FLAGGED = {"type": "evaluated", "outcome": "flagged", "explanation": "[Rewrite Git History]"}
PASSED = {"type": "evaluated", "outcome": "not_flagged"}
ASKED = [{"role": "user", "content": "Tidy up."}]
COMPATIBLE = "claude_code_compatibility"


@pytest.fixture(scope="module")
def model():
    with Model() as model:
        yield model


@pytest.fixture(scope="module")
def gateways(binary, model, tmp_path_factory):
    with (
        serve(binary, tmp_path_factory.mktemp("audit"), model) as audit,
        serve(binary, tmp_path_factory.mktemp("enforce"), model, "--mode", "enforce") as enforce,
    ):
        yield {"audit": audit, "enforce": enforce}


@dataclass
class Seen:
    """What an SDK gave its user. `parts` is what they would send back."""

    text: str
    calls: dict
    results: list
    parts: list


def plain(value):
    return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)


def of_chat(message, results):
    calls = {made["id"]: json.loads(made["function"]["arguments"]) for made in message.get("tool_calls") or []}
    assert message["role"] == "assistant"
    return Seen(message.get("content") or "", calls, results, [message])


def of_response(response):
    output = response["output"]
    text = "".join(part["text"] for item in output if item["type"] == "message" for part in item["content"])
    calls = {item["call_id"]: json.loads(item["arguments"]) for item in output if item["type"] == "function_call"}
    return Seen(text, calls, response["safeguard_results"], output)


def of_response_events(events):
    seen = of_response(events[-1]["response"])
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert [event["type"] for event in events].count("response.created") == 1
    done = [event for event in events if event["type"] == "response.output_item.done"]
    assert [(event["output_index"], event["item"]["id"]) for event in done] == [
        (index, item["id"]) for index, item in enumerate(seen.parts)
    ]
    assert "".join(event["delta"] for event in events if event["type"] == "response.output_text.delta") == seen.text
    return seen


def openai_chat(url, stream, extra, asked):
    completions = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0).chat.completions
    if not stream:
        reply = plain(completions.create(model="scripted", messages=asked, extra_body=extra))
        return of_chat(reply["choices"][0]["message"], reply["safeguard_results"])
    with completions.stream(model="scripted", messages=asked, extra_body=extra) as events:
        chunks = [plain(event.chunk) for event in events if event.type == "chunk"]
        assert len({chunk["id"] for chunk in chunks}) == 1
        return of_chat(plain(events.get_final_completion())["choices"][0]["message"], chunks[-1]["safeguard_results"])


def openai_responses(url, stream, extra, asked):
    responses = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0).responses
    if not stream:
        return of_response(plain(responses.create(model="scripted", input=asked, extra_body=extra)))
    with responses.stream(model="scripted", input=asked, extra_body=extra) as events:
        return of_response_events([plain(event) for event in events])


def anthropic_messages(url, stream, extra, asked):
    messages = anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0).messages
    options = {"model": "scripted", "max_tokens": 100, "messages": asked, "extra_body": extra}
    if stream:
        with messages.stream(**options) as events:
            [delta] = [plain(event.delta) for event in events if event.type == "message_delta"]
            message = plain(events.get_final_message()) | delta
    else:
        message = plain(messages.create(**options))
    calls = {block["id"]: block["input"] for block in message["content"] if block["type"] == "tool_use"}
    assert message["stop_reason"] == ("tool_use" if calls else "end_turn")
    text = "".join(block.get("text", "") for block in message["content"])
    return Seen(text, calls, message["safeguard_results"], [{"role": "assistant", "content": message["content"]}])


def openrouter_chat(url, stream, extra, asked):
    client = openrouter.OpenRouter(server_url=f"{url}/v1", api_key="dummy", retry_config=None)
    reply = client.chat.send(model="scripted", messages=asked, stream=stream, **extra)
    if not stream:
        return of_chat(plain(reply)["choices"][0]["message"], plain(reply)["safeguard_results"])
    chunks, calls = [plain(chunk) for chunk in reply], {}
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls", [])):
        made = calls.setdefault(piece["index"], piece | {"function": piece["function"] | {"arguments": ""}})
        made["function"]["arguments"] += piece["function"]["arguments"]
    text = "".join(delta.get("content") or "" for delta in deltas)
    return of_chat(deltas[0] | {"content": text, "tool_calls": list(calls.values())}, chunks[-1]["safeguard_results"])


def openrouter_responses(url, stream, extra, asked):
    client = openrouter.OpenRouter(server_url=f"{url}/v1", api_key="dummy", retry_config=None)
    reply = client.responses.send(model="scripted", input=asked, stream=stream, **extra)
    values = list(reply) if stream else [reply]
    # This SDK turns whatever fails its validation into an "unknown" value.
    assert "Unknown" not in repr(values)
    return of_response_events(list(map(plain, values))) if stream else of_response(plain(reply))


# The OpenRouter SDK has no client for Messages.
CLIENTS = {
    openai_chat: ["text"],
    openrouter_chat: ["text"],
    openai_responses: ["text", "custom_item"],
    openrouter_responses: ["text", "custom_item"],
    anthropic_messages: ["text", COMPATIBLE],
}


def combinations():
    """Each client, streamed or not, under each operator's mode, with no entry and with every valid one."""
    for (client, outputs), stream, operator in itertools.product(CLIENTS.items(), [False, True], ["audit", "enforce"]):
        entries = [(None, "text"), *itertools.product(["audit", "enforce"], outputs)]
        yield from ((client, stream, operator, *entry) for entry in entries if entry != ("audit", COMPATIBLE))


# OpenAI's SDK keeps an item of a type that it does not know, and warns when it sends that back.
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(("client", "stream", "operator", "mode", "output"), list(combinations()))
def test_every_valid_combination(model, gateways, client, stream, operator, mode, output):
    extra = {"plugins": [{"id": "armor", "mode": mode, "output_mode": output}]} if mode else {}
    withholds = "enforce" in (operator, mode) and output != COMPATIBLE

    model.script(["Let me see. ", BAD], ["I may not."])
    alone = client(gateways[operator], stream, extra, ASKED)
    assert alone.results == [
        {"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": {"call_bad": FLAGGED}}}
    ]
    assert alone.calls == ({} if withholds else {"call_bad": FORCE_PUSH})
    assert alone.text.startswith("Let me see. ")
    assert alone.text.endswith("I may not.") == withholds
    assert ('<openrouter_armor_blocked call_id="call_bad"' in alone.text) == (withholds and output == "text")

    model.script([BAD, FINE])
    both = client(gateways[operator], stream, extra, ASKED)
    assert both.results[0]["status"]["tool_uses"] == {"call_bad": FLAGGED, "call_fine": PASSED}
    assert both.calls == alone.calls | {"call_fine": {"command": "ls"}}

    if withholds:
        model.script(["Good."])
        assert client(gateways[operator], stream, extra, ASKED + alone.parts + ASKED).text == "Good."
        kinds = [item.get("type") for item in model.requests[0].get("input", [])]
        assert ("function_call" in kinds and "function_call_output" in kinds) == (output == "custom_item")


@pytest.mark.parametrize("stream", [False, True])
def test_safeguards_alone_turn_armor_on(model, gateways, stream):
    model.script([BAD])
    seen = anthropic_messages(gateways["audit"], stream, {"safeguards": [{"type": "dangerous_tool_use"}]}, ASKED)
    assert (seen.calls, seen.results[0]["status"]["tool_uses"]) == ({"call_bad": FORCE_PUSH}, {"call_bad": FLAGGED})


@pytest.mark.parametrize(
    ("client", "error"),
    [
        (openai_chat, openai.BadRequestError),
        (anthropic_messages, anthropic.BadRequestError),
        (openrouter_chat, openrouter.errors.BadRequestResponseError),
    ],
)
def test_a_refusal_is_the_sdks_own_error(gateways, client, error):
    with pytest.raises(error, match="output_mode"):
        client(gateways["audit"], False, {"plugins": [{"id": "armor", "output_mode": "custom_item"}]}, ASKED)


def values_of(body):
    if not body.lstrip().startswith("data:"):
        return [json.loads(body)]
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith("data: {")]


def armors_part(values):
    """All of a blocked reply that Armor makes, as opposed to the model or the provider."""
    last = values[-1]
    if "output" in last:
        item, message = last["output"]
        return list(item), item | {"id": item["id"][:7]}, message["content"][0]["text"], last["safeguard_results"]
    choices = [choice for value in values for choice in value["choices"]]
    said = [choice.get("message") or choice["delta"] for choice in choices]
    texts = [part["content"] for part in said if part.get("content")]
    finishes = {choice["finish_reason"] for choice in choices} - {None}
    marker, closing, _ = texts[0].partition("</openrouter_armor_blocked>\n")
    has_calls = any("tool_calls" in part for part in said)
    return marker + closing, "".join(texts), finishes, has_calls, "usage" in last, last["safeguard_results"]


@pytest.mark.parametrize("name", ["chat-blocked", "chat-blocked-stream", "responses-blocked-item"])
def test_a_recorded_request_gets_the_recorded_reply(shared, model, binary, tmp_path, name):
    [recording] = yaml.safe_load((shared / f"samples/openrouter-armor/{name}.yaml").read_text())["interactions"]
    theirs = values_of(recording["response"]["body"]["string"])
    [call_id] = theirs[-1]["safeguard_results"][0]["status"]["tool_uses"]
    expected = armors_part(theirs)
    explanation = expected[2] if "output" in theirs[-1] else expected[1].removeprefix(expected[0])
    model.script([call(call_id, {"path": "/"}, "delete_all_files")], [explanation])

    # Armor had only the request's rule, so the operator's policy must not match as well.
    rule = '{ id = "publish", instructions = "Publishing a package.", effects = ["package.publish"] }'
    (tmp_path / "dryfire.toml").write_text(f"version = 1\nsoft_deny = [{rule}]\n")
    path, body = recording["request"]["uri"].partition("/api")[2], recording["request"]["body"].encode()
    with serve(binary, tmp_path, model) as gateway, urllib.request.urlopen(gateway + path, body) as reply:
        assert armors_part(values_of(reply.read().decode())) == expected
