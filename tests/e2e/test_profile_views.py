"""A saved profile in a page and on a timeline, and a real one in pprof."""

import json
import os
import re
import subprocess
import sys
from collections import Counter

import pytest
from browser import Browser
from harness import PATIENCE_S, run
from pages import HOSTILE, report, save
from rgp_perfetto import Trace
from saved_profiles import MS, profile, running
from test_report_browser import CUT_OFF
from test_timeline import NOW, UP, measured, methods


def flames(page):
    """Each graph's boxes, as (depth, start, weight, name, kind)."""
    graphs = map(
        json.loads, re.findall(r'<figure class="flame">.*?"application/json">(.*?)</script>', page.source, re.S)
    )
    return [[(*box[:3], *graph["labels"][box[3]]) for box in graph["boxes"]] for graph in graphs]


def test_the_boxes_and_tables_of_a_page(tmp_path):
    note = {"code": "throttled", "message": "It was paused", "remedy": "lower -F"}
    page = report(tmp_path, profile(lost_samples=41, truncated_samples=2, throttles=5, throttled_ns=MS, notes=[note]))
    on_cpu, off_cpu = flames(page)
    assert on_cpu == [
        (0, 0, 1000, "solver", "thread"),
        (1, 0, 1000, "main", "user"),
        (2, 0, 250, "read", "user"),
        (3, 0, 250, "vfs_read", "kernel"),
        (2, 250, 750, "solve", "user"),
        (3, 850, 150, "memcpy", "user"),
    ]
    assert [box for box in off_cpu if box[0] == 3] == [
        (3, 0, 30 * MS, "read", "blocked"),
        (3, 30 * MS, 10 * MS, "solve", "runnable"),
    ]
    for words in (
        "60.0% of cycles in solve",
        "solve app 60.0% 75.0% 2.00 600 1200",
        "main app 100.0% 30.0 ms 10.0 ms",
        "solver 7 7 100 ms 60.0 ms 10.0 ms 30.0 ms",
        "Lost samples 41 Truncated stacks 2 Throttled 5 times, for 1.00 ms",
        "It was paused. Remedy: lower -F.",
    ):
        assert words in page.text


