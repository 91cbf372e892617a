"""Against Prometheus, node_exporter, systemd, NVIDIA's header and PyTorch."""

import json
import os
import re
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from agents import Agent, call, once, series_of
from canned_host import CannedHost, put, under
from harness import BUILD, PROGRAM, free_port, run, wait_for
from nvidia_gpus import nvidia
from peers import CLIENTS, ROOT, await_page, output_of, started

pytestmark = pytest.mark.clients


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_ethtool_statistics_are_node_exporters():
    script = f"""mount -t sysfs none /sys && ip link set lo up && ip link add one type veth peer name two
    prometheus-node-exporter --collector.disable-defaults --collector.ethtool 2>/dev/null &
    {PROGRAM} agent --once --only ethtool --json -; echo ===
    /usr/bin/python3 -c 'import peers as t; print(t.await_page("http://127.0.0.1:9100/metrics"))'; kill $!"""
    ours, theirs = output_of("unshare", "--net", "--mount", "sh", "-c", script, cwd=Path(__file__).parent)[1].split(
        "==="
    )
    values = json.loads(ours)["sources"][0]["values"]
    assert len(values) > 10 and values.items() <= series_of(theirs).items()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_suspended_network_device_is_not_asked():
    script = f"""ip link add one type veth peer name two && mount -t tmpfs none /sys/class/net && cd /sys/class/net &&
    mkdir -p one two/device/power && echo suspended > two/device/power/runtime_status &&
    {PROGRAM} agent --once --only ethtool"""
    table = output_of("unshare", "--net", "--mount", "sh", "-c", script)[1]
    assert set(re.findall(r'device="(\w+)"', table)) == {"one"}, table


def test_promtool_objects_only_to_node_exporters_own_names(tmp_path):
    host = CannedHost(tmp_path)
    gpu = {"uuid": "a", "busy": 1, "total": 1, "clock1": 1, "power": 1, "limit": 1, "energy": 1, "temperature": 1}
    gpu["field230"] = 0
    put(
        tmp_path,
        under("gpus/0", gpu | {"ecc0": 0, "reasons": 0, "processes": "1 1"} | {f"gpm/{id}": 1 for id in range(62)}),
    )
    put(host.sys, {"class/ubcore/udma0/port0/active_speed": 3, 'fs/cgroup/a"\n\\/memory.current': 1})
    with Agent(f"{host.flags} --record /dev/null", env=nvidia(tmp_path / "gpus")) as agent:
        agent.await_series('rackgauge_nvidia_sm_active_ratio{gpu="0"}')
        text = agent.text()
    status, complaints = output_of("promtool", "check", "metrics", input=text)
    assert status in (0, 3) and all(line.startswith("node_") for line in complaints.splitlines()), complaints
    ours = "".join(line for line in text.splitlines(keepends=True) if re.match(r"(# \w+ )?rackgauge_", line))
    assert output_of("promtool", "check", "metrics", input=ours) == (0, "")


def test_prometheus_scrapes_it_with_the_example_and_answers_a_query(tmp_path):
    example = ROOT / "examples/prometheus"
    assert output_of("promtool", "check", "config", example / "prometheus.yml")[0] == 0
    address = f"127.0.0.1:{free_port()}"
    host = CannedHost(tmp_path)
    put(host.proc, {"loadavg": "broken"})

    def query(expression):
        page = await_page(f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}")
        return [row["value"][1] for row in json.loads(page)["data"]["result"]]

    with Agent(host.flags) as agent:
        config = (example / "prometheus.yml").read_text().replace("localhost:18610", f"127.0.0.1:{agent.port}")
        config = config.replace("15s", "1s\n  evaluation_interval: 1s").replace("alerts.yml", f"{example}/alerts.yml")
        put(tmp_path, {"prometheus.yml": config})
        with started(
            "prometheus",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            f"--web.listen-address={address}",
        ):
            assert wait_for(lambda: query('count(node_cpu_seconds_total{mode="idle"})'), "a scrape") == ["4"]
            wait_for(lambda: query('ALERTS{alertname="SourceBroken",source="load"}'), "an alert")


