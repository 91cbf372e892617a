"""Command lines that between them write every part of each result, and the JSON Schemas of those results."""

import contextlib
import json

import jsonschema
from amd_gpus import GPUS, bad_pages, gpu_metrics, instinct_server
from canned_host import CannedHost
from cpus import AMD_CORE, ZEN3, make_sysfs
from harness import BUILD, free_port, strict_json
from jobs import open_folder
from node_tree import write
from rgp_code import LOAD, TEXT_AT, RdnaWaves, capture_of, kernel
from rgp_files import Capture, Rdna, elf, md5_hash, save

SCHEMAS = BUILD / "manual" / "schemas"


def closed(schema):
    """The same schema, in which a key that it does not list is an error."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False} | inner if "properties" in schema and "type" in schema else inner


def assert_valid(document, name=None):
    name = name or document["schema"].removeprefix("rackgauge.").removesuffix("/1")
    jsonschema.Draft202012Validator(closed(strict_json((SCHEMAS / f"{name}.json").read_text()))).validate(document)


def busy_capture():
    code = elf([b"gemm"])
    stream = Rdna().real_time(1000).wait(2000).user_event(2, b"frame").bind(md5_hash(code))
    stream.marker(3, 0).wait(100).marker(4, 0).dispatch().start().instruction(1).wait(4000).end().marker(5 | 1 << 12)
    capture = Capture(shader=0).stream(stream.wait(13_900).real_time(2000)).code([code])
    return bytes(capture.calibration(10**9, 1000).submit(10**9, 1000, 2000).counter({1100: 5, 1200: 7}))


def followed_capture():
    stream = RdnaWaves().start().instruction(LOAD[11]).wait(99).immediate().end().start().vector()
    return capture_of(kernel(11, "load wait_loads s_endpgm", lines={TEXT_AT: 7}), stream)


def make_faulty_node(folder):
    """With a baseline from when it was sound."""
    node = instinct_server(folder)
    node.baseline()
    node.take_down("mlx5_1")
    write(node.pci(GPUS[0]), {"ras/gpu_vram_bad_pages": bad_pages("P"), "gpu_metrics": gpu_metrics(prochot=1)})
    write(node.pci(GPUS[1]), {"ras/umc_err_count": "damaged"})


@contextlib.contextmanager
def inputs_folder():
    with open_folder() as path:
        save(path, busy_capture(), "busy.rgp")
        save(path, followed_capture(), "waves.rgp")
        CannedHost(path / "host")
        make_faulty_node(path / "node")
        make_sysfs(path / "pmus", cpu=AMD_CORE)
        slower = strict_json((path / "bench.json").read_text())
        slower["steps"][1]["size_bytes"] = 128
        (path / "other.json").write_text(json.dumps(slower))
        yield path


SHORT = "--warmup 0 --sweep-duration 50ms"
TABLES = f"--tables tables --cpuid {ZEN3} --sysfs pmus"
HOST = "--procfs host/proc --sysfs host/sys"
NODE = "--procfs node/proc --sysfs node/sys --kernel-log node/kernel.log"

# Between them the lines of a document fill every part of it. Each has its exit status.
DOCUMENTS = {
    "bench": {
        f"bench --transport tcp --sweep 100,2k,1G {SHORT} --wait sleep --require 'p99<1ns'": 3,
        f"bench --transport null --slo p50=1s {SHORT}": 0,
        "bench --transport urma --device standin0 --queues 2 --iters 20 --warmup 0": 0,
        f"bench 127.0.0.1:{free_port()} --timeout 10ms": 1,
    },
    "check": {
        f"check {NODE} --baseline node/baseline.json --waive port-down": 3,
        f"check {NODE} --baseline bench.json": 1,
    },
    "doctor": {"doctor": 0},
    "cpu": {"cpu": 0, f"cpu --cpuid {ZEN3} --sysfs pmus": 0},
    "events": {f"events {TABLES}": 0},
    "metrics": {f"metrics kept_share --set kept=1 --set made=4 {TABLES}": 0},
    "stat": {
        "stat -e page-faults,cycles -M cpus_used,ipc --sysfs host/sys -I 10ms -- sleep 0.05": 0,
        "stat -e page-faults -r2 -x, --timeout 10 -- sleep 50": 0,
    },
    "profile": {
        "profile --off-cpu -e cpu-clock,duration_time -- sh -c 'ls -R /usr/include/linux >/dev/null; sleep 0.05'": 0,
        "profile -e page-faults -c 1G -- true": 0,
    },
    "rgp-info": {"rgp info busy.rgp": 0, "rgp info capture.rgp busy.rgp": 0, "rgp info absent": 1},
    "rgp-isa": {"rgp isa waves.rgp": 0, "rgp isa busy.rgp": 1},
    "rgp-check": {"rgp check busy.rgp": 1},
    "rgp-repair": {"rgp repair busy.rgp -o out.rgp": 0},
    "rgp-export": {"rgp export busy.rgp -o out": 0},
    "rgp-pack": {"rgp pack d0_se0.bin -o out.rgp": 0},
    "agent": {f"agent --once --dynolog-keys {HOST}": 0},
    "compare": {
        "compare bench.json other.json": 4,
        "compare stat.json stat.json": 0,
        "compare capture.rgp capture.rgp": 0,
    },
    "timeline": {"timeline bench.json recording.jsonl capture.rgp -o out": 0},
}
