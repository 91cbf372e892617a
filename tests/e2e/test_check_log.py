"""`check` and the agent on the kernel's log. The messages have the formats of their drivers."""

import gzip
import os
import subprocess
import time

import pytest
from agents import Agent, once
from harness import PROGRAM, Process, run, strict_json
from node_tree import write
from nodes import CORPUS, Node, codes, finding, hang, outcome_of

GPU, OTHER_GPU, ADAPTER = "0000:9b:00.0", "0000:13:00.0", "0000:14:00.0"
HOUR_S = 3600
FELL = [
    f"NVRM: The NVIDIA GPU {GPU}",
    "NVRM: (PCI ID: 10de:2330) installed in this system has",
    "NVRM: fallen off the bus and is not responding to commands.",
]
LOADED = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.90.07  Fri May 31 09:35:42 UTC 2024"
LINK_DOWN = f"mlx5_core {ADAPTER} ens1np0: Link down"
MLX5 = f"mlx5_core {ADAPTER}: some_function:431:(pid 0):"
AMDGPU = f"amdgpu {GPU}: amdgpu:"
# Each way of saving a log, with {} for the message.
FORMS = {
    "kmsg": "4,812,206764307,-;{}\n SUBSYSTEM=pci\n",
    "kmsg from user space": "12,812,206764307,-,caller=T41;{}\n",
    "dmesg": "[  206.764307] {}\n",
    "dmesg with callers": "[  206.764307][ T4100] {}\n",
    "dmesg -T": "[Sun Feb 23 16:24:18 2025] {}\n",
    "dmesg -T in Chinese": "[日 2月 23 16:24:18 2025] {}\n",
    "dmesg -r": "<4>[  206.764307] {}\n",
    "dmesg -x": "kern  :warn  : [  206.764307] {}\n",
    "dmesg -x -t": "kern  :notice: {}\n",
    "dmesg -t": "{}\n",
    "dmesg --time-format iso": "2025-02-23T16:24:18,764307+00:00 {}\n",
    "colour": "\x1b[32m[  206.764307] \x1b[0m\x1b[1;31m{}\x1b[0m\n",
    "journalctl": "Feb 23 16:24:18 node7 kernel: {}\n",
    "journalctl -o short-full": "Sun 2025-02-23 16:24:18 UTC node7 kernel: {}\n",
    "journalctl -o short-monotonic": "[  206.764307] node7 kernel: {}\n",
    "syslog": "Feb  3 16:24:18 node7 kernel: [  206.764307] {}\n",
    "rsyslog": "2025-02-23T16:24:18.764307+00:00 node7 kernel: [  206.764307] {}\n",
    "RFC 5424": "<4>1 2025-02-23T16:24:18.764307+00:00 node7 kernel - - - [  206.764307] {}\n",
    "RFC 5424 with data": '<4>1 2025-02-23T16:24:18Z node7 kernel - - [a b="c d"][meta sequenceId="9"] {}\n',
    "pdsh": "node7: [  206.764307] {}\n",
    "CRLF": "[  206.764307] {}\r\n",
    "zeros after a crash": "\0" * 9000 + "[  206.764307] {}\n",
}


def xid(number, gpu=GPU, text="pid=4100, name=python3, Ch 00000008"):
    return f"NVRM: Xid (PCI:{gpu[:-2]}): {number}, {text}"


def dmesg(*messages):
    return "".join(f"[  206.764307] {message}\n" for message in messages)


def events(result):
    return [(each["pci"], each["number"], each["count"]) for each in result["inventory"]["kernel_log"]["events"]]


def verdicts(result):
    return [(each["code"], each["severity"]) for each in result["findings"]]


@pytest.fixture
def node(tmp_path):
    return Node.server(tmp_path, rails=1, gpu=None)


def judge(node, log, line=""):
    node.log.write_bytes(log if isinstance(log, bytes) else log.encode())
    return node.check(line)


def test_every_form_of_log_gives_the_same_events(node):
    for name, form in FORMS.items():
        messages = ["usb 1-1: new device", xid(119), xid(119), *FELL, *[LINK_DOWN] * 5]
        result = judge(node, "".join(form.format(message) for message in messages))
        assert events(result) == [(GPU, 119, 2), (GPU, 79, 1), (ADAPTER, None, 5)], name
        assert verdicts(result) == [("xid", "error"), ("flapping", "error")], name
        assert finding(result, "xid")["subjects"] == [GPU]


