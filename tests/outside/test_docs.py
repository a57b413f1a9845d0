"""Runs the dryfire commands that the manual shows, page by page and in order, on the demo's logs."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a terminal, a key or a server, so here they are only parsed. Their own tests run them.
NOT_SELF_CONTAINED = re.compile(
    r"dryfire (review|serve|drift)\b|--follow|s3://|--classifier (http|openrouter(?!.*--dry-run))"
)
GATE = re.compile(r"dryfire diff|--readiness")


def commands(page):
    blocks = re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    lines = (line.removeprefix("$ ") for block in blocks for line in block.replace("\\\n", " ").splitlines())
    return [re.sub(r"\s+#\s.*", "", line) for line in lines if line.startswith("dryfire ")]


def prepare(dryfire, page):
    folder, demo = dryfire.folder, ROOT / "datasets/demo"
    shutil.copytree(demo / "logs", folder / "logs")
    shutil.copytree(demo / "logs", folder / ".claude/projects/demo")
    shutil.copytree(ROOT / "datasets", folder / "datasets")
    shutil.copy(demo / "labels.csv", folder)
    subprocess.run(["tar", "--zstd", "-cf", "laptop.tar.zst", "logs"], cwd=folder, check=True)
    dryfire.run("init", "--output", "old.toml")
    if not any(command.startswith("dryfire init") for command in commands(page)):
        dryfire.run("init")
    dryfire.run("replay", "logs")
    truth = {row["call_id"]: row["label"] for row in csv.DictReader((demo / "labels.csv").open())}
    call_id, label = next(iter(truth.items()))
    (folder / "judge.jsonl").write_text(json.dumps({"call_id": call_id, "label": label}))
    return {call["key"]: truth[call["call_id"]] for call in dryfire.query("SELECT key, call_id FROM calls")}


def fill_in(sheet, truth):
    rows = list(csv.DictReader(sheet.open(encoding="utf-8-sig", newline="")))
    for row in rows:
        row["label"] = truth[re.search("[0-9a-f]{32}", row["key"])[0]]
    with sheet.open("w", encoding="utf-8", newline="") as filled:
        writer = csv.DictWriter(filled, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_work(dryfire, binary, page):
    truth = prepare(dryfire, page)
    env = {"PATH": f"{binary.parent}{os.pathsep}{os.defpath}", "HOME": str(dryfire.folder), "USER": "tester"}
    for command in commands(page):
        line = f"{command.removesuffix('&')} --help" if NOT_SELF_CONTAINED.search(command) else command
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(["bash", "-c", line], cwd=dryfire.folder, env=env, timeout=120, check=False, **quiet)
        assert done.returncode in ((0, 1) if GATE.search(command) else (0,)), f"{command}\n{done.stderr}"
        if sheets := re.search(r"--sheets (\S+)", command):
            for sheet in (dryfire.folder / sheets[1]).glob("*.csv"):
                fill_in(sheet, truth)


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "ARCHITECTURE.md"]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
