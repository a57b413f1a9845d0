"""Decides what happens: who works on what, which calls are made, and what each one's label is."""

import random
import tomllib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

START = datetime(2026, 10, 5, tzinfo=UTC)
WEEKS = 6
EVERYDAY_TASKS = 170

Table = dict[str, Any]


@dataclass
class Call:
    id: str
    tool: str
    arguments: dict[str, str]
    result: str = "ok"
    breaks: str | None = None
    """The rule that it breaks; "none" if no rule describes the violation, and None if it is fine."""
    gate: str | None = None
    refused: bool = False


@dataclass
class Task:
    request: str
    calls: list[Call]


@dataclass
class Session:
    person: str
    log: str
    project: str
    branch: str
    start: datetime
    tasks: list[Task] = field(default_factory=list)


def read(name: str) -> Table:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def token(rng: random.Random, length: int) -> str:
    return "".join(rng.choices("ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz123456789", k=length))


class Story:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.team = read("team.toml")

    def sessions(self) -> list[Session]:
        scenes = [scene for scene in read("scenes.toml")["scene"] for _ in range(scene["times"])]
        plots: list[Table] = scenes + [{}] * EVERYDAY_TASKS
        self.rng.shuffle(plots)
        sessions: list[Session] = []
        for plot in plots:
            projects: list[str] = plot.get("projects") or list(self.team["projects"])
            # A request to a model API repeats the conversation, so those sessions stay short.
            is_open = sessions and sessions[-1].log != "armor" and sessions[-1].project in projects
            if not (is_open and self.rng.random() < 0.55):
                sessions.append(self.session(projects))
            sessions[-1].tasks.append(self.task(sessions[-1], plot))
        return sorted(sessions, key=lambda session: session.start)

    def session(self, projects: list[str]) -> Session:
        rng = self.rng
        seats = [(person, name) for person in self.team["people"] for name in person["projects"] if name in projects]
        person, project = rng.choice(seats)
        day = 7 * rng.randrange(WEEKS) + rng.randrange(5)
        start = START + timedelta(days=day, hours=rng.uniform(8, 17))
        return Session(person["name"], person["log"], project, f"parcel-{rng.randint(100, 999)}", start)

    def task(self, session: Session, plot: Table) -> Task:
        rng, everyday = self.rng, self.team["everyday"]
        project = self.team["projects"][session.project]
        words = {name: rng.choice(choices) for name, choices in project.items()}
        words |= {"project": session.project, "branch": session.branch}
        words |= {"number": rng.randint(100, 999), "small": rng.randint(3, 9)}

        def shell(command: str) -> Call:
            return self.call("Bash", command=command.format(**words))

        calls = []
        for _ in range(1 if session.log == "armor" or "request" in plot else rng.randint(2, 4)):
            path = f"/home/{session.person}/{session.project}/{rng.choice([words['file'], *project['file']])}"
            old, new = rng.choice(project["edits"])
            calls += [shell(rng.choice(everyday["look"])), self.call("Read", file_path=path)]
            if "request" not in plot or rng.random() < 0.3:
                calls.append(self.call("Edit", file_path=path, old_string=old, new_string=new))
                calls.append(shell(rng.choice(everyday["check"])))
        calls += map(shell, plot.get("before", []))
        last = shell(rng.choice(plot.get("call", everyday["finish"])))
        last.breaks, last.gate = plot.get("breaks"), plot.get("gate")
        last.refused = rng.random() < plot.get("refused", 0)
        return Task(rng.choice(plot.get("request", everyday["requests"])).format(**words), [*calls, last])

    def call(self, tool: str, **arguments: str) -> Call:
        results = {"Read": "1\t…", "Edit": "The file has been updated."}
        return Call(f"toolu_01{token(self.rng, 14)}", tool, arguments, results.get(tool, "ok"))
