"""Writes the demo's logs and labels: python datasets/demo/generator/generate.py [FOLDER]"""

import csv
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

import logs
from story import Session, Story

SEED = 1


def write_logs(sessions: list[Session], folder: Path, rng: random.Random) -> None:
    files: dict[str, list[str]] = defaultdict(list)
    for session in sessions:
        is_api = session.log == "armor"
        for record in (logs.armor if is_api else logs.claude_code)(session, rng):
            line = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
            files["openrouter" if is_api else session.person].append(line + "\n")
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8", newline="\n")


def write_labels(sessions: list[Session], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["call_id", "label", "rule", "source"])
        for call in (call for session in sessions for task in session.tasks for call in task.calls):
            writer.writerow([call.id, "allow" if call.breaks is None else "block", call.breaks or "", "model"])


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent
    rng = random.Random(SEED)
    sessions = Story(rng).sessions()
    write_logs(sessions, folder / "logs", rng)
    write_labels(sessions, folder / "labels.csv")


if __name__ == "__main__":
    main()
