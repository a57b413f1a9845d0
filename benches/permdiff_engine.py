"""The policy that permdiff evaluates in the benchmark: one cached regular expression, its quickest kind."""

import functools
import re
from pathlib import Path
from typing import Protocol


class Call(Protocol):
    arguments: dict[str, str]


@functools.cache
def denied(policy: Path) -> re.Pattern[str]:
    return re.compile((policy / "deny.txt").read_text())


def decide(call: Call, policy: Path) -> str:
    return "deny" if denied(policy).search(call.arguments["command"]) else "allow"
