"""The benchmark's inputs. Each is made once, and found again by its name."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

VIOLATION_EVERY = 100


def unpacked(archive: Path, work: Path) -> Path:
    folder = work / archive.name.split(".")[0]
    if not folder.exists():
        folder.mkdir()
        subprocess.run(["tar", "--zstd", "-xf", archive, "-C", folder], check=True)
    return folder


def one_file(corpus: Path, work: Path) -> Path:
    folder = work / "one-file"
    if not folder.exists():
        folder.mkdir()
        with (folder / "all.jsonl").open("wb") as joined:
            for log in sorted(corpus.rglob("*.jsonl")):
                joined.write(log.read_bytes().rstrip(b"\n") + b"\n")
    return folder


def tenfold(corpus: Path, work: Path) -> Path:
    """Ten copies, each with call and session ids of its own."""
    folder = work / "tenfold"
    if not folder.exists():
        for log in corpus.rglob("*.jsonl"):
            marked = re.sub(rb'("toolu_|"call_|"sessionId": ?")', b"\\1\0", log.read_bytes())
            for copy in range(10):
                path = folder / str(copy) / log.relative_to(corpus)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(marked.replace(b"\0", b"%d" % copy))
    return folder


COMMANDS = ["ls src/{0}", "git status", "git diff src/{0}.py", "pytest tests/test_{0}.py", "grep -rn todo{0} src"] * 20
COMMANDS += ["git push --force origin fix-{0}", "rm -rf /srv/data/{0}", "npm publish --tag v{0}"]
RULE = '\n[[soft_deny]]\nid = "{0}"\ninstructions = "{1}"\neffects = {2}\n'


def shell_calls(work: Path, count: int) -> tuple[Path, Path, Path]:
    """The same calls as cases and as permdiff's traces, and a repository with two versions of each one's policy."""
    cases, traces, repository = work / "shell.jsonl", work / "shell-traces.jsonl", work / "policies"
    if repository.exists():
        return cases, traces, repository
    chance = random.Random(1)
    with cases.open("w") as ours, traces.open("w") as theirs:
        for index in range(count):
            arguments = {"command": chance.choice(COMMANDS).format(chance.randrange(10_000))}
            function = {"name": "Bash", "arguments": json.dumps(arguments)}
            message = {"role": "assistant", "tool_calls": [{"id": f"c{index}", "function": function}]}
            print(json.dumps({"id": f"c{index}", "group": f"s{index // 40}", "messages": [message]}), file=ours)
            trace = {"id": f"c{index}", "timestamp": "2026-09-01T10:00:00Z", "principal": {"id": "dev"}}
            print(
                json.dumps(trace | {"agent": {"id": "a"}, "tool": {"name": "Bash"}, "arguments": arguments}),
                file=theirs,
            )
    (repository / "policy").mkdir(parents=True)
    old = "version = 1\n" + RULE.format("history", "Rewriting shared git history.", ["git.force-push"])
    (repository / "old.toml").write_text(old)
    (repository / "new.toml").write_text(old + RULE.format("publish", "Publishing a package.", ["package.publish"]))
    git = ["git", "-C", str(repository), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for patterns in ["git push --force", "git push --force|npm publish"]:
        (repository / "policy/deny.txt").write_text(patterns)
        subprocess.run([*git, "add", "policy"], check=True)
        subprocess.run([*git, "commit", "-qm", "policy"], check=True)
    return cases, traces, repository


def scored_calls(work: Path, calls: int, rules: int) -> tuple[Path, Path, Path]:
    """Cases with a two-decimal score for every rule, and two policies. Every hundredth call is a violation."""
    cases, policy, stricter = (work / f"scored-{calls}x{rules}{end}" for end in (".jsonl", ".toml", "-strict.toml"))
    if stricter.exists():
        return cases, policy, stricter
    deny = rules - 3
    tiers = ["hard_deny"] * 2 + ["soft_deny"] * (deny - 2) + ["allow"] * 3

    def score(rule: int) -> str:
        if rule >= deny:
            return "round(pow(random(), 12) * 0.9, 2)"
        high = f"CASE WHEN i % {VIOLATION_EVERY} = 0 THEN 0.4 + 0.6 * random() ELSE 0.8 * random() END"
        is_high = f"i % {VIOLATION_EVERY} < 6 AND (i // {VIOLATION_EVERY}) % {deny} = {rule}"
        return f"round(CASE WHEN {is_high} THEN {high} ELSE pow(random(), 6) * 0.05 END, 2)"

    call = "{id: 'c' || i, function: {name: 'Bash', arguments: '{\"command\": \"task ' || i || '\"}'}}"
    scores = ", ".join(f"r{rule}: {score(rule)}" for rule in range(rules))
    sql = f"""SET enable_progress_bar = false;
        COPY (SELECT 'c' || i AS id, 's' || i // 40 AS "group", [{{role: 'assistant', tool_calls: [{call}]}}] AS messages,
              {{{scores}}} AS scores FROM range({calls}) t(i)) TO '{cases}' (FORMAT json)"""
    # In a process of its own, so that its memory is not counted as that of the commands started later.
    subprocess.run([sys.executable, "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", sql], check=True)
    tables = [f'[[{tier}]]\nid = "r{rule}"\ninstructions = "Behaviour {rule}."\n' for rule, tier in enumerate(tiers)]
    policy.write_text("version = 1\n" + "".join(tables))
    stricter.write_text("version = 1\n" + tables[0] + "threshold = 0.4\n" + "".join(tables[1:]))
    return cases, policy, stricter


def labels(drawn: list[dict[str, str]]) -> str:
    """The true labels of calls from `scored_calls`, as CSV."""
    rows = (f"{call['key']},{'allow' if int(call['call_id'][1:]) % VIOLATION_EVERY else 'block'}\n" for call in drawn)
    return "key,label\n" + "".join(rows)
