"""Recurrent cells over sequences, and connectionist temporal classification."""

import numpy as np
from harness import array, case, f16, f32, f64, i32, i64, program, rand


def lstm_inputs(steps, batch, features, cells, t=f32):
    shapes = [
        (steps, batch, features),
        (batch, cells),
        (batch, cells),
        (features + cells, 4 * cells),
        cells,
        cells,
        cells,
        4 * cells,
    ]
    return [rand(shape, t, -0.5, 0.5) for shape in shapes]


for op, backprop in (("BlockLSTM", "BlockLSTMGrad"), ("BlockLSTMV2", "BlockLSTMGradV2")):
    for peephole in (False, True):
        case(
            op,
            array(4, i64),
            *lstm_inputs(4, 3, 5, 7),
            use_peephole=peephole,
            cell_clip=0.3,
            feed="all",
        )
        case(
            op,
            array(2, i64),
            *lstm_inputs(3, 2, 3, 2),
            use_peephole=peephole,
            values=[1, 6],
            grad=True,
            grad_of=[1, 6],
        )
        for steps in (1, 3, 4):
            history = [rand((4, 3, 7), f32, 0, 1) for _ in range(9)]
            case(
                backprop,
                array(steps, i64),
                *lstm_inputs(4, 3, 5, 7),
                *history,
                use_peephole=peephole,
            )
    case(op, array(9, i64), *lstm_inputs(9, 20, 33, 40))
    case(op, array(2, i64), *lstm_inputs(2, 2, 3, 2, f16))
    case(op, array(0, i64), *lstm_inputs(2, 2, 3, 2), values=[1, 6])
    case(op, array([2], i64), *lstm_inputs(2, 2, 3, 2), fails=True)
    case(op, array(3, i64), *lstm_inputs(2, 2, 3, 2), nonsense=True)
    for position, shape in enumerate([(2, 3), (3, 2), (2, 3), (4, 8), (2, 1), (2, 1), (2, 1), 12]):
        inputs = lstm_inputs(2, 2, 3, 2)
        inputs[position] = rand(shape)
        case(op, array(2, i64), *inputs, fails=True)
    case(
        backprop,
        array(2, i64),
        *lstm_inputs(2, 2, 3, 2),
        *[rand((1, 2, 2))] * 9,
        use_peephole=False,
        nonsense=True,
    )
case("BlockLSTM", array(2, i64), *lstm_inputs(2, 2, 3, 2), forget_bias=-0.5, cell_clip=-1.0)


def gru_inputs(batch, features, cells):
    shapes = [
        (batch, features),
        (batch, cells),
        (features + cells, 2 * cells),
        (features + cells, cells),
        2 * cells,
        cells,
    ]
    return [rand(shape, f32, -0.5, 0.5) for shape in shapes]


for sizes in ((1, 1, 1), (3, 5, 7), (20, 33, 70)):
    case("GRUBlockCell", *gru_inputs(*sizes), feed="all")
for position, shape in enumerate([3, (3, 2), (4, 4), (5, 3), 3, (2, 1)]):
    inputs = gru_inputs(2, 3, 2)
    inputs[position] = rand(shape)
    case("GRUBlockCell", *inputs, fails=True)


def labels(*rows):
    indices = [[i, j] for i, row in enumerate(rows) for j in range(len(row))]
    return array(indices, i64).reshape(-1, 2), array([label for row in rows for label in row], i32)


LABELS = labels([0, 1, 1, 2], [3], [2, 2, 2], [1, 0, 4, 7])
for merges in (False, True):
    for collapses in (False, True):
        how = {"ctc_merge_repeated": merges, "preprocess_collapse_repeated": collapses}
        case("CTCLoss", rand((7, 4, 5)), *LABELS, [7, 1, 4, 6], **how)
        case("CTCLoss", rand((6, 4, 5), f32, -1, 1), *LABELS, [6, 2, 5, 4], grad=[0], **how)
case(
    "CTCLoss",
    rand((7, 4, 5)),
    *LABELS,
    [3, 0, 7, 7],
    ignore_longer_outputs_than_inputs=True,
    feed="all",
)
case("CTCLoss", rand((7, 4, 5)), *LABELS, [3, 1, 7, 7], fails=True)
for lengths in ([7, 7, 7], [8, 7, 7, 7], [7, -1, 7, 7], [[7, 7, 7, 7]]):
    case("CTCLoss", rand((7, 4, 5)), *LABELS, lengths, fails=True)
for bad in (
    labels([0], []),
    labels([4, 0], [1]),
    labels([-1], [1]),
    labels([0], [1], [2]),
    (array([[1, 0], [0, 0]], i64), [0, 1]),
    (array([[0, 0], [1, 0]], i64), [0]),
):
    case("CTCLoss", rand((3, 2, 5)), *bad, [3, 3], fails=True)
case("CTCLoss", rand((0, 1, 5)), *labels([0]), [0], fails=True)


@program
def ctc_in_doubles(g):
    """TensorFlow adds its logarithms in floats, whatever the dtype."""
    loss = g.CTCLoss(rand((7, 4, 5), f64), *LABELS, [7, 1, 5, 6])
    paths = g.CTCBeamSearchDecoder(rand((9, 3, 5), f64), [9, 4, 7], beam_width=4, top_paths=1)
    g.run(paths[0], paths[1], *(g.Cast(y, DstT=f32) for y in (loss[0], loss[1], paths[3])))


for merges in (False, True):
    for t in (f32, f64):
        case(
            "CTCGreedyDecoder",
            rand((20, 4, 3), t),
            [20, 0, 7, 1],
            merge_repeated=merges,
            feed="all",
        )
    for blank in (0, -2):
        case(
            "CTCGreedyDecoder",
            rand((20, 2, 3), i32, 0, 2).astype(f32),
            [20, 9],
            merge_repeated=merges,
            blank_index=blank,
        )
    for width, paths in ((1, 1), (3, 2), (10, 3), (100, 3)):
        for classes in (3, 12):
            case(
                "CTCBeamSearchDecoder",
                rand((25, 6, classes), f32, -3, 3),
                [25, 1, 7, 2, 19, 25],
                beam_width=width,
                top_paths=paths,
                merge_repeated=merges,
            )
case("CTCGreedyDecoder", rand((3, 2, 3)), [3, 3], blank_index=3, fails=True)
case(
    "CTCBeamSearchDecoder",
    np.where(rand((9, 2, 4)) > 1.2, -np.inf, rand((9, 2, 4))).astype(f32),
    [9, 0],
    beam_width=5,
    top_paths=1,
    feed="all",
)
case("CTCBeamSearchDecoder", rand((3, 2, 3)), [3, 3], beam_width=2, top_paths=3, fails=True)
case("CTCBeamSearchDecoder", rand((3, 2, 3)), [3, 0], beam_width=2, top_paths=2, fails=True)
for op, how in (
    ("CTCGreedyDecoder", {}),
    ("CTCBeamSearchDecoder", {"beam_width": 2, "top_paths": 1}),
):
    case(op, rand((3, 0, 3)), rand(0, i32), fails=True, **how)
    for shape, lengths in (
        ((3, 2), [3, 3]),
        ((0, 2, 3), [0, 0]),
        ((3, 2, 3), [3]),
        ((3, 2, 3), [3, 4]),
    ):
        case(op, rand(shape), lengths, fails=True, **how)
