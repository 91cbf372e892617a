"""Builds code objects, and the tokens of waves that run them, sharing nothing with the product."""

import struct

from rgp_files import Capture, Gfx9, Rdna, md5_hash

TEXT_AT = 0x1000
LOADED_AT = 0x7F00_0020_0000
MACHINES = {9: 0x3F, 10: 0x36, 11: 0x41, 12: 0x4E}

# As llvm-mc encodes them for gfx90a, gfx1030, gfx1100 and gfx1201. One word serves all, and the last serves the later.
WORDS = {
    "v_mov": ["8002007e"],
    "v_cmp": ["8000947d", "8000847d", "8000947c"],
    "s_mov": ["800080be", "800380be", "800080be"],
    "s_nop": ["000080bf"],
    "s_endpgm": ["000081bf", "000081bf", "0000b0bf"],
    "s_cbranch": ["000085bf", "000085bf", "0000a2bf"],
    "s_setpc": ["001d80be", "002080be", "004880be"],
    "s_swappc": ["021e80be", "022180be", "024980be"],
    "load": ["008050dc00000001", "008030dc00000001", "000052dc00000001", "000005ee0100000000000000"],
    "s_load": ["800002c000000000", "800000f4000000fa", "800000f4000000f8"],
    "s_sendmsg": ["030090bf", "030090bf", "0300b6bf"],
    "ds_load": ["00006cd800000001", "0000d8d800000001"],
    "wait_loads": ["700f8cbf", "703f8cbf", "f70389bf", "0000c0bf"],
    "wait_all_but_one_load": ["710f8cbf", "713f8cbf", "f70789bf", "0100c0bf"],
    "wait_lds": ["7fc08cbf", "7fc08cbf", "07fc89bf", "0000c6bf"],
    "s_barrier": ["00008abf", "00008abf", "0000bdbf", "ffff94bf"],
    "s_delay_alu": ["000087bf"],
    "s_waitcnt_depctr": ["ff0fa3bf", "ff0fa3bf", "ff0f88bf"],
    "unknown": ["ffffffff"],
}

# The classes of INST tokens.
SCALAR, TAKEN, NOT_TAKEN, JUMP, TRAP, MESSAGE, BARRIER, LDS_LOAD, RETURN = 0, 3, 4, 5, 6, 9, 19, 41, 117
LOAD = {10: 35, 11: 33, 12: 33}
GFX9 = {"scalar": 1, "load": 14, "vector": 5, "jump": 7, "taken": 12, "next": 13, "message": 15, "replay": 24}


def assemble(generation, program):
    """`program` has a name from WORDS for each instruction. A branch has its distance in words: "s_cbranch:-2"."""
    code = b""
    for name, _, distance in (each.partition(":") for each in program.split()):
        word = bytes.fromhex(WORDS[name][min(generation - 9, len(WORDS[name]) - 1)])
        code += struct.pack("<h", int(distance)) + word[2:] if distance else word
    return code


def line_table(rows, end):
    """DWARF 4's .debug_line for kernel.hip, with a line number for each address."""
    program, line = bytearray(), 1
    for address, number in rows.items():
        program += b"\0\x09\x02" + struct.pack("<Q", address) + b"\x03" + bytes([(number - line) & 0x7F]) + b"\x01"
        line = number
    program += b"\0\x09\x02" + struct.pack("<Q", end) + b"\0\x01\x01"
    header = bytes([1, 1, 1, 0xFB, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]) + b"/src\0\0kernel.hip\0\1\0\0\0"
    body = struct.pack("<HI", 4, len(header)) + header + program
    return struct.pack("<I", len(body)) + body


