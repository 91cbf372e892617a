"""Event syntax and built-in metrics. Expected encodings are worked out from the bit layouts by hand."""

import pytest
from cpus import (
    AMD_CORE,
    GRANITE,
    ICE_LAKE,
    SAPPHIRE,
    SKYLAKE,
    UNKNOWN,
    ZEN2,
    ZEN3,
    ZEN4,
    ZEN5,
    ZEN6,
    ask,
    by_name,
    make_sysfs,
    values,
    write_tree,
)
from harness import run

TOP_DOWN = ["frontend_bound", "backend_bound", "bad_speculation", "retiring", "smt_contention"]
USUAL = [
    "ipc",
    "mips",
    "branch_miss_ratio",
    "l1d_miss_ratio",
    "l2_mpki",
    "l3_miss_ratio",
    "dtlb_mpki",
    "itlb_mpki",
    "flops",
    "dram_bytes_per_s",
]


@pytest.fixture
def sysfs(tmp_path):
    power = {"type": 11, "cpumask": 0, "format/event": "config:0-7", "events/energy-pkg": "event=2"}
    power |= {"events/energy-pkg.scale": "2.5e-10", "events/energy-pkg.unit": "Joules"}
    umc = {"cpumask": 0, "format/event": "config:0-7", "format/rdwrmask": "config:8-9"}
    make_sysfs(tmp_path, cpu=AMD_CORE, power=power, amd_umc_2={"type": 22} | umc, amd_umc_10={"type": 30} | umc)
    return write_tree(tmp_path, {"kernel/tracing/events/sched/sched_switch/id": 316})


@pytest.mark.parametrize(
    ("name", "pmu", "kind", "config"),
    [
        ("cpu/event=0xc0,umask=1/u", "cpu", 4, 0x1C0),
        ("CPU/Event=0x1A0,UMASK=30,period=1000/", "cpu", 4, 0x100001EA0),
        ("r00c0", "cpu", 4, 0xC0),
        ("R1A8:k", "cpu", 4, 0x1A8),
        ("cpu/r1a8/", "cpu", 4, 0x1A8),
        ("EX_RET_Instr:k", "cpu", 4, 0xC0),
        ("cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=8/", "cpu", 4, 0x1080001A0),
        ("ls_l1_d_tlb_miss.all/umask=1/", "cpu", 4, 0x145),
        ("umc_cas_cmd.wr", "amd_umc_2", 22, 0x20A),
        ("amd_umc_10/event=0x14/", "amd_umc_10", 30, 0x14),
        ("power/energy-pkg/", "power", 11, 2),
        ("Instructions", "cpu", 0, 1),
        ("LLC-store-misses", "cpu", 3, 0x10102),
        ("cs", "software", 1, 3),
        ("SCHED:sched_switch", "tracepoint", 2, 316),
        ("sched:*", "tracepoint", 2, 316),
    ],
)
def test_syntax(sysfs, name, pmu, kind, config):
    [event] = ask("events", name, "--cpuid", ZEN5, "--sysfs", sysfs)["events"]
    assert (event["pmu"], event["type"], event["config"], event["config1"]) == (pmu, kind, hex(config), "0x0")


def test_groups_modifiers_and_names(sysfs):
    events = ask("events", "{r1,cpu/event=2,name=Two/}:u,r3:k", "--cpuid", ZEN5, "--sysfs", sysfs)["events"]
    assert [(event["name"], event["exclude_user"], event["exclude_kernel"]) for event in events] == [
        ("r1:u", False, True),
        ("Two", False, True),
        ("r3:k", True, False),
    ]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ex_ret_isntr", "did you mean ex_ret_instr?"),
        ("cpu/ex_ret_isntr/", "did you mean ex_ret_instr?"),
        ("sched:sched_swich", "did you mean sched:sched_switch?"),
        ("umc_cas_cmd", "umc_cas_cmd.all or"),
        ("cpu/umask=0x100/", "largest value is 0xff"),
        ("cpu/evnet=1/", "it has cmask, event, umask"),
        ("cpu/event=ten/", "not a number"),
        ("cycles:z", "modifiers"),
        ("cpu/event=1", "closing slash"),
    ],
)
def test_a_wrong_event_gets_its_cause(sysfs, name, words):
    assert words in run(f"events {name} --cpuid {ZEN5} --sysfs {sysfs}", 2).err


