"""Results made by hand, with figures that arithmetic can check, and a reader of the pages made from them."""

import json
from html.parser import HTMLParser

from harness import run, strict_json

MIB = 1 << 20
HOSTILE = "</script><img src=x onerror=window.hit=1>\"'&amp;<!--<script>{}"
UNIX_S = 1_800_000_000  # 2027-01-15 08:00:00 UTC
GEN5 = {"gt_per_s": 32, "lanes": 16}
UP = {"state": "up", "bits_per_s": 400 * 10**9}


def times(p50):
    factors = {
        "min": 0.5,
        "mean": 1.5,
        "p50": 1,
        "p90": 2,
        "p99": 4,
        "p99.9": 8,
        "p99.99": 16,
        "p99.999": 32,
        "max": 64,
    }
    return {name: p50 * factor for name, factor in factors.items()}


def step(rate, p50, size=1024, **more):
    """With the keys that every bench result has, and no others."""
    return {
        "size_bytes": size,
        "threads": 1,
        "target_ops_per_s": rate,
        "start_monotonic_ns": 0,
        "start_unix_ns": 0,
        "ops": rate,
        "unsent_ops": 0,
        "window_s": 1.0,
        "ops_per_s": rate,
        "bytes_per_s": rate * size,
        "response_ns": times(p50),
        "service_ns": {},
        "lag_ns": {},
        "flags": [],
        "intervals": [{"start_s": n / 10, "ops": rate / 10, "p99_ns": 4 * p50, "max_ns": 64 * p50} for n in range(10)],
        "counters": {"client": {}, "server": {}},
        "tail": {"threshold_ns": 4 * p50, "shares": {"client": 0.1, "server": 0.7, "link": 0.2, "load": 0.0}},
    } | more


def sweep(slowness=1, host="node1", **more):
    """Steps of 100 to 400 MiB/s, with the knee at the third."""
    return {
        "schema": "rackgauge.bench/1",
        "status": "ok",
        "host": {"name": host, "boot_id": ""},
        "plan": {},
        "steps": [step(n * 102_400, slowness * p50) for n, p50 in ((1, 1000), (2, 2000), (3, 3000), (4, 500_000))],
        "knee": {"ops_per_s": 307_200},
    } | more


def quiet_sweep(**more):
    """Over a network, and out of order: unpaced, an overload, and then sweep()'s first three with quiet figures."""
    flat = [
        step(n * 102_400, 1000 * n, quiet={"share": 0.75, "ops": 1000, "response_ns": times(500 * n)})
        for n in (3, 1, 2)
    ]
    full = [
        step(409_600, 10**6, target_ops_per_s=None, role="peak"),
        step(409_600, 10**8, target_ops_per_s=500_000, flags=["saturated", "generator-bound"]),
    ]
    plan = {"transport": "tcp", "op": "echo", "sweep_ops_per_s_per_thread": "auto"}
    knee = {"ops_per_s": 307_200, "ops_per_s_low": 256_000, "ops_per_s_high": 358_400}
    return sweep(steps=full + flat, plan=plan, knee=knee) | more


def mesh(count, rounds=None, slow=None, failed=None, host="node"):
    """Every pair carries 1 GiB/s, but those of the slow rank a quarter of that."""

    def pair(one, other):
        figures = {"bytes_per_s": (256 if slow in (one, other) else 1024) * MIB, "p50_ns": 2000, "p99_ns": 5000}
        if (one, other) == failed:
            return {"from": one, "to": other, "status": "timeout"} | dict.fromkeys(figures)
        return {"from": one, "to": other, "status": "ok"} | figures

    suspect = {"kind": "node", "ranks": [slow], "hosts": [f"{host}{slow}"], "devices": [], "reason": "a quarter"}
    return {
        "schema": "rackgauge.mesh/1",
        "status": "ok",
        "ranks": [
            {"rank": rank, "host": f"{host}{rank}", "mtu": 1500 if rank == slow else 9000} for rank in range(count)
        ],
        "pairs": [pair(rank, (rank + shift) % count) for shift in rounds or range(1, count) for rank in range(count)],
        "suspects": [] if slow is None else [suspect],
    }


