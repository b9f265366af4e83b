"""Ways to damage a file. Each takes a random generator and the bytes, and gives other bytes."""

import re
import struct

NUMBER = re.compile(rb"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][+-]?\d+)?")
WORDS = b'0 -1 1 2 nan inf -inf 1e999 1e-999 2147483648 99999999999999999999 1_0 0x1p3 1e . - 1,5 # " [ {'.split()
MARKS = b"\0\n\r\t \x0c\x1b\xff#%,;=-+.eD0123456789[]{}'\""
INTEGERS = [0, 1, 2, 3, 255, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**62, 2**63, 2**64 - 1]


def _place(random, data):
    """Headers lie at the start, and a zip archive's at the end."""
    near = random.randrange(min(len(data), random.choice([64, 512, 4096, len(data), len(data)])))
    return len(data) - 1 - near if random.random() < 0.15 else near


def _overwrite(data, at, new):
    return (data[:at] + new + data[at + len(new) :])[: len(data)]


def flip_bit(random, data):
    at = _place(random, data)
    return _overwrite(data, at, bytes([data[at] ^ 1 << random.randrange(8)]))


def set_mark(random, data):
    return _overwrite(data, _place(random, data), bytes([random.choice(MARKS)]))


def set_integer(random, data):
    width = random.choice([2, 4, 8])
    new = (random.choice(INTEGERS) % 256**width).to_bytes(width, random.choice(["big", "little"]))
    return _overwrite(data, _place(random, data) // width * width + random.choice([0, 0, 0, 5]), new)


def set_float(random, data):
    value = random.choice([float("nan"), float("inf"), -0.0, 1e38, 9.969209968386869e36, -999.0])
    new = struct.pack(random.choice(["<d", ">d", "<f", ">f"]), value)
    return _overwrite(data, _place(random, data) // 4 * 4, new)


def fill(random, data):
    length = random.choice([2, 8, 64, 512])
    return _overwrite(data, _place(random, data), random.choice([bytes(length), random.randbytes(length)]))


def truncate(random, data):
    return data[: random.choice([_place(random, data), max(len(data) - random.randint(1, 12), 0)])]


def delete(random, data):
    at = _place(random, data)
    return data[:at] + data[at + random.choice([1, 1, 4, 8, 100]) :]


def insert(random, data):
    at, source = random.choice([_place(random, data), len(data)]), _place(random, data)
    return data[:at] + random.choice([bytes([random.choice(MARKS)]), data[source : source + 64], data]) + data[at:]


def change_number(random, data):
    match = NUMBER.search(data, _place(random, data))
    if match is None:
        return flip_bit(random, data)
    nearby = b"%r" % (float(match[0].lower().replace(b"d", b"e")) * (1 + random.choice([1e-9, 9e-7, 2e-6, 1e-3])))
    return data[: match.start()] + random.choice([nearby, random.choice(WORDS)]) + data[match.end() :]


def move_line(random, data):
    lines = data.splitlines(keepends=True)
    line = lines[at := random.randrange(len(lines))]
    if random.random() < 0.6:
        del lines[at]
    if random.random() < 0.7:
        lines.insert(random.randint(0, len(lines)), line)
    return b"".join(lines)


BINARY = [flip_bit, flip_bit, set_mark, set_integer, set_integer, set_float, fill, truncate, delete, insert]
TEXT = [flip_bit, set_mark, set_mark, change_number, change_number, move_line, fill, truncate, delete, insert]


def damaged(random, data):
    """The bytes after one to four kinds of damage. They differ from `data`."""
    kinds, result = BINARY if b"\0" in data else TEXT, data
    while result == data:
        for _ in range(random.choice([1, 1, 1, 2, 4])):
            result = result and random.choice(kinds)(random, result)
    return result