def test_the_shipped_alert_fires_for_the_gpu_that_needs_a_reset(tmp_path):
    put(tmp_path, {"gpus/0/uuid": "a", "gpus/0/busy": 1, "gpus/1/uuid": "b", "gpus/1/broken": 16})
    nvml = {
        "RACKGAUGE_NVML_LIB": str(BUILD / "standin/libnvidia-ml.so.1"),
        "RACKGAUGE_NVML_STANDIN": f"{tmp_path}/gpus",
    }
    values = once("--only nvidia", env=nvml)["nvidia"]["values"]
    firing = {"labels": '{gpu="1"}', "value": 1}
    case = {
        "interval": "1m",
        "input_series": [{"series": key, "values": f"{value}+0x5"} for key, value in values.items()],
        "promql_expr_test": [
            {
                "expr": 'sum by (gpu) (ALERTS{alertname="GpuLost",alertstate="firing"})',
                "eval_time": "3m",
                "exp_samples": [firing],
            }
        ],
    }
    rules = str(ROOT / "examples/prometheus/alerts.yml")
    put(tmp_path, {"case.yml": json.dumps({"rule_files": [rules], "tests": [case]})})
    status, text = output_of("promtool", "test", "rules", tmp_path / "case.yml")
    assert status == 0, text


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "rackgauge-agent.service"
    unit.write_text((ROOT / "packaging" / unit.name).read_text().replace("/usr/bin/rackgauge", str(PROGRAM)))
    assert output_of("systemd-analyze", "verify", unit) == (0, "")
    assert output_of("systemd-analyze", "security", "--offline=true", "--threshold=28", unit)[0] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_systemd_makes_a_folder_that_jobs_can_write_to(tmp_path):
    config = ROOT / "packaging/rackgauge-kineto.conf"
    assert output_of("systemd-tmpfiles", "--create", f"--root={tmp_path}", config) == (0, "")
    assert (tmp_path / "run/rackgauge-kineto").stat().st_mode & 0o7777 == 0o1777