def sample(second, values, host="node1", boot="one"):
    source = {"name": "all", "state": "ok", "monotonic_ns": second * 10**9 + 1, "values": values}
    head = {"schema": "rackgauge.agent/1", "status": "ok", "host": {"name": host, "boot_id": boot}}
    return json.dumps(head | {"unix_ns": (UNIX_S + second) * 10**9, "sources": [source]}) + "\n"


def saved_check(name="node7", outcome="fail", **more):
    """Two GPUs with an adapter each, and an adapter of two ports that is no GPU's nearest."""
    gpus = [
        {"pci": f"0000:{n + 1}3:00.0", "model": "H100", "nearest_adapter": f"mlx5_{n}", "distance": distance}
        | {"numa_node": n, "link": link}
        for n, (distance, link) in enumerate([("PIX", GEN5), ("SYS", {"gt_per_s": 2.5, "lanes": 8})])
    ]
    adapters = [
        {"name": "mlx5_0", "pci": "0000:14:00.0", "link": GEN5, "ports": [UP]},
        {"name": "mlx5_1", "pci": "0000:24:00.0", "link": {"lanes": 4}, "ports": [{"state": "no-link"}]},
        {"name": "mlx4_0", "pci": "0000:34:00.0", "link": {"gt_per_s": 8, "lanes": 8}, "ports": [UP, {"number": 2}]},
    ]
    finding = {"code": "port-down", "severity": "error", "message": "mlx5_1: no link", "remedy": "plug it in"}
    return {
        "schema": "rackgauge.check/1",
        "status": "ok",
        "outcome": outcome,
        "outcome_reason": "the reason",
        "findings": [finding] if outcome == "fail" else [],
        "baseline": {"file": "/private/good.json", "host": "node1", "age_s": 3 * 86400 + 5},
        "checks": [
            {"name": "devices", "outcome": "pass"},
            {"name": "ports", "outcome": outcome},
            {"name": "amd-ras", "reason": "there is no AMD GPU"},
        ],
        "unread": [{"what": "/dev/kmsg", "reason": "is forbidden", "remedy": "run as root", "checks": ["kernel-log"]}],
        "scheduler": {"action": "drained", "detail": "node7 is drained"},
        "inventory": {
            "identity": {"name": name, "product": "XE9680", "hypervisor": "KVM"},
            "gpus": gpus,
            "adapters": adapters,
            "pci": [{"pci": "0000:34:00.0", "numa_node": 1}],
        },
    } | more


def save(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Page(HTMLParser):
    """The text, the tags, and each figure's data by its title. Views that wait in templates are left out."""

    def __init__(self, path):
        super().__init__()
        self.path, self.source = path, path.read_text()
        self.words, self.tags, self.figures, self.views = [], set(), {}, []
        self.titles, self.axes = [], {}
        self.inside = self.title = self.axis_id = None
        self.waiting = False
        self.feed(self.source)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.tags.add(tag)
        self.inside = attributes.get("type", tag)
        if tag == "canvas":
            self.title = attributes["aria-label"]
            self.titles += [] if self.waiting else [self.title]
        if tag == "div":
            self.axis_id = attributes["id"] if "hidden" in attributes else None
        if tag == "template":
            self.views.append(attributes["id"])
            self.waiting = True

    def handle_endtag(self, tag):
        self.inside = self.axis_id = None
        self.waiting &= tag != "template"

    def handle_data(self, data):
        if self.waiting or self.inside in ("script", "style", "title"):
            return
        if self.inside == "application/json" and self.axis_id:
            self.axes[self.axis_id] = strict_json(data)
        elif self.inside == "application/json":
            self.figures.setdefault(self.title, strict_json(data))
        else:
            self.words.append(data)

    def axis(self, title):
        """The hosts of a heat map, and their order."""
        return self.axes[self.figures[title]["axis"]]

    def line(self, title, label):
        return next(line for line in self.figures[title]["lines"] if line["label"] == label)


def report(folder, *contents, names=None):
    names = names or [f"{letter}.json" for letter in "abcdefgh"[: len(contents)]]
    paths = [save(folder, name, content) for name, content in zip(names, contents, strict=True)]
    run(f"report {' '.join(map(str, paths))} -o {folder}/page.html")
    return Page(folder / "page.html")
