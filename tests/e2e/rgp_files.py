"""Builds streams and captures from the format's description, sharing nothing with the product."""

import hashlib
import os
import struct
from pathlib import Path

import pytest
from harness import run

CORPUS = Path(os.environ.get("RACKGAUGE_CORPUS", "/nonexistent")) / "rgp"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="RACKGAUGE_CORPUS has no rgp/ folder")

MHZ = 1_000_000
NS_PER_TICK = 10
SHADER_CLOCK_AT = 56 + 24
MEMORY_CLOCK_AT = 56 + 32


def info(path, flags="", status=0):
    return run(f"rgp info {path} {flags} --json -", status).json


def problems(path, status):
    return [(each["rule"], each["offset"]) for each in run(f"rgp check {path} --json -", status).json["problems"]]


def save(folder, content, name="in.rgp"):
    (folder / name).write_bytes(content)
    return folder / name


class Markers:
    """RGP's markers, for a stream that has a `register` method."""

    def marker(self, *dwords, **queue):
        for index, dword in enumerate(dwords):
            self.register(0xC342 + index % 2, dword, **queue)
        return self

    def bind(self, pipeline, compute=True, **queue):
        return self.marker(12 | compute << 7, pipeline & 0xFFFFFFFF, pipeline >> 32, **queue)

    def announce(self, serial=0, groups=(1, 1, 1), command=0, **queue):
        return self.marker(1 << 31 | command << 7, 0, serial, *groups, **queue)

    def dispatch(self, serial=0, groups=(1, 1, 1), command=0, initiator=1, **queue):
        return self.announce(serial, groups, command, **queue).launch(initiator=initiator, **queue)

    def workgroup(self, *threads):
        for axis, count in enumerate(threads):
            self.register(7 + axis, count, compute=True)
        return self

    def waves(self, count):
        for _ in range(count):
            self.wave(20)
        return self

    def user_event(self, kind, text):
        text += bytes(-len(text) % 4)
        return self.marker(5 | kind << 12, len(text), *struct.unpack(f"<{len(text) // 4}I", text))


