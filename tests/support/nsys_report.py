"""Writes small Nsight Systems reports, as docs/nsys-report-format.md describes."""

import struct

MAGIC = b"NVIDIA Tegra Profiler Report 2025@5@1@121-255136380782v0."
START = 1_767_600_000 * 10**9


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(fields):
    """A value is a number, text, bytes, a dict for a message, a list of those, or None."""
    out = b""
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += varint(number << 3) + varint(value)
            elif value is not None:
                body = message(value) if isinstance(value, dict) else value
                out += varint(number << 3 | 2) + sized(body)
    return out


def sized(body):
    body = body.encode() if isinstance(body, str) else body
    return varint(len(body)) + body


def packed(fields, stated=None):
    """An LZ4 block may be one run of literals."""
    plain = sized(message(fields))
    extra = len(plain) - 15
    length = [len(plain) << 4] if extra < 0 else [0xF0, *[255] * (extra // 255), extra % 255]
    block = bytes(length) + plain
    return varint(len(block)) + varint(stated or len(plain)) + block


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


class Report:
    """Times are in nanoseconds. Tests may change any member before they call `content`."""

    def __init__(self, start=START):
        self.strings, self.events, self.samples, self.threads, self.schemas = [], [], [], [], []
        self.index, self.devices, self.options, self.sections = {}, {}, {}, {}
        offsets = [(7, 1, -start - 5), (1, 3, 2**64 + 2), (3, 9, 3)]
        entries = [{1: a, 2: b, 5: str(value % 2**64), 6: "Offset"} for a, b, value in offsets]
        self.session = {16: {1: entries}, 17: 1000, 18: 9000}
        self.stated_size = None

    def string(self, text):
        self.strings.append(text)
        return len(self.strings) - 1

    def gpu(self, kind, details, start=0, end=0, correlation=1, pid=10, device=0, stream=7):
        body = {1: start, 2: end, 3: correlation, 4: device, 5: 1, 6: stream, 7: kind}
        self.events.append({1: 79, 107: {**body, 8: global_id(pid), **details}})
        return self.events[-1][107]

    def kernel(self, name, start=1000, end=2000, **place):
        config = {10: 2, 11: 3, 12: 4, 13: 32, 14: 5, 15: 6, 16: 100, 17: 20, 21: 64}
        return self.gpu(3, {101: {1: self.string(name), **config}}, start, end, **place)

    def call(self, name, start, end, correlation=1, pid=10, kind=0):
        body = {1: start, 2: end, 3: correlation, 6: kind, 7: self.string(name)}
        self.events.append({1: 48, 108: {**body, 13: global_id(pid, pid)}})

    def nvtx(self, text, start, end=None, kind=59, domain=0, pid=10):
        body = {1: kind, 2: start, 10: end, 9: global_id(pid, pid), 13: domain, 7: text}
        self.events.append({1: kind, 102: body})
        return body

    def process(self, pid, **variables):
        environment = "\0".join(f"{name}={value}" for name, value in variables.items())
        self.events.append({1: 113, 113: {2: global_id(pid), 13: self.string(environment)}})

    def content(self, batch=3):
        items = [{1: self.events[i : i + batch]} for i in range(0, len(self.events), batch)]
        items += [{2: self.samples}] if self.samples else []
        counts = {1: len(self.events), 3: len(self.strings), 5: len(self.threads)}
        index = {**counts, 15: len(self.samples), 9: "lz4", **self.index}
        head = sized(message(self.session)) + sized(message(index))
        head += b"".join(packed(each, self.stated_size) for each in items)
        tail = packed({1: self.strings})
        tail += sized(message({1: self.threads})) if self.threads else b""
        tail += sized(message({1: {1: 1, 2: self.devices}}))
        schemas = packed({3: self.schemas}) if self.schemas else b""
        offsets = {1: "lz4", 2: len(head), 3: len(head + tail) if schemas else None}
        sections = {
            "Analysis Options Data": message(self.options),
            "Raw Sampling Data": b"QDTEXT00" + head + tail + schemas,
            "Sampling Data Offsets": message(offsets),
            **self.sections,
        }
        out, listing = MAGIC, []
        for name, body in sections.items():
            listing.append({1: name, 2: len(out), 3: len(body)})
            out += body
        return out + message({1: listing}) + struct.pack("<Q", len(out)) + b"U3w[END]"