def test_a_page_stays_small_and_keeps_the_widest_and_the_leaves(tmp_path):
    functions = [{"name": f"f{index}" + "x" * 300} for index in range(1000)]
    stacks = [running([index % 1000, index // 1000, index % 7], 1) for index in range(100_000)]
    stacks.append(running([1] * 5000 + [999], 50_000))
    page = report(tmp_path, profile(functions=functions, stacks=stacks, threads=[]))
    [boxes] = flames(page)
    assert len(boxes) == 10_000 and len(page.source) < 1.5e6 and "Only the 10000 widest" in page.text
    depth, _, weight, name, _ = max(boxes)
    assert (depth, weight, name[:5]) == (201, 50_000, "f999x")
    last_at = {}
    for depth, start, weight, *_ in boxes:
        last_at[depth] = start, start + weight
        assert depth == 0 or last_at[depth - 1][0] <= start <= last_at[depth - 1][1] - weight


@pytest.mark.parametrize("line", ["show a", "report a -o out", "timeline a -o out"])
def test_a_damaged_profile_is_refused(tmp_path, line):
    save(tmp_path, "a", profile(functions=[]))
    assert "damaged" in run(line, 1, cwd=tmp_path).err


def test_a_threads_slices_are_on_the_clock_of_other_results(tmp_path):
    save(tmp_path, "bench", measured())
    name = HOSTILE + "\x1b\n"
    save(tmp_path, "here", profile(name, name, start_monotonic_ns=UP + 5 * MS, start_unix_ns=NOW + 5 * MS))
    far = {"host": {"name": "b", "boot_id": "boot-b"}, "start_monotonic_ns": 1, "start_unix_ns": NOW + 200 * MS}
    save(tmp_path, "far", profile(**far))
    assert methods(run("timeline bench here far -o out --json -", cwd=tmp_path))[1:] == ["monotonic", "wall-clock"]
    trace = Trace(tmp_path / "out")
    assert trace.slices["running"] == [("running on CPU 3", UP + start * MS, 60 * MS) for start in (5, 200)]
    assert trace.slices["blocked"][0] == ("blocked in read", UP + 65 * MS, 30 * MS)
    assert trace.slices["runnable"][0] == (f"waiting for a CPU in {HOSTILE}??", UP + 95 * MS, 10 * MS)
    track, _, event = next(begin for begin in trace.begins if begin[2].name == "blocked in read")
    assert track.name == f"{HOSTILE}?? 7" and event.debug_annotations[0].string_value == "read < main"


@pytest.mark.browser
def test_a_flame_graph_zooms_and_is_searched_and_its_names_stay_text(tmp_path):
    boxes = """Object.fromEntries([...document.querySelector(".frames").children].map((box) => {
      const { x, y, width } = box.getBoundingClientRect();
      const { backgroundColor, color } = getComputedStyle(box);
      return [box.textContent, { x, y, width, backgroundColor, color }];
    }))"""
    with Browser(tmp_path / "chromium") as browser:
        browser.open(report(tmp_path, profile(HOSTILE, HOSTILE + "t")).path)
        whole = browser.evaluate(boxes)
        assert whole[HOSTILE]["width"] == pytest.approx(0.75 * whole["all"]["width"], abs=1)

        browser.evaluate("document.querySelector('.flame input').focus()")
        browser.call("Input.insertText", text="M")
        # The hostile names have that letter too, and what is inside a match counts once.
        assert "100%" in browser.evaluate("document.querySelector('.flame output').textContent")
        browser.call("Input.insertText", text="EMC")
        assert "150 cycles, 15%" in browser.evaluate("document.querySelector('.flame output').textContent")
        assert browser.evaluate(boxes)["memcpy"]["backgroundColor"] != whole["memcpy"]["backgroundColor"]

        for kind in ("mousePressed", "mouseReleased"):
            browser.mouse(kind, whole[HOSTILE]["x"] + 9, whole[HOSTILE]["y"] + 9)
        zoomed = browser.evaluate(boxes)
        assert "read" not in zoomed and zoomed["memcpy"]["width"] == pytest.approx(whole["all"]["width"] / 5, abs=1)
        browser.evaluate("document.querySelector('.flame button').click()")
        assert browser.evaluate(boxes) == whole

        browser.emulate(scheme="dark")
        browser.resize(360, 700)
        assert all(browser.evaluate(boxes)["main"][key] != whole["main"][key] for key in ("color", "backgroundColor"))
        assert browser.evaluate(CUT_OFF) == []
        assert (browser.errors, browser.requests, browser.evaluate("window.hit || document.images.length")) == (
            [],
            [],
            0,
        )


@pytest.mark.clients
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for the stacks off the CPU")
def test_pprof_reads_what_the_json_has(tmp_path):
    program = "import time\nwhile time.process_time() < 0.1: pass\ntime.sleep(0.05)"
    line = "profile --off-cpu -e cpu-clock,page-faults --pprof out.pb.gz --json -"
    ours = run(f"{line} {sys.executable} -S -c '{program}'", cwd=tmp_path).json
    # Without its own symbols pprof looks for no binary, and in a namespace of its own it has no network.
    words = ["unshare", "--net", "go", "tool", "pprof", "-symbolize=none", "-raw", "out.pb.gz"]
    raw = subprocess.check_output(words, text=True, cwd=tmp_path, timeout=PATIENCE_S)
    samples, locations, mappings = re.split(r"^(?:Samples:|Locations|Mappings)\n", raw, flags=re.M)[1:]
    assert samples.partition("\n")[0].split() == [
        "samples/count",
        "cpu-clock/nanoseconds",
        "page-faults/count",
        "waits/count",
        "blocked/nanoseconds[dflt]",
        "runnable/nanoseconds",
    ]
    names = dict(re.findall(r"^ *(\d+): 0x0 (?:M=\d+ )?(.*) :0(?::0)? s=0", locations, re.M))
    read, written = Counter(), Counter()
    for values, frames, thread in re.findall(r"^([ \d]+): ([ \d]*)\n +thread:\[(.*)\]", samples, re.M):
        for column, value in enumerate(values.split()):
            read[column, thread, *(names[frame] for frame in reversed(frames.split()))] += int(value)
    for stack in ours["stacks"]:
        values = {3: stack["samples"], 4 if stack["state"] == "blocked" else 5: stack.get("wait_ns", 0)}
        for column, value in enumerate([stack["samples"], *stack["counts"]]) if "counts" in stack else values.items():
            written[column, stack["thread"], *(ours["functions"][frame]["name"] for frame in stack["frames"])] += value
    assert +read == +written and {key[0] for key in +read} >= {0, 1, 3, 4}
    binary = next(each for each in ours["objects"] if each["path"] == os.path.realpath(sys.executable))
    assert f"{binary['path']} {binary['build_id']} [FN]" in mappings.partition("\n")[0]
