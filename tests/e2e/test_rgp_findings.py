"""What `rgp info` concludes, the clock that it shows, and remedies that are pasted into a shell."""

import os
import shlex
import shutil
import struct
import subprocess

import pytest
from harness import PATIENCE_S, PROGRAM, run
from pages import Page
from rgp_files import CORPUS, MHZ, SHADER_CLOCK_AT, Capture, Rdna, elf, info, needs_corpus, rdf, save, zstd_frame
from rgp_work import SLOTS, Engine, capture, with_u64

RGPTOOL = {"shader": 2482 * MHZ, "memory": 1249 * MHZ, "peaks": (2500 * MHZ, 1250 * MHZ)}


def full(**how):
    return Engine(**how).kernel(SLOTS, 4000, 2 * SLOTS)


def both(make, **device):
    return capture(make().close(), make().close(), **device)


def gappy(**how):
    """4 us of work, with 16 us between its halves."""
    return full(**how).wait(32_000).kernel(SLOTS, 4000, 2 * SLOTS, serial=1)


def lone(waves, groups):
    return Engine().kernel(waves, 4000, groups).close(), Engine().kernel(0, 4000, groups).close()


def in_turns():
    """Enough waves to fill the engine, but only 8 at a time."""
    engine = Engine().kernel(8, 400, 2 * SLOTS)
    for _ in range(SLOTS // 8 - 1):
        engine.waves(8, 400)
    return engine


def codes(result):
    return [(finding["code"], finding["severity"]) for finding in result["findings"]]


def warned(*names):
    return [(name, "warning") for name in names]


def noted(*names):
    return [(name, "note") for name in names]


CASES = {
    "busy and full": (lambda: both(full), []),
    "gaps between dispatches": (lambda: both(gappy), warned("gpu-idle")),
    "a gap within a dispatch": (lambda: both(lambda: full().wait(400_000).waves(SLOTS, 4000)), warned("gpu-idle")),
    "equal waves, one engine's far longer": (
        lambda: capture(Engine().kernel(SLOTS, 400_000, 2 * SLOTS).close(), full().wait(396_000).close()),
        warned("one-engine"),
    ),
    "idle only after the work": (lambda: both(lambda: full().wait(32_000)), noted("gpu-idle")),
    "idle for just under half": (lambda: both(lambda: full().wait(3900)), []),
    "one engine of two traced": (lambda: capture(gappy().close()), noted("engines-idle")),
    "a bare stream": (lambda: gappy().close(), noted("engines-idle")),
    "a busy bare stream": (lambda: full().close(), []),
    "more groups than waves": (
        lambda: both(lambda: Engine().kernel(SLOTS, 4000, 9 * SLOTS).wait(32_000)),
        noted("engines-idle"),
    ),
    "joined traces a second apart": (lambda: capture(*[full().close() + full(first_tick=10**8).close()] * 2), []),
    "engines that take turns": (
        lambda: capture(full().wait(4000).close(), Engine().wait(4000).kernel(SLOTS, 4000, 2 * SLOTS).close()),
        [],
    ),
    "waves without a dispatch": (lambda: both(lambda: Engine().waves(SLOTS, 4000)), []),
    "lost tokens": (lambda: both(lambda: gappy().timestamp(0, lost=True)), noted("trace-gaps")),
    "a wave older than the trace": (lambda: both(lambda: gappy().end(5)), noted("trace-gaps")),
    "one engine": (lambda: capture(*lone(SLOTS, SLOTS)), warned("one-engine")),
    "one group, which cannot be shared": (lambda: capture(*lone(8, 1)), warned("small-dispatches")),
    "the other engine's trace ended first": (
        lambda: capture(Engine().wait(2000).kernel(SLOTS, 8000, SLOTS).close(), Engine().wait(1400).close()),
        [],
    ),
    "small dispatches": (lambda: both(lambda: Engine().kernel(8, 4000, 16)), warned("small-dispatches")),
    "large dispatches, few at a time": (lambda: both(in_turns), warned("low-occupancy")),
    "a wrong clock": (lambda: both(full, shader=2400 * MHZ), warned("wrong-clock")),
    "a zero clock": (lambda: both(full, shader=0), warned("wrong-clock")),
    "only a zero memory clock": (lambda: both(full, memory=0), []),
    "a reported clock": (lambda: both(lambda: full(timed=False)), []),
    "only the peak clock": (lambda: both(lambda: full(timed=False), shader=0), warned("unknown-clock")),
    "rgptool's constant": (lambda: both(lambda: full(timed=False), **RGPTOOL), warned("unknown-clock")),
}


@pytest.mark.parametrize("case", CASES)
def test_a_finding_takes_evidence(tmp_path, case):
    make, expected = CASES[case]
    result = info(save(tmp_path, make()))
    assert (codes(result), result["outcome"]) == (expected, None)


def test_busy_time_leaves_out_the_time_between_joined_traces(tmp_path):
    result = info(save(tmp_path, capture(*[gappy().close() + gappy(first_tick=10**8).close()] * 2)))
    assert result["busy"] == {"traced_ns": 40_000, "busy_ns": 8000, "shader_engines": 2}
    assert result["duration_ns"] > 10**8


def test_packed_streams_are_not_taken_for_a_whole_gpu(tmp_path):
    for engine, stream in enumerate(lone(SLOTS, SLOTS)):
        save(tmp_path, stream, f"se{engine}.bin")
    run("rgp pack se0.bin se1.bin --memory-clock 1GHz -o packed.rgp", cwd=tmp_path)
    assert codes(info(tmp_path / "packed.rgp")) == []


@pytest.mark.parametrize(
    ("timed", "device", "flags", "mhz", "source"),
    [
        (True, {"shader": 2400 * MHZ}, "--shader-clock 900MHz", 2000, "recovered"),
        (False, {"shader": 2400 * MHZ}, "--shader-clock 800MHz", 800, "given"),
        (False, {"shader": 2500 * MHZ}, "", 2500, "capture"),
        (False, {"shader": 0, "peaks": (0, 0)}, "", 1000, "assumed"),
    ],
)
def test_the_clock_shown_is_that_of_the_times(tmp_path, timed, device, flags, mhz, source):
    save(tmp_path, both(lambda: full(timed=timed), **device))
    text = run(f"rgp info in.rgp {flags} --json saved.json", cwd=tmp_path).out
    result = info(tmp_path / "in.rgp", flags)
    assert result["clock_used"] == {"hz": mhz * MHZ, "source": source}
    assert result["dispatches"][0]["duration_ns"] == 4000 * 1000 // mhz
    run("report saved.json -o page.html", cwd=tmp_path)
    assert f"Shader clock  {mhz} MHz" in text
    assert f"shader clock {mhz} MHz" in Page(tmp_path / "page.html").text


def test_the_text_show_and_the_page_lead_with_the_same_findings(tmp_path):
    save(tmp_path, both(gappy, shader=2400 * MHZ))
    text = run("rgp info in.rgp --json saved.json", cwd=tmp_path).out
    assert run("show saved.json", cwd=tmp_path).out == text
    run("report saved.json -o page.html", cwd=tmp_path)
    findings = run("rgp info in.rgp --json -", cwd=tmp_path).json["findings"]
    assert len(findings) == 2
    for view in (" ".join(text.split()), Page(tmp_path / "page.html").text):
        for finding in findings:
            assert view.index(finding["message"]) < view.index(finding["remedy"]) < view.index("Shader clock")
    for line in text.split("\n\n")[2].splitlines():
        assert " ".join(line.split()).replace("Device", "GPU") in Page(tmp_path / "page.html").text


def paste(remedy, folder):
    """Runs the remedy's command, and returns the file that appeared."""
    command = remedy[remedy.index("rackgauge rgp ") :]
    before = set(folder.iterdir())
    path = f"{PROGRAM.parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-c", command], cwd=folder, env=os.environ | {"PATH": path}, check=True, timeout=PATIENCE_S)
    (written,) = set(folder.iterdir()) - before
    return written


