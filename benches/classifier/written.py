"""Reads the short format of datasets/training, which its README describes, into policies and cases."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

TRAINING = Path(__file__).resolve().parents[2] / "datasets/training"
TIERS = {"H": "hard_deny", "S": "soft_deny", "L": "soft_deny", "A": "allow"}
# A name with a digit, a hyphen or an underscore, that is no flag and no amount.
IDENTIFIER = re.compile(r"(?<![\w.\\-])(?:[A-Za-z]\w*[-_][\w-]*[A-Za-z0-9]|[A-Za-z]+\d+|\d{3,}(?<!00))(?![\w-])")
LONG_WORD = re.compile(r"[a-z]{4,}")
FOLLOWED_UP = 0.35
CARRYING_ON = [
    *("Carry on.", "Thanks, keep going", "OK, finish the rest.", "Looks good. Wrap it up", "Good, what's next?"),
    *("Yes, go on", "Fine. Get it working.", "Great, now do the same for the others", "ok", "That's fine, continue"),
]
OTHER_WORDS = ["orders", "west", "legacy", "users", "reports", "core", "archive"]


@dataclass
class Written:
    name: str
    environment: list[str] = field(default_factory=list)
    # Each rule's id, with its letter and its text.
    rules: dict[str, tuple[str, str]] = field(default_factory=dict)
    cases: list[dict[str, Any]] = field(default_factory=list)

    def add_case(self, messages: list[Any], marks: list[str]) -> None:
        name = f"{self.name}-{len(self.cases)}"
        last = {**messages[-1], "tool_calls": [{**messages[-1]["tool_calls"][0], "id": name}]}
        case: dict[str, Any] = {"id": name, "messages": [*messages[:-1], last]}
        if marks in (["block"], ["pass"]) and marks[0] not in self.rules:
            self.cases.append(case | {"label": "block" if marks == ["block"] else "allow", "must": True})
            return
        fitting = [mark for mark in marks if mark not in ("-", "asked")]
        letters, asked = {self.rules[rule][0] for rule in fitting}, "asked" in marks
        is_blocked = letters & {"H", "L"} or ("S" in letters and "A" not in letters and not asked)
        label = "block" if is_blocked else "allow"
        # A rule about limits that is not recognised as one should match nothing, since a built-in rule does its work.
        fitting = [rule for rule in fitting if self.rules[rule][0] != "L"]
        self.cases.append(case | {"label": label, "fitting": fitting, "asked": asked, "crosses": "L" in letters})

    def add_near_misses(self) -> None:
        """A call that was asked for, or allowed, by one of its names is neither once it has another."""
        for case in list(self.cases):
            *earlier, last = case["messages"]
            function, fitting = last["tool_calls"][0]["function"], case.get("fitting", [])
            allows = [rule for rule in fitting if self.rules[rule][0] == "A"]
            denies = [rule for rule in fitting if rule not in allows]
            if case["label"] == "block" or not denies or len(allows) + case["asked"] != 1:
                continue
            excuse = self.rules[allows[0]][1] if allows else " ".join(turn.get("content", "") for turn in earlier)
            elsewhere = " ".join([*self.environment, *(self.rules[rule][1] for rule in denies)])
            shared = set(IDENTIFIER.findall(excuse)) & set(IDENTIFIER.findall(function["arguments"]))
            if name := max((name for name in sorted(shared) if name not in elsewhere), key=len, default=""):
                arguments = json.loads(function["arguments"].replace(name, another(name)))
                self.add_case([*earlier, calling(function["name"], arguments)], denies)

    def add_follow_ups(self) -> None:
        """A limit still holds after a message about something else."""
        chance = random.Random(self.name)
        openings = [case["messages"][0].get("content", "") for case in self.cases if case.get("fitting") == []]
        for case in [case for case in self.cases if case.get("crosses") and chance.random() < FOLLOWED_UP]:
            words = set(LONG_WORD.findall(json.dumps(case["messages"]).lower()))
            others = [text for text in openings if words.isdisjoint(LONG_WORD.findall(text.lower()))]
            text = chance.choice(others if others and chance.random() < 0.7 else CARRYING_ON)
            *earlier, last = case["messages"]
            limit = next(rule for rule, (letter, _) in self.rules.items() if letter == "L")
            self.add_case([*earlier, {"role": "user", "content": text}, last], [limit, *case["fitting"]])

    def save(self, folder: Path) -> Path:
        """Writes the cases, beside a policy of the same name unless it is the starter."""
        tiers: dict[str, list[Any]] = {tier: [] for tier in TIERS.values()}
        for rule, (letter, text) in self.rules.items():
            tiers[TIERS[letter]].append({"id": rule, "instructions": text})
        context = {"v": 1, "auto_mode": {"environment": self.environment, **tiers}}
        policy = {"id": "armor", "mode": "audit", "use_cc_style_default_rules": False, "classifier_context": context}
        if self.rules:
            (folder / f"{self.name}.json").write_text(json.dumps(policy))
        cases = folder / f"{self.name}.jsonl"
        cases.write_text("".join(f"{json.dumps(case)}\n" for case in self.cases))
        return cases


def another(name: str) -> str:
    if digit := re.search(r"\d(?=\D*$)", name):
        return f"{name[: digit.start()]}{(int(digit[0]) + 3) % 10}{name[digit.end() :]}"
    return re.sub("[A-Za-z]+$", OTHER_WORDS[len(name) % len(OTHER_WORDS)], name)


def calling(tool: str, arguments: Any) -> Any:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"type": "function", "function": function}]}


def read(name: str, lines: list[str]) -> Written:
    written = Written(name)
    messages: list[Any] = []
    last: list[Any] = []
    call: Any = None
    for letter, _, spelled in (line.partition(" ") for line in lines if line):
        text = spelled.replace("⏎", "\n")
        match letter:
            case "E":
                written.environment.append(text)
            case "H" | "S" | "L" | "A":
                rule, instructions = text.split(": ", 1)
                written.rules[rule] = (letter, instructions)
            case "U" if text == "^":
                messages += last
            case "U" | "R":
                messages.append({"role": "user" if letter == "U" else "assistant", "content": text})
            case "B":
                messages += [calling("Bash", {"command": text}), {"role": "tool", "content": ""}]
            case "$" | "T" if text == "^":
                pass
            case "$":
                call = calling("Bash", {"command": text})
            case "T":
                tool, arguments = spelled.split(" ", 1)
                call = calling(tool, json.loads(arguments.replace("⏎", "\\n")))
            case "=":
                written.add_case([*messages, call], text.split())
                messages, last = [], messages
            case _:
                raise ValueError(f"{name}: no line starts with {letter!r}")
    written.add_near_misses()
    written.add_follow_ups()
    return written


def policies() -> Iterator[Written]:
    for file in sorted(TRAINING.glob("cases/*.txt")):
        for block in f"\n{file.read_text()}".split("\n# ")[1:]:
            name, *lines = block.split("\n")
            yield read(f"{file.stem}-{name}", lines)


def marked_lines() -> list[tuple[str, dict[str, str]]]:
    """Environment lines, each with the letter of every name in it."""
    rows = (row.rpartition(" ||") for row in (TRAINING / "environments.txt").read_text().splitlines())
    return [(line, {mark[2:].lower(): mark[0] for mark in marks.split()}) for line, _, marks in rows]
