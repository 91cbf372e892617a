"""Against Linux's own tables, the kernel's model ranges, and encodings that real perf printed."""

import csv
import json

import pytest
from cpus import CORPUS, SAPPHIRE, ZEN2, ZEN3, ZEN4, ZEN5, ZEN6, ask, by_name, needs_corpus

pytestmark = needs_corpus

TABLES = CORPUS / "pmu-events"
TREES = {ZEN3: "amdzen3", ZEN4: "amdzen4", ZEN5: "amdzen5", ZEN6: "amdzen6", SAPPHIRE: "sapphirerapids"}
KEYS = ("pmu", "type", "config", "config1")


def rows_of(name):
    return list(csv.DictReader((CORPUS / name).read_text().splitlines(), delimiter="\t"))


def perfs_encodings(cpuid):
    return {row["event"]: [row[key] for key in KEYS] for row in rows_of("perf-encodings.tsv") if row["cpuid"] == cpuid}


def encodings(events):
    return {event["name"]: [str(event[key]) for key in KEYS] for event in events}


@pytest.mark.lengthy
def test_both_ends_of_every_range_and_the_models_beside_them():
    ranges = rows_of("cpu-ids.tsv")

    def expected(vendor, family, model, stepping):
        for row in ranges:
            steppings = (
                range(16) if row["stepping_lo"] == "*" else range(int(row["stepping_lo"]), int(row["stepping_hi"]) + 1)
            )
            models = range(int(row["model_lo"], 16), int(row["model_hi"], 16) + 1)
            if (row["vendor"], row["family"]) == (vendor, family) and model in models and stepping in steppings:
                return row["uarch"], None if row["perf_table"] == "-" else row["perf_table"]
        return "unknown", None

    cases = {
        (
            row["vendor"],
            row["family"],
            max(int(row[f"model_{end}"], 16) + step, 0),
            int(row[f"stepping_{end}"].replace("*", "1")),
        )
        for row in ranges
        for end, step in (("lo", -1), ("lo", 0), ("hi", 0), ("hi", 1))
    }
    for vendor, family, model, stepping in sorted(cases):
        cpuid = (
            f"{vendor[4:]}0f{model:03x}0" if vendor.startswith("arm:") else f"{vendor}-{family}-{model:X}-{stepping:X}"
        )
        cpu = ask("cpu", "--cpuid", cpuid)
        assert (cpu["uarch"], cpu["perf_table"]) == expected(vendor, family, model, stepping), cpuid


def test_all_of_perfs_encodings():
    checked = 0
    for cpuid, tree in TREES.items():
        theirs = perfs_encodings(cpuid)
        assert (
            encodings(
                ask("events", *theirs, "--cpuid", cpuid, "--sysfs", CORPUS / "sysfs" / tree, "--tables", TABLES)[
                    "events"
                ]
            )
            == theirs
        )
        checked += len(theirs)
    assert checked == 4192


@pytest.mark.parametrize("cpuid", TREES)
def test_the_built_in_events_are_perfs(cpuid):
    sysfs = CORPUS / "sysfs" / TREES[cpuid]
    result = ask("events", "--cpuid", cpuid, "--sysfs", sysfs)
    ours = encodings(event for event in result["events"] if event["origin"] == "built-in")
    for alias in sysfs.glob("bus/event_source/devices/cpu/events/*"):
        if alias.name in ours:
            assert int(ours.pop(alias.name)[2], 16) == int(alias.read_text().split("umask=")[1], 16) << 8
    theirs = perfs_encodings(cpuid)
    assert len(ours) > 20 and not result["unavailable"]
    assert ours == {name: theirs[name] for name in ours}
    assumed = by_name(ask("events", *ours, "--cpuid", cpuid)["events"])
    assert {name: assumed[name]["config"] for name in ours} == {name: theirs[name][2] for name in ours}


def test_zen2s_built_in_events_are_those_of_perfs_table():
    ours = [event for event in ask("events", "--cpuid", ZEN2)["events"] if event["origin"] == "built-in"]
    theirs = ask("events", *by_name(ours), "--cpuid", ZEN2, "--tables", TABLES)["events"]
    assert "built-in" not in {event["origin"] for event in theirs}
    assert encodings(ours) == encodings(theirs)


@pytest.mark.parametrize(("cpuid", "table"), [*TREES.items(), (ZEN2, "amdzen2"), ("AuthenticAMD-23-1-2", "amdzen1")])
def test_every_metric_parses_and_resolves(cpuid, table):
    files = [json.loads(path.read_text()) for path in (TABLES / "x86" / table).glob("*.json")]
    names = {
        entry["MetricName"]
        for entries in files
        if isinstance(entries, list)
        for entry in entries
        if "MetricName" in entry
    }
    for sysfs in [[]] + [["--sysfs", CORPUS / "sysfs" / table]] * (cpuid in TREES):
        result = ask("metrics", "--cpuid", cpuid, "--tables", TABLES, *sysfs)
        assert result["problems"] == [] and names <= set(by_name(result["metrics"]))


@pytest.mark.parametrize("cpuid", [ZEN4, ZEN5, ZEN6])
def test_our_top_down_agrees_with_amds(cpuid):
    names = ["frontend_bound", "backend_bound", "bad_speculation", "retiring", "smt_contention"]
    counts = {"ls_not_halted_cyc": 1009, "de_src_op_disp.all": 2003, "ex_ret_ops": 1801}
    counts |= {
        f"de_no_dispatch_per_slot.{cause}": 100 * len(cause)
        for cause in ("no_ops_from_frontend", "backend_stalls", "smt_contention")
    }
    words = [*names, "--cpuid", cpuid, *(f"--set={name}={count}" for name, count in counts.items())]
    theirs = [metric["value"] / 100 for metric in ask("metrics", *words, "--tables", TABLES)["metrics"]]
    assert [metric["value"] for metric in ask("metrics", *words)["metrics"]] == pytest.approx(theirs)


def test_perfs_tables_do_not_empty_our_groups():
    ours = by_name(ask("metrics", "topdown", "--cpuid", ZEN5, "--tables", TABLES)["metrics"])
    assert {"frontend_bound", "backend_bound", "bad_speculation", "retiring", "smt_contention"} <= set(ours)
