"""Results made by hand, with only the keys that are promised."""

import json


def step(rate=100_000, p50=1000, p99=2000, target=None, size=64, **more):
    return {
        "size_bytes": size,
        "threads": 1,
        "target_ops_per_s": target,
        "window_s": 1.0,
        "ops_per_s": rate,
        "response_ns": {"p50": p50, "p99": p99},
        "flags": [],
    } | more


def result(*steps, host="a", boot="boot-a", **more):
    head = {"schema": "rackgauge.bench/1", "status": "ok", "host": {"name": host, "boot_id": boot}}
    return head | {"plan": {}, "steps": list(steps), "knee": None} | more


def write(path, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
