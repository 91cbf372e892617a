"""GPUs for the stand-in of NVML, whose files tests/standin/nvml/gpus.cpp describes."""

import fcntl
import os
import subprocess

from canned_host import put
from harness import BUILD

LIBRARY = BUILD / "standin/libnvidia-ml.so.1"
ALL_UP = "1" * 18
# NVML's results.
NO_PERMISSION, DRIVER_MISMATCH, LOST, RESET_REQUIRED, UNKNOWN = 4, 18, 15, 16, 999

IDLE_CARD = {"name": "NVIDIA H100 80GB HBM3", "vbios": "96.00.74.00.01", "busy": 0, "persistence": 1, "field230": 0}
IDLE_CARD |= {"gen": 5, "max_gen": 5, "width": 16, "max_width": 16, "replays": 0, "reasons": 0x1, "limit": 700_000}
IDLE_CARD |= {"ecc_mode": 1, "ecc1": 0, "lifetime_ecc1": 0, "rows0": 0, "field269": 0, "field270": 0, "field271": 0}
ON_NVSWITCHES = {"nvlinks": ALL_UP, "nvlink_errors": 0, "fabric": 3}
# What the libnvidia-ml.so in the stubs folder of CUDA 13.2 does, whether or not the driver is loaded.
TOOLKIT_STUB = """
int puts(const char*);
const char* nvmlErrorString(int result) { return "\\nWARNING:\\nthis is a stub library\\n"; }
int nvmlInit_v2(void) { puts(nvmlErrorString(9)); return 9; }
"""


def nvidia(folder):
    return {"RACKGAUGE_NVML_LIB": str(LIBRARY), "RACKGAUGE_NVML_STANDIN": str(folder)}


def can_reset(folder):
    """Whether no client has the stand-in started."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def compile_library(path, source):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True)
    return str(path)


class Nvml:
    """Gives a Node's checks a sound GPU for each that its tree has bound to the driver."""

    def __init__(self, node, files=None):
        self.folder = node.folder / "nvml"
        functions = sorted((node.sys / "bus/pci/devices").iterdir())
        self.addresses = [each.name for each in functions if (each / "driver").resolve().name == "nvidia"]
        put(self.folder, {"version": "580.95.05"})
        for index, address in enumerate(self.addresses):
            self.set(index, IDLE_CARD | {"pci": address, "uuid": f"GPU-{index}"} | (files or {}))
        node.env |= nvidia(self.folder)

    def set(self, index, files):
        """A file that is None is taken away."""
        for name, content in files.items():
            path = self.folder / str(index) / name
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
            if content is not None:
                path.write_text(f"{content}\n")

    def set_all(self, files):
        for index in range(len(self.addresses)):
            self.set(index, files)

    def unlist(self, index):
        """NVML numbers the others without a gap."""
        (self.folder / str(index)).rename(self.folder / f"unlisted{index}")
        while (self.folder / str(index + 1)).exists():
            (self.folder / str(index + 1)).rename(self.folder / str(index))
            index += 1
