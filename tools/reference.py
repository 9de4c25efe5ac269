#!/usr/bin/env python3
"""Print the path of TensorFlow's own library: $TENON_REFERENCE, or the one in its Python wheel."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path


def find_reference() -> str | None:
    if path := os.environ.get("TENON_REFERENCE"):
        return os.path.abspath(path)
    spec = importlib.util.find_spec("tensorflow")
    if not spec or not spec.origin:
        return None
    return str(Path(spec.origin).with_name("libtensorflow_cc.so.2"))


def preload_bundled(library: str) -> None:
    """Load a library's own copies of system libraries, before numpy or hashlib loads older ones."""
    for name in ("libstdc++.so.6", "libcrypto.so.3"):
        if (bundled := Path(library).absolute().with_name(name)).exists():
            ctypes.CDLL(str(bundled))


if __name__ == "__main__":
    print(find_reference() or sys.exit("no reference: run `make setup`, or set TENON_REFERENCE"))
