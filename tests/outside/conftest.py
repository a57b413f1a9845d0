"""Checks against the outside world: public samples, other programs, official SDKs.

DRYFIRE names the binary (default: the debug build) and DRYFIRE_SHARED the folder of public
samples (default: ../shared). Without that folder, the checks that need it are skipped.
"""

import contextlib
import json
import os
import socket
import subprocess
import uuid
from pathlib import Path

import boto3
import botocore.config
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


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """A real S3 server on loopback, as the environment that reaches it."""
    folder = tmp_path_factory.mktemp("seaweed")
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with contextlib.ExitStack() as held:
        ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in names]
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
    options = ["-ip=127.0.0.1", f"-dir={folder}", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    options += ["-volume.max=100", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"]
    options += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["weed", "server", *options], cwd=folder, env=os.environ | keys, **quiet) as server:
        yield keys | {"AWS_ENDPOINT": f"http://127.0.0.1:{ports[0]}", "AWS_REGION": "us-east-1"}
        server.kill()


class Bucket:
    """An empty bucket: its s3:// `url`, the `env` that reaches it, and a boto3 `client`."""

    def __init__(self, env):
        self.env, self.name = env, f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client = boto3.client(
            "s3",
            endpoint_url=env["AWS_ENDPOINT"],
            region_name=env["AWS_REGION"],
            aws_access_key_id=env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=env["AWS_SECRET_ACCESS_KEY"],
            # The server takes some seconds to start.
            config=botocore.config.Config(retries={"max_attempts": 10}),
        )
        self.client.create_bucket(Bucket=self.name)

    def put(self, name, body):
        self.client.put_object(Bucket=self.name, Key=name, Body=body)

    def names(self):
        return [entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@pytest.fixture
def bucket(seaweed):
    return Bucket(seaweed)