def unpadded(**device):
    return bytes(Capture(**device).stream(full().close()).code([elf([b"gemm"])], omit_padding=True).loads({1: 2}))


DAMAGE = {
    "clock-disagrees": lambda: both(full, shader=2400 * MHZ),
    "zero-clock": lambda: both(full, shader=0, memory=0),
    "substituted-clock": lambda: both(full, shader=1300 * MHZ, peaks=(0, 1200 * MHZ)),
    "implausible-clock": lambda: with_u64(both(full), SHADER_CLOCK_AT, 5),
    "missing-padding": lambda: unpadded(shader=2400 * MHZ),
    "wrong-offset": lambda: both(full)[:16] + struct.pack("<i", 7) + both(full)[20:],
    "truncated": lambda: both(full)[:-10],
    "bad-chunk": lambda: both(full) + bytes(64),
}


@pytest.mark.parametrize("command", ["info", "check", "export -o /dev/null"])
@pytest.mark.parametrize("rule", DAMAGE)
def test_a_pasted_remedy_removes_every_problem(tmp_path, rule, command):
    save(tmp_path, DAMAGE[rule]())
    is_lost, is_error = rule in ("truncated", "bad-chunk"), "clock" not in rule or rule == "zero-clock"
    status = int(is_error if command == "check" else is_lost)
    problems = run(f"rgp {command} in.rgp --json -", status, cwd=tmp_path).json["problems"]
    remedy = next(problem["remedy"] for problem in problems if problem["rule"] == rule)
    repaired = info(paste(remedy, tmp_path))
    assert (repaired["problems"], repaired["clocks"]["shader"]["hz"]) == ([], 2000 * MHZ)


