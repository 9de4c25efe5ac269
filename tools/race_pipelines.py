#!/usr/bin/env python3
"""Race a library against the reference on input pipelines. Both run the same GraphDef.

    race_pipelines.py --lib build/lib/libtensorflow.so.2 PHOTOGRAPHS [NAME...]

PHOTOGRAPHS is a folder that scikit-image is installed in. A NAME is one of these; by default, all:

  imagenet  the ready-made pipeline, on those photographs as JPEGs of ImageNet's size and quality
  range     range, map and batch, as Python's tf.data builds them
  memory    the peak of imagenet over a whole epoch, and of one on a file ten times larger

The engines take turns, each time as a new process on the same CPUs, which warms up first. A rate
is the best of the turns, and "CPU" is the processor time that an item took in that turn.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

from PIL import Image, ImageOps

from reference import find_reference
from tfcapi import export_pipeline

TIMEIT = Path(__file__).resolve().parents[1] / "build/bin/timeit"
NAMES = ["imagenet", "range", "memory"]
PHOTOGRAPHS = [
    "astronaut.png", "chelsea.png", "coffee.png", "hubble_deep_field.jpg", "ihc.png",
    "motorcycle_left.png", "retina.jpg", "rocket.jpg",
]  # fmt: skip
PICTURE_SIZE, QUALITY = (500, 375), 96
RECORDS = 1280  # More than the pipeline shuffles.
PICTURE_BATCH, RANGE_BATCH = 64, 1024
WARM_UP_SECONDS = 1


class Turn(NamedTuple):
    rate: float  # Items a second.
    cpu_us: float  # For each item.
    rss_mb: float


class Race(NamedTuple):
    timeit: Path
    engines: dict[str, str]
    threads: int

    def turn(self, engine: str, graph: Path, batch: int, seconds: float) -> Turn:
        cpus = sorted(os.sched_getaffinity(0))[-self.threads :]
        threads = f"{self.threads},{self.threads}"
        process = subprocess.run(
            [self.timeit, self.engines[engine], threads, "iterator", graph],
            input=f"{WARM_UP_SECONDS}\n{seconds}\n", capture_output=True, text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        )  # fmt: skip
        if process.returncode:
            sys.exit(f"{engine} ended with {process.returncode}: {process.stderr[-500:]}")
        figures = json.loads(process.stdout.splitlines()[-1])
        rate, cpu_us = 1e3 * batch / figures["run_ms"], 1e3 * figures["cpu_ms"] / batch
        return Turn(rate, cpu_us, figures["rss_mb"])

    def report_rates(self, unit: str, graph: Path, batch: int, turns: int, seconds: float) -> None:
        rounds = [[self.turn(e, graph, batch, seconds) for e in self.engines] for _ in range(turns)]
        ours, theirs = (max(each) for each in zip(*rounds, strict=True))
        for engine, best in zip(self.engines, (ours, theirs), strict=True):
            print(
                f"{graph.stem:9} {engine:10} {best.rate:12,.0f} {unit}/s"
                f"  {best.cpu_us:9.3f} us CPU  {best.rss_mb:5.0f} MB"
            )
        ratios = (
            f"{ours.rate / theirs.rate:.2f}x the rate, {theirs.cpu_us / ours.cpu_us:.2f}x by CPU"
        )
        print(f"{graph.stem:9} {ratios}", flush=True)

    def report_memory(self, small: Path, large: Path) -> None:
        for engine in self.engines:
            epoch = 10 * RECORDS / self.turn(engine, small, PICTURE_BATCH, 2).rate
            peaks = [
                self.turn(engine, g, PICTURE_BATCH, 1.2 * epoch).rss_mb for g in (small, large)
            ]
            print(
                f"memory    {engine:10} {peaks[0]:.0f} MB on {RECORDS:,} records,"
                f" {peaks[1]:.0f} MB on {10 * RECORDS:,}",
                flush=True,
            )


def as_imagenet_jpeg(path: Path) -> bytes:
    file = io.BytesIO()
    picture = ImageOps.fit(Image.open(path).convert("RGB"), PICTURE_SIZE, Image.Resampling.LANCZOS)
    picture.save(file, "JPEG", quality=QUALITY, subsampling=0)
    return file.getvalue()


def write_imagenet(library: str, photographs: Path, graph: Path, count: int) -> Path:
    import tensorflow as tf

    jpegs = [as_imagenet_jpeg(photographs / "skimage/data" / name) for name in PHOTOGRAPHS]
    records = graph.with_suffix(".tfrecord")
    with tf.io.TFRecordWriter(str(records)) as writer:
        for i in range(count):
            example = tf.train.Example()
            example.features.feature["image/encoded"].bytes_list.value.append(jpegs[i % len(jpegs)])
            example.features.feature["image/class/label"].int64_list.value.append(i % 1000 + 1)
            writer.write(example.SerializeToString())
    graph.write_bytes(export_pipeline(library, records, PICTURE_BATCH, False))
    return graph


def write_range(path: Path) -> Path:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        dataset = tf.data.Dataset.range(2**62).map(lambda x: 2 * x + 1).batch(RANGE_BATCH)
        tf.compat.v1.data.make_one_shot_iterator(dataset).get_next()
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photographs", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--lib", required=True, type=os.path.abspath)
    parser.add_argument("--reference", default=find_reference())
    parser.add_argument("--timeit", type=Path, default=TIMEIT)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="of each turn")
    args = parser.parse_args()
    if strangers := set(args.names) - set(NAMES):
        parser.error(f"{', '.join(sorted(strangers))} is not among {', '.join(NAMES)}")

    race = Race(args.timeit, {"candidate": args.lib, "reference": args.reference}, args.threads)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pictures = write_imagenet(args.lib, args.photographs, folder / "imagenet.pb", RECORDS)
        if "imagenet" in args.names:
            race.report_rates("pictures", pictures, PICTURE_BATCH, args.turns, args.seconds)
        if "range" in args.names:
            numbers = write_range(folder / "range.pb")
            race.report_rates("elements", numbers, RANGE_BATCH, args.turns, args.seconds)
        if "memory" in args.names:
            large = write_imagenet(args.lib, args.photographs, folder / "large.pb", 10 * RECORDS)
            race.report_memory(pictures, large)


if __name__ == "__main__":
    main()
