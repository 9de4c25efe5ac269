#!/usr/bin/env python3
"""Write docs/ops.md, which lists the ops that a build of Tenon has kernels for."""

import argparse
import ctypes
import re
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/ops.md"
INTRODUCTION = """\
# Ops

Tenon has kernels for these {count} ops. [`tenon check`](command.md#checking-a-model) tells whether
a model needs any other, and [Compatibility](compatibility.md#ops) lists where results differ from
TensorFlow's. `tools/generate_op_docs.py` writes this page from the library.

An op without a gradient here either passes none, as comparisons and string ops do, or cannot be
differentiated. TF1 loops are differentiated as a whole, so their ops have none of their own.

| Op | Gradient |
|---|---|
"""
# In a serialized KernelList: a KernelDef's op, and then its device.
KERNEL = re.compile(rb"\n.(\w+)\x12\x03CPU", re.DOTALL)


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("length", ctypes.c_size_t))


def op_names(library: ctypes.CDLL) -> list[bytes]:
    library.TF_NewStatus.restype = ctypes.c_void_p
    library.TF_GetAllRegisteredKernels.restype = ctypes.POINTER(Buffer)
    kernels = library.TF_GetAllRegisteredKernels(ctypes.c_void_p(library.TF_NewStatus())).contents
    return sorted(KERNEL.findall(ctypes.string_at(kernels.data, kernels.length)))


def page(library: ctypes.CDLL) -> str:
    library.TenonOpHasGradient.restype = ctypes.c_bool
    rows = [
        f"| `{name.decode()}` | {'yes' if library.TenonOpHasGradient(name) else 'no'} |\n"
        for name in op_names(library)
    ]
    return INTRODUCTION.format(count=len(rows)) + "".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--check", action="store_true", help="only fail if the page is outdated")
    options = parser.parse_args()
    text = page(ctypes.CDLL(str(options.library.absolute())))
    if not options.check:
        PAGE.write_text(text)
    elif not PAGE.exists() or PAGE.read_text() != text:
        sys.exit(f"docs/ops.md is out of date; run tools/generate_op_docs.py {options.library}")


if __name__ == "__main__":
    main()