def test_a_misspelt_metric_gets_a_suggestion():
    assert "did you mean frontend_bound?" in run("metrics front_end_bound", 2).err


def test_an_event_whose_pmu_is_missing(sysfs):
    result = ask("events", "l3_lookup_state.l3_miss", "--cpuid", ZEN5, "--sysfs", sysfs, status=1)
    assert result["status"] == "failed" and "amd_uncore" in result["unavailable"][0]["remedy"]


def test_one_name_follows_the_generation():
    def config(cpuid):
        return ask("events", "fp_ret_sse_avx_ops.all", "--cpuid", cpuid)["events"][0]["config"]

    assert [config(cpuid) for cpuid in (ZEN3, ZEN4, ZEN5)] == ["0xff03", "0x1f03", "0xf03"]


def test_an_unknown_cpu_borrows_nothing(sysfs):
    events = ask("events", "--cpuid", UNKNOWN, "--sysfs", sysfs)["events"]
    assert {event["origin"] for event in events} == {"kernel", "sysfs"}
    assert by_name(events)["energy-pkg"]["scale"] == 2.5e-10
    for name in ("ex_ret_instr", "retired_instructions"):
        run(f"events {name} --cpuid {UNKNOWN}", 2)
    assert values(UNKNOWN, ["ipc", "flops"], {"instructions": 6, "cycles": 4}) == {"ipc": 1.5, "flops": None}


@pytest.mark.parametrize(
    ("cpuid", "name", "config"), [(ZEN3, "RETIRED_BRANCH_INSTRUCTIONS:u", "0xc2"), (SKYLAKE, "L2_RQSTS:MISS", "0x3f24")]
)
def test_other_names_go_to_libpfm4(cpuid, name, config):
    [event] = ask("events", name, "--cpuid", cpuid)["events"]
    assert (event["origin"], event["config"]) == ("libpfm4", config)


ARM = ["0x410fd400", "0x410fd490", "0x410fd4f0", "0x410fd840", "0x410fd8e0"]


@pytest.mark.parametrize(
    ("cpuid", "lacking"),
    [
        *((cpuid, TOP_DOWN) for cpuid in (ZEN2, ZEN3)),
        *((cpuid, []) for cpuid in (ZEN4, ZEN5, ZEN6)),
        *((cpuid, ["smt_contention"]) for cpuid in (SKYLAKE, ICE_LAKE, SAPPHIRE, GRANITE)),
        *((cpuid, ["smt_contention", "dram_bytes_per_s"]) for cpuid in ARM),
    ],
)
def test_each_cpu_has_the_common_names_and_every_event_that_they_need(cpuid, lacking):
    metrics = ask("metrics", "--cpuid", cpuid)["metrics"]
    assert set(USUAL + TOP_DOWN) - set(by_name(metrics)) == set(lacking)
    assert all(metric["description"] and metric["unit"] for metric in metrics)
    needed = {event for metric in metrics for event in metric["events"] if not event.startswith(("sched:", "raw_"))}
    assert len(ask("events", *needed, "--cpuid", cpuid)["events"]) == len(needed)
    for metric in ask("metrics", *lacking, "--cpuid", cpuid)["metrics"] if lacking else []:
        assert metric["value"] is None and metric["reason"]


@pytest.mark.parametrize(("cpuid", "width"), [(ZEN4, 6), (ZEN5, 8), (ZEN6, 8)])
def test_zens_top_down(cpuid, width):
    slots = {"de_src_op_disp.all": 350, "ex_ret_ops": 300}
    slots |= {
        f"de_no_dispatch_per_slot.{cause}": count
        for cause, count in [("no_ops_from_frontend", 100), ("backend_stalls", 400), ("smt_contention", 150)]
    }
    counts = {name: count * width for name, count in slots.items()} | {"ls_not_halted_cyc": 1000}
    assert values(cpuid, ["topdown"], counts) == pytest.approx(
        dict(zip(TOP_DOWN, [0.1, 0.4, 0.05, 0.3, 0.15], strict=True))
    )


