"""--tables, on small tables that the tests write."""

import json

import pytest
from cpus import AMD_CORE, UNKNOWN, ZEN3, ZEN4, ask, by_name, make_sysfs, values, write_tree
from harness import run

HEADER = "Family-model,Version,Filename,EventType\n"
GOOD = {"EventName": "Good", "EventCode": "0x1a0", "UMask": "30", "BriefDescription": "Sound"}


def metric(name, formula, **keys):
    return {"MetricName": name, "MetricExpr": formula} | keys


@pytest.fixture
def tables(tmp_path):
    def make(files, mapfile=HEADER + "AuthenticAMD-25-1,v1,mine,core", **pmus):
        write_tree(tmp_path / "t/x86", {"mapfile.csv": mapfile} | {f"mine/{name}": files[name] for name in files})
        make_sysfs(tmp_path / "sys", **({"cpu": AMD_CORE} | pmus))
        return ["--tables", tmp_path / "t", "--sysfs", tmp_path / "sys"]

    return make


def configs(*words, cpuid=ZEN3, **options):
    events = ask("events", *words, "--cpuid", cpuid, **options)["events"]
    return {event["name"]: (event["pmu"], event["config"], event["config1"]) for event in events}


def test_the_keys_of_an_event(tables):
    fields = {"event": "config:0-8", "umask": "config:12-19", "eventid": "config:20-27", "type": "config:28-31"}
    fields |= {
        "any": "config:32",
        "offcore_rsp": "config1:0-63",
        "ldlat": "config1:0-15",
        "filter_opc": "config1:20-28",
    }
    box = {f"format/{name}": bits for name, bits in fields.items()} | {"type": 9, "cpumask": 0, "identifier": "43"}
    entries = {
        "list": {"EventCode": "0xB7, 0xBB", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"},
        "latency": {"MSRIndex": "0x3F6", "MSRValue": "0x80", "CounterMask": "0"},
        "extended": {"EventCode": "2", "ExtSel": "1", "AnyThread": "1"},
        "filtered": {"UMask": "0x3", "Filter": "filter_opc=0x182"},
        "whole": {"ConfigCode": "0x1234"},
        "node": {"EventidCode": "0x5", "NodeType": "0x6", "Compat": "4[23]"},
        "foreign": {"EventCode": "1", "Compat": "4"},
    }
    flags = tables(
        {"a.json": [{"EventName": name, "Unit": "CBO", "Misspelt": "x"} | keys for name, keys in entries.items()]},
        uncore_cbox_0=box,
    )
    found = configs(*flags)
    assert {name: found[name][1:] for name in entries if name in found} == {
        "list": ("0xb7", "0x10001"),
        "latency": ("0x0", "0x80"),
        "extended": ("0x100000102", "0x0"),
        "filtered": ("0x3000", "0x18200000"),
        "whole": ("0x1234", "0x0"),
        "node": ("0x60500000", "0x0"),
    }


def test_a_hybrid_has_an_encoding_and_a_metric_for_each_kind_of_core(tables, tmp_path):
    entries = [
        {"EventName": "e", "EventCode": code, "Unit": unit} for unit, code in (("cpu_core", "1"), ("cpu_atom", "2"))
    ]
    entries += [metric("m", f"{factor} * base", Unit=unit) for unit, factor in (("cpu_core", 2), ("cpu_atom", 3))]
    entries += [metric("base", f"{unit}@e@", Unit=unit) for unit in ("cpu_core", "cpu_atom")]
    flags = tables(
        {"a.json": entries}, cpu={}, cpu_core=AMD_CORE | {"cpus": 0}, cpu_atom=AMD_CORE | {"type": 9, "cpus": 1}
    )
    events = ask("events", "e", "--cpuid", ZEN3, *flags)["events"]
    assert {event["pmu"]: event["config"] for event in events} == {"cpu_core": "0x1", "cpu_atom": "0x2"}
    metrics = ask("metrics", "m", "--cpuid", ZEN3, *flags, "--set", "cpu_core/e/=10", "--set", "cpu_atom/e/=100")[
        "metrics"
    ]
    assert {row["pmu"]: row["value"] for row in metrics} == {"cpu_core": 20, "cpu_atom": 300}


def test_arm_inherits_from_the_architectures_files(tmp_path):
    files = {"mapfile.csv": "# A comment\n0x00000000410fd0b0,v1,arm/a76,core"}
    files["common.json"] = [
        {"EventName": "STD", "EventCode": "0x11", "BriefDescription": "Std"},
        metric("share", "STD / #slots", ScaleUnit="100%"),
    ]
    files["arm/a76/a.json"] = [{"ArchStdEvent": "std"}, {"ArchStdEvent": "share", "ScaleUnit": "1000ppt"}]
    write_tree(tmp_path / "t/arm64", files)
    make_sysfs(
        tmp_path / "s",
        armv8_pmuv3_0={"type": 8, "cpus": "0-1", "format/event": "config:0-15", "caps/slots": "0x00000004"},
    )
    flags = ["--tables", tmp_path / "t", "--sysfs", tmp_path / "s"]
    assert configs("std", *flags, cpuid="0x413fd0b1") == {"std": ("armv8_pmuv3_0", "0x11", "0x0")}
    assert values("0x413fd0b1", ["share"], {"std": 2}, *flags) == {"share": 500}


@pytest.mark.parametrize(
    ("cpuid", "table"),
    [("AuthenticAMD-26-D0-0", "amdzen5"), ("AuthenticAMD-26-50-0", "amdzen6"), (UNKNOWN, None), (ZEN4, None)],
)
def test_our_identity_corrects_the_mapfile(tmp_path, cpuid, table):
    files = {
        "mapfile.csv": HEADER
        + "AuthenticAMD-25-[[:xdigit:]]+,v1,amdzen3,core\nAuthenticAMD-26-[[:xdigit:]]+,v1,amdzen6,core"
    }
    write_tree(tmp_path / "x86", files | {f"amdzen{number}/a.json": [GOOD] for number in (3, 5, 6)})
    done = run(f"events --cpuid {cpuid} --tables {tmp_path} --json -")
    assert done.json["table"] == (table and str(tmp_path / "x86" / table))
    assert ("no table" in done.err) == (table is None)


def test_formulas_take_scale_threshold_literals_and_other_metrics(tables):
    entries = [
        GOOD,
        metric(
            "inner", "good / 4", ScaleUnit="100%", MetricThreshold="inner > 0.2 & inner < 0.9", MetricGroup="One;Two"
        ),
        metric(
            "outer",
            "INNER * #num_cpus_online + (missing if has_event(missing) else source_count(good))",
            MetricGroup="Two",
        ),
        metric("chosen", r"cpu@good\,cmask\=2@ if #SMT_on else good:k"),
    ]
    flags = tables({"a.json": entries})
    rows = by_name(ask("metrics", "two", "chosen", "--cpuid", ZEN3, *flags, "--set", "GOOD=1")["metrics"])
    assert (rows["inner"]["value"], rows["inner"]["unit"], rows["inner"]["attention"]) == (25, "%", True)
    assert (rows["outer"]["value"], rows["outer"]["events"]) == (0.25 * 2 + 1, ["good"])
    assert rows["chosen"]["events"] == ["good:k"]
    assert values(ZEN3, ["chosen"], {"#smt_on": 1, "cpu/good,cmask=2/": 7}, *flags) == {"chosen": 7}


def test_a_metric_that_doubles_at_each_step_costs_no_more_than_its_text(tables):
    entries = [GOOD, metric("m0", "good")] + [metric(f"m{n + 1}", f"m{n} + m{n}") for n in range(60)]
    assert values(ZEN3, ["m60"], {"good": 1}, *tables({"a.json": entries})) == {"m60": 2**60}


@pytest.mark.parametrize(
    ("command", "entries", "words"),
    [
        ("events", [{"EventName": "bad", "UMask": "0x100"}], "too wide"),
        ("events", [{"EventName": "bad", "EventCode": "0xZZ"}], "EventCode"),
        ("events", [{"EventName": "bad", "EventCode": ["1"]}], "EventCode"),
        ("events", [{"EventName": "bad", "EventCode": "0x1" + "0" * 16}], "64 bits"),
        ("events", [{"EventName": "bad", "MSRIndex": "0x10"}], "MSRIndex"),
        ("metrics", [metric("bad", "bad + 1")], "cyclic"),
        ("metrics", [metric("bad", "other"), metric("other", "1 + bad")], "bad -> other -> bad"),
        ("metrics", [metric("bad", "(" * 50_000 + "1" + ")" * 50_000)], "too deep"),
        ("metrics", [metric("bad", "m0")] + [metric(f"m{n}", f"m{n + 1}") for n in range(300)], "too deep"),
        ("metrics", [metric("bad", "good <= 1")], "column 7"),
        ("metrics", [metric("bad", "#num_moons")], "#num_moons"),
        ("metrics", [metric("bad", "godo")], "did you mean good"),
        ("metrics", [metric("bad", "1", ScaleUnit="%")], "ScaleUnit"),
        ("metrics", [{"MetricName": "bad"}], "MetricExpr"),
    ],
)
def test_a_damaged_entry_is_named_and_the_rest_is_usable(tables, command, entries, words):
    flags = [*tables({"a.json": [*entries, GOOD, metric("fine", "2 * good")]}), "--cpuid", ZEN3]
    message = ask(command, "bad", *flags, status=1)["error"]["message"]
    assert "mine/a.json: bad: " in message and words in message
    listing = ask(command, *flags, status=1)
    assert "bad" in [problem["entry"] for problem in listing["problems"]]
    assert {"good", "fine"} & set(by_name(listing[command]))
    assert ask("metrics", "fine", *flags, "--set", "good=2")["metrics"][0]["value"] == 4


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'[{"EventName": "first"}, {"EventName": "cut", "Ev', "entry 2 (cut)"),
        (b"", "not JSON"),
        (b"[" * 1_000_000, "not JSON"),
        (b'[{"EventName": "first"}, 7]', "entry 2"),
        (json.dumps([GOOD]).encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_and_the_others_are_usable(tables, content, words):
    flags = " ".join(map(str, tables({"a.json": content, "b.json": [GOOD]})))
    done = run(f"events good --cpuid {ZEN3} {flags}")
    assert "mine/a.json" in done.err and words in done.err and "config=0x100001ea0" in done.out
    assert "mine/a.json" in run(f"events cut --cpuid {ZEN3} {flags}", 1).err


@pytest.mark.parametrize(
    "mapfile",
    [
        "\ufeffAuthenticAMD-25-1,v1,mine,core\r\n",
        "Tables for 2026\n\n" + HEADER.replace(",", ";") + ';;;\n"authenticamd-25-1";"v1";"mine";"core"',
        HEADER + "AuthenticAMD-25-1\tv1\tmine\tcore",
    ],
)
def test_files_as_people_save_them(tables, mapfile):
    text = "\ufeff" + json.dumps([GOOD], indent=1).replace("\n", "\r\n")
    result = ask("events", "good", "--cpuid", ZEN3, *tables({"a.json": text.encode()}, mapfile))
    assert (result["events"][0]["config"], result["problems"]) == ("0x100001ea0", [])


def test_a_tables_words_cannot_steer_the_terminal_and_its_files_are_not_overwritten(tables, tmp_path):
    flags = " ".join(
        map(str, tables({"a.json": [{"EventName": "e\x1b[2J", "BriefDescription": "\x1b[2J"}, metric("m\x1b", "1")]}))
    )
    for command in ("events", "metrics"):
        assert "\x1b" not in run(f"{command} --cpuid {ZEN3} {flags}").out
    run(f"events {flags} --json {tmp_path}/t/x86/mine/a.json", 2)
    assert "pmu-events" in run(f"events --tables {tmp_path}/sys", 2).err


def test_a_system_table_is_read_for_a_cpu_without_a_core_table(tmp_path):
    entry = {"EventName": "cycles_of_box", "EventCode": "0x12", "Unit": "hisi_sccl,uc", "Compat": "0x00000030"}
    files = {"mapfile.csv": HEADER + "0x00000000410fd030,v1,arm/other,core", "maker/chip/sys/uc.json": [entry]}
    write_tree(tmp_path / "t/arm64", files)
    box = {"type": 9, "cpumask": 0, "identifier": "0x00000030", "format/event": "config:0-7"}
    sysfs = make_sysfs(tmp_path / "sys", hisi_sccl1_uc0=box)
    found = configs("cycles_of_box", "--tables", tmp_path / "t", "--sysfs", sysfs, cpuid="0x480fd020")
    assert found["cycles_of_box"][1] == "0x12"
