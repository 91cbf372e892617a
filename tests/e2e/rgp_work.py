"""Captures of a planned workload, on a GPU with two engines of 128 wave slots. One cycle is 0.5 ns."""

import struct

from rgp_files import Capture, Rdna

SLOTS = 128
CYCLES_PER_TICK = 20


class Engine(Rdna):
    """A gfx11 stream that keeps count of its cycles, so that its real-time tokens show 2000 MHz."""

    def __init__(self, timed=True, first_tick=1000):
        super().__init__()
        self.cycles, self.timed, self.first_tick = 0, timed, first_tick
        if timed:
            self.real_time(first_tick)

    def wait(self, cycles):
        self.cycles += cycles
        return super().wait(cycles)

    def waves(self, count, cycles, finish=True):
        """All at once, in the slots of one WGP after another."""
        for wave in range(count):
            self.token(0b01100 | wave // 32 << 10 | wave % 32 << 13 | 1 << 23 | 100 << 25, 32)
        self.wait(cycles)
        for wave in range(count if finish else 0):
            self.token(0b10101 | wave // 32 << 11 | wave % 32 << 15, 20)
        return self

    def kernel(self, waves, cycles, groups, pipeline=0xA1, serial=0, finish=True):
        if pipeline:
            self.bind(pipeline)
        return self.dispatch(serial, (groups, 1, 1)).waves(waves, cycles, finish)

    def close(self):
        self.wait(-self.cycles % CYCLES_PER_TICK)
        return bytes(self.real_time(self.first_tick + self.cycles // CYCLES_PER_TICK) if self.timed else self)


def capture(*streams, names=((0xA1, b"gemm"), (0xB2, b"add")), **device):
    made = Capture(**device)
    for stream in streams:
        made.stream(stream)
    return bytes(made.pipelines(*((key, key, name) for key, name in names)))


def with_u64(content, at, value):
    return content[:at] + struct.pack("<Q", value) + content[at + 8 :]
