"""Distributions with parameters, shuffles, and generators that live in variables."""

import numpy as np
from harness import (
    FLOATS,
    WIDTHS,
    array,
    case,
    const,
    f16,
    f32,
    f64,
    i32,
    i64,
    program,
    rand,
    u32,
    u64,
    unknown,
)

SEED = array([-3, 1 << 40], i64)
KEYED = (array([0xFEDCBA9876543210], u64), array([2**64 - 5, 7], u64), 1)
SEEDS = {"seed": 7, "seed2": -5}
PHILOX = array(1, i64)
STATE = array([-300, 5, 1234567], i64)  # Soon carries into its high half.
SHAPES = [0.01, 0.5, 1, 1.5, 300]
RATES = [0, 0.3, 9.9, 10, 45, 2000]
COUNTS, CHANCES = [[0], [1], [19], [25], [900]], [0, 0.02, 0.5, 0.7, 0.99, 1]
# Each way to sample, and its mirror image.
LEAST, MOST = [-3, -0.5, 1, -np.inf, 4, -9, -np.inf], [2, 0.7, 1.5, -2, np.inf, -8.8, 1]


@program([f16, f32, f64])
def streams_continue(g, t):
    zero, one = array(0, t), array(1, t)
    nodes = [
        g.RandomGamma([9, 2], array(SHAPES, t), **SEEDS),
        g.RandomPoissonV2([11], array(RATES, t), dtype=i32, **SEEDS),
        g.RandomShuffle(rand(10, t), **SEEDS),
        g.Multinomial(rand((3, 5), t), 7, **SEEDS),
        g.ParameterizedTruncatedNormal([2, 9], zero, one, -one, one * 2, **SEEDS),
    ]
    if t != f16:  # The reference rounds each step to half, so it rejects other samples.
        bounds = array(LEAST, t), array(MOST, t)
        nodes.append(g.ParameterizedTruncatedNormal([7, 3], zero, one, *bounds, **SEEDS))
    g.run(*nodes)
    g.run(*nodes)


@program
def old_poisson(g):
    g.old_version(24)
    g.run(g.RandomPoisson([5], array(RATES, f32), **SEEDS))


def generator(g, state):
    handle = g.VarHandleOp(dtype=state.dtype, shape=None, shared_name="state")
    g.run(g.AssignVariableOp(handle, state))
    return handle


@program
def variable_advances(g):
    state = generator(g, STATE)
    nodes = [
        getattr(g, op)(state, PHILOX, const([3, 3]), dtype=t)
        for op in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal")
        for t in FLOATS
    ]
    nodes += [g.StatefulUniformFullInt(state, PHILOX, [5], dtype=t) for t in (i32, i64, u32, u64)]
    nodes += [
        g.StatefulUniformInt(state, PHILOX, [5], array(-3, t), array(9, t)) for t in (i32, i64)
    ]
    nodes += [
        g.StatefulUniform(state, PHILOX, [0]),
        g.StatefulUniform(state, array(3, i64), [2]),
        g.StatefulRandomBinomial(state, PHILOX, [3, 5, 6], array(COUNTS, f32), array(CHANCES, f32)),
        g.RngSkip(state, PHILOX, array(-3, i64)),
        g.RngReadAndSkip(state, 1, array(2**40, u64)),
    ]
    for node in nodes:
        g.run(node, exact=True)
        g.run(g.ReadVariableOp(state, dtype=i64))


@program
def variable_names_its_algorithm(g):
    g.old_version(28)
    state = generator(g, array([1, *STATE], i64))
    g.run(g.StatefulStandardNormal(state, [7]), exact=True)
    g.run(g.ReadVariableOp(state, dtype=i64))


@program([(STATE, 2), (STATE, 9), (STATE[:2], 1), (STATE[None], 1), (STATE.astype(i32), 1)])
def bad_generator(g, state, algorithm):
    handle = generator(g, state)
    g.run(g.StatefulUniform(handle, array(algorithm, i64), [2]), fails=True)
    g.run(g.RngSkip(handle, array(algorithm, i64), PHILOX), fails=True)
    g.run(g.ReadVariableOp(handle, dtype=state.dtype))


@program
def entropy_differs(g):
    g.run(g.Equal(*(g.NonDeterministicInts([2]) for _ in range(2))))


case("NonDeterministicInts", const([2, 3]), dtype=u32, values=False)
case("NonDeterministicInts", [-1], fails=True)

for t in (f16, f32, f64):
    case("StatelessRandomGammaV2", const([40, 5]), SEED, array(SHAPES, t))
    case("StatelessRandomGammaV3", const([4, 5]), *KEYED, array(SHAPES, t))
    for out in (f16, f64, i64):
        case("StatelessRandomPoisson", const([50, 6]), SEED, array(RATES, t), dtype=out)
        binomial = array(COUNTS, t), array(CHANCES, t)
        case("StatelessRandomBinomial", const([20, 5, 6]), SEED, *binomial, dtype=out)
