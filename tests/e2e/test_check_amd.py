"""AMD GPUs' health, as `check` judges it and as the agent exports it."""

import json
import shutil
import struct
import threading

import pytest
from agents import once
from amd_gpus import DISABLED, DISPLAY_CLASS, GPUS, RADEON, bad_pages, gpu_metrics, instinct_server
from node_tree import link_to, write
from nodes import Node, codes, finding, hang, outcome_of

CHECKS = ["amd-state", "amd-ras", "amd-xgmi", "amd-throttling", "amd-pcie"]
GPU = GPUS[2]
ONE_DOWN = [DISABLED, 1, 1, 0, 1, 1, 1, 1]
ALL_DOWN = [DISABLED] + 7 * [0]


@pytest.fixture
def node(tmp_path):
    return instinct_server(tmp_path)


def set_metrics(node, gpus, revision=8, **figures):
    for gpu in gpus:
        write(node.pci(gpu), {"gpu_metrics": gpu_metrics(revision, **figures)})


def assert_only(result, code, severity, subjects=(GPU,)):
    ours = [each for each in result["findings"] if each["severity"] == "error" or set(each["subjects"]) & set(GPUS)]
    assert [(each["code"], each["severity"], sorted(each["subjects"])) for each in ours] == [
        (code, severity, sorted(subjects))
    ]
    return ours[0]["message"]


def assert_sound(result):
    assert result["outcome"] == "pass"
    assert not [each for each in result["findings"] if set(each["subjects"]) & set(GPUS)]


def check_while_metrics_change(node, first, second):
    """Each reading of gpu_metrics meets a pipe of its own."""
    path = node.pci(GPU) / "gpu_metrics"
    hang(path)

    def answer():
        with path.open("wb") as pipe:
            path.unlink()
            path.write_bytes(second)
            pipe.write(first)

    threading.Thread(target=answer, daemon=True).start()
    return node.check()


@pytest.mark.parametrize("revision", range(3, 10))
def test_a_sound_server_passes_on_what_its_revision_reports(tmp_path, revision):
    result = instinct_server(tmp_path, revision).check()
    assert_sound(result)
    lacking = {3: ["amd-xgmi"], 4: ["amd-throttling"], 5: ["amd-throttling"]}.get(revision, [])
    assert [check for check in CHECKS if outcome_of(result, check) != "pass"] == lacking
    gpu = result["inventory"]["amd_gpus"][0]
    assert (gpu["pci"], gpu["metrics_revision"], gpu["busy_ratio"]) == (GPUS[0], f"1.{revision}", 0.25)
    assert (gpu["xgmi"]["links_up"], gpu["vbios"]) == (7 if revision >= 7 else None, "113-M3000100-102")