def code_object(functions, machine, lines=None):
    """An HSA code object. `functions` gives the code by name; each starts at the next multiple of 256."""
    text, symbols, names = b"", bytes(24), b"\0.debug_line\0"
    for name, code in functions.items():
        text += bytes(-len(text) % 256)
        symbols += struct.pack("<IBBHQQ", len(names), 0x12, 0, 1, TEXT_AT + len(text), len(code))
        names += name + b"\0"
        text += code
    sections = [(0, 1, 6, TEXT_AT, text, 0, 0), (0, 2, 0, 0, symbols, 3, 24), (0, 3, 0, 0, names, 0, 0)]
    if lines:
        sections.append((1, 1, 0, 0, line_table(lines, TEXT_AT + len(text)), 0, 0))
    body, table = b"", bytes(64)
    for name, kind, flags, address, data, link, entry_size in sections:
        table += struct.pack(
            "<IIQQQQIIQQ", name, kind, flags, address, 64 + len(body), len(data), link, 0, 1, entry_size
        )
        body += data + bytes(-len(data) % 8)
    fields = struct.pack("<HHIQQQIHHHHHH", 3, 224, 1, 0, 0, 64 + len(body), machine, 64, 0, 0, 64, len(sections) + 1, 3)
    return b"\x7fELF\2\1\1\x40" + bytes(8) + fields + body + table


def kernel(generation, program, name=b"main", **options):
    return code_object({name: assemble(generation, program)}, MACHINES[generation], **options)


def capture_of(code, stream):
    """With the code loaded at LOADED_AT."""
    version = 6 if isinstance(stream, Gfx9) else {10: 7, 11: 11, 12: 12}[stream.generation]
    return bytes(Capture().stream(stream, version=version).code([code]).loads({md5_hash(code): LOADED_AT}))


class RdnaWaves(Rdna):
    """It begins with a launch of the code at `address`, and traces SIMD 0."""

    def __init__(self, generation=11, address=LOADED_AT + TEXT_AT, wave_size=32):
        super().__init__(generation)
        if address:
            self.program(address).launch(initiator=1 | (wave_size == 32) << 15)

    def vector(self, slot=0, two_passes=False):
        return self.token(0b011 | two_passes << 6 | slot << 7, 12)

    def immediate(self, slot=0):
        return self.token(0b1101 | slot << 7, 12)

    def immediates(self, *slots):
        return self.token(0b00100 | sum(1 << 8 + slot for slot in slots), 24)

    def ready(self, slot=0):
        return self.token(0b10100 | 1 << 8 + slot, 24)

    def new_pc(self, address, slot=0):
        return self.token(0b0100001 | slot << 11 | address >> 2 << 16, 72 if self.generation == 12 else 64)

    def rocm_load(self, identifier, address, size=0x10000):
        for field, value in ((1, size), (2, address & 0xFFFFFFFF), (3, address >> 32), (0, identifier << 2)):
            self.register(0xC342, 4 | field << 8).register(0xC342, value)
        return self


class Gfx9Waves(Gfx9):
    """Its waves run in slot 0 of SIMD 1, whose tokens come no earlier than their units' do."""

    def __init__(self, unit=0):
        super().__init__()
        self.place = unit << 6 | 1 << 14
        address = LOADED_AT + TEXT_AT
        self.register(12, address >> 8 & 0xFFFFFFFF, compute=True).register(13, address >> 40, compute=True).launch()

    def start(self):
        return self.token(3 | self.place, 4)

    def end(self):
        return self.token(6 | self.place, 2)

    def state(self, state):
        return self.token(13 | 1 << 5 | state << 8, 4)

    def stalled(self):
        return self.state(1)

    def issued(self):
        return self.state(2)

    def immediate(self):
        return self.state(3)

    def classed(self, name):
        return self.token(10 | 1 << 9 | GFX9[name] << 11, 2)

    def run(self, *names):
        """Each takes four cycles."""
        for name in names:
            (self.immediate() if name == "immediate" else self.issued().classed(name)).wait(4)
        return self

    def new_pc(self, address):
        return self.token(11 | 1 << 9 | address >> 2 << 16, 8)
