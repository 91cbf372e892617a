"""The shipped Grafana dashboard: each of its queries, on a Prometheus that scrapes real agents."""

import itertools
import json
import re
import time

import pytest
from cpus import SAPPHIRE, ZEN5, ask, by_name
from dashboard_cluster import CAN_COUNT, DOWN, scraped_cluster
from grafana import RANGE_S, RATE_INTERVAL_S, View, any_of, name_in, panels_of, substitute
from peers import ROOT, output_of

pytestmark = pytest.mark.clients

DASHBOARD = json.loads((ROOT / "examples/grafana/rackgauge.json").read_text())
PANELS = panels_of(DASHBOARD)
TARGETS = [(title, target) for title, panel in PANELS.items() for target in panel["targets"]]
VARIABLES = {each["name"]: each for each in DASHBOARD["templating"]["list"]}
CHOSEN = {"job": "cluster", "instance": VARIABLES["instance"]["allValue"], "metric": "cpus_used"}
needs_counters = pytest.mark.skipif(not CAN_COUNT, reason="needs root")

OUTCOMES = {"sound": "pass", "nvidia": "fail", "doubtful": "inconclusive", "dying": "agent down", DOWN: "agent down"}
OUTCOMES |= dict.fromkeys(["amd", "counting", "lost"], "not checked")


@pytest.fixture(scope="module")
def started_at():
    return int(time.time())


@pytest.fixture(scope="module")
def view(tmp_path_factory, started_at):
    with scraped_cluster(tmp_path_factory.mktemp("cluster")) as (prometheus, now):
        yield View(DASHBOARD, prometheus, now, CHOSEN)


def states(view, title):
    """A state timeline's text and colour for each of its bands."""
    [mapping] = PANELS[title]["fieldConfig"]["defaults"]["mappings"]
    return {name: mapping["options"][f"{value:.0f}"] for name, value in view.shown(title).items()}


def texts(view, title):
    return {name: state["text"] for name, state in states(view, title).items()}


def colour_of_tile(title, name):
    config = PANELS[title]["fieldConfig"]
    colours = [config["defaults"]["color"]]
    for override in config["overrides"]:
        if re.search(override["matcher"]["options"].strip("/"), name):
            colours += [each["value"] for each in override["properties"] if each["id"] == "color"]
    return colours[-1]["fixedColor"]


def test_variables_offer_the_agents_jobs_and_every_node_even_if_it_is_down(view):
    assert [name for name, each in VARIABLES.items() if each["type"] == "query"] == list(CHOSEN)
    assert view.options("job") == ["cluster", "elsewhere"]
    assert view.options("instance") == sorted(OUTCOMES)


def test_every_query_gives_series_with_the_labels_of_its_legend(view):
    empty = []
    for title, target in TARGETS:
        # No Arm table has this metric, so another takes its place. Its name is checked against the tables below.
        series = view.series(target | {"expr": target["expr"].replace("dram_bytes_per_s", "flops")})
        assert all(name_in(PANELS[title], target, labels) for labels, _ in series)
        if not series and (CAN_COUNT or "rackgauge_pmu_" not in target["expr"]):
            empty.append(f"{title} {target['refId']}")
    assert empty == []


def test_every_query_keeps_to_the_chosen_job_and_nodes(view):
    nobody = [view.choosing(job="none"), view.choosing(instance="none")]
    assert [title for title, target in TARGETS for each in nobody if each.series(target)] == []
    pair = view.choosing(instance=any_of([DOWN, "sound"]))
    assert texts(pair, "Checks/Outcome") == {DOWN: "agent down", "sound": "pass"}
    assert texts(pair.choosing(job="elsewhere"), "Checks/Outcome") == {DOWN: "pass"}


def test_only_a_node_that_passed_is_shown_as_a_pass(view):
    assert texts(view, "Checks/Outcome") == OUTCOMES
    assert [node for node, state in states(view, "Checks/Outcome").items() if "green" in state["color"]] == ["sound"]
    tiles = view.shown("Checks/Nodes")
    assert tiles == {"pass": 1, "fail": 1, "inconclusive": 1, "not checked": 3, "agent down": 2}
    assert [name for name in [*tiles, "No data"] if "green" in colour_of_tile("Checks/Nodes", name)] == ["pass"]
    others = {f"{node} {outcome}" for node, outcome in OUTCOMES.items() if node != "sound"}
    assert set(view.shown("Checks/Nodes without a pass")) == others