def test_every_form_of_a_clean_log_passes(node):
    for name, form in FORMS.items():
        assert judge(node, form.format("Linux version 6.8.0"))["findings"] == [], name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_first_and_unfinished_line_is_read_in_any_encoding(node, encoding):
    assert events(judge(node, dmesg(xid(48)).rstrip().encode(encoding))) == [(GPU, 48, 1)]


def test_no_break_spaces_hide_no_xid(node):
    pasted = dmesg("Linux version 6.8.0") + dmesg(xid(48)).replace(" ", "\N{NO-BREAK SPACE}")
    assert events(judge(node, pasted)) == [(GPU, 48, 1)]


def test_a_header_of_an_unknown_form_hides_no_xid(node):
    log = f'{{"_HOSTNAME":"node7","MESSAGE":"{xid(48)}"}}\nhostname=node7 {xid(48)}\nkern.log:12:[1.5] {xid(48)}\n'
    assert events(judge(node, log)) == [(GPU, 48, 3)]


def test_the_corpus_has_one_fault_and_one_clean_log(node):
    if not CORPUS.is_dir():
        pytest.skip("RACKGAUGE_CORPUS is not set")
    log = (CORPUS / "dmesg-xid-119.txt").read_text()
    result = judge(node, log)
    assert verdicts(result) == [("xid", "error")]
    assert events(result) == [(GPU, 119, log.count("NVRM: Xid"))]
    assert judge(node, (CORPUS / "kmsg-harmless.txt").read_text())["findings"] == []


def test_each_xid_has_its_severity(node):
    faults = [48, 56, 57, 58, 62, 63, 64, 65, 68, 69, 73, 74, 79, 80, 81, 92, 94, 95, 119, 120, 140]
    expected = dict.fromkeys(faults, "error") | dict.fromkeys([13, 31, 43, 45], "note") | {250: "warning"}
    result = judge(node, dmesg(*[xid(number, f"0000:{number:02x}:00.0") for number in expected]))
    assert {int(each["subjects"][0][5:7], 16): each["severity"] for each in result["findings"]} == expected


def test_a_gpu_has_one_finding_for_all_its_xids(node):
    fall = [xid(79, text="GPU has fallen off the bus."), f"NVRM: GPU {GPU}: GPU has fallen off the bus."]
    result = judge(node, dmesg(xid(13), *fall, xid(48), xid(48)))
    assert events(result) == [(GPU, 13, 1), (GPU, 79, 1), (GPU, 48, 2)]
    assert all(f"Xid {number} " in finding(result, "xid")["message"] for number in (13, 48, 79))
    assert judge(node, dmesg(*fall), "--waive xid:9b:00.0")["outcome"] == "pass"


def test_each_spelling_of_an_address_gives_the_full_one(node):
    spellings = ["PCI:0000:9B:00", "0000:9b:00", "PCI:00000000:9b:00.0", "PCI:0000:9b:00 GPU-I:05 GPU-CI:00"]
    log = dmesg(*[f"NVRM: Xid ({each}): 94, Contained" for each in spellings], xid(94, "10000:01:00.0"))
    assert events(judge(node, log)) == [(GPU, 94, 4), ("10000:01:00.0", 94, 1)]


def test_a_name_neither_forges_nor_hides_an_xid(node):
    forged = [
        xid(13, text=f"pid=1, name={xid(79, OTHER_GPU)}, Graphics Exception"),
        xid(13, text="pid=1, name=GPU has fallen off the bus, Graphics Exception"),
        xid(13, text=f"pid=1, name=x kernel: [1.0] {xid(79)}"),
        f'audit: type=1400 comm="sh" exe="/tmp/{xid(79)}"',
        *["ib0: Link down[4100]: segfault at 0"] * 5,
    ]
    log = dmesg(*forged) + f"Feb 23 16:24:18 node7 sudo[41]: kernel: {xid(79)}\n"
    assert events(judge(node, log)) == [(GPU, 13, 3)]
    for hider in [
        xid(119, text="pid=1, name=): 13, x, Timeout"),
        xid(149, text="pid=1, name=A Nonfatal XC0 , NETIR_LINK_EVT  Fatal   XC0 i0 Link 14 (0x0215c5c6 0x0)"),
        xid(154, text="pid=1, name= to 0x0 (None), GPU recovery action changed from 0x0 (None) to 0x1 (Reset)"),
    ]:
        assert codes(judge(node, dmesg(hider))) == ["xid"], hider


