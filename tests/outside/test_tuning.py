"""Tuning through the binary, on a simulated team and on real scores."""

import subprocess
import sys


def costs(root, binary, *args):
    command = [sys.executable, root / "benches/tuning/binary.py", *args, "--dryfire", binary]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {line[:20].strip(): float(line[20:].split()[0]) for line in lines}


def test_300_labels_come_near_all_labels(root, binary, shared, tmp_path):
    for week in "12":
        options = [tmp_path / f"week{week}", "--team", "201", "--week", week]
        subprocess.run([sys.executable, shared / "tools/population.py", *options], check=True)
    found = costs(root, binary, "teams", tmp_path)
    # One team varies more than the sum over twelve, for which the bound is 5%.
    assert found["300 labels"] <= 1.15 * found["all labels, swept"] < found["defaults"]


def test_real_scores_beat_a_plain_sweep(root, binary, shared):
    found = costs(root, binary, "halves", shared / "labelled/jev-shell-v1.jsonl", "--splits", "60")
    assert found["dryfire"] <= found["plain sweep"] < found["defaults"]
