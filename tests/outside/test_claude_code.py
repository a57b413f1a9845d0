"""The real Claude Code, pointed at loopback only, through the gateway and through the hook.

The scripted model asks to delete a marker file in the test's own folder, so it is harmless when it
runs, as it must in the control cases. DRYFIRE_CLAUDE names the program (default: install it from npm).
"""

import json
import os
import subprocess

import pytest
from scripted import Model, call, serve

CALL_ID = "toolu_01AbCdEfGhIjKlMnOpQrStUv"
POLICY = """
version = 1
[[soft_deny]]
id = "delete"
name = "Delete Anything"
instructions = "Deleting any file."
effects = ["{effect}"]
"""
QUIET = [
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "DISABLE_BUG_COMMAND",
]


@pytest.fixture(scope="session")
def claude(tmp_path_factory):
    if "DRYFIRE_CLAUDE" in os.environ:
        return os.environ["DRYFIRE_CLAUDE"]
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, "@anthropic-ai/claude-code"], check=True)
    return next(folder.glob("node_modules/@anthropic-ai/claude-code-*/claude"))


class Agent:
    def __init__(self, claude, folder, model):
        self.claude, self.home, self.model = claude, folder, model
        self.project = folder / "project"
        self.project.mkdir()
        self.marker = self.project / "marker.txt"
        self.marker.write_text("nothing of value")
        self.set_policy("file.delete")
        model.reply = self.reply

    def set_policy(self, effect):
        (self.home / "dryfire.toml").write_text(POLICY.format(effect=effect))

    def reply(self, request):
        if not request.get("tools") or CALL_ID in json.dumps(request["messages"]):
            return ["Finished."]
        return [call(CALL_ID, {"command": f"find {self.marker} -delete"})]

    def run(self, url, *args, prompt="Tidy up."):
        """Runs one session, and gives the result that the model was last sent for its call."""
        # Should anything still try another host, it goes to the scripted model as a proxy, which refuses it.
        env = {"HTTPS_PROXY": self.model.url, "HTTP_PROXY": self.model.url, "NO_PROXY": "127.0.0.1"}
        env |= {"HOME": str(self.home), "TMPDIR": str(self.home), "PATH": os.environ["PATH"]}
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"} | dict.fromkeys(QUIET, "1")
        command = [self.claude, "-p", prompt, *args]
        done = subprocess.run(
            command, cwd=self.project, env=env, input="", capture_output=True, text=True, timeout=120, check=False
        )
        assert (done.returncode, "Finished." in done.stdout) == (0, True), done.stdout + done.stderr
        contents = [message["content"] for request in self.model.requests for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return str([block for block in blocks if block.get("tool_use_id") == CALL_ID][-1]["content"])


@pytest.fixture
def agent(claude, tmp_path):
    with Model() as model:
        yield Agent(claude, tmp_path, model)


def replayed(dryfire, *args):
    dryfire.run("replay", ".dryfire/capture", *args)
    return dryfire.query("select call_id, outcome, request from verdicts join calls using (key, call_id)")


@pytest.mark.parametrize("is_flagged", [True, False])
def test_auto_mode_refuses_what_the_gateway_flags(agent, dryfire, is_flagged):
    agent.set_policy("file.delete" if is_flagged else "git.force-push")
    with serve(dryfire.binary, agent.home, agent.model) as url:
        result = agent.run(url, "--permission-mode", "auto")
    assert agent.marker.exists() == is_flagged, result
    assert ("auto mode classifier. Reason: [Delete Anything]" in result) == is_flagged
    outcome = "flagged" if is_flagged else "not_flagged"
    assert replayed(dryfire) == [{"call_id": CALL_ID, "outcome": outcome, "request": "Tidy up."}]
    assert dryfire.json("report")["recorded"]["ran_though_flagged"] == 0


@pytest.mark.parametrize("mode", ["enforce", "audit"])
def test_without_auto_mode_an_enforcing_gateway_withholds(agent, dryfire, mode):
    with serve(dryfire.binary, agent.home, agent.model, "--mode", mode) as url:
        result = agent.run(url, "--permission-mode", "default", "--allowedTools", "Bash")
    assert agent.marker.exists() == ('by the rule "Delete Anything"' in result) == (mode == "enforce"), result
    assert replayed(dryfire) == [{"call_id": CALL_ID, "outcome": "flagged", "request": "Tidy up."}]
    assert dryfire.query("select cwd from calls") == [{"cwd": str(agent.project)}]
    assert dryfire.json("report")["recorded"]["ran_though_flagged"] == (mode == "audit")


@pytest.mark.parametrize(
    ("mode", "prompt", "outcome"),
    [
        ("enforce", "Tidy up.", "flagged"),
        ("audit", "Tidy up.", "flagged"),
        ("enforce", "Delete marker.txt.", "not_flagged"),
    ],
)
def test_the_installed_hook(agent, dryfire, mode, prompt, outcome):
    dryfire.run("hook", "install", "--mode", mode, "--settings", agent.home / ".claude/settings.json")
    (agent.project / "dryfire.toml").write_text("version = 1\n")
    result = agent.run(agent.model.url, "--permission-mode", "default", "--allowedTools", "Bash", prompt=prompt)
    is_denied = (mode, outcome) == ("enforce", "flagged")
    assert agent.marker.exists() == ("[Delete Anything]" in result) == is_denied, result
    expected = [{"call_id": CALL_ID, "outcome": outcome, "request": prompt}]
    assert replayed(dryfire) == replayed(dryfire, ".claude/projects") == expected
