"""Input pipelines as people write them. Each takes a `World`, and is finite and deterministic."""

import numpy as np
import tensorflow as tf

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
experimental = tf.data.experimental

WORDS = ["the quick fox", "jumps", "", "over the lazy dog", "the end"]


class World(tf.Module):
    """What pipelines capture, and the files that they read."""

    def __init__(self, folder):
        self.folder = folder
        self.offset = tf.constant([1.5, -2.0])
        self.scale = tf.Variable(3, dtype=tf.int64)
        self.counter = tf.Variable(0, dtype=tf.int64)
        vocabulary = tf.lookup.KeyValueTensorInitializer(["the", "fox", "dog"], [1, 2, 3])
        self.table = tf.lookup.StaticHashTable(vocabulary, -1)

    def path(self, name):
        return f"{self.folder}/{name}"


def write_files(folder):
    for shard in range(3):
        (folder / f"lines{shard}.txt").write_text("".join(f"{shard} {w}\n" for w in WORDS[shard:]))
    (folder / "table.csv").write_text('id,name,score\n1,"a, b",0.5\n2,c,\n3,,-1e3\n')
    (folder / "fixed.bin").write_bytes(bytes(range(50)))
    with tf.io.TFRecordWriter(str(folder / "examples.gz"), "GZIP") as writer:
        for number, text in enumerate(WORDS):
            example = tf.train.Example()
            example.features.feature["id"].int64_list.value.append(number)
            example.features.feature["words"].bytes_list.value.extend(text.encode().split())
            writer.write(example.SerializeToString())


def numbers(*bounds):
    return Dataset.range(*bounds)


def sentences():
    return Dataset.from_tensor_slices(WORDS)


def pictures():
    pixels = np.arange(10 * 4 * 4, dtype=np.uint8).reshape(10, 4, 4)
    return Dataset.from_tensor_slices({"pixels": pixels, "label": np.arange(10) % 3})


def vectors():
    return numbers(9).map(lambda n: tf.range(n * 5 % 7))


def copies(x):
    return Dataset.from_tensors(x).repeat(x % 4)


def checked(x):
    return tf.debugging.check_numerics(1 / tf.cast(x, tf.float32), "")


def tally(w):
    """Its elements tell how often the map has run."""
    start = Dataset.from_tensors(0).map(lambda _: w.counter.assign(0))
    return start.concatenate(numbers(3).map(lambda _: w.counter.assign_add(1)).cache().repeat(3))


def twice(dataset):
    return dataset.concatenate(dataset)


def with_options(dataset):
    options = tf.data.Options()
    options.deterministic = True
    options.threading.private_threadpool_size = 2
    options.threading.max_intra_op_parallelism = 1
    return dataset.with_options(options)


def examples(w):
    return tf.data.TFRecordDataset(w.path("examples.gz"), "GZIP")


def parse(records):
    features = {"id": tf.io.FixedLenFeature([], tf.int64), "words": tf.io.VarLenFeature(tf.string)}
    parsed = tf.io.parse_example(records, features)
    return parsed["id"], tf.sparse.to_dense(parsed["words"])


def sparse_matrix():
    return tf.SparseTensor([[0, 1], [0, 3], [2, 0], [3, 2]], [1.0, 2.0, 3.0, 4.0], [5, 4])


MEAN = experimental.Reducer(
    init_func=lambda key: (key, 0.0, 0.0),
    reduce_func=lambda s, x: (s[0], s[1] + tf.cast(x, tf.float32), s[2] + 1),
    finalize_func=lambda key, total, count: (key, total / count),
)