class Rdna(Markers):
    """A stream of gfx10, gfx11 or gfx12. Only `wait` passes time."""

    def __init__(self, generation=11, micro_engine=1):
        self.generation = generation
        self.micro_engine = micro_engine
        self.value = self.length = 0
        self.token(0x11 | {10: 2, 11: 3, 12: 4}[generation] << 7 | 0x123 << 20, 64)

    def token(self, value, length):
        self.value |= value << self.length
        self.length += length
        return self

    def timestamp(self, value, real_time=False, lost=False):
        if self.generation == 10:
            return self.token(1 | (2 if real_time else 1) << 14 | value << 16, 64)
        if self.generation == 11:
            return self.token(1 | lost << 8 | real_time << 9 | value % 2**36 << 12, 48)
        return self.token(1 | real_time << 7 | lost << 8 | value << 12, 64)

    def wait(self, cycles):
        return self.timestamp(cycles)

    def real_time(self, ticks):
        return self.timestamp(ticks, real_time=True)

    def register(self, number, value, pipe=0, compute=False):
        return self.token(0b1001 | pipe << 7 | self.micro_engine << 9 | compute << 15 | number << 16 | value << 32, 64)

    def program(self, address):
        return self.register(12, address >> 8 & 0xFFFFFFFF, compute=True).register(13, address >> 40, compute=True)

    def launch(self, pipe=0, initiator=1):
        return self.token(0b1110001 | pipe << 14 | self.micro_engine << 16 | 2 << 18 | initiator << 20, 64)

    def reach(self, pipe=0):
        """The engine's own write of the dispatch initiator."""
        return self.register(0, 1, pipe, compute=True)

    def end_dispatch(self):
        return self.register(0x7E, 0, compute=True)

    def start(self, slot=0, pipe=0, count=100, stage=0):
        queue = pipe | self.micro_engine << 2
        place = slot << 15 | queue << 20 if self.generation == 12 else slot << 13 | stage << 18 | queue << 21
        return self.token(0b01100 | place | count << 25, 32)

    def end(self, slot=0):
        return self.token(0b10101 | slot << 15, 20)

    def wave(self, cycles):
        return self.start().wait(cycles).end()

    def instruction(self, number, slot=0):
        return self.token(0b010 | (slot << 7 | number << 12 if self.generation == 12 else slot << 8 | number << 13), 20)

    def misc(self, bit):
        return self.token(0b1010001 | 1 << bit, 24)

    def __bytes__(self):
        return self.value.to_bytes(-(-self.length // 256) * 32, "little")


class Gfx9(Markers):
    """As the hardware writes it; `bare` adds ROCm's header."""

    def __init__(self):
        self.data = b""

    def token(self, value, size):
        self.data += value.to_bytes(size, "little")
        return self

    def wait(self, cycles):
        return self.token(cycles // 4 << 4, 2)

    def register(self, number, value, compute=False):
        if compute:
            return self.token(15 | 1 << 7 | number << 9 | value << 16, 6)
        return self.token(2 | 1 << 7 | 1 << 15 | number << 16 | value << 32, 8)

    def launch(self, initiator=1):
        return self.register(0, initiator, compute=True)

    def wave(self, cycles):
        return self.token(3, 4).wait(cycles).token(6, 2)

    def __bytes__(self):
        return self.data + bytes(-len(self.data) % 32)

    def bare(self, engine=0):
        return struct.pack("<Q", 5 << 13 | 0xF << 16 | engine << 26) + bytes(self)


def timed_stream(pipeline=0xA1):
    """2000 MHz throughout, and one dispatch of 2 us that starts 1 us after tick 1000."""
    stream = Rdna().real_time(1000).wait(2000).bind(pipeline).dispatch().wave(4000)
    return bytes(stream.wait(14_000).real_time(2000))


def elf(functions, pipeline=None):
    """With a symbol of 256 bytes for each name, and PAL's metadata if `pipeline` is given."""
    names = b"\0" + b"".join(name + b"\0" for name in functions)
    symbols = bytes(24) + b"".join(
        struct.pack("<IBBHQQ", names.index(b"\0" + name + b"\0") + 1, 0x12, 0, 1, 256 * index, 256)
        for index, name in enumerate(functions)
    )
    note = b""
    if pipeline:
        key = b"\xb7.internal_pipeline_hash"
        text = b"\x81\xb0amdpal.pipelines\x91\x81" + key + b"\x92" + (b"\xcf" + pipeline.to_bytes(8, "big")) * 2
        note = struct.pack("<III8s", 7, len(text), 32, b"AMDGPU") + text + bytes(-len(text) % 4)
    body, table = b"", bytes(64)
    for kind, data, link, entry_size in ((7, note, 0, 0), (2, symbols, 3, 24), (3, names, 0, 0)):
        table += struct.pack("<IIQQQQIIQQ", 0, kind, 0, 0, 64 + len(body), len(data), link, 0, 1, entry_size)
        body += data
    fields = struct.pack("<HHIQQQIHHHHHH", 1, 224, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, 4, 3)
    return b"\x7fELF\2\1\1\x41" + bytes(8) + fields + body + table


def md5_hash(code):
    return int.from_bytes(hashlib.md5(code).digest()[:8], "little")


class Capture:
    def __init__(self, shader=2000 * MHZ, memory=1000 * MHZ, peaks=(2500 * MHZ, 1200 * MHZ), name=b"TEST"):
        self.data = b"B00P" + struct.pack("<IIIi36x", 1, 6, 1, 56)
        self.streams = 0
        body = bytearray(768)
        struct.pack_into("<QQ", body, 24, shader, memory)
        struct.pack_into("<4i", body, 56, 2, 4, 2, 16)
        struct.pack_into("<256s", body, 152, name)
        struct.pack_into("<QQQ", body, 424, 100 * MHZ, *peaks)
        self.chunk(0, body[16:], minor=5)

    def chunk(self, kind, body, index=0, major=0, minor=0):
        self.data += struct.pack("<BBHHHii", kind, index, 0, minor, major, 16 + len(body), 0) + body
        return self

    def stream(self, tokens, engine=None, version=11):
        tokens, index = bytes(tokens), self.streams
        self.streams += 1
        self.chunk(1, struct.pack("<iIhhi", index if engine is None else engine, version, 1, 0, 0), index, minor=2)
        return self.chunk(2, struct.pack("<ii", len(self.data) + 24, len(tokens)) + tokens, index)

    def api(self, name):
        number = {"Direct3D 12": 0, "Vulkan": 1, "generic": 2, "OpenCL": 3, "HIP": 5}[name]
        return self.chunk(3, struct.pack("<I540x", number), minor=2)

    def table(self, kind, size, records, major=0):
        return self.chunk(kind, struct.pack("<4I", len(self.data), 0, size, len(records)) + b"".join(records), 0, major)

    def code(self, files, omit_padding=False):
        start = len(self.data)
        records = [struct.pack("<I", len(file) + -len(file) % 4) + file + bytes(-len(file) % 4) for file in files]
        self.table(9, 32 + sum(map(len, records)), records)
        if omit_padding:
            bare = (record[: 4 + len(file)] for record, file in zip(records, files, strict=True))
            self.data = self.data[: start + 32] + b"".join(bare)
        return self

    def loads(self, addresses):
        return self.table(10, 40, [struct.pack("<IIQQQQ", 0, 0, at, key, key, 0) for key, at in addresses.items()], 1)

    def pipelines(self, *rows):
        """Each row is the API's hash, the internal one, and a name."""
        return self.table(11, 88, [struct.pack("<QQQ64s", api, own, own, name) for api, own, name in rows])

    def calibration(self, cpu, gpu):
        return self.chunk(6, struct.pack("<QQQ", cpu, gpu, 0))

    def submit(self, cpu, begin, end):
        queue = struct.pack("<QQBB6x", 1, 2, 2, 2)
        event = struct.pack("<IIQIIQQQQ", 0, 0, 7, 0, 0, 0, cpu, begin, end)
        return self.chunk(5, struct.pack("<4I", 1, 24, 1, 56) + queue + event, major=1, minor=1)

    def counter(self, samples):
        """SPM 2.0, with event 9 of TCP 1."""
        count = len(samples)
        body = struct.pack(f"<{count}Q5I{count}I", *samples, 10, 1, 9, 8 * count + 20, 4, *samples.values())
        return self.chunk(8, struct.pack("<6I", 0, 40, count, 1, 20, 4096) + body, major=2)

    def __bytes__(self):
        return bytes(self.data)


def zstd_frame(data=b"", zero_blocks=0):
    """RFC 8878: blocks of 128 KiB of zeros, then a raw one."""
    runs = ((128 << 10 << 3 | 2).to_bytes(3, "little") + b"\0") * zero_blocks
    return b"\x28\xb5\x2f\xfd\x00\x38" + runs + (len(data) << 3 | 1).to_bytes(3, "little") + data


def rdf(*chunks):
    """Each chunk is a name, a version, a header, the stored data, and its size after decompression or else 0."""
    body = index = b""
    for name, version, header, data, size in chunks:
        at = 32 + len(body)
        index += struct.pack("<16sB3xI5q", name, size > 0, version, at, len(header), at + len(header), len(data), size)
        body += header + data
    return b"AMD_RDF " + struct.pack("<IIqq", 3, 0, 32 + len(body), len(index)) + body + index
