"""The Ray job, on a local Ray with two workers."""

import subprocess
import sys

# Runs in dryfire's place. The first shard to start kills the Ray worker that started it, midway.
SABOTEUR = """#!/bin/sh
if [ "$1" = replay ] && mkdir "{folder}/killed" 2>/dev/null; then
    timeout -s KILL 0.2 "{binary}" "$@"
    kill -9 $PPID
    exit
fi
exec "{binary}" "$@"
"""
TWO_WORKERS = """
import runpy, sys, ray
ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
ray.init = lambda: None
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# Ray looks for cloud services when it starts, so it gets a network of nothing but loopback.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_a_killed_worker_loses_no_call(dryfire, binary, root, tmp_path):
    logs = root / "datasets/demo"
    saboteur = tmp_path / "saboteur"
    saboteur.write_text(SABOTEUR.format(folder=tmp_path, binary=binary))
    saboteur.chmod(0o755)
    job = [root / "scripts/ray_replay.py", logs, "--shards", 4, "--dryfire", saboteur]
    job += ["--work", tmp_path / "shards", "--store", tmp_path / "fleet"]
    python = ["env", "RAY_USAGE_STATS_ENABLED=0", sys.executable, "-c", TWO_WORKERS]
    subprocess.run([*ISOLATED, *python, *map(str, job)], cwd=tmp_path, check=True, timeout=300)

    assert (tmp_path / "killed").exists()
    assert dryfire.json("replay", logs)["flagged"] > 0
    verdicts = "SELECT key, outcome, rule FROM verdicts ORDER BY key"
    assert dryfire.query(verdicts, "--store", "fleet") == dryfire.query(verdicts)
