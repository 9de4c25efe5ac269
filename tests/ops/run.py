#!/usr/bin/env python3
"""Run the op cases on TensorFlow and on Tenon, and compare; README.md describes the cases."""

import argparse
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools"))

from reference import find_reference, preload_bundled  # noqa: E402

WAYS = ("graph", "eager", "traced", "tape")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="how the names of case files start")
    parser.add_argument("--lib", type=Path, default=ROOT / "build/lib/libtensorflow.so.2")
    parser.add_argument("--reference", default=find_reference())
    parser.add_argument("--cache", type=Path, default=ROOT / "build/op-cache")
    parser.add_argument("--op", action="append", default=[])
    parser.add_argument("--match", default="")
    parser.add_argument("--ways", type=lambda text: text.split(","), default=WAYS)
    parser.add_argument("--probe", action="store_true")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_intermixed_args()
    if not options.reference or not Path(options.reference).is_file():
        parser.error("no reference library: run `make setup`, or set TENON_REFERENCE")
    if not (options.probe or options.check or options.lib.is_file()):
        parser.error(f"{options.lib} is missing: run `make`")
    if not set(options.ways) <= set(WAYS):
        parser.error(f"--ways takes any of {','.join(WAYS)}")
    return options


def main():
    options = parse_options()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    preload_bundled(options.reference)
    from harness import runner  # It imports numpy, which must come after the above.

    return runner.run(options)


if __name__ == "__main__":
    sys.exit(main())
