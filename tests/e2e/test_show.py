"""`show` prints what each command printed, and every result fits its JSON Schema."""

import json
import shlex

import jsonschema
import pytest
from agents import Agent, Kineto
from clusters import Job, on_this_host
from documents import DOCUMENTS, SCHEMAS, assert_valid, inputs_folder
from fabric import standin
from harness import PATIENCE_S, Process, run, strict_json
from jobs import STORED, completed
from pages import Page

CASES = [(line, status) for lines in DOCUMENTS.values() for line, status in lines.items()]
CASES += [
    ("bench --transport tcp --iters 20 --warmup 0 --size 64,4K --repeat 2 -M cpus_used", 0),
    ("bench --transport null --sweep auto --warmup 0 --sweep-duration 20ms", 0),
    ("bench --transport shm --bw-only --op write --iters 20 --warmup 0", 0),
    ("trace rgp --trigger trigger --folder .", 0),
]


@pytest.fixture(scope="module")
def folder():
    with inputs_folder() as path:
        yield path


@pytest.mark.parametrize(("line", "status"), CASES, ids=[f"{i}-{case[0].split()[0]}" for i, case in enumerate(CASES)])
def test_a_result_is_shown_as_its_command_printed_it(folder, tmp_path, line, status):
    words, dashes, program = line.partition(" -- ")
    saved = tmp_path / "result.json"
    (folder / "game.rgp").unlink(missing_ok=True)
    with completed(f"{words} --json {{out}} {dashes}{program}", folder, saved) as whole_line:
        command = run(whole_line, status, cwd=folder, env=standin())
    assert run(f"show {saved}").out == (command.err if line.startswith(("stat", "profile")) else command.out)


def test_the_agents_traces_are_shown(tmp_path):
    with Agent("--only load") as agent:
        job = Kineto(agent.kineto_dir, job=7)
        job.poll()
        listed = run(f"trace list --socket {agent.socket} --json list.json", cwd=tmp_path).out
        assert run("show list.json", cwd=tmp_path).out == listed
        output = shlex.quote(str(tmp_path / "torch.json"))
        with Process(f"trace pytorch --socket {agent.socket} -o {output} --json trace.json", cwd=tmp_path) as command:
            trace_id = job.await_config()["REQUEST_TRACE_ID"]
            (tmp_path / "torch_4242.json").write_text(json.dumps({"trace_id": trace_id}))
            assert command.finish().out == run("show trace.json", cwd=tmp_path).out


@pytest.mark.mpi
def test_a_mesh_and_its_journal_are_shown(tmp_path):
    line = "--warmup 0 --duration 20ms --retests 1 --require 'bw>900000Gbit/s' --json mesh.json --journal journal"
    with Job(line, on_this_host(2), cwd=tmp_path) as job:
        assert job.finish(3).out == run("show mesh.json", cwd=tmp_path).out
    shown = run("show journal", cwd=tmp_path)
    assert shown.out and "PASS" not in shown.out
    run("report journal mesh.json -o page.html", cwd=tmp_path)
    assert "Bandwidth of journal" in Page(tmp_path / "page.html").titles
    with Process("compare mesh.json journal --json -", cwd=tmp_path) as compared:
        compared.popen.wait(PATIENCE_S)
        assert compared.json["scans"]["paths_in_both"] == 2


@pytest.mark.parametrize("name", ["bench.json", "stat.json", "mesh.json", "compare.json", "rgp-info.json"])
def test_a_released_file_is_shown_and_fits_the_schema(name):
    assert_valid(strict_json((STORED / name).read_text()))
    shown = run(f"show {name}", cwd=STORED).out
    assert len(shown.splitlines()) > 3 and "nan" not in shown


def test_a_recording_is_shown():
    samples = list(map(strict_json, (STORED / "recording.jsonl").read_text().splitlines()))
    assert run("show recording.jsonl", cwd=STORED).out.count("node_load1 ") == len(samples)


@pytest.mark.parametrize("path", sorted(SCHEMAS.glob("*.json")), ids=lambda path: path.stem)
def test_each_schema_is_sound_and_its_barest_document_is_shown(tmp_path, path):
    schema = strict_json(path.read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    with pytest.raises(jsonschema.ValidationError):
        assert_valid({"schema": 1}, path.stem)
    (tmp_path / "bare.json").write_text(json.dumps({"schema": schema["title"]}))
    # A journal without hosts cannot be judged.
    assert "PASS" not in run("show bare.json", int(path.stem == "mesh-journal"), cwd=tmp_path).out


def test_a_file_cannot_steer_the_terminal(tmp_path):
    document = strict_json((STORED / "bench.json").read_text())
    document["clock_source"] = document["plan"]["transport"] = "\x1b]0;title\x07\x1b[2J\r"
    document |= {"status": "failed", "error": {"message": "\x1b[2J"}}
    (tmp_path / "bench.json").write_text(json.dumps(document))
    shown = run("show bench.json", cwd=tmp_path)
    assert "title" in shown.out and not set("\x1b\x07\r") & set(shown.out + shown.err)


@pytest.mark.parametrize(
    "content", [b"", b'{"schema": "rackgauge.bench/1", "steps": [', b'{"schema": "rackgauge.x/1"}']
)
def test_what_cannot_be_shown_is_refused(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    refused = run("show bad.json", 1, cwd=tmp_path)
    assert refused.out == "" and "'bad.json'" in refused.err and "hint:" in refused.err


def saved(folder, name, document):
    (folder / name).write_text(json.dumps(document))
    return folder / name


@pytest.mark.parametrize("lost", [["outcome"], ["outcome", "findings"], ["outcome", "findings", "outcome_reason"]])
def test_a_listed_miss_is_a_fail_in_every_view(tmp_path, lost):
    line = "bench --transport null --iters 20 --warmup 0 --json - --require"
    good, bad = run(f"{line} 'rate>0'").json, run(f"{line} 'rate>1000G'", 3).json
    bad["steps"] = good["steps"]
    files = [
        saved(tmp_path, name, {key: value for key, value in document.items() if key not in lost})
        for name, document in {"good.json": good, "bad.json": bad}.items()
    ]
    assert "FAIL:" in run(f"show {files[1]}").out
    run(f"report {files[1]} -o {tmp_path}/page.html")
    assert 'class="verdict bad"' in (tmp_path / "page.html").read_text()
    assert "limit-missed" in [
        each["code"] for each in run(f"compare {files[0]} {files[1]} --json -", 3).json["findings"]
    ]


def test_a_run_that_failed_keeps_no_pass(tmp_path):
    passed = run("bench --transport null --iters 20 --warmup 0 --require 'rate>0' --json -").json
    assert "PASS" in run(f"show {saved(tmp_path, 'a.json', passed)}").out
    assert "PASS" not in run(f"show {saved(tmp_path, 'b.json', passed | {'status': 'failed'})}").out


def test_a_mesh_without_an_outcome_is_not_sound_if_its_pairs_failed(tmp_path):
    mesh = strict_json((STORED / "mesh.json").read_text())
    pairs = [pair | {"status": "unreachable"} for pair in mesh["pairs"]]
    file = saved(tmp_path, "mesh.json", {"schema": mesh["schema"], "ranks": mesh["ranks"], "pairs": pairs})
    assert "INCONCLUSIVE:" in run(f"show {file}").out
