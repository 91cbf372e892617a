"""The files that amdgpu has for an Instinct GPU."""

import ctypes
import struct

from node_tree import link_to, write
from nodes import Node

MI300X, MI210, RADEON = "1002:74a1", "1002:740f", "1002:744c"
ACCELERATOR_CLASS, DISPLAY_CLASS = 0x120000, 0x030000
INTEGERS = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_uint32, 8: ctypes.c_uint64}
DISABLED = 0xFFFF

# The members of each revision of gpu_metrics, as (name, bytes, count), in the kernel's order. ctypes places them as a C
# compiler does, so no offset here comes from the program. `_` stands for members that are not read.
ENERGY = [("energy", 8, 1), ("_", 8, 1)]
RESIDENCIES = [(name, 4, 1) for name in ("ticks", "prochot", "power", "socket_thermal", "vr_thermal", "memory_thermal")]
LINKS = [("_", 2, 2), ("lanes", 2, 1), ("gbit", 2, 1), ("_", 4, 2), ("_", 8, 2)]
LINKS += [(name, 8, 1) for name in ("recoveries", "replays", "replay_rollovers")]
NAKS = [("naks_sent", 4, 1), ("naks_received", 4, 1)]
TRAFFIC = [("read", 8, 8), ("written", 8, 8)]
END = [("_", 8, 1), ("_", 2, 22)]
LATER = [("_", 2, 6), ("_", 8, 1), *ENERGY, *RESIDENCIES, ("_", 4, 1), *LINKS, *NAKS, *TRAFFIC, ("status", 2, 8)]
MEMBERS = {
    3: [
        *[("_", 2, 1), ("hotspot", 2, 1), ("_", 2, 8), *ENERGY, ("_", 2, 14), ("_", 4, 1), ("_", 2, 4), ("_", 4, 2)],
        *[("_", 2, 4), ("_", 8, 1), ("_", 2, 4), ("throttle_bits", 8, 1)],
    ],
    4: [("_", 2, 6 + 4), *ENERGY, ("throttle_word", 4, 1), ("_", 4, 1), *LINKS, *TRAFFIC, *END],
    5: [("_", 2, 6 + 4 + 32), *ENERGY, ("throttle_word", 4, 1), ("_", 4, 1), *LINKS, *NAKS, *TRAFFIC, *END],
    6: [("_", 2, 6), *ENERGY, *RESIDENCIES, ("_", 4, 1), *LINKS, *NAKS, *TRAFFIC, *END, ("_", 8, 8 * 21), ("_", 4, 1)],
    7: [*LATER, ("_", 2, 1), *END, ("_", 8, 8 * 29), ("_", 4, 1)],
    8: [*LATER, ("_", 2, 1), *END, ("_", 8, 8 * 55), ("_", 4, 1)],
}
# sizeof each of the kernel's structs.
SIZES = {3: 120, 4: 288, 5: 360, 6: 1664, 7: 2208, 8: 3872}
# Revision 1.9 tags each member with its place in amdgpu_metrics_attr_id.
ATTRIBUTES = {"energy": 7, "lanes": 18, "gbit": 19, "recoveries": 24, "replays": 25, "replay_rollovers": 26}
ATTRIBUTES |= {"naks_sent": 27, "naks_received": 28, "read": 29, "written": 30, "status": 31, "_": 1000}
ATTRIBUTES |= {name: 9 + place for place, (name, _, _) in enumerate(RESIDENCIES)}

SOUND = {name: 0 for name, _, _ in RESIDENCIES + NAKS} | {"ticks": 1_000_000, "power": 400_000, "energy": 5 << 16}
SOUND |= {"lanes": 16, "gbit": 32, "status": [DISABLED] + 7 * [1], "read": 8 * [1], "written": 8 * [2]}
SOUND |= {"recoveries": 3, "replays": 0, "replay_rollovers": 0, "hotspot": 60, "throttle_bits": 1, "throttle_word": 0}


def member_bytes(figures, name, width, count):
    if figures.get(name) is None:
        return b"\xff" * width * count
    return b"".join(value.to_bytes(width, "little") for value in (figures[name] if count > 1 else [figures[name]]))


def gpu_metrics(revision=8, **changes):
    """Of a sound GPU at its power limit, but for `changes`. A figure of None is not available."""
    figures = SOUND | changes
    if revision == 9:
        body = struct.pack("<I", len(LATER))
        for name, width, count in LATER:
            body += struct.pack("<Q", 2 * list(INTEGERS).index(width) << 20 | ATTRIBUTES[name] << 10 | count)
            body += member_bytes(figures, name, width, count)
        return struct.pack("<HBB", 4 + len(body), 1, revision) + body
    fields = [(f"m{place}", INTEGERS[width] * count) for place, (_, width, count) in enumerate(MEMBERS[revision])]
    layout = type("Metrics", (ctypes.Structure,), {"_fields_": [("header", ctypes.c_uint16 * 2), *fields]})
    assert ctypes.sizeof(layout) == SIZES[revision]
    table = bytearray(struct.pack("<HBB", SIZES[revision], 1, revision).ljust(SIZES[revision], b"\xff"))
    for place, member in enumerate(MEMBERS[revision]):
        field = getattr(layout, f"m{place}")
        table[field.offset : field.offset + field.size] = member_bytes(figures, *member)
    return bytes(table)


def bad_pages(flags):
    return "".join(f"0x{page:08x} : 0x00001000 : {flag}\n" for page, flag in enumerate(flags)).encode()


def instinct_files(number, revision):
    files = {"product_name": "AMD Instinct MI300X OAM", "vbios_version": "113-M3000100-102", "gpu_busy_percent": 25}
    files |= {"unique_id": f"{number + 1:016x}", "power/runtime_status": "active", "pcie_replay_count": 0}
    files |= {"ras/features": "feature mask: 0x3fff", "ras/gpu_vram_bad_pages": b""}
    files |= {f"ras/{block}_err_count": "ue: 0\nce: 0" for block in ("gfx", "sdma", "xgmi_wafl")}
    return files | {"ras/umc_err_count": "ue: 0\nce: 0\nde: 0", "gpu_metrics": gpu_metrics(revision)}


GPUS = [f"0000:{rail + 1}3:00.0" for rail in range(4)]


def instinct_server(folder, revision=8):
    """Node.server, with an Instinct GPU at each address of GPUS, as card0 to card3."""
    node = Node.server(folder, gpu=MI210 if revision == 3 else MI300X, driver="amdgpu", gpu_class=ACCELERATOR_CLASS)
    for number, address in enumerate(GPUS):
        write(node.pci(address), instinct_files(number, revision))
        link_to(node.sys / f"class/drm/card{number}/device", node.pci(address))
    return node
