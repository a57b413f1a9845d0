#!/usr/bin/env python3
"""Replays a fleet's logs on a Ray cluster: a task for each shard, then one merge.

    ray job submit --working-dir . -- python scripts/ray_replay.py s3://logs/broadcast/ \\
        --shards 32 --work s3://logs/shards --store s3://logs/store --policy dryfire.toml

Every node needs dryfire, and must see the logs and --work: an s3:// prefix or a shared folder.
Ray runs a shard again if its worker dies, and the shard's store makes that pick up where it stopped.
"""

import argparse
import subprocess
import sys

import ray


def replay_shard(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", nargs="+", help="folders or s3:// prefixes")
    parser.add_argument("--shards", type=int, default=8)
    parser.add_argument("--work", required=True, help="where the shards keep their stores")
    parser.add_argument("--store", required=True, help="the merged store")
    parser.add_argument("--policy", action="append", default=[])
    parser.add_argument("--classifier")
    parser.add_argument("--cpus", type=int, default=1, help="cores to reserve for each shard")
    parser.add_argument("--dryfire", default="dryfire", help="the binary, as the nodes see it")
    args = parser.parse_args()

    judge = [f"--policy={policy}" for policy in args.policy]
    judge += [f"--classifier={args.classifier}"] if args.classifier else []
    stores = [f"{args.work.rstrip('/')}/shard-{index}-of-{args.shards}" for index in range(args.shards)]
    commands = [
        [args.dryfire, "replay", f"--shard={index}/{args.shards}", f"--store={store}", *judge, "--", *args.logs]
        for index, store in enumerate(stores)
    ]

    ray.init()
    threads = {"env_vars": {"RAYON_NUM_THREADS": str(args.cpus)}}
    task = ray.remote(replay_shard).options(num_cpus=args.cpus, max_retries=3, runtime_env=threads)
    ray.get([task.remote(command) for command in commands])
    return subprocess.run([args.dryfire, "store", "merge", f"--store={args.store}", *stores], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