PIPELINES = {
    # Sources.
    "range": lambda w: Dataset.range(9, -4, -3, output_type=tf.float32),
    "empty": lambda w: numbers(0).repeat().batch(2),
    "tensors": lambda w: Dataset.from_tensors((w.offset, "text", [[True]])),
    "slices": lambda w: pictures(),
    "list": lambda w: experimental.from_list([(1, "a"), (2, "b")]),
    "counter": lambda w: Dataset.counter(5, -2).take(4),
    "random": lambda w: Dataset.random(4).take(5).repeat(2),
    "rerandomized": lambda w: Dataset.random(4, rerandomize_each_iteration=True).take(3).repeat(2),
    "datasets": lambda w: Dataset.from_tensor_slices([numbers(2)] * 2).flat_map(lambda d: d),
    # Files.
    "lines": lambda w: Dataset.list_files(w.path("lines*"), seed=3).interleave(
        tf.data.TextLineDataset, cycle_length=2
    ),
    "csv": lambda w: experimental.CsvDataset(w.path("table.csv"), [0, "?", 0.25], header=True),
    "fixed": lambda w: tf.data.FixedLengthRecordDataset(w.path("fixed.bin"), 8, 2).map(
        lambda record: tf.io.decode_raw(record, tf.int16)
    ),
    "examples": lambda w: examples(w).batch(2).map(parse),
    # Functions, and what they capture.
    "tensor": lambda w: numbers(4).map(lambda x: tf.cast(x, tf.float32) * w.offset),
    "variable": lambda w: numbers(6).map(lambda x: x * w.scale).filter(lambda x: x > w.scale),
    "table": lambda w: sentences().map(lambda s: w.table.lookup(tf.strings.split(s))),
    "branches": lambda w: numbers(6).map(lambda x: tf.cond(x % 2 < 1, lambda: x // 2, lambda: -x)),
    "parallel_map": lambda w: numbers(50).map(tf.square, 4).map(tf.negative, AUTOTUNE).prefetch(2),
    "reduce_in_map": lambda w: numbers(5).map(lambda n: numbers(n).reduce(n, tf.add)),
    "single_element": lambda w: numbers(1, 4).map(
        lambda n: numbers(n).batch(n).get_single_element()
    ),
    "cardinality": lambda w: numbers(1, 4).map(lambda n: numbers(7).batch(n).cardinality()),
    "scan": lambda w: numbers(8).scan((0, 1), lambda s, _: ((s[1], s[0] + s[1]), s[0])),
    "take_while": lambda w: Dataset.counter().take_while(lambda x: x < w.scale),
    "ignore_errors": lambda w: numbers(-2, 3).map(checked).ignore_errors(),
    "flat_map": lambda w: numbers(7).flat_map(copies),
    "interleave": lambda w: numbers(12).interleave(copies, cycle_length=3, block_length=2),
    "parallel_interleave": lambda w: numbers(12).interleave(copies, 3, 2, num_parallel_calls=2),
    # Order.
    "shuffle": lambda w: numbers(20).shuffle(6, seed=1),
    "shuffle_all": lambda w: numbers(20).filter(lambda x: x > 3).shuffle(-2, seed=1),
    "epochs": lambda w: pictures().shuffle(100, seed=2).repeat(3).batch(4).prefetch(AUTOTUNE),
    "batched_epochs": lambda w: numbers(10).shuffle(10, seed=2).batch(4).repeat(3),
    "same_epochs": lambda w: numbers(6).shuffle(6, 3, reshuffle_each_iteration=False).repeat(2),
    "mixed_epochs": lambda w: numbers(5).repeat().shuffle(8, seed=4).take(20),
    "nested_epochs": lambda w: numbers(4).shuffle(4, seed=5).repeat(2).skip(1).repeat(3),
    "shared_shuffle": lambda w: twice(numbers(6).shuffle(6, seed=6)),
    "inner_shuffles": lambda w: numbers(3).flat_map(lambda _: numbers(5).shuffle(5, seed=7)),
    "skip_take_shard": lambda w: numbers(40).skip(3).shard(4, 1).take(6).enumerate(10),
    "zip": lambda w: Dataset.zip((sentences(), (numbers(9), pictures()))),
    "choose": lambda w: Dataset.choose_from_datasets(
        [numbers(3), numbers(10, 19)], numbers(2).repeat(5), stop_on_empty_dataset=False
    ),
    "sample": lambda w: Dataset.sample_from_datasets(
        [numbers(8), numbers(10, 18)], [0.25, 0.75], seed=8
    ),
    "resample": lambda w: numbers(30).rejection_resample(
        lambda x: tf.cast(x % 3 < 1, tf.int32), [0.5, 0.5], [0.67, 0.33], seed=9
    ),
    "unique": lambda w: sentences().flat_map(
        lambda s: Dataset.from_tensor_slices(tf.strings.split(s))
    ).unique(),
    "cache": tally,
    "options": lambda w: with_options(numbers(9).apply(experimental.assert_cardinality(9))),
    # Batches and windows.
    "map_batch": lambda w: numbers(10).map(lambda x: (x, tf.strings.as_string(x))).batch(4),
    "parallel_batch": lambda w: pictures().batch(3, True, num_parallel_calls=AUTOTUNE),
    "padded_batch": lambda w: vectors().padded_batch(4, padding_values=np.int64(-1)),
    "padded_text": lambda w: sentences().map(tf.strings.split).padded_batch(2, [5]),
    "unbatch": lambda w: vectors().unbatch().batch(5).unbatch(),
    "rebatch": lambda w: pictures().batch(4).rebatch([3, 2]),
    "buckets": lambda w: vectors().bucket_by_sequence_length(tf.size, [2, 5], [3, 2, 2]),
    "window": lambda w: numbers(9).window(3, 2, 2).flat_map(lambda part: part.batch(3)),
    "window_of_pairs": lambda w: pictures().window(4).flat_map(lambda d: Dataset.zip(d).batch(4)),
    "group_by_window": lambda w: numbers(11).group_by_window(
        lambda x: x % 3, lambda _, part: part.batch(9), window_size=3
    ),
    "group_by_reducer": lambda w: numbers(11).apply(
        experimental.group_by_reducer(lambda x: -(x % 3), MEAN)
    ),
    "padded_out": lambda w: experimental.pad_to_cardinality(4)(pictures().take(2)),
    # Sparse and ragged elements.
    "sparse_slices": lambda w: Dataset.from_tensor_slices(sparse_matrix()).batch(2),
    "sparse_batch": lambda w: vectors().sparse_batch(4, [7]),
    "ragged_batch": lambda w: vectors().ragged_batch(4),
}  # fmt: skip
