"""The textfile folder."""

import math
import os

import pytest
from agents import Agent, once, series_of
from canned_host import put
from harness import run

ERROR = "node_textfile_scrape_error"
CLEAN = '# HELP backups_total Backups\n# TYPE backups_total counter\nbackups_total{job="a b",disk="c\\\\d"} 1.5e3\n'
KEY = 'backups_total{disk="c\\\\d",job="a b"}'


def read(folder, files, sources="textfile"):
    put(folder, {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()})
    return once(f"--only {sources} --textfile-dir {folder}")["textfile"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "# A title\n\n" + CLEAN.replace("counter", "COUNTER").replace("} ", " , }\t+") + "\n  ",
    ],
    ids=["clean", "crlf", "bom", "typed"],
)
def test_a_file_as_people_write_it(tmp_path, text):
    found = read(tmp_path, {"a.prom": text, "a.prom.tmp": "half"})["values"]
    changed = int((tmp_path / "a.prom").stat().st_mtime)
    assert found == {KEY: 1500, ERROR: 0, f'node_textfile_mtime_seconds{{file="{tmp_path}/a.prom"}}': changed}


@pytest.mark.parametrize(
    "line",
    [
        b"secret 12",
        b"secret 1 1700000000\n",
        b"secret 1,5\n",
        b"secret-name 1\n",
        b'secret{a="1",a="2"} 1\n',
        b'secret{a="1} 1\n',
        b'secret{a="\\d"} 1\n',
        b'secret{a="\xff"} 1\n',
        b"# TYPE good counter\n",
        b"# TYPE secret number\n",
    ],
)
def test_a_bad_line_costs_its_file_alone_and_is_named_without_its_text(tmp_path, line):
    source = read(tmp_path, {"a.prom": b"good 1\n" + line, "b.prom": CLEAN})
    assert (source["values"][ERROR], source["values"][KEY], source["values"].get("good")) == (1, 1500, None)
    assert "a.prom" in source["reason"] and "line 2" in source["reason"] and "secret" not in source["reason"]


@pytest.mark.parametrize(
    "clash", ["node_load1 99\n", 'ok{a="1",b=""} 99\n', "# TYPE ok counter\nok 99\n", f"{ERROR} 99\n"]
)
def test_a_name_or_series_that_is_taken_is_left_out(tmp_path, clash):
    found = read(tmp_path, {"a.prom": 'ok{a="1"} 1\n', "b.prom": f"{clash}other 2\n"}, "load,textfile")["values"]
    assert (found[ERROR], found['ok{a="1"}'], found["other"]) == (1, 1, 2) and 99 not in found.values()


def test_a_pipe_a_huge_file_and_a_missing_folder_are_errors(tmp_path):
    os.mkfifo(tmp_path / "pipe.prom")
    assert read(tmp_path, {})["values"] == {ERROR: 1}
    (tmp_path / "pipe.prom").unlink()
    assert "16 MiB" in read(tmp_path, {"huge.prom": b"\n" * (16 * 2**20 + 1)})["reason"]
    assert read(tmp_path / "none", {})["values"] == {ERROR: 1}


def test_types_and_odd_values_reach_the_page_and_files_come_and_go(tmp_path):
    histogram = '# TYPE h histogram\nh_bucket{le="1.0"} 1\nh_bucket{le="2500000"} 1\nh_sum 3\n'
    put(tmp_path, {"one/a.prom": f"{histogram}h_count 2\nh_c NaN", "two/b.prom": "low -inf"})
    with Agent(f"--only textfile --period textfile=20ms --textfile-dir '{tmp_path}/*'") as agent:
        text = agent.text()
        assert run(f"history --socket {agent.socket}").out.count('"h_sum": 3') > 0
        assert ["-"] * 5 + ["h_c"] in map(str.split, run(f"history --socket {agent.socket} --all").out.splitlines())
        (tmp_path / "two/b.prom").unlink()
        agent.await_series("low", lambda value: value is None)
    lines = text.splitlines()
    buckets = ['h_bucket{le="1"} 1', 'h_bucket{le="2.5e+06"} 1', 'h_bucket{le="+Inf"} 2']
    assert lines[1:7] == ["# TYPE h histogram", *buckets, "h_count 2", "h_sum 3"]
    assert "low -Inf" in lines and math.isnan(series_of(text)["h_c"])