NVML_CONSTANTS = """kSuccess SUCCESS, kUninitialized ERROR_UNINITIALIZED, kInvalidArgument ERROR_INVALID_ARGUMENT,
kNotSupported ERROR_NOT_SUPPORTED, kNoPermission ERROR_NO_PERMISSION, kInsufficientSize ERROR_INSUFFICIENT_SIZE,
kDriverNotLoaded ERROR_DRIVER_NOT_LOADED, kGpuIsLost ERROR_GPU_IS_LOST, kResetRequired ERROR_RESET_REQUIRED,
kRecoveryAction FI_DEV_GET_GPU_RECOVERY_ACTION, kDouble VALUE_TYPE_DOUBLE, kUnsigned VALUE_TYPE_UNSIGNED_INT,
kUnsignedShort VALUE_TYPE_UNSIGNED_SHORT, kNoAction GPU_RECOVERY_ACTION_NONE, kResetGpu GPU_RECOVERY_ACTION_GPU_RESET,
kRebootNode GPU_RECOVERY_ACTION_NODE_REBOOT, kDrainP2p GPU_RECOVERY_ACTION_DRAIN_P2P,
kDrainAndReset GPU_RECOVERY_ACTION_DRAIN_AND_RESET, kClockSm CLOCK_SM, kClockMemory CLOCK_MEM,
kCorrected MEMORY_ERROR_TYPE_CORRECTED, kUncorrected MEMORY_ERROR_TYPE_UNCORRECTED, kSinceDriverLoad VOLATILE_ECC,
kGpuDie TEMPERATURE_GPU, kGraphics GPM_METRIC_GRAPHICS_UTIL, kSm GPM_METRIC_SM_UTIL, kDram GPM_METRIC_DRAM_BW_UTIL,
kSmOccupancy GPM_METRIC_SM_OCCUPANCY, kTensor GPM_METRIC_ANY_TENSOR_UTIL, kFp64 GPM_METRIC_FP64_UTIL,
kFp32 GPM_METRIC_FP32_UTIL, kFp16 GPM_METRIC_FP16_UTIL, kPcieTx GPM_METRIC_PCIE_TX_PER_SEC,
kPcieRx GPM_METRIC_PCIE_RX_PER_SEC, kNvlinkRx GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC, kNotAvailable VALUE_NOT_AVAILABLE,
kNvlinkTx GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC, kTextSize DEVICE_UUID_V2_BUFFER_SIZE,
kTextSize DEVICE_NAME_V2_BUFFER_SIZE, GpmSupport().version GPM_SUPPORT_VERSION,
GpmQuery().version GPM_METRICS_GET_VERSION, Memory().version STRUCT_VERSION(Memory;2),
kInsufficientPower ERROR_INSUFFICIENT_POWER, kIrqIssue ERROR_IRQ_ISSUE, kFunctionNotFound ERROR_FUNCTION_NOT_FOUND,
kBlockedBySystem ERROR_OPERATING_SYSTEM, kDriverMismatch ERROR_LIB_RM_VERSION_MISMATCH, kDeprecated ERROR_DEPRECATED,
kStructMismatch ERROR_ARGUMENT_VERSION_MISMATCH, kGpuNotFound ERROR_GPU_NOT_FOUND, kUnknownError ERROR_UNKNOWN,
kLifetime AGGREGATE_ECC, kSram MEMORY_LOCATION_SRAM, kDoubleBitError PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR,
kSingleBitErrors PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS, kFeatureOff FEATURE_DISABLED,
kFeatureOn FEATURE_ENABLED, kLinkReplays NVLINK_ERROR_DL_REPLAY, kLinkRecoveries NVLINK_ERROR_DL_RECOVERY,
kLinkFlitCrc NVLINK_ERROR_DL_CRC_FLIT, kLinkDataCrc NVLINK_ERROR_DL_CRC_DATA, kNoFabric GPU_FABRIC_STATE_NOT_SUPPORTED,
kFabricNotStarted GPU_FABRIC_STATE_NOT_STARTED, kFabricInProgress GPU_FABRIC_STATE_IN_PROGRESS,
kFabricCompleted GPU_FABRIC_STATE_COMPLETED, kUnsignedLongLong VALUE_TYPE_UNSIGNED_LONG_LONG,
kSignedInt VALUE_TYPE_SIGNED_INT, kPowerCapTime FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP,
kThermalPolicyTime FI_DEV_PERF_POLICY_THERMAL, kMemoryTemperature FI_DEV_MEMORY_TEMP, kLinkAsleep NVLINK_STATE_SLEEP,
kLinkState FI_DEV_NVLINK_GET_STATE, kLinkReceiveErrors FI_DEV_NVLINK_COUNT_RCV_ERRORS, kMostLinks NVLINK_MAX_LINKS,
kLinkIntegrityErrors FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS,
kLinkRecoveryEvents FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS,
kSoftwareThermalTime FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN,
kHardwareThermalTime FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN,
kPowerBrakeTime FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN, kPowerCapBit nvmlClocksEventReasonSwPowerCap,
kHardwareSlowdownBit nvmlClocksThrottleReasonHwSlowdown, kSoftwareThermalBit nvmlClocksEventReasonSwThermalSlowdown,
kHardwareThermalBit nvmlClocksThrottleReasonHwThermalSlowdown,
kPowerBrakeBit nvmlClocksThrottleReasonHwPowerBrakeSlowdown, kDegradedShift GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW,
kRouteUnhealthyShift GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY,
kMisconfiguredShift GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION,
kHealthSaysYes GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE, kHealthSaysYes GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE,
kWellConfigured GPU_FABRIC_HEALTH_MASK_INCORRECT_CONFIGURATION_NONE, Temperature().version nvmlTemperature_v1,
SramStatus().version nvmlEccSramErrorStatus_v1, FabricInfo().version nvmlGpuFabricInfo_v2"""
NVML_STRUCTS = {
    "Utilization Utilization": "gpu:gpu memory:memory",
    "Memory Memory_v2": "version:version total:total reserved:reserved free:free used:used",
    "Process ProcessInfo": "pid:pid memory:usedGpuMemory",
    "FieldValue FieldValue": "id:fieldId scope:scopeId type:valueType result:nvmlReturn value:value",
    "PciInfo PciInfo": "domain:domain bus:bus device:device bus_id:busId",
    "Temperature Temperature": "version:version sensor:sensorType celsius:temperature",
    "SramStatus EccSramErrorStatus": "version:version is_past_threshold:bThresholdExceeded",
    "FirstFabricInfo GpuFabricInfo": "status:status state:state",
    "FabricInfo GpuFabricInfo_v2": "version:version status:status state:state health:healthMask",
    "GpmSupport GpmSupport": "version:version is_supported:isSupportedDevice",
    "GpmMetric GpmMetric": "id:metricId result:nvmlReturn value:value",
    "GpmQuery GpmMetricsGet": "version:version count:numMetrics earlier:sample1 later:sample2 metrics:metrics",
}
NVML_TYPES = """Result Return, Device Device, GpmSample GpmSample, Clock ClockType, Sensor TemperatureSensors,
ErrorType MemoryErrorType, EccCounter EccCounterType, MemoryLocation MemoryLocation, EnableState EnableState,
RetirementCause PageRetirementCause, LinkCounter NvLinkErrorCounter, FabricInfo GpuFabricInfoV"""


