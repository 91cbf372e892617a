"""Made-up scans, with rails and noise. Each pair carries 10 GB/s unless a harm says otherwise."""

import random

BYTES_PER_S, P50_NS, P99_NS = 10**10, 10_000, 40_000
OWN_CPUS = {"bandwidth_ratio": 0.8, "bandwidth_floor_bytes_per_s": 10240, "latency_ratio": 2, "latency_floor_ns": 3000}
OWN_CPUS |= {"tail_ratio": 10, "tail_floor_ns": 10**6}
SHARED_CPUS = OWN_CPUS | {"bandwidth_ratio": 0.4, "latency_ratio": 4, "latency_floor_ns": 250_000}
SHARED_CPUS |= {"tail_floor_ns": 25 * 10**6}


def hosts(count):
    return [f"n{number}" for number in range(count)]


def node(host, factor, figure="bytes_per_s", rail=None):
    return lambda one, other, device: {figure: factor} if host in (one, other) and rail in (None, device) else {}


def link(sender, receiver, factor):
    return lambda one, other, _: {"bytes_per_s": factor} if (one, other) == (sender, receiver) else {}


def cut(group, factor):
    return lambda one, other, _: {"bytes_per_s": factor} if (one in group) != (other in group) else {}


def fleet(factor, figure="bytes_per_s"):
    return lambda *_: {figure: factor}


def suspect(names, kind, *groups, **more):
    ranks = [sorted(map(names.index, group)) for group in groups]
    entry = {"kind": kind, "code": "low-bandwidth", "ranks": ranks[0], "hosts": [names[rank] for rank in ranks[0]]}
    entry |= {"devices": ["eth0"], "rail": "eth0", "step": 1, "symptom": "bandwidth", "reason": "it is slow"}
    return entry | ({"groups": ranks} if kind == "cut" else {}) | more


def scan(names, *harms, noise=0.0, seed=0, shifts=None, rails=("eth0",), tolerance=OWN_CPUS, **more):
    """Rank r sends to rank r + shift, for each of `shifts` or else for all. A harm gives factors for its figures."""
    draw, count, pairs, figures = random.Random(seed), len(names), [], []
    for device in rails:
        load = {"device": device, "step": 1, "size_bytes": 65536}
        rows = []
        for shift in shifts or range(1, count):
            for rank, name in enumerate(names):
                row = {"bytes_per_s": BYTES_PER_S, "p50_ns": P50_NS, "p99_ns": P99_NS}
                for harm in harms:
                    for key, factor in harm(name, names[(rank + shift) % count], device).items():
                        row[key] *= factor
                row = {key: round(value * draw.gauss(1, noise)) for key, value in row.items()}
                rows.append({"from": rank, "to": (rank + shift) % count, "status": "ok"} | load | row)
        best_sixth = {
            key: sorted((row[key] for row in rows), reverse=key == "bytes_per_s")[(len(rows) - 1) // 6]
            for key in ("bytes_per_s", "p50_ns", "p99_ns")
        }
        figures.append(load | best_sixth | {"pairs": len(rows)})
        pairs += rows
    return {
        "schema": "rackgauge.mesh/1",
        "status": "ok",
        "outcome": "fail" if more.get("suspects") else "pass",
        "plan": {"pattern": "pairs", "transport": "verbs", "op": "write"} | tolerance,
        "fleet": figures,
        "ranks": [{"rank": rank, "host": name} for rank, name in enumerate(names)],
        "pairs": pairs,
    } | more


def shuffled(names, seed=1):
    return random.Random(seed).sample(names, len(names))
