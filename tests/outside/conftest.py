"""Checks against the outside world: public samples, other programs, official SDKs.

DRYFIRE names the binary (default: the debug build) and DRYFIRE_SHARED the folder of public
samples (default: ../shared). Without that folder, the checks that need it are skipped.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("DRYFIRE", ROOT / "target/debug/dryfire")).resolve()


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("DRYFIRE_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no public samples at {folder}")
    return folder


class Dryfire:
    """The binary, run in a folder of its own."""

    def __init__(self, binary, folder):
        self.binary, self.folder = binary, folder
        self.store = folder / ".dryfire"

    def run(self, *args, status=0, env=None, stdin=None):
        done = subprocess.run(
            [self.binary, *map(str, args)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=stdin or "",
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, f"{args}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def query(self, sql, *args):
        return self.json("query", sql, *args)


@pytest.fixture
def dryfire(binary, tmp_path):
    return Dryfire(binary, tmp_path)
