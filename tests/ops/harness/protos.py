"""The few protocol buffers that the harness reads and writes."""

import struct
from collections import defaultdict
from typing import NamedTuple

from . import data

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def _read_varint(message, at):
    value = shift = 0
    while message[at] & 0x80:
        value |= (message[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | message[at] << shift, at + 1


def parse(message):
    """The values of each field number, as integers or bytes."""
    fields, at = defaultdict(list), 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        if tag & 7 == VARINT:
            value, at = _read_varint(message, at)
        else:
            size = {FIXED64: 8, FIXED32: 4}.get(tag & 7)
            if size is None:
                size, at = _read_varint(message, at)
            value, at = message[at : at + size], at + size
        fields[tag >> 3].append(value)
    return fields


def _text(fields, number):
    return b"".join(fields[number]).decode()


class Argument(NamedTuple):
    type_attr: str
    number_attr: str
    type_list_attr: str


class Signature(NamedTuple):
    inputs: list
    attr_kinds: dict


def parse_signatures(op_list):
    signatures = {}
    for op in map(parse, parse(op_list)[1]):
        inputs = [Argument(*(_text(arg, n) for n in (4, 5, 6))) for arg in map(parse, op[2])]
        kinds = {_text(attr, 1): _text(attr, 2) for attr in map(parse, op[4])}
        signatures[_text(op, 1)] = Signature(inputs, kinds)
    return signatures


def parse_kernel_ops(kernel_list):
    return {_text(parse(kernel), 1) for kernel in parse(kernel_list)[1]}


def _varint(value):
    value &= 2**64 - 1
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _integer(number, value):
    return _varint(number << 3 | VARINT) + _varint(int(value))


def _bytes(number, value):
    value = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | BYTES) + _varint(len(value)) + value


def empty_graph(producer):
    return _bytes(4, _integer(1, producer))


def _shape(dims):
    if dims is None:
        return _integer(3, True)
    return b"".join(_bytes(2, _integer(1, -1 if dim is None else dim)) for dim in dims)


def _tensor(values):
    values = data.array(values)
    header = _integer(1, data.type_code(values.dtype)) + _bytes(2, _shape(values.shape))
    if values.dtype == data.string:
        return header + b"".join(_bytes(8, text) for text in values.flat)
    return header + _bytes(4, values.tobytes())


_ENCODERS = {
    "string": lambda value: _bytes(2, value),
    "int": lambda value: _integer(3, value),
    "float": lambda value: _varint(4 << 3 | FIXED32) + struct.pack("<f", value),
    "bool": lambda value: _integer(5, value),
    "type": lambda value: _integer(6, data.type_code(value)),
    "shape": lambda value: _bytes(7, _shape(value)),
    "tensor": lambda value: _bytes(8, _tensor(value)),
    "func": lambda value: _bytes(10, _bytes(1, value.name)),
}


def _attr_value(kind, value):
    if kind == "list(func)":  # The one kind whose field number differs in a list.
        return _bytes(1, b"".join(_bytes(9, _bytes(1, each.name)) for each in value))
    if kind.startswith("list("):
        return _bytes(1, b"".join(map(_ENCODERS[kind[5:-1]], value)))
    return _ENCODERS[kind](value)


def encode_attrs(signature, attrs):
    """A name and a serialized AttrValue for each attr."""
    if strangers := attrs.keys() - signature.attr_kinds.keys():
        raise ValueError(f"no attr {sorted(strangers)}; the op has {list(signature.attr_kinds)}")
    return [
        (name.encode(), _attr_value(signature.attr_kinds[name], value))
        for name, value in attrs.items()
    ]