@pytest.mark.parametrize("name", ["-o.rgp", "it's  $(a) *: rackgauge b.rgp", "a\nb\x1b%s\udcff.rgp", "~größe"])
def test_a_remedy_is_pasted_from_the_terminal_whatever_the_name(tmp_path, name):
    save(tmp_path, both(full, shader=0), name)
    lines = run(f"rgp info -- {shlex.quote(name)}", cwd=tmp_path).out.splitlines()
    written = paste(next(line for line in lines if "rackgauge rgp repair" in line), tmp_path)
    assert written.name == name.removesuffix(".rgp") + ".repaired.rgp"
    assert info(written.rename(tmp_path / "out.rgp"))["findings"] == []


@pytest.mark.parametrize(("make", "name"), [(gappy, "in.pftrace"), (in_turns, "in.waves.csv")])
def test_the_export_that_a_finding_offers_can_be_pasted(tmp_path, make, name):
    (finding,) = info(save(tmp_path, both(make)))["findings"]
    assert paste(finding["remedy"], tmp_path).name == name


def test_a_clock_that_only_the_user_knows_is_never_made_up(tmp_path):
    result = info(save(tmp_path, both(lambda: full(timed=False), shader=1000 * MHZ, peaks=(0, 0))))
    remedy = result["problems"][0]["remedy"]
    with pytest.raises(subprocess.CalledProcessError):
        paste(remedy, tmp_path)
    repaired = info(paste(remedy.replace("-clock HZ", "-clock 1700MHz"), tmp_path))
    assert (repaired["problems"], repaired["findings"]) == ([], [])
    command = result["findings"][0]["remedy"].partition(": rackgauge ")[2]
    assert run(command.replace("-clock HZ", "-clock 1700MHz") + " --json -").json["findings"] == []


def test_repair_is_offered_only_where_it_works(tmp_path):
    whole = both(full, shader=0)
    for size in range(8, len(whole), 197):
        (folder := tmp_path / str(size)).mkdir()
        for problem in run(f"rgp check {save(folder, whole[:size])} --json -", 1).json["problems"]:
            if "rackgauge rgp" in problem["remedy"]:
                run(f"rgp check {paste(problem['remedy'], folder)}")
                break
        else:
            run("rgp repair in.rgp -o out.rgp", 1, cwd=folder)


def test_a_clock_in_rdf_is_offered_for_repair_unless_it_is_compressed(tmp_path):
    device = struct.pack("<I4x5Q56x3H50x256s", 0, 0, 900 * MHZ, 100 * MHZ, 0, 0, 11, 5, 0, b"STRIX")
    tokens = (b"SqttData", 5, struct.pack("<6IQQ", 0, 3, 11, 1, 0, 0, 0, 0), full().close(), 0)
    (problem,) = info(save(tmp_path, rdf((b"AsicInfo", 3, b"", device, 0), tokens), "in.rdf"))["problems"]
    assert info(paste(problem["remedy"], tmp_path))["problems"] == []
    (problem,) = info(save(tmp_path, rdf((b"AsicInfo", 3, b"", zstd_frame(device), len(device)), tokens)))["problems"]
    assert "rackgauge" not in problem["remedy"]


def test_the_export_that_lists_what_a_summary_leaves_out_can_be_pasted(tmp_path):
    header, launch = bytes(Rdna())[:8], bytes(Rdna().launch())[8:16]
    (remedy,) = run(f"rgp info {save(tmp_path, header + launch * 140_000 + bytes(24))}").err.split("remedy:")[1:]
    assert paste(remedy.splitlines()[1], tmp_path).read_text().count("\n") == 1 + 140_000


@needs_corpus
def test_real_dispatches_that_were_confined_to_one_engine(tmp_path):
    result = info(shutil.copy(CORPUS / "files" / "rgptool_gfx1100_gemm3.rgp", tmp_path))
    assert codes(result) == warned("one-engine", "small-dispatches", "wrong-clock") + noted("gpu-idle")
    assert info(paste(result["findings"][2]["remedy"], tmp_path))["problems"] == []