def test_our_declarations_are_nvidias():
    ours = (ROOT / "src/sources/nvml.h").read_text()
    checks = []
    for mine, theirs in map(str.split, NVML_CONSTANTS.split(",")):
        name = theirs if theirs.startswith("nvml") else f"NVML_{theirs.replace(';', ',')}"
        checks.append(f"(long long)ours::{mine} == (long long){name}")
    for (mine, theirs), fields in ((names.split(), fields) for names, fields in NVML_STRUCTS.items()):
        checks.append(f"sizeof(ours::{mine}) {'>=' if mine == 'GpmQuery' else '=='} sizeof(nvml{theirs}_t)")
        for field, their_field in (pair.split(":") for pair in fields.split()):
            checks.append(f"offsetof(ours::{mine}, {field}) == offsetof(nvml{theirs}_t, {their_field})")
    # Our functions are declared again with NVIDIA's types, which fails if NVIDIA declares them otherwise.
    functions = re.search(r'extern "C" \{.*?\}', ours, re.DOTALL).group()
    # A function that takes any version of a struct is declared with the latest, which NVML_TYPES names.
    types = dict(map(str.split, [*NVML_STRUCTS, *NVML_TYPES.split(",")]))
    aliases = [f"using {mine} = nvml{theirs}_t;" for mine, theirs in types.items()]
    known = [f"using Has{name} = decltype(&{name});" for name in re.findall(r"(nvml\w+)\(", functions)]
    source = [
        "#include <cstddef>",
        "#include <nvml.h>",
        ours.replace(functions, ""),
        "namespace ours = rackgauge::nvml;",
    ]
    source += [
        *known,
        *aliases,
        "using Count = unsigned long long;",
        functions,
        *(f"static_assert({check});" for check in checks),
    ]
    headers = next(CLIENTS.glob("cuda-nvml-dev/targets/*/include"))
    assert output_of(
        "g++", "-std=c++20", "-fsyntax-only", "-w", "-I", headers, "-xc++", "-", input="\n".join(source)
    ) == (0, "")


TRAINING = """
import time, torch
model = torch.nn.Linear(16, 16)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20_000):
    model(torch.ones(4, 16)).sum().backward()
    optimizer.step()
    if step == 0: print("training", flush=True)
    time.sleep(0.01)
"""


@pytest.mark.parametrize("by_path", [True, False], ids=["path", "abstract"])
def test_an_unmodified_pytorch_job(tmp_path, by_path):
    put(tmp_path, {"kineto.conf": "ON_DEMAND_CONFIG_UPDATE_INTERVAL_SECS=1"})
    environment = {"KINETO_USE_DAEMON": "1", "KINETO_CONFIG": f"{tmp_path}/kineto.conf", "SLURM_JOB_ID": "4711"}
    environment |= {"KINETO_ONDEMAND_TRACE_DIR": str(tmp_path), "OMP_NUM_THREADS": "1"}
    with Agent("--only load --dyno-port 0") as agent:
        environment |= {"KINETO_IPC_SOCKET_DIR": str(agent.kineto_dir)} if by_path else {}
        with started(
            CLIENTS / "pytorch-cpu/bin/python", "-c", TRAINING, env=environment, stdout=subprocess.PIPE
        ) as job:
            assert job.stdout.readline() == b"training\n"

            def names_in_trace(flags):
                [trace] = run(f"trace pytorch --socket {agent.socket} --warmup 0 {flags} --json -").json["traces"]
                assert trace["pid"] == job.pid and trace["note"] is None
                return [event["name"] for event in json.loads(Path(trace["file"]).read_text())["traceEvents"]]

            assert "aten::linear" in names_in_trace(f"--pid {job.pid} --duration 200ms -o {tmp_path}/time.json")
            assert names_in_trace(f"--job 4711 --iterations 3 -o {tmp_path}").count("Optimizer.step#SGD.step") == 3
            assert (
                "wrote nothing"
                in run(f"trace pytorch --socket {agent.socket} --warmup 0 -o {tmp_path}/no/x.json", 1).out
            )
            config = f"ACTIVITIES_LOG_FILE={tmp_path}/dyno.json\nACTIVITIES_WARMUP_PERIOD_SECS=0"
            call(agent.dyno_port, fn="setKinetOnDemandRequest", config=config, job_id=4711, pids=[0])
            wait_for((tmp_path / f"dyno_{job.pid}.json").exists, "dyno's trace")