case("StatelessRandomGammaV2", [3000], SEED, 2.5)
case("StatelessRandomGammaV2", [4], SEED, [-1.0, 0.0, np.inf, np.nan])
case("StatelessRandomGammaV2", [0, 2], SEED, [1.0, 2.0])
case("StatelessRandomGammaV2", [3], SEED, [1.0, 2.0], fails=True)
case("StatelessRandomGammaV3", [3], *KEYED, [[1.0]], fails=True)
case("RandomGamma", const([2]), unknown(rand((3, 2), f32, 1, 2), 0), values=False)
case("RandomGamma", [-2], 1.0, fails=True)
case("StatelessRandomPoisson", [3000], SEED, 30, dtype=i32)
case("StatelessRandomPoisson", [2], SEED, -1.0, dtype=f32)
case("StatelessRandomPoisson", [2], SEED, [1.0], dtype=f32, fails=True)
case("RandomPoissonV2", [[2]], 1.0, fails=True)
case("StatelessRandomBinomial", [3000], SEED, 30.0, 0.4, dtype=i32)
case("StatelessRandomBinomial", [2], SEED, 5.0, np.nan, dtype=f32)
case("StatelessRandomBinomial", [2], SEED, rand(2), rand(3), fails=True)

TRUNCATED = "StatelessParameterizedTruncatedNormal"
for t in (f32, f64):
    bounds = array(LEAST, t), array(MOST, t)
    case(TRUNCATED, const([3, 7]), SEED, array(0, t), array(1, t), *bounds)
    case(TRUNCATED, [2, 7], SEED, rand((2, 1), t), rand(7, t, 0.5, 2), *bounds)
case(TRUNCATED, [0], SEED, 0.0, 1.0, -1.0, 1.0)
case(TRUNCATED, [2], SEED, 0.0, 0.0, -1.0, 1.0, fails=True)
case(TRUNCATED, [2], SEED, 0.0, 1.0, -np.inf, np.inf, fails=True)
case(TRUNCATED, [2], SEED, np.nan, 1.0, -1.0, 1.0, fails=True)
case(TRUNCATED, [2], SEED, rand(3), 1.0, -1.0, 1.0, fails=True)
case("ParameterizedTruncatedNormal", [2], 0.0, 1.0, 1.0, 1.0, fails=True)
case("ParameterizedTruncatedNormal", [2], rand(3), 1.0, -1.0, 1.0, fails=True)
case("ParameterizedTruncatedNormal", [2], rand((2, 1)), 1.0, -1.0, 1.0, fails=True)
case("ParameterizedTruncatedNormal", array([], i32), 0.0, 1.0, -1.0, 1.0, fails=True)


for t in WIDTHS:
    case("StatelessShuffle", rand((9, 2), t), *KEYED)
for shape in ((), (0,), (1, 4), (3, 0), (2,), (1000,)):
    case("StatelessShuffle", rand(shape), *KEYED)
    case("RandomShuffle", rand(shape), values=False)
case("StatelessShuffle", rand(3), *KEYED[:2], 9, fails=True)

for t in (i32, i64, u32, u64):
    for limit in (9, 65535, 70000, np.iinfo(t).max):
        case("RandomIndexShuffle", np.arange(10, dtype=t), [1, -2, 3], array(limit, t))
case("RandomIndexShuffle", 3, array([1, 2, 2**40], u64), 100, rounds=20)
case("RandomIndexShuffle", 0, rand((4, 3), i64), [0, 1, 50, 5000])
case("RandomIndexShuffle", unknown([1, 2]), [1, 2, 3], 5)
case("RandomIndexShuffle", 6, [1, 2, 3], 5, fails=True)
case("RandomIndexShuffle", -1, [1, 2, 3], 5, fails=True)
case("RandomIndexShuffle", 1, [1, 2], 5, fails=True)
case("RandomIndexShuffle", [1, 2], [1, 2, 3], [5, 5, 5], fails=True)
case("RandomIndexShuffle", 1, [1, 2, 3], 5, rounds=5, nonsense=True)

for t in FLOATS:
    case("StatelessMultinomial", rand((2, 6), t), const(9), SEED, output_dtype=i32)
case("StatelessMultinomial", rand((1, 5000)) * 5, 999, SEED)
case("StatelessMultinomial", [[-np.inf, 0.0, np.nan, 1.0, np.inf], [-np.inf] * 5], 9, SEED)
case("StatelessMultinomial", rand((0, 3)), 2, SEED)
case("StatelessMultinomial", rand((2, 3)), 0, SEED)
case("StatelessMultinomial", rand((2, 0)), 1, SEED, fails=True)
case("Multinomial", rand(3), 1, fails=True)
case("Multinomial", rand((2, 3)), -1, fails=True)
