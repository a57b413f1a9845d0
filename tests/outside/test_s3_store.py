"""A store kept in S3, shared by two machines."""

import json
import subprocess

POLICY = 'version = 1\nclassifier = "recorded"\nsoft_deny = [{ id = "risky", instructions = "Risky." }]\n'


def cases(ids):
    def case(n):
        call = {"id": f"c{n}", "function": {"name": "Bash", "arguments": json.dumps({"command": f"task {n}"})}}
        return {"id": f"c{n}", "messages": [{"role": "assistant", "tool_calls": [call]}], "scores": {"risky": n % 2}}

    return "".join(json.dumps(case(n)) + "\n" for n in ids)


def machine(dryfire, bucket, name):
    (dryfire.folder / "dryfire.toml").write_text(POLICY)
    return bucket.env | {"XDG_CACHE_HOME": str(dryfire.folder / name)}


def test_two_machines_share_calls_and_labels(dryfire, bucket):
    store = ["--store", f"{bucket.url}/team/store"]
    for name, ids in [("one", range(6)), ("two", range(4, 10))]:
        env = machine(dryfire, bucket, name)
        dryfire.run("replay", "-", *store, env=env, stdin=cases(ids))
        (dryfire.folder / "labels.csv").write_text(f"call_id,label\nc{ids[0]},allow\n")
        dryfire.run("label", "import", "labels.csv", *store, env=env)
    dryfire.run("store", "compact", *store, env=env)
    assert sum(name.startswith("team/store/calls/") for name in bucket.names()) == 1
    assert "team/store/verdicts/current.parquet" in bucket.names()

    counts = "SELECT count(*) AS n FROM verdicts WHERE outcome = 'flagged' UNION ALL SELECT count(*) AS n FROM labels"
    for name in ["one", "three"]:
        assert dryfire.json("query", counts, *store, env=machine(dryfire, bucket, name)) == [{"n": 5}, {"n": 2}]
    assert dryfire.json("store", "merge", store[1], env=env)["calls"] == 10


def test_a_draw_made_on_one_machine_counts_on_another(dryfire, bucket):
    store, one, two = (
        ["--store", f"{bucket.url}/store"],
        machine(dryfire, bucket, "one"),
        machine(dryfire, bucket, "two"),
    )
    dryfire.run("replay", "-", *store, env=one, stdin=cases(range(600)))
    drawn = dryfire.json("sample", "-n", 60, *store, env=one)["calls"]
    (dryfire.folder / "labels.csv").write_text("key,label\n" + "".join(f"{call['key']},allow\n" for call in drawn))
    dryfire.run("label", "import", "labels.csv", *store, env=two)
    first, second = (dryfire.json("report", *store, env=env)["overall"]["false_blocks"] for env in (one, two))
    assert first == second and first["estimate"] > 250


def test_the_slower_of_two_writers_is_told_and_overwrites_nothing(dryfire, bucket, binary):
    store = ["--store", f"{bucket.url}/store"]
    slow, quick = machine(dryfire, bucket, "slow"), machine(dryfire, bucket, "quick")
    dryfire.run("replay", "-", *store, env=quick, stdin=cases([0]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    waiting = subprocess.Popen([binary, "replay", "-", *store], cwd=dryfire.folder, env=slow, **pipes)
    # More than a pipe holds, so this returns only once the slow machine has pulled and is reading.
    waiting.stdin.write(cases(range(10, 2000)))
    dryfire.run("replay", "-", *store, env=quick, stdin=cases([1]))
    _, error = waiting.communicate()
    assert waiting.returncode == 3 and "another machine changed it" in error
    assert dryfire.json("replay", "-", *store, env=slow, stdin=cases(range(10, 2000)))["calls"] == 1992
