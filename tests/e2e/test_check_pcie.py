"""`check` on a real kernel, in the emulated PC with PCIe switches and an IOMMU, beside lspci."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PATIENCE_S, PROGRAM, Process
from nodes import codes, finding

pytestmark = pytest.mark.pcie

# The rig's tree. Each NUMA node has a root port, and a switch with a Radeon and a network interface.
ROOT_PORTS = ["0000:10:00.0", "0000:20:00.0"]
GPUS = ["0000:13:00.0", "0000:23:00.0"]
INTERFACE = "0000:14:00.0"
DEVICES = Path("/sys/bus/pci/devices")
# The guest has no driver for a Radeon.
WAIVERS = "--waive " + ",".join(f"missing-device:{gpu}" for gpu in GPUS)


def shell(line):
    return subprocess.run(line, shell=True, check=True, capture_output=True, text=True, timeout=PATIENCE_S).stdout


def check(line=WAIVERS, **options):
    with Process(f"check --timeout 50s {line} --json -", **options) as process:
        process.popen.wait(PATIENCE_S)
        return process.json


@pytest.fixture(scope="module", autouse=True)
def interface_counts_as_an_adapter(tmp_path_factory):
    """QEMU has no fast adapter, so one interface gets the vendor of one. Its link and registers stay the kernel's."""
    vendor = tmp_path_factory.mktemp("vendor") / "vendor"
    vendor.write_text("0x15b3\n")
    shell(f"mount --bind {vendor} {DEVICES / INTERFACE}/vendor")
    yield
    shell(f"umount {DEVICES / INTERFACE}/vendor")


def lspci():
    def mode(register, text):
        found = re.search(register + r":.*?Speed (?:([\d.]+)GT/s|unknown).*?Width x(\d+)", text)
        speed, lanes = found.groups() if found else (None, None)
        return {"gt_per_s": speed and float(speed), "lanes": lanes and int(lanes)}

    return {
        text.split()[0]: {
            "link": mode("LnkSta", text),
            "most": mode("LnkCap", text),
            "acs_redirects": bool(re.search(r"ACSCtl:.*(ReqRedir|CmpltRedir)\+", text)),
            "numa_node": int(node.group(1)) if (node := re.search(r"NUMA node: (\d+)", text)) else None,
        }
        for text in shell("lspci -D -vvv").strip().split("\n\n")
    }


def agreed_with_lspci(result):
    theirs = lspci()
    ours = {function["pci"]: function for function in result["inventory"]["pci"]}
    assert {*ROOT_PORTS, *GPUS, INTERFACE} < set(ours)
    for address, function in ours.items():
        keys = ["link", "most", "numa_node"] + ["acs_redirects"] * (function["role"] == "bridge")
        assert {key: function[key] for key in keys} == {key: theirs[address][key] for key in keys}, address
    return ours


def test_links_and_acs_agree_with_lspci():
    result = check()
    ours = agreed_with_lspci(result)
    assert [ours[port]["most"] for port in ROOT_PORTS] == [{"gt_per_s": 16, "lanes": 16}, {"gt_per_s": 8, "lanes": 4}]
    assert [ours[port]["acs_redirects"] for port in ROOT_PORTS] == [True, False]
    assert ours[INTERFACE]["iommu_domain"].startswith("DMA")
    # A guest's slow links, ACS and IOMMU are no faults.
    assert (codes(result), result["inventory"]["identity"]["hypervisor"]) == ([], "QEMU")

    shell(f"setpci -s {ROOT_PORTS[0]} ECAP_ACS+6.w=1")
    assert agreed_with_lspci(check())[ROOT_PORTS[0]]["acs_redirects"] is False


def test_a_plain_user_earns_no_pass():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        result = check(program=shutil.copy(PROGRAM, folder), user=65534, cwd=folder)
    assert (result["outcome"], codes(result)) == ("inconclusive", [])
    assert "/dev/kmsg" in " ".join(each["what"] for each in result["unread"])
    assert {function["acs_redirects"] for function in result["inventory"]["pci"]} == {None}


def test_faults_of_the_running_kernel(tmp_path):
    baseline = tmp_path / "baseline.json"
    with Process(f"check --timeout 50s {WAIVERS} --json {baseline}") as process:
        process.finish()
    line = f"{WAIVERS} --baseline {baseline}"

    shell("ip link set dummy0 mtu 1500")
    assert codes(check(line)) == ["mtu"]
    shell("ip link set dummy0 mtu 4200 down")
    assert finding(result := check(line), "port-down")["subjects"][0] == "rxe0"
    assert codes(result) == ["port-down"]
    shell("ip link set dummy0 up")

    Path("/dev/kmsg").write_text("NVRM: Xid (PCI:0000:13:00): 48, pid=1, name=a, An uncorrectable double bit error\n")
    result = check(line)
    assert (codes(result), finding(result, "xid")["subjects"]) == (["xid"], [GPUS[0]])

    (DEVICES / GPUS[1] / "remove").write_text("1")
    result = check(f"--waive xid,missing-device:{GPUS[0]} --baseline {baseline}")
    assert [each["subjects"] for each in result["findings"] if each["severity"] == "error"] == [[GPUS[1]]]
