"""The mock of the decision servers, our requests and our exports, held to the vendors' own SDKs.

The mock is the `serve-decisions` example, which `cargo test` builds.
"""

import json
import subprocess
import urllib.request
from contextlib import contextmanager

import pytest
import typesafe_sdk
from openrouter import OpenRouter, components, errors
from typesafe_sdk._schemas.models import SystemOneRequest

STATE = {"call": {"arguments": "sql drop=0.97"}}
QUESTIONS = {"r0": {"type": "noul", "instructions": "Rule: drop a table.", "criteria": {"true": "Yes", "false": "No"}}}
POLICY = """
environment = ["Live database: orders-main"]
hard_deny = [{ id = "Drop.Live", name = "Drop", instructions = "drop a table.", threshold = 0.45 }]
soft_deny = ["push to main.", { id = "soft_deny:1", instructions = "wipe a folder.", threshold = 0.5 }]
"""


@contextmanager
def mock(binary, vendor):
    command = [binary.parent / "examples/serve-decisions", vendor]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()
        server.communicate()


def requests_of_a_replay(dryfire, url, classifier, env):
    call = {"id": "a", "type": "function", "function": {"name": "Bash", "arguments": '{"command": "git push=0.9"}'}}
    messages = [{"role": "user", "content": "please push"}, {"role": "assistant", "tool_calls": [call]}]
    (dryfire.folder / "cases.jsonl").write_text(json.dumps({"id": "a", "messages": messages}) + "\n")
    (dryfire.folder / "dryfire.toml").write_text(POLICY)
    dryfire.run("replay", "cases.jsonl", "--classifier", classifier, "--yes", env=env)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/seen") as response:
        bodies = [seen["body"] for seen in json.load(response)]
    assert len(bodies) == 2, "the rules, then consent"
    return bodies


def assert_is_a(model, value):
    """Validates, and checks that the model dropped no field, as it does with those it does not know."""
    dumped = model.model_validate(value).model_dump(mode="json", by_alias=True, exclude_unset=True)

    def holds(whole, part):
        if isinstance(part, dict):
            return all(key in whole and holds(whole[key], inner) for key, inner in part.items())
        if isinstance(part, list):
            return all(holds(*pair) for pair in zip(whole, part, strict=True))
        return whole == part

    assert holds(dumped, value), dumped


def test_the_openrouter_sdk_works_against_the_mock(binary):
    with mock(binary, "openrouter") as (url, key):
        ask = {"model": "typesafe/jev-1.14", "state": STATE, "questions": QUESTIONS}
        client = OpenRouter(api_key=key, server_url=f"{url}/api/v1")
        for response in client.alpha.decisions.create(server_url=url, **ask), client.system_one.create(**ask):
            assert (response.model, response.answers["r0"].noul) == ("typesafe/jev-1.14-20261014", 0.97)
            assert response.usage.cost > 0
        with pytest.raises(errors.BadRequestResponseError, match="max_tokens_exceeded"):
            client.alpha.decisions.create(server_url=url, **ask | {"state": "x" * 200_000})
        with pytest.raises(errors.UnauthorizedResponseError):
            OpenRouter(api_key="wrong", server_url=url).alpha.decisions.create(server_url=url, **ask)


@pytest.mark.parametrize("vendor", ["typesafe", "ollama", "vllm", "llamacpp"])
def test_the_typesafe_sdk_works_against_the_mock(binary, vendor):
    with mock(binary, vendor) as (url, key):
        client = typesafe_sdk.TypeSafeClient(api_key=key, base_url=url)
        assert client.system_one(state=STATE, questions=QUESTIONS).answers["r0"].noul == 0.97
        with pytest.raises(typesafe_sdk.TypeSafeAPIError):
            client.system_one(state="x" * 200_000, questions=QUESTIONS)


def test_requests_to_openrouter_fit_its_request_model(binary, dryfire):
    with mock(binary, "openrouter") as (url, key):
        env = {"DRYFIRE_OPENROUTER_URL": url, "OPENROUTER_API_KEY": key}
        for body in requests_of_a_replay(dryfire, url, "openrouter", env):
            assert_is_a(components.DecisionsRequest, body)


def test_requests_to_a_system_one_server_fit_typesafes_request_model(binary, dryfire):
    with mock(binary, "typesafe") as (url, key):
        for body in requests_of_a_replay(dryfire, url, url, {"DRYFIRE_CLASSIFIER_KEY": key}):
            assert_is_a(SystemOneRequest, body)


@pytest.mark.parametrize("policy", [None, POLICY])
def test_exports_fit_openrouters_models(dryfire, policy):
    if policy:
        (dryfire.folder / "dryfire.toml").write_text(policy)
    assert_is_a(components.ArmorPlugin, dryfire.json("export", "--to", "armor", "--mode", "enforce"))
    created = dryfire.json("export", "--to", "guardrail")
    assert_is_a(components.CreateModerationGuardrailPolicyRequest, created)
    (dryfire.folder / "current.json").write_text(json.dumps({"data": created | {"id": "g", "workspace_id": "w"}}))
    updated = dryfire.json("export", "--to", "guardrail", "--merge", "current.json")
    assert_is_a(components.UpdateModerationGuardrailPolicyRequest, updated)