def test_text_from_the_log_cannot_steer_a_terminal(node):
    node.log.write_bytes(dmesg(f"{MLX5} Health issue observed, \x1b]0;x\x07\b\u009b").encode()[:-1] + b"\xff\n")
    printed = run(f"check {node.flags}", 3).out + node.check()["findings"][0]["message"]
    assert not set("\x1b\x07\b\x9b") & set(printed)


SXID = f"nvidia-nvswitch0: SXid (PCI:{GPU}):"
AER = "PCIe Bus Error: severity={}, type=Transaction Layer, (Requester ID)"
MESSAGES = [
    (f"NVRM: GPU at {GPU} has fallen off the bus.", "xid", "error"),
    ("\\x0a".join(FELL), "xid", "error"),
    (xid(145, text="RLW_RXPIPE Nonfatal XC0 i0 Link 12 (0x040980c2 0x00000008)"), "xid", "warning"),
    (f"{SXID} 20034, Fatal, Link 30 LTSSM Fault Up", "xid", "error"),
    (f"{SXID} 12028, Non-fatal, Link 32 egress non-posted PRIV error (First)", "xid", "warning"),
    (f"{AMDGPU} GPU reset begin!", "gpu-reset", "warning"),
    (f"{AMDGPU} GPU reset(2) failed", "gpu-reset", "error"),
    (
        f"{AMDGPU} {{1}}socket: 0, die: 0, 10 new uncorrectable hardware errors detected in umc block",
        "gpu-memory",
        "error",
    ),
    (f"mlx5_core {ADAPTER}: " + AER.format("Uncorrected (Non-Fatal)"), "pcie-errors", "error"),
    ("nvme 0000:77:00.0: AER: " + AER.format("Uncorrectable (Non-Fatal)"), "pcie-errors", "warning"),
    ("pcieport 0000:76:01.0: AER: Uncorrected (Fatal) error received: 0000:77:00.0", "pcie-errors", "error"),
    ("pcieport 0000:10:01.0: DPC: containment event, status:0x1f01 source:0x0000", "pcie-errors", "error"),
    ("pcieport 0000:76:01.0: DPC: containment event, status:0x1f01 source:0x0000", "pcie-errors", "warning"),
    (f"mlx5_core {ADAPTER}: AER: aer_uncor_severity: 0x00466030", "pcie-errors", "error"),
    (f"NVRM: GPU {GPU}: RmInitAdapter failed! (0x62:0x65:2119)", "gpu-start", "warning"),
    (f"{AMDGPU} Fatal error during GPU init", "gpu-start", "warning"),
    (f"{AMDGPU} ERROR: GPU over temperature range(SW CTF) detected!", "gpu-heat", "error"),
    (f"{AMDGPU} RAS records:130 exceed threshold:128", "gpu-memory", "error"),
    ("mce: [Hardware Error]: Machine check events logged", "machine-check", "warning"),
    ("mce: [Hardware Error]: CPU 2: Machine Check Exception: 5 Bank 9: bd80000000100134", "machine-check", "error"),
    ("{1}[Hardware Error]: event severity: fatal", "machine-check", "error"),
    ("Memory failure: 0x3710b3: recovery action for dirty LRU page: Recovered", "edac", "error"),
    ("EDAC MC0: 1 UE memory read error on CPU_SrcID#1_MC#1_Chan#0_DIMM#1 (channel:0 slot:1)", "edac", "error"),
    (f"{MLX5} device's health compromised - reached miss count", "adapter-health", "error"),
    (f"{MLX5} Health issue observed, firmware internal error, severity(3) ERROR:", "adapter-health", "error"),
    (f"{MLX5} Health issue observed, firmware internal error, severity(4) WARNING:", "adapter-health", "warning"),
    (f"{MLX5} Port module event[error]: module 0, Cable error, High Temperature", "adapter-heat", "error"),
    (f"{MLX5} Port module event[error]: module 1, Cable error, Bus stuck", "adapter-module", "warning"),
    (f"{MLX5} Detected insufficient power on the PCIe slot (27W).", "adapter-power", "warning"),
]


def test_each_message_gives_its_finding(node):
    for message, code, severity in MESSAGES:
        assert verdicts(judge(node, f"3,0,5000000,-;{message}\n")) == [(code, severity)], message


def test_a_port_that_never_had_a_link_does_not_flap(node):
    write(node.port("mlx5_0"), {"link_layer": "Ethernet"})
    node.take_down("mlx5_0")
    assert judge(node, dmesg(*[LINK_DOWN] * 5))["findings"] == []
    write(node.port("mlx5_0"), {"counters/port_rcv_packets": 10})
    assert "flapping" in codes(judge(node, dmesg(*[LINK_DOWN] * 5)))


