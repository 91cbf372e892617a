"""What the tests of cpu, events, metrics and stat share."""

import json
import os
import shlex
from pathlib import Path

import pytest
from harness import run

ZEN2, ZEN3, ZEN4, ZEN5, ZEN6 = (
    f"AuthenticAMD-{rest}" for rest in ("23-31-0", "25-1-1", "25-11-1", "26-2-1", "26-50-0")
)
SKYLAKE, ICE_LAKE, SAPPHIRE, GRANITE = (f"GenuineIntel-6-{rest}" for rest in ("55-4", "6A-6", "8F-8", "AD-1"))
UNKNOWN = "AuthenticAMD-26-30-0"
AMD_CORE = {
    "type": 4,
    "format/event": "config:0-7,32-35",
    "format/umask": "config:8-15",
    "format/cmask": "config:24-31",
}

CORPUS = Path(os.environ.get("RACKGAUGE_CORPUS", "/nonexistent"))
needs_corpus = pytest.mark.skipif(not (CORPUS / "pmu-events").is_dir(), reason="RACKGAUGE_CORPUS has no perf tables")


def ask(command, *words, status=0, **options):
    return run(f"{command} --json - {shlex.join(map(str, words))}", status, **options).json


def by_name(rows):
    return {row["name"]: row for row in rows}


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            content = (json.dumps(content, indent=1) if isinstance(content, list) else f"{content}\n").encode()
        (root / name).write_bytes(content)
    return root


def make_sysfs(root, online="0-1", **pmus):
    files = {f"bus/event_source/devices/{pmu}/{name}": text for pmu in pmus for name, text in pmus[pmu].items()}
    return write_tree(root, files | {"devices/system/cpu/online": online})


def values(cpuid, names, counts, *words):
    settings = [word for name, count in counts.items() for word in ("--set", f"{name}={count}")]
    metrics = ask("metrics", *names, "--cpuid", cpuid, *settings, *words)["metrics"]
    return {metric["name"]: metric["value"] for metric in metrics}