def test_a_pass_that_outlives_its_agent_is_not_shown(tmp_path):
    """Across its own restart, Prometheus marks no series as stale, and so serves an old one for five minutes."""
    node = 'job="cluster",instance="a"'
    series = {f"up{{{node}}}": "1 0", f'rackgauge_check_outcome{{{node},outcome="pass"}}': "1"}
    expected = {
        "Checks/Nodes": ('{outcome="agent down"}', 1),
        "Checks/Nodes without a pass": ('{instance="a",outcome="agent down"}', 0),
        "Checks/Outcome": ('{instance="a"}', 0),
    }
    queries = [
        {
            "expr": substitute(PANELS[title]["targets"][0]["expr"], CHOSEN),
            "eval_time": "1m",
            "exp_samples": [{"labels": labels, "value": value}],
        }
        for title, (labels, value) in expected.items()
    ]
    inputs = [{"series": key, "values": values} for key, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": queries}
    (tmp_path / "case.yml").write_text(json.dumps({"tests": [case]}))
    status, text = output_of("promtool", "test", "rules", tmp_path / "case.yml")
    assert status == 0, text


def test_findings_and_the_age_of_each_check(view, started_at):
    findings = view.shown("Checks/Findings")
    assert {"nvidia error port-down mlx5_1", "nvidia error xid 0000:13:00.0"} <= set(findings)
    assert {row.split()[0] for row in findings} == {"nvidia", "doubtful"}
    ages = view.shown("Checks/Age of the last check")
    assert set(ages) == {"sound", "nvidia", "doubtful"}
    assert all(0 < age <= view.now - started_at for age in ages.values())


def test_each_row_counts_the_nodes_that_it_says_nothing_of(view):
    assert view.shown("RDMA/Nodes read") == {"rdma: ok": 2, "rdma: off": 4, "rdma: agent down": 2}
    harmless, harmful = ["ok", "absent", "off"], ["agent down", "failed", "stale", "forbidden"]
    for title in (title for title in PANELS if title.endswith("/Nodes read")):
        tiles = view.shown(title)
        assert sum(tiles.values()) == len(OUTCOMES) * len(PANELS[title]["targets"])
        colours = {state: colour_of_tile(title, f"source: {state}") for state in harmless + harmful}
        assert colours == dict.fromkeys(harmless, "gray") | dict.fromkeys(harmful, "red")
    assert view.shown("NVIDIA GPUs/Nodes read")["nvidia: absent"] == 1


def test_a_broken_source_is_named(view):
    assert set(view.choosing(instance="(lost|amd)").shown("Agents/Sources that cannot be read")) == {"lost load failed"}
    assert "lost load" in view.shown("Agents/Source errors")


def test_states_of_ports_and_gpus(view):
    ports = texts(view.choosing(instance="nvidia"), "RDMA/Port state")
    assert ports == {"nvidia mlx5_0:1": "active", "nvidia mlx5_1:1": "down", "nvidia mlx5_2:1": "active"}
    assert texts(view, "NVIDIA GPUs/GPU state") == {f"nvidia GPU {n}": "up" for n in range(3)} | {"lost GPU 0": "down"}
    cards = {f"amd card{number}": "awake" for number in range(3)} | {"amd card3": "suspended"}
    assert texts(view, "AMD GPUs/GPU state") == cards


# What each panel shows of the nodes of dashboard_cluster.py, by the name that follows the node's.
FIGURES = {
    "nvidia": {
        "RDMA/Line rate": {"mlx5_0:1": 400e9},
        "NVIDIA GPUs/Xids": {"0000:13:00.0 48 gpu": 2},
        "NVIDIA GPUs/ECC errors": {"0 corrected": 5},
        "NVIDIA GPUs/Busy": {"GPU 0": 0.87, "GPU 1": 0, "GPU 2": 0},
        "NVIDIA GPUs/SM and tensor activity": {"GPU 0 SM": 0.625, "GPU 0 tensor": 0.25},
        "NVIDIA GPUs/Memory in use": {"GPU 0": 20 / 80},
        "NVIDIA GPUs/Power": {"GPU 0": 350.5},
        "NVIDIA GPUs/Temperature": {"GPU 0": 60, "GPU 0 memory": 71},
        "NVIDIA GPUs/NVLinks up": {"GPU 0": 3},
        "NVIDIA GPUs/NVLink traffic": {"GPU 0 sent": 3 << 20, "GPU 0 received": 2 << 20},
    },
    "amd": {
        "AMD GPUs/RAS errors": {"card0 umc uncorrected": 1, "card0 umc corrected": 2},
        "AMD GPUs/Bad pages": {"card0 retired": 3, "card0 pending": 1},
        "AMD GPUs/Busy": {"card0": 0.4, "card1": 0.25, "card2": 0.25},
        "AMD GPUs/Memory in use": {"card0": 144 / 192},
        "AMD GPUs/Power": {"card0": 551},
        "AMD GPUs/Temperature": {"card0 junction": 74},
        "AMD GPUs/Throttling": {"card0 power": 400 / 1000, "card1 vr_thermal": 1},
        "AMD GPUs/XGMI links up": {"card0": 6},
    },
}
# The same for panels of rates, as the rise within the window.
SENT, RECEIVED = 4 * 600e9, 4 * 150e9
RISES = {
    "nvidia": {
        "RDMA/Throughput": {"mlx5_0:1 sent": 8 * SENT, "mlx5_0:1 received": 8 * RECEIVED}
        | {"mlx5_2:1 sent": 0, "mlx5_2:1 received": 0},
        "RDMA/Share of line rate": {"mlx5_0:1 sent": 8 * SENT / 400e9, "mlx5_0:1 received": 8 * RECEIVED / 400e9},
        "RDMA/Link errors": {"mlx5_0:1 symbol errors": 11, "mlx5_0:1 receive errors": 12}
        | {"mlx5_0:1 recoveries": 13, "mlx5_0:1 integrity errors": 14},
        "RDMA/Drops and retries": {"mlx5_0:1 send discards": 15, "mlx5_0:1 out of buffer": 17}
        | {"mlx5_0:1 sequence errors": 18, "mlx5_0:1 ACK timeouts": 19},
        "RDMA/Congestion notices": {"mlx5_0:1 ECN marked": 20, "mlx5_0:1 CNPs sent": 21, "mlx5_0:1 CNPs handled": 22},
        "RDMA/Transmit wait": {"mlx5_0:1": 16},
        "NVIDIA GPUs/NVLink errors": {"GPU 0 link 2 crc_data": 7},
    },
    "amd": {
        "AMD GPUs/XGMI traffic": {"card0 read": 8 * 30 * 1024, "card0 written": 8 * 50 * 1024}
        | {"card2 read": 0, "card2 written": 0}
    },
}


def cases(table):
    return [pytest.param(node, title, table[node][title], id=title) for node in table for title in table[node]]


def extrapolation(view, node, window_s):
    """Prometheus stretches a rise by the same factor for all of a node's counters. This one rose by 1."""
    packets = f'node_infiniband_port_packets_transmitted_total{{instance="{node}"}}'
    [(_, factor)] = view.prometheus.instant(f"increase({packets}[{window_s}s])", time=view.now)
    assert 1 <= factor < 3
    return factor


@pytest.mark.parametrize(("node", "title", "figures"), cases(FIGURES))
def test_figures(view, node, title, figures):
    expected = {f"{node} {name}": value for name, value in figures.items()}
    assert view.choosing(instance=node).shown(title) == pytest.approx(expected)


@pytest.mark.parametrize(("node", "title", "rises"), cases(RISES))
def test_rates(view, node, title, rises):
    per_second = extrapolation(view, node, RATE_INTERVAL_S) / RATE_INTERVAL_S
    expected = {f"{node} {name}": rise * per_second for name, rise in rises.items()}
    assert view.choosing(instance=node).shown(title) == pytest.approx(expected)


def test_link_flaps_are_of_the_time_range(view):
    assert view.shown("RDMA/Link flaps") == {"nvidia mlx5_0 1": round(3 * extrapolation(view, "nvidia", RANGE_S))}


def test_nvidia_throttling_is_by_the_drivers_total_where_there_is_one(view):
    # Both reasons hold at every sample, but the total of power_cap rose by only 15 s.
    capped = 15 * extrapolation(view, "nvidia", RATE_INTERVAL_S) / RATE_INTERVAL_S
    expected = {"nvidia GPU 0 power_cap": capped, "nvidia GPU 0 hardware": 1}
    assert view.shown("NVIDIA GPUs/Throttling") == pytest.approx(expected)


def test_cpu_time_is_shared_out(view):
    assert view.shown("CPUs/Busy") == pytest.approx({"nvidia": 0.7, "amd": 0.1})
    unused = dict.fromkeys(["nice", "irq", "softirq", "steal"], 0)
    modes = view.choosing(instance="nvidia").shown("CPUs/Modes")
    assert modes == pytest.approx({"user": 0.6, "system": 0.1, "iowait": 0.1} | unused)
    nvidia, amd = (extrapolation(view, node, RATE_INTERVAL_S) for node in ("nvidia", "amd"))
    assert view.shown("CPUs/Modes")["user"] == pytest.approx((0.6 * nvidia + 0.1 * amd) / (nvidia + amd))


@needs_counters
def test_cpu_metrics_where_every_event_is_the_clock(view):
    # Each event rises by 1e9 a second, and Neoverse V2's flops add up two of them.
    assert view.shown("CPUs/Instructions per cycle") == pytest.approx({"counting": 1}, rel=0.2)
    assert view.shown("CPUs/Floating point") == pytest.approx({"counting": 2e9}, rel=0.2)
    assert view.shown("CPUs/Time on the counters") == pytest.approx({"counting": 1}, rel=0.2)
    # That job has the node twice. One of a cycle's 8 slots is stalled, and all that is issued retires.
    shares = view.choosing(job="elsewhere").shown("CPUs/Top-down")
    assert set(shares) == {"retiring", "bad_speculation", "frontend_bound", "backend_bound"}
    assert shares["retiring"] == pytest.approx(7 / 8, rel=0.2)
    assert {"cpus_used", "ipc", "flops"} <= set(view.options("metric"))
    assert view.shown("CPUs/$metric") == pytest.approx({"counting host, CPUs": 1}, rel=0.2)


def test_cpu_metrics_have_the_tables_names_and_units_and_their_panels_name_the_flag():
    units = {"ratio": "percentunit", "instructions/cycle": "none", "FLOP/s": "flops", "B/s": "Bps"}
    known = {}
    for cpuid in (SAPPHIRE, ZEN5):
        known |= by_name(ask("metrics", "general", "topdown", "fp", "memory", "--cpuid", cpuid)["metrics"])
    seen = set()
    for title, target in TARGETS:
        for name in re.findall(r"\w+", " ".join(re.findall(r'metric=~?"([\w|]+)"', target["expr"]))):
            metric, panel = known[name], PANELS[title]
            assert (metric["kind"], units[metric["unit"]]) == ("gauge", panel["fieldConfig"]["defaults"]["unit"])
            assert re.search(r"-M (\w+)", panel["description"])[1] in [name, *metric["groups"]]
            seen.add(name)
    assert {"dram_bytes_per_s"} | {name for name in known if "topdown" in known[name]["groups"]} <= seen


def test_panels_have_the_data_source_and_an_id_and_a_place_of_their_own():
    source = {"type": "prometheus", "uid": "${datasource}"}
    assert all(each["datasource"] == source for each in [*PANELS.values(), *(VARIABLES[name] for name in CHOSEN)])
    ids = [each["id"] for each in [*PANELS.values(), *(row for row in DASHBOARD["panels"] if row["type"] == "row")]]
    assert len(set(ids)) == len(ids)
    cells = []
    for title, panel in PANELS.items():
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        cells += itertools.product([title.partition("/")[0]], range(x, x + width), range(y, y + height))
        assert x + width <= 24 and len({target["refId"] for target in panel["targets"]}) == len(panel["targets"])
    assert len(set(cells)) == len(cells)


def test_no_panel_has_grafanas_default_of_green_for_no_data():
    for title, panel in PANELS.items():
        if panel["type"] in ("stat", "state-timeline"):
            assert panel["fieldConfig"]["defaults"]["color"] == {"mode": "fixed", "fixedColor": "gray"}, title
        # A range would let a tile or a table show the last value of a node that has since gone silent.
        assert all(each.get("instant", False) == (panel["type"] in ("stat", "table")) for each in panel["targets"])
