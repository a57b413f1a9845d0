"""The demo's files are what its generator writes."""

import subprocess
import sys


def test_the_generator_reproduces_the_demo(root, tmp_path):
    demo = root / "datasets/demo"
    subprocess.run([sys.executable, "-B", demo / "generator/generate.py", tmp_path], check=True)
    kept = sorted([demo / "labels.csv", *demo.glob("logs/*")])
    assert [path.relative_to(demo) for path in kept] == sorted(p.relative_to(tmp_path) for p in tmp_path.rglob("*.*"))
    for path in kept:
        assert path.read_bytes() == (tmp_path / path.relative_to(demo)).read_bytes(), path
