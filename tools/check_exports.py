#!/usr/bin/env python3
"""Fail unless a library exports exactly the functions that include/ declares.

It must not depend on the C++ runtime either.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "include"
VERSION = "VERS_1.0"
COMMENT_OR_DIRECTIVE = re.compile(r"/\*.*?\*/|^#(?:\\\n|[^\n])*", re.DOTALL | re.MULTILINE)
DECLARATION = re.compile(r"\b\w+_EXPORT\b[^;(]*?(\w+)\s*\(")


def declared() -> set[str]:
    texts = (COMMENT_OR_DIRECTIVE.sub("", path.read_text()) for path in INCLUDE.rglob("*.h"))
    return {f"{name}@@{VERSION}" for text in texts for name in DECLARATION.findall(text)}


def problems(library: str) -> Iterator[str]:
    table = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    exported = {line.split()[-1] for line in table.splitlines()} - {VERSION}
    wanted = declared()
    yield from (f"declared, but not exported: {name}" for name in sorted(wanted - exported))
    yield from (f"exported, but not declared: {name}" for name in sorted(exported - wanted))
    if "libstdc++" in subprocess.check_output(["ldd", library], text=True):
        yield "loading the library loads libstdc++"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    sys.exit("\n".join(problems(parser.parse_args().library)) or 0)
