"""The flags and JSON keys that scripts rely on. None may go."""

import csv
import json
import re
import shlex

import pytest
from agents import Agent, Kineto
from clusters import Job, on_this_host
from documents import DOCUMENTS, HOST, inputs_folder
from fabric import standin
from harness import BUILD, Process, run, strict_json
from jobs import JOBS, completed
from pinned_names import assert_keys_kept, pinned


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
