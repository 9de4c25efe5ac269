"""Seeded random numbers, which must equal the reference's."""

import numpy as np
from harness import FLOATS, array, case, const, i32, i64, program, u32, u64, unknown

LENGTHS = [0, 1, 3, 31, 33, 64, 65, 70001]
SEED = array([-3, 1 << 40], i64)
KEY = array([0xFEDCBA9876543210], u64)
COUNTER = array([2**64 - 5, 7], u64)  # Soon carries into its high half.


@program(
    [(op, t) for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal") for t in FLOATS]
)
def stream_continues(g, op, t):
    shape = g.input(array([2, 3], i32))
    drawn = getattr(g, op)(shape, dtype=t, seed=87654321, seed2=-5)
    for n in LENGTHS:
        g.run(drawn, feeds={shape: array([1, n], i32)}, exact=True)
    g.run(drawn, g.Identity(drawn), exact=True)  # Another plan shares the stream.


@program([i32, i64])
def integer_stream(g, t):
    for least, bound in ((-3, 10), (np.iinfo(t).min, np.iinfo(t).max), (5, 6)):
        drawn = g.RandomUniformInt([67], array(least, t), array(bound, t), seed2=1)
        g.run(drawn)
        g.run(drawn)


@program
def unseeded_nodes_differ(g):
    a, b = (g.RandomUniformInt([1], array(0, i64), array(2**62, i64)) for _ in range(2))
    g.run(g.Equal(a, b))


case("RandomUniform", array([2, 3], i64), dtype=FLOATS[0], values=False, feed="all")
case("RandomUniform", [-2], dtype=FLOATS[0], fails=True)
case("RandomUniform", [[2]], dtype=FLOATS[0], fails=True)
case("RandomUniformInt", [0], 1, 1)
case("RandomUniformInt", [2], 1, 1, fails=True)
case("RandomUniformInt", [2], [0], 5, fails=True)

for op in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
    for t in FLOATS:
        case(op, const([5, 27]), SEED, dtype=t, exact=True)
        case(op + "V2", const([5, 27]), KEY, COUNTER, 1, dtype=t, exact=True)
    case(op, array([], i64), [-1, 2], exact=True)
    case(op, [2], [1, 2, 3], fails=True)
for t in (i32, i64):
    case("StatelessRandomUniformInt", [99], SEED, array(-9, t), array(1000, t))
for t in (i32, i64, u32, u64):
    most = array(np.iinfo(t).max, t)
    case("StatelessRandomUniformIntV2", [99], KEY, COUNTER, 3, array(9, t), most)
    case("StatelessRandomUniformFullInt", [99], SEED, dtype=t)
    case("StatelessRandomUniformFullIntV2", [99], KEY, COUNTER, 1, dtype=t)
case("StatelessRandomUniformInt", [2], SEED, 3, 2, fails=True)
case("StatelessRandomUniformV2", [2], KEY, array([1, 2, 3], u64), 1, exact=True)
case("StatelessRandomUniformV2", [2], KEY, COUNTER, 2, fails=True)
case("StatelessRandomUniformV2", [2], KEY, COUNTER, 9, fails=True)
case("StatelessRandomUniformV2", [2], KEY, KEY, 1, nonsense=True)
case("StatelessRandomUniformV2", [2], COUNTER, COUNTER, 1, fails=True)

case("StatelessRandomGetAlg")
for op in ("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg"):
    case(op, SEED)
    case(op, unknown([-1, 0]))
    case(op, [1], fails=True)
