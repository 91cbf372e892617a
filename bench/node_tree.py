"""A made-up GPU server as the files of /sys and /proc, and ways to plant faults in it. The tests use it too."""

import os
import shutil
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Self

H100, CONNECTX7, SWITCH, ROOT_PORT = "10de:2330", "15b3:1021", "1000:c030", "8086:352a"
GPU_CLASS, ETHERNET_CLASS, INFINIBAND_CLASS, BRIDGE_CLASS = 0x030200, 0x020000, 0x020700, 0x060400
ACS_REDIRECTS = 0x1D
SECONDARY_BUS = 0x19
FIRST_EXTENDED_CAPABILITY = 0x100
ACS_CAPABILITY = 0x000D


def write(folder: Path, files: Mapping[str, object]) -> None:
    for name, value in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(value if isinstance(value, bytes) else f"{value}\n".encode())


def link_to(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


class NodeTree:
    """`sys` and `proc` stand in for /sys and /proc, and `log` for the kernel's log. `env` goes to each check."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.sys, self.proc, self.log = folder / "sys", folder / "proc", folder / "kernel.log"
        self.env: dict[str, str] = {}
        (self.sys / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
        write(self.proc, {"sys/kernel/hostname": "node7"})
        self.log.write_text("[    0.000000] Linux version 6.8.0\n")

    @classmethod
    def server(
        cls, folder: Path, rails: int = 4, gpu: str | None = H100, driver: str = "nvidia", gpu_class: int = GPU_CLASS
    ) -> Self:
        """Rail N is a switch with the GPU 0000:M3:00.0 and the adapter mlx5_N at 0000:M4:00.0, where M is N + 1.

        With `gpu=None` it has adapters alone, and so passes without any GPU's library.
        """
        node = cls(folder)
        for rail in range(rails):
            bus, numa = 0x10 * (rail + 1), 2 * rail // rails
            root = node.add(f"0000:{bus:02x}:01.0", None, ROOT_PORT, BRIDGE_CLASS, "pcieport", numa)
            up = node.add(f"0000:{bus + 1:02x}:00.0", root, SWITCH, BRIDGE_CLASS, "pcieport", numa)
            if gpu:
                port = node.add(f"0000:{bus + 2:02x}:01.0", up, SWITCH, BRIDGE_CLASS, "pcieport", numa)
                node.add(f"0000:{bus + 3:02x}:00.0", port, gpu, gpu_class, driver, numa)
            port = node.add(f"0000:{bus + 2:02x}:02.0", up, SWITCH, BRIDGE_CLASS, "pcieport", numa)
            adapter = node.add(f"0000:{bus + 4:02x}:00.0", port, CONNECTX7, INFINIBAND_CLASS, "mlx5_core", numa)
            node.add_adapter(f"mlx5_{rail}", adapter)
        return node

    def pci(self, address: str) -> Path:
        return (self.sys / "bus/pci/devices" / address).resolve()

    def port(self, adapter: str) -> Path:
        return self.sys / "class/infiniband" / adapter / "ports/1"

    def branch(self, address: str) -> list[str]:
        """The addresses from the root port down to this function."""
        return [part for part in self.pci(address).parts if part.count(":") == 2]

    def add(
        self,
        address: str,
        parent: str | None,
        ident: str,
        kind: int,
        driver: str | None = None,
        numa: int = 0,
        speed: float = 32,
        width: int = 16,
    ) -> str:
        folder = (self.pci(parent) if parent else self.sys / f"devices/pci{address[:7]}") / address
        vendor, device = (int(part, 16) for part in ident.split(":"))
        config = bytearray(4096)
        struct.pack_into("<HH", config, 0, vendor, device)
        if kind == BRIDGE_CLASS:
            struct.pack_into("<HH", config, FIRST_EXTENDED_CAPABILITY, ACS_CAPABILITY, 1)
        files = {"vendor": f"{vendor:#06x}", "device": f"{device:#06x}", "class": f"{kind:#08x}", "numa_node": numa}
        for which in ("current", "max"):
            files |= {f"{which}_link_speed": f"{speed:.1f} GT/s PCIe", f"{which}_link_width": width}
        write(folder, files | {"config": bytes(config)})
        link_to(self.sys / "bus/pci/devices" / address, folder)
        if driver:
            link_to(folder / "driver", self.sys / "bus/pci/drivers" / driver)
        if parent:
            self.patch_config(parent, SECONDARY_BUS, bytes([int(address[5:7], 16)]))
        return address

    def add_adapter(
        self, name: str, address: str, link_layer: str = "InfiniBand", board: str = "MT_0000000838"
    ) -> None:
        folder = self.pci(address) / "infiniband" / name
        write(folder, {"fw_ver": "28.41.1000", "board_id": board})
        port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "rate": "400 Gb/sec (4X NDR)"}
        counters = {f"counters/{each}": 0 for each in ("link_downed", "symbol_error", "port_rcv_errors")}
        write(folder / "ports/1", port | counters | {"link_layer": link_layer})
        link_to(folder / "device", self.pci(address))
        link_to(self.sys / "class/infiniband" / name, folder)

    def add_interface(self, name: str, address: str, files: dict[str, object]) -> None:
        folder = self.pci(address) / "net" / name
        write(folder, {"operstate": "up", "flags": "0x1003", "dev_port": 0, "mtu": 9000} | files)
        link_to(self.sys / "class/net" / name, folder)

    def remove(self, address: str) -> None:
        """As the kernel does: with all that is below it, and every link to any of that."""
        shutil.rmtree(self.pci(address))
        for link in [*self.sys.glob("bus/pci/devices/*"), *self.sys.glob("class/*/*")]:
            if not link.exists():
                link.unlink()

    def patch_config(self, address: str, offset: int, data: bytes) -> None:
        with (self.pci(address) / "config").open("r+b") as config:
            config.seek(offset)
            config.write(data)

    def set_acs(self, address: str, control: int) -> None:
        config = (self.pci(address) / "config").read_bytes()
        assert struct.unpack_from("<H", config, FIRST_EXTENDED_CAPABILITY) == (ACS_CAPABILITY,)
        self.patch_config(address, FIRST_EXTENDED_CAPABILITY + 6, struct.pack("<H", control))

    def train(self, address: str, **mode: object) -> None:
        """Both ends of the link above a function: `width=8`, or `speed="16.0 GT/s PCIe"`."""
        for end in self.branch(address)[-2:]:
            write(self.pci(end), {f"current_link_{name}": value for name, value in mode.items()})

    def take_down(self, adapter: str) -> None:
        write(self.port(adapter), {"state": "1: DOWN", "phys_state": "2: Polling", "rate": "10 Gb/sec (4X SDR)"})

    @property
    def flags(self) -> str:
        return f"--sysfs {self.sys} --procfs {self.proc} --kernel-log {self.log}"