@pytest.mark.parametrize(
    ("files", "code", "severity"),
    [
        ({"ras/umc_err_count": "ue: 1\nce: 0"}, "gpu-memory", "error"),
        ({"ras/aca_mmhub": "ue: 2\nce: 0\nde: 0"}, "gpu-memory", "error"),
        ({"ras/xgmi_wafl_err_count": "ue: 1\nce: 0"}, "xgmi", "error"),
        ({"ras/gpu_vram_bad_pages": bad_pages(200 * "R" + "P")}, "gpu-memory", "error"),
        ({"ras/gpu_vram_bad_pages": bad_pages("F"), "ras/gfx_err_count": "ue: 1\nce: 0"}, "gpu-memory", "error"),
        ({"ras/umc_err_count": "ue: 0\nce: 0\nde: 1"}, "gpu-memory", "warning"),
        ({"ras/umc_err_count": "ue: 0\nce: 20000000"}, "gpu-memory", "warning"),
        ({"gpu_metrics": gpu_metrics(status=ONE_DOWN)}, "xgmi", "error"),
        ({"gpu_metrics": gpu_metrics(status=2 * [DISABLED] + 6 * [1])}, "xgmi", "error"),
        ({"gpu_metrics": gpu_metrics(status=None)}, "xgmi", "error"),
        ({"gpu_metrics": gpu_metrics(lanes=8)}, "xgmi", "error"),
        ({"gpu_metrics": gpu_metrics(gbit=25)}, "xgmi", "error"),
        ({"gpu_metrics": gpu_metrics(memory_thermal=500_000)}, "throttled", "warning"),
        ({"gpu_metrics": gpu_metrics(replays=5000)}, "pcie-errors", "warning"),
        ({"gpu_metrics": struct.pack("<HBB", 8, 1, 12) + bytes(4)}, "gpu-metrics", "note"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_gives_its_finding_and_no_other(node, files, code, severity):
    write(node.pci(GPU), files)
    result = node.check()
    assert_only(result, code, severity)
    assert result["outcome"] == ("fail" if severity == "error" else "pass")


def test_retired_pages_and_corrected_errors_matter_only_when_they_grow(node):
    write(node.pci(GPU), {"ras/gpu_vram_bad_pages": bad_pages("RRR"), "ras/umc_err_count": "ue: 0\nce: 900"})
    baseline = node.baseline()
    assert_sound(node.check(baseline))
    write(node.pci(GPU), {"ras/gpu_vram_bad_pages": bad_pages(11 * "R")})
    assert "8 pages" in assert_only(node.check(baseline), "gpu-memory", "warning")
    write(node.pci(GPU), {"unique_id": "another card"})
    assert_sound(node.check(baseline))


def test_a_baseline_excuses_no_uncorrected_error(node):
    write(node.pci(GPU), {"ras/umc_err_count": "ue: 1\nce: 0"})
    assert_only(node.check(node.baseline()), "gpu-memory", "error")


def test_a_gpu_without_the_ras_of_its_like_is_no_pass(node):
    shutil.rmtree(node.pci(GPU) / "ras")
    result = node.check()
    assert_only(result, "gpu-memory", "warning")
    assert result["outcome"] == "inconclusive"


def test_both_ends_of_a_link_and_all_peers_of_a_gpu_share_one_finding(node):
    set_metrics(node, GPUS[:2], status=ONE_DOWN)
    assert_only(node.check(), "xgmi", "error", GPUS[:2])
    set_metrics(node, GPUS, status=ONE_DOWN)
    assert_only(node.check(), "xgmi", "error", GPUS)
    set_metrics(node, [GPU], status=ALL_DOWN)
    assert assert_only(node.check(), "xgmi", "error", GPUS).startswith(f"GPU {GPU}:")


def test_no_link_up_anywhere_takes_more_evidence(node):
    good = node.baseline()
    set_metrics(node, GPUS, status=ALL_DOWN)
    assert node.check()["outcome"] == "inconclusive"
    assert_only(node.check(good), "xgmi", "error", GPUS)
    assert_sound(node.check(node.baseline("unbridged.json")))
    write(node.pci(GPU), {"xgmi_num_links": "01 01 00 01 "})
    assert_only(node.check(), "xgmi", "error")


def test_the_baseline_finds_what_all_gpus_lack_alike(node):
    baseline = node.baseline()
    set_metrics(node, GPUS, lanes=8)
    assert_sound(node.check())
    assert codes(node.check(baseline)) == 4 * ["xgmi"]


def test_links_that_an_older_gpu_has_lost_show_against_the_baseline(tmp_path):
    node = instinct_server(tmp_path, 3)
    for gpu, links in zip(GPUS, ("00 04 02 01 ", "04 00 01 01 ", "02 01 00 04 ", "01 01 04 00 "), strict=True):
        write(node.pci(gpu), {"xgmi_num_links": links})
    baseline = node.baseline()
    assert_sound(node.check(baseline))
    write(node.pci(GPU), {"xgmi_num_links": "01 01 00 04 "})
    assert_only(node.check(baseline), "xgmi", "error")


@pytest.mark.parametrize(
    ("bit", "hotspot", "expected"),
    [
        (0, 60, []),
        (16, 60, []),
        (36, 41, []),
        (36, 100, ["throttled"]),
        (34, 60, ["throttled"]),
        (47, 60, ["throttled"]),
    ],
)
def test_heat_fails_an_mi200_and_its_power_limit_does_not(tmp_path, bit, hotspot, expected):
    node = instinct_server(tmp_path, 3)
    set_metrics(node, [GPU], 3, throttle_bits=1 << bit, hotspot=hotspot)
    assert codes(node.check()) == expected


@pytest.mark.parametrize(("throttled", "severity"), [(40, "error"), (5, "warning")])
def test_throttling_now_is_the_rise_between_two_readings_even_across_a_wrap(node, throttled, severity):
    first = gpu_metrics(ticks=2**32 - 30, socket_thermal=10)
    result = check_while_metrics_change(node, first, gpu_metrics(ticks=70, socket_thermal=10 + throttled))
    assert_only(result, "throttled", severity)
    assert result["inventory"]["amd_gpus"][2]["throttling"]["shares_now"]["socket_thermal"] == throttled / 100


def test_throttling_since_the_baseline_fails_and_that_before_it_does_not(node):
    set_metrics(node, [GPU], vr_thermal=500_000)
    baseline = node.baseline()
    set_metrics(node, [GPU], vr_thermal=500_000, ticks=2_000_000, power=1_400_000)
    assert_sound(node.check(baseline))
    set_metrics(node, [GPU], vr_thermal=750_000, ticks=2_000_000)
    assert "25%" in assert_only(node.check(baseline), "throttled", "error")


@pytest.mark.parametrize(("replays", "severity"), [(1700, "warning"), (2000, "error")])
@pytest.mark.parametrize("revision", [3, 8])
def test_replays_fail_above_the_rate_that_pcie_allows(tmp_path, revision, replays, severity):
    """0.06 x 32 GT/s x 16 lanes x 60 minutes is 1,843."""
    node = instinct_server(tmp_path, revision)
    baseline = node.baseline()
    saved = json.loads((tmp_path / "baseline.json").read_text())
    (tmp_path / "baseline.json").write_text(json.dumps(saved | {"checked_unix_s": saved["checked_unix_s"] - 3600}))
    write(
        node.pci(GPU),
        {"pcie_replay_count": replays} if revision == 3 else {"gpu_metrics": gpu_metrics(replays=replays)},
    )
    assert_only(node.check(baseline), "pcie-errors", severity)


@pytest.mark.parametrize(
    ("file", "contents", "checks"),
    [
        ("ras/umc_err_count", "Query currently inaccessible", ["amd-ras"]),
        ("ras/umc_err_count", "ue: many\nce: 0", ["amd-ras"]),
        ("ras/gpu_vram_bad_pages", "0x00000001 : 0x0000", ["amd-ras"]),
        ("gpu_metrics", gpu_metrics()[:200], CHECKS[2:]),
        ("gpu_metrics", gpu_metrics(9)[:4] + b"\xff" + gpu_metrics(9)[5:], CHECKS[2:]),
        ("gpu_metrics", "no table at all", CHECKS[2:]),
        ("gpu_metrics", None, CHECKS[2:]),
    ],
    ids=range(7),
)
def test_a_damaged_or_hanging_file_costs_only_its_checks(node, file, contents, checks):
    hang(node.pci(GPU) / file) if contents is None else write(node.pci(GPU), {file: contents})
    result = node.check("--timeout 3s" if contents is None else "")
    assert (result["outcome"], codes(result)) == ("inconclusive", [])
    assert [check for check in CHECKS if outcome_of(result, check) != "pass"] == checks
    assert GPU in finding(result, "unreadable")["subjects"]


def put_to_sleep(node):
    write(node.pci(GPU), {"power/runtime_status": "suspended", "ras/gpu_vram_bad_pages": bad_pages("R")})
    for file in ("gpu_metrics", "gpu_busy_percent", "pcie_replay_count", "ras/umc_err_count"):
        hang(node.pci(GPU) / file)


def test_a_suspended_gpu_is_named_and_not_woken(node):
    put_to_sleep(node)
    result = node.check()
    assert (result["outcome"], result["unread"], finding(result, "gpu-asleep")["subjects"]) == ("pass", [], [GPU])
    assert result["inventory"]["amd_gpus"][2]["ras"]["retired_pages"] == 1


def test_a_consumer_card_gets_no_alarm(tmp_path):
    node = Node.server(tmp_path, rails=1, gpu=RADEON, driver="amdgpu", gpu_class=DISPLAY_CLASS)
    write(node.pci(GPUS[0]), {"gpu_metrics": gpu_metrics(3, throttle_bits=1 << 34), "pcie_replay_count": 10**6})
    link_to(node.sys / "class/drm/card0/device", node.pci(GPUS[0]))
    result = node.check()
    assert_sound(result)
    assert [outcome_of(result, check) for check in CHECKS] == 5 * [None]
    assert set(series(node, 0)) == {'info{unique_id="",vbios=""}', 'metrics_known{revision="1.3"}'}


def health(node):
    return once(f"--only amdgpu-health --sysfs {node.sys}")["amdgpu-health"]


def series(node, card=2):
    """One card's, without the prefix and the two labels that all have."""
    labels = f'card="card{card}",pci="{GPUS[card]}"'
    values = health(node)["values"].items()
    return {
        key.removeprefix("rackgauge_amdgpu_").replace(labels + ",", "").replace("{" + labels + "}", ""): value
        for key, value in values
        if labels in key
    }


@pytest.mark.parametrize("revision", range(3, 10))
def test_the_agent_finds_each_figure_of_each_revision(node, revision):
    errors = {"recoveries": 11, "replays": 12, "replay_rollovers": 13, "naks_sent": 14, "naks_received": 15}
    ticks = {"prochot": 21, "power": 22, "socket_thermal": 23, "vr_thermal": 24, "memory_thermal": 25}
    links = {"read": range(30, 38), "written": range(40, 48), "status": ONE_DOWN}
    set_metrics(node, [GPU], revision, ticks=99, energy=7 << 15, throttle_bits=1 << 38, **errors, **ticks, **links)
    expected = {f'metrics_known{{revision="1.{revision}"}}': 1, "energy_joules_total": 3.5}
    if revision == 3:
        expected |= {f'throttled{{reason="{name}"}}': name == "vr_thermal" for name in ticks}
    if revision >= 4:
        expected |= {"xgmi_lanes": 16, "xgmi_lane_bytes_per_second": 4e9}
        expected |= {
            f'pcie_errors_total{{type="{name}"}}': errors[name] for name in list(errors)[: 3 if revision == 4 else 5]
        }
        for way in ("read", "written"):
            expected |= {f'xgmi_{way}_bytes_total{{link="{link}"}}': 1024 * kib for link, kib in enumerate(links[way])}
    if revision >= 6:
        expected |= {"ticks_total": 99} | {f'throttled_ticks_total{{reason="{name}"}}': ticks[name] for name in ticks}
    if revision >= 7:
        expected |= {f'xgmi_link_up{{link="{link}"}}': ONE_DOWN[link] for link in range(1, 8)}
    assert {key: value for key, value in series(node).items() if not key.startswith(("info", "ras", "bad"))} == expected


def test_the_agent_leaves_out_what_is_not_available(node):
    set_metrics(node, [GPU], energy=None, lanes=0, replays=2**32 - 1, ticks=None, read=None)
    absent = ("energy", "xgmi_lanes", 'pcie_errors_total{type="replays"}', "ticks_total", "xgmi_read")
    found = series(node)
    assert 'xgmi_written_bytes_total{link="7"}' in found and not any(key.startswith(absent) for key in found)


def test_the_agent_gives_ras_counts_and_bad_pages_and_survives_damage(node):
    files = {"ras/umc_err_count": "ue: 1\nce: 2\nde: 3", "ras/gpu_vram_bad_pages": bad_pages(300 * "R" + "PPF")}
    write(node.pci(GPU), files | {"ras/gfx_err_count": "ue:", "gpu_metrics": b"\x01"})
    assert series(node) == {
        'info{unique_id="0000000000000003",vbios="113-M3000100-102"}': 1,
        **{
            f'bad_pages{{state="{state}"}}': pages for state, pages in (("retired", 300), ("pending", 2), ("failed", 1))
        },
        **{
            f'ras_errors_total{{block="umc",type="{kind}"}}': n
            for n, kind in enumerate(("uncorrected", "corrected", "deferred"), 1)
        },
        **{
            f'ras_errors_total{{block="{block}",type="{kind}"}}': 0
            for block in ("sdma", "xgmi_wafl")
            for kind in ("uncorrected", "corrected")
        },
    }
    assert health(node)["errors"] > 0


def test_the_agent_does_not_wake_a_suspended_gpu(node):
    put_to_sleep(node)
    assert {key.partition("{")[0] for key in series(node)} == {"info", "bad_pages"}
