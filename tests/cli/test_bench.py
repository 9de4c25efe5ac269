import json
import re

import numpy as np
import tensorflow as tf


def product_graph(tenon):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 8], "x")
        tf.sqrt(tf.matmul(x, np.ones((8, 4), "float32"), name="product"), "y")
    (tenon.folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return "model.pb"


def traced(tenon, *words):
    tenon.says("bench", *words, "--runs", 3, "--trace", "trace.json")
    return json.loads((tenon.folder / "trace.json").read_text())["traceEvents"]


def test_latencies_rise_and_costs_are_listed(tenon):
    text = tenon.says("bench", product_graph(tenon), "--runs", 20)
    figures = re.match(
        r"20 runs, in ms:  min (\S+)  p50 (\S+)  p90 (\S+)  p99 (\S+)  max (\S+)", text
    )
    latencies = [float(figure) for figure in figures.groups()]
    assert latencies == sorted(latencies) and latencies[0] > 0
    assert re.search(r"%\s+[\d.]+  \w+ product\n", text)
    assert re.search(r"%\s+Sqrt y\n", text)


def test_the_trace_has_one_run_at_the_batch_size_asked_for(tenon):
    events = traced(tenon, product_graph(tenon), "--batch", 5)
    assert [event["args"] for event in events] == [
        {"flop": 2 * 5 * 8 * 4, "node": "product"},
        {"flop": 0, "node": "y"},
    ]
    assert events[0]["ts"] == 0 and events[1]["ts"] >= events[0]["dur"]


def test_a_file_takes_the_place_of_made_up_values(tenon):
    np.save("x.npy", np.ones((3, 8), "float32"))
    assert traced(tenon, product_graph(tenon), "x.npy")[0]["args"]["flop"] == 2 * 3 * 8 * 4


def test_steps_of_a_loop_lie_inside_it(tenon):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2], "x")
        tf.identity(
            tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y)), (0, x))[1], "y"
        )
    (tenon.folder / "loop.pb").write_bytes(graph.as_graph_def().SerializeToString())
    events = traced(tenon, "loop.pb", "--output", "y")
    [loop] = [event for event in events if "While" in event["name"]]
    sines = [event for event in events if event["name"] == "Sin"]
    assert len(sines) == 3
    assert all(loop["ts"] <= sine["ts"] <= loop["ts"] + loop["dur"] for sine in sines)


def test_what_cannot_be_timed_is_explained(tenon):
    assert "x=FILE" in tenon.refuses("bench", tenon.echo_graph("float32"))
    assert "--runs" in tenon.refuses("bench", "echo.pb", "--runs", 0, status=2)
    assert "--batch" in tenon.refuses("bench", product_graph(tenon), "--batch", 1 << 40)