def test_harmless_messages_give_no_finding(node):
    harmless = [
        LOADED,
        f"NVRM: GPU at PCI:{GPU[:-2]}: GPU-00000000-0000-0000-0000-000000000000",
        xid(154, text="GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
        f"{AMDGPU} {{2}}socket: 0, die: 0, 0 uncorrectable hardware errors detected in total in umc block",
        f"{AMDGPU} RAS records:120 exceeds 90% of threshold:128",
        "pcieport 0000:10:01.0: DPC: enabled with IRQ 26",
        f"mlx5_core {ADAPTER}: AER: aer_status: 0x00000001, aer_mask: 0x00000000",
        f"{AMDGPU} 3 correctable hardware errors detected in umc block",
        f"mlx5_core {ADAPTER}: " + AER.format("Corrected"),
        f"{MLX5} ACCESS_REG(0x805) op_mod(0x1) failed, status bad resource(0x5)",
        f"{MLX5} Port module event: module 0, Cable unplugged",
        "EDAC MC0: Giving out device to module skx_edac",
        "ata1: SATA link down (SStatus 0 SControl 300)",
        "pcieport 0000:10:01.0: pciehp: Slot(1): Link Down",
        "veth1f2e: Lost carrier",
        "wlp2s0: Lost carrier",
        "igb 0000:02:00.0 eno1: NIC Link is Down",
    ]
    assert judge(node, dmesg(*harmless * 6))["findings"] == []


def test_five_losses_of_an_adapters_link_are_flapping(node):
    node.add_interface("ens1np0", ADAPTER, {})
    networkd = "Feb 23 16:24:18 node7 systemd-networkd[900]: ens1np0: Lost carrier\n"
    assert judge(node, (dmesg(LINK_DOWN) + networkd) * 4)["findings"] == []
    for log in [
        (dmesg(LINK_DOWN) + networkd) * 5,
        dmesg("usb 1-1: new device") + networkd * 5,
        dmesg(f"ice {ADAPTER} eth9: NIC Link is Down") * 5,
        dmesg(LINK_DOWN) + f"Feb 23 16:24:18 node7 kernel: message repeated 4 times: [ {LINK_DOWN}]\n",
    ]:
        assert {"mlx5_0", ADAPTER} <= set(finding(judge(node, log), "flapping")["subjects"]), log
    assert judge(node, dmesg("mlx5_core 0000:14:00.2 ens1np0: Link down") * 9)["findings"] == []


def test_what_is_no_log_earns_no_pass(node):
    packed = gzip.compress(dmesg(xid(79)).encode())
    for log in [b"", b"\n\n", b"-- No entries --\n", packed, dmesg("a").encode() + packed, bytes(range(256)) * 9]:
        result = judge(node, log)
        assert (result["outcome"], outcome_of(result, "kernel-log")) == ("inconclusive", "inconclusive"), log
        assert [each["what"] for each in result["unread"]] == [str(node.log)]


def test_a_missing_log_is_an_error_that_names_it(node):
    for path in (node.folder / "absent.log", node.folder):
        assert str(path) in run(f"check --sysfs {node.sys} --kernel-log {path}", 1).err


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
@pytest.mark.parametrize("ends", [True, False])
def test_a_pipe_is_judged_even_if_it_never_ends(node, name, ends):
    line = f"check --sysfs {node.sys} --kernel-log {name} --timeout {'20s' if ends else '1s'} --json -"
    with Process(line, stdin=subprocess.PIPE) as process, process.popen.stdin as pipe:
        pipe.write(dmesg(xid(79)).encode())
        pipe.close() if ends else pipe.flush()
        assert codes(process.finish(3).json) == ["xid"]
        assert len(process.json["unread"]) == (0 if ends else 1)


def test_a_log_that_hangs_costs_one_check(node):
    hang(node.log)
    result = node.check("--timeout 3s")
    assert [each["name"] for each in result["checks"] if each["outcome"] == "inconclusive"] == ["kernel-log"]


def test_a_copy_without_a_log_is_unread_only_if_it_has_gpus(node, tmp_path):
    def outcome(copy):
        with Process(f"check --sysfs {copy.sys} --json -") as process:
            process.popen.wait(60)
            return outcome_of(process.json, "kernel-log")

    assert (outcome(node), outcome(Node.server(tmp_path / "gpus", rails=1))) == (None, "inconclusive")


def test_repeats_are_counted_and_a_flood_hides_no_fault(node):
    flood = dmesg(*[xid(number) for number in range(1000, 4000)])
    result = judge(node, dmesg(xid(13)) * 50_000 + flood + "x" * 10**6 + "\n" + dmesg(xid(79, OTHER_GPU)))
    assert (events(result)[0], events(result)[-1], len(events(result))) == ((GPU, 13, 50_000), (OTHER_GPU, 79, 1), 2049)
    assert codes(result) == ["xid"]
    assert judge(node, flood)["outcome"] == "inconclusive"


def as_live_log(path, line, before=""):
    """Runs with the file in place of /dev/kmsg, in a mount namespace of its own, ten days after boot."""
    script = f'mount --bind {path} /dev/kmsg && exec {before} "$@"'
    command = ["unshare", "--mount", "--time", "--monotonic", str(240 * HOUR_S), "--fork", "sh", "-c", script, "sh"]
    return strict_json(subprocess.run([*command, PROGRAM, *line.split()], capture_output=True, timeout=60).stdout)


@pytest.mark.namespaces
@pytest.mark.parametrize(
    ("records", "severity"),
    [
        ([(1.9, xid(92))], "error"),
        ([(2.1, xid(92))], "warning"),
        ([(50, xid(92)), (1, xid(92))], "error"),
        ([(50, xid(79))], "error"),
        ([(50, xid(79)), (49, LOADED)], "warning"),
        ([(1, xid(79)), (0.5, LOADED)], "error"),
        ([(50, xid(79)), (49, LOADED), (48, xid(79))], "error"),
        ([(50, "\\x0a".join(FELL)), (49.999, LOADED)], "error"),
        (
            [(50, xid(119)), (49, xid(154, text="GPU recovery action changed from 0x1 (Reset) to 0x0 (None)"))],
            "warning",
        ),
    ],
)
def test_the_live_log_is_judged_by_age(tmp_path, records, severity):
    now_s = 240 * HOUR_S + time.monotonic()
    log = tmp_path / "kmsg"
    log.write_text("".join(f"12,0,{int((now_s - hours * HOUR_S) * 1e6)},-;{text}\n" for hours, text in records))
    assert finding(as_live_log(log, "check --json -"), "xid")["severity"] == severity


@pytest.mark.namespaces
def test_a_forbidden_live_log_is_unread(tmp_path):
    log = tmp_path / "kmsg"
    log.touch(0)
    result = as_live_log(log, "check --json -", "setpriv --bounding-set=-all")
    assert outcome_of(result, "kernel-log") == "inconclusive"
    assert "CAP_SYSLOG" in next(each for each in result["unread"] if each["what"] == "/dev/kmsg")["remedy"]


def xid_series(number, cause):
    return f'rackgauge_nvidia_xid_total{{pci="{GPU}",xid="{number}",cause="{cause}"}}'


def test_the_agent_follows_the_log_through_a_rotation(tmp_path):
    node = Node.server(tmp_path, rails=1)
    node.log.write_text(dmesg(xid(13), xid(13), f"{SXID} 20034, Fatal, Link 30", f"{SXID} 20034, Severity 1 Engine"))
    with Agent(f"{node.flags} --only xid") as agent:
        series = agent.await_series(xid_series(13, "application"))
        assert {key: value for key, value in series.items() if "xid_total" in key} == {
            xid_series(13, "application"): 2,
            f'rackgauge_nvidia_sxid_total{{pci="{GPU}",sxid="20034",severity="fatal"}}': 1,
        }
        with node.log.open("a") as log:
            log.write(dmesg(xid(79), f"NVRM: GPU {GPU}: GPU has fallen off the bus."))
        assert agent.await_series(xid_series(79, "gpu"))[xid_series(79, "gpu")] == 1
        node.remove(OTHER_GPU)
        write(tmp_path, {"next.log": dmesg(xid(79))})
        os.replace(tmp_path / "next.log", node.log)
        agent.await_series(xid_series(79, "gpu"), lambda value: value == 2)


def test_the_agent_reads_no_log_without_a_gpu_or_for_a_copy(node, tmp_path):
    assert once(f"{node.flags} --only xid")["xid"]["state"] == "absent"
    gpus = Node.server(tmp_path / "gpus", rails=1)
    assert once(f"--sysfs {gpus.sys} --only xid")["xid"]["state"] == "absent"
    assert once(f"{gpus.flags} --only xid")["xid"]["values"] == {"rackgauge_kernel_log_lines_total": 1}