@pytest.mark.parametrize(
    ("cpuid", "counts", "expected"),
    [
        (ZEN5, {"instructions": "6G", "duration_time": "500ms"}, {"mips": 12_000}),
        (ZEN5, {"umc_cas_cmd.all": 1e9, "duration_time": 2}, {"dram_bytes_per_s": 32e9}),
        (
            ZEN3,
            {f"dram_channel_data_controller_{n}": n for n in range(8)} | {"duration_time": 4},
            {"dram_bytes_per_s": 28 * 16},
        ),
        (ZEN3, {"de_dis_uop_queue_empty_di0": 1, "cycles": 4}, {"frontend_stall_ratio": 0.25}),
        (ZEN4, {"ex_ret_brn": 0, "ex_ret_brn_misp": 0}, {"branch_miss_ratio": None, "ipc": None}),
        (
            SAPPHIRE,
            {
                "topdown-retiring": 30,
                "topdown-bad-spec": 10,
                "topdown-fe-bound": 20,
                "topdown-be-bound": 40,
                "int_misc.uop_dropping": 5,
            },
            {"retiring": 0.3, "frontend_bound": 0.15, "backend_bound": 0.4, "bad_speculation": 0.15},
        ),
        (SKYLAKE, {"#smt_on": 0, "cycles": 100, "uops_retired.retire_slots": 100}, {"retiring": 0.25}),
        ("0x410fd490", {"cycles": 10, "stall_slot": 35, "op_retired": 1, "op_spec": 1}, {"retiring": 0.5}),
        ("0x410fd493", {"cycles": 10, "stall_slot": 35, "op_retired": 1, "op_spec": 1}, {"retiring": 0.3}),
    ],
)
def test_formulas(cpuid, counts, expected):
    assert values(cpuid, expected, counts) == pytest.approx(expected)


def test_intels_flops_weigh_each_width():
    lanes = {"scalar_single": 1, "scalar_double": 1}
    lanes |= {
        f"{bits}b_packed_{kind}": bits // size
        for bits in (128, 256, 512)
        for kind, size in (("single", 32), ("double", 64))
    }
    halves = {"scalar_half": 1, "complex_scalar_half": 2} | {
        f"{bits}b_packed_half": bits // 16 for bits in (128, 256, 512)
    }
    lanes = {f"fp_arith_inst_retired{'2' * (name in halves)}.{name}": width for name, width in (lanes | halves).items()}
    counts = {name: 11**index for index, name in enumerate(lanes)}
    assert values(GRANITE, ["flops"], counts | {"duration_time": 1}) == {
        "flops": sum(lanes[name] * counts[name] for name in lanes)
    }


def test_the_portable_group_programs_the_same_counters_on_three_generations():
    def counters(cpuid):
        metrics = ask("metrics", "portable", "--cpuid", cpuid)["metrics"]
        events = by_name(ask("events", "--cpuid", cpuid)["events"])
        return {metric["name"]: [events[name]["config"] for name in metric["events"]] for metric in metrics}

    assert counters(ZEN3) == counters(ZEN4) == counters(ZEN5)
    assert all(counters(ZEN3).values()) and {"ipc", "l3_miss_ratio"} < set(counters(ZEN3))


@pytest.mark.parametrize(
    ("name", "config"),
    [("RESOURCE_STALLS:RS", 0x04A2), ("UOPS_ISSUED:ANY:c=1:e", 0x0104010E), ("UOPS_ISSUED:ANY:D", 0x010E)],
)
def test_libpfm4s_letters_are_not_taken_for_modifiers(name, config):
    [event] = ask("events", name, "--cpuid", SKYLAKE)["events"]
    assert int(event["config"], 16) & ~0x530000 == config


@pytest.mark.parametrize("cpuid", ["AuthenticAMD-23-1-2", "HygonGenuine-24-0-1", "AuthenticAMD-27-0-0"])
def test_a_cpu_without_a_table_has_its_vendors_layout(cpuid):
    [event] = ask("events", "cpu/event=0x1a0,umask=1/", "--cpuid", cpuid)["events"]
    assert event["config"] == "0x1000001a0"


def test_wildcards_take_modifiers(sysfs):
    found = ask("events", "{sched:sched_sw*:k,faults}", "--sysfs", sysfs)["events"]
    assert [event["name"] for event in found] == ["sched:sched_switch:k", "faults"]


def test_scheduler_statistics_that_are_off_are_not_counted_as_zero(tmp_path):
    write_tree(tmp_path, {"kernel/tracing/events/sched/sched_stat_wait/id": 1, "sys/kernel/sched_schedstats": 0})
    [metric] = ask("stat", "-M", "sched_wait_ns", "--sysfs", tmp_path, "--procfs", tmp_path, "--", "true")["metrics"]
    assert metric["value"] is None and "sched_schedstats=1" in metric["remedy"]
