"""The flags and JSON keys that scripts rely on. None may go; RACKGAUGE_PIN=1 adds the new ones to the lists."""

import csv
import json
import os
import re
import shlex
import textwrap

import pytest
from agents import Agent, Kineto
from clusters import Job, on_this_host
from documents import DOCUMENTS, HOST, assert_valid, inputs_folder
from fabric import standin
from harness import BUILD, Process, run, strict_json
from jobs import JOBS, STORED, completed

# Their keys are the names of things that the machine has, or of whatever is null.
NAMED_BY_THE_MACHINE = re.compile(r"(reasons|values)\.|intervals\[\]\.counters\.\w+\.")
# They are empty or null unless something happened, and their keys are checked only when it did.
BY_CHANCE = re.compile(r"tail|knee|peak|quiet|unstable|earlier")


def pinned(path, found):
    path = STORED / "public" / path
    promised = set(path.read_text().split()) if path.exists() else set()
    if os.environ.get("RACKGAUGE_PIN"):
        promised |= found
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.fill(" ".join(sorted(promised)), 120, break_on_hyphens=False) + "\n")
    assert promised, f"there is no {path}; make it with RACKGAUGE_PIN=1"
    return promised


def commands(family=""):
    listing = run(f"{family} --help").out.partition("Subcommands:")[2].partition("\n\n")[0]
    names = [f"{family} {name}".strip() for name in re.findall(r"^  (\S+)", listing, re.MULTILINE)]
    return [leaf for name in names for leaf in commands(name) or [name]]


def flags_of(command):
    """Each spelling, with '=' if it takes a value."""
    listed = re.findall(r"^ {2,6}(-[-\w]+(?:, ?-[-\w]+)*)(=| \S)?", run(f"{command} --help").out, re.MULTILINE)
    return {name + "=" * bool(value) for names, value in listed for name in re.split(", ?", names)}


def test_no_command_or_flag_is_gone():
    drop_ins = [path.name for path in (BUILD / "drop-in").iterdir()]
    present = {name.replace(" ", "-"): name for name in commands() + drop_ins}
    promised = pinned("commands.txt", set(present))
    assert promised - set(present) == set()
    for name in promised:
        found = flags_of(present[name])
        assert pinned(f"flags/{'perftest' if name.startswith('ib_') else name}.txt", found) - found == set(), name


def keys_of(value, path=""):
    if isinstance(value, list):
        return set().union(*(keys_of(item, f"{path}[]") for item in value))
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}": item for key, item in value.items() if not NAMED_BY_THE_MACHINE.search(f"{path}.")}
    return set(paths).union(*(keys_of(item, name) for name, item in paths.items()))


def parent_of(key):
    return re.sub(r"(\[\])*\.(p\d+\.\d+|[^.]+)$", "", key)


def assert_keys_kept(name, documents):
    for document in documents:
        if "schema" in document or name == "mesh-journal":
            assert_valid(document, name if name == "mesh-journal" else None)
    found = set().union(*map(keys_of, documents)) | {document.get("schema", name) for document in documents}
    filled = set(map(parent_of, found))

    def did_not_happen(key):
        parent = parent_of(key)
        return BY_CHANCE.search(parent) and parent not in filled and (parent in found or did_not_happen(parent))

    assert [key for key in sorted(pinned(f"keys/{name}.txt", found) - found) if not did_not_happen(key)] == []


@pytest.fixture(scope="module")
def folder():
    with inputs_folder() as path:
        yield path


@pytest.mark.parametrize("name", DOCUMENTS)
def test_no_key_is_gone(folder, name):
    def document(line, status):
        words, dashes, program = line.partition(" -- ")
        return run(f"{words} --json - {dashes}{program}", status, cwd=folder, env=standin()).json

    assert_keys_kept(name, [document(*case) for case in DOCUMENTS[name].items()])


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("rgp-dispatches", "rgp export busy.rgp --format json -o {out}"),
        ("rgp-waves", "rgp export busy.rgp --format json --rows waves -o {out}"),
        ("trace-rgp", "trace rgp --trigger trigger --folder . --json {out}"),
        ("ib_write_bw", JOBS["drop-in.json"]),
        ("ib_write_lat", JOBS["drop-in.json"].replace("_bw", "_lat")),
    ],
)
def test_no_key_of_a_file_is_gone(folder, name, line):
    with completed(line, folder, f"{name}.json") as whole_line:
        run(whole_line, cwd=folder)
    assert_keys_kept(name, [strict_json((folder / f"{name}.json").read_text())])


def test_no_key_of_the_running_agent_is_gone(folder):
    with Agent(f"{HOST} --only load", cwd=folder) as agent:
        job = Kineto(agent.kineto_dir, job=7)
        job.poll()
        reach = f"--socket {agent.socket} --json -"
        assert_keys_kept("recording", list(map(strict_json, run(f"history {reach}").out.splitlines())))
        assert_keys_kept("trace-list", [run(f"trace list {reach}").json])
        with Process(f"trace pytorch {reach} -o {shlex.quote(str(folder))}/torch.json") as command:
            trace_id = job.await_config()["REQUEST_TRACE_ID"]
            (folder / "torch_4242.json").write_text(json.dumps({"trace_id": trace_id}))
            assert_keys_kept("trace-pytorch", [command.finish().json])


@pytest.mark.mpi
def test_no_key_or_column_of_mesh_is_gone(tmp_path):
    line = "--warmup 0 --duration 20ms --retests 1 --require 'bw>900000Gbit/s' --json - --csv out.csv --journal journal"
    with Job(line, on_this_host(2), cwd=tmp_path) as job:
        assert_keys_kept("mesh", [job.finish(3).json])
    assert_keys_kept("mesh-journal", list(map(strict_json, (tmp_path / "journal").read_text().splitlines())))
    assert_keys_kept("mesh-csv", list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines())))
