"""What the planner fuses into attention, and near misses."""

from itertools import product

import numpy as np
from harness import array, boolean, const, f32, program, rand, unknown

HEADS_FIRST = [0, 2, 1, 3]


def scalar(value):
    return const(array(value, f32))


def keras_3(g, q, k, v, mask):
    scores = g.Mul(g.Einsum((q, k), equation="BTNH,BSNH->BNTS"), scalar(0.3))
    keeps = g.LogicalAnd(g.Fill(g.Shape(scores), const(True)), mask)
    weights = g.Softmax(g.SelectV2(keeps, scores, scalar(-2e38)))
    return g.Einsum((weights, v), equation="BNTS,BSNH->BTNH")


def keras_3_causal(g, q, k, v, _mask):
    scores = g.Mul(g.Einsum((q, k), equation="BTNH,BSNH->BNTS"), scalar(0.3))
    sizes = g.Slice(g.Shape(scores), const([2]), const([2]))
    keeps = g.MatrixBandPart(g.Fill(sizes, const(True)), const(-1), const(0))
    weights = g.Softmax(g.SelectV2(keeps, scores, scalar(-2e38)))
    return g.Einsum((weights, v), equation="BNTS,BSNH->BTNH")


def keras_3_with_dropout(g, q, k, v, mask):
    k, v = (g.Transpose(x, const(HEADS_FIRST)) for x in (k, v))
    scores = g.BatchMatMulV2(k, g.Transpose(g.Mul(q, scalar(0.3)), const([0, 2, 3, 1])))
    scores = g.SelectV2(mask, g.Transpose(scores, const([0, 1, 3, 2])), scalar(-1e9))
    weights = g.SelectV2(mask, g.Softmax(scores), scalar(0))
    return g.Transpose(g.BatchMatMulV2(weights, v), const(HEADS_FIRST))


def penalty(g, mask):
    return g.Mul(g.Sub(scalar(1), g.Cast(mask, DstT=f32)), scalar(-1e9))


def keras_2(g, q, k, v, mask):
    scores = g.Einsum((k, g.Mul(q, scalar(0.3))), equation="aecd,abcd->acbe")
    return g.Einsum((v, g.Softmax(g.AddV2(scores, penalty(g, mask)))), equation="aecd,acbe->abcd")


def by_transposes(g, q, k, v, mask):
    q, k, v = (g.Transpose(x, const(HEADS_FIRST)) for x in (q, k, v))
    scores = g.Mul(scalar(0.3), g.BatchMatMul(q, k, adj_y=True))
    weights = g.Softmax(g.Add(penalty(g, mask), scores))
    return g.Transpose(g.BatchMatMul(weights, v), const(HEADS_FIRST))


def with_the_key_turned(g, q, k, v, mask):
    k = g.Neg(g.Transpose(k, const([0, 2, 3, 1])))
    scores = g.RealDiv(g.BatchMatMulV2(g.Transpose(q, const(HEADS_FIRST)), k), scalar(3))
    weights = g.Mul(g.Softmax(scores), g.Cast(mask, DstT=f32))
    y = g.BatchMatMulV2(weights, g.Transpose(v, const([0, 2, 3, 1])), adj_y=True)
    return g.Transpose(y, const([2, 0, 1, 3]))


def over_the_queries(g, q, k, v, _mask):
    weights = g.Softmax(g.Einsum((q, k), equation="BTNH,BSNH->BNST"))
    return g.Einsum((weights, v), equation="BNST,BSNH->BTNH")


FORMS = {
    form.__name__: form
    for form in [
        keras_3,
        keras_3_causal,
        keras_3_with_dropout,
        keras_2,
        by_transposes,
        with_the_key_turned,
        over_the_queries,
    ]
}


def operands(batch, heads, queries, keys, depth, value_depth, mask_shape):
    spread = np.float32(max(depth, 1) ** -0.25)
    return [
        rand((batch, queries, heads, depth)) * spread,
        rand((batch, keys, heads, depth)) * spread,
        rand((batch, keys, heads, value_depth)),
        rand(mask_shape) > -1,
    ]


SHAPES = [
    (2, 3, 5, 7, 4, 6, (2, 1, 5, 7)),
    (1, 1, 130, 41, 19, 24, (41,)),
    (1, 2, 50, 64, 32, 16, (1, 2, 50, 1)),
    (3, 1, 4, 1, 1, 1, ()),
    (2, 2, 1, 9, 8, 8, (2, 1, 1, 9)),
    (0, 2, 5, 7, 4, 4, (7,)),
]


@program(list(product(FORMS, range(len(SHAPES)))))
def each_form(g, form, shape):
    g.run(FORMS[form](g, *map(g.input, operands(*SHAPES[shape]))))


@program(["keras_3", "keras_2", "by_transposes"])
def mistakes_are_still_errors(g, form):
    q, k, v, mask = inputs = [g.input(unknown(x)) for x in operands(*SHAPES[0])]
    y = FORMS[form](g, *inputs)
    g.run(y, feeds={q: rand((2, 5, 3, 5))}, fails=True)
    g.run(y, feeds={k: rand((2, 7, 2, 4))}, fails=True)
    g.run(y, feeds={v: rand((2, 8, 3, 6))}, fails=True)
    g.run(y, feeds={q: rand((5, 3, 4))}, fails=True)
    g.run(y, feeds={mask: array([True] * 6, boolean)}, fails=True)
    g.run(y)


@program([((6, 4), (9, 4)), ((2, 6, 4), (2, 9, 4)), ((2, 6, 4), (9, 4)), ((2, 1, 2, 6, 4),) * 2])
def without_heads(g, query, memory):
    x = g.input(rand(memory))
    weights = g.Softmax(g.BatchMatMulV2(rand(query), x, adj_y=True))
    g.run(g.BatchMatMulV2(weights, x))
    g.run(g.BatchMatMulV2(g.Softmax(g.BatchMatMulV2(x, x, adj_y=True)), x))
    g.run(g.BatchMatMulV2(weights, x), weights)


@program
def a_bias_may_widen_the_scores(g):
    x = g.input(rand((1, 6, 4)))
    scores = g.AddV2(g.BatchMatMulV2(x, x, adj_y=True), rand((3, 1, 6)))
    g.run(g.BatchMatMulV2(g.Softmax(scores), x))


@program
def a_masked_key_may_be_infinite(g):
    q, k, v, mask = operands(1, 2, 6, 9, 4, 4, (9,))
    mask[3], k[0, 3] = False, np.inf
    q[0, 1, 0, 0] = np.nan
    g.run(keras_3(g, q, k, v, mask))
