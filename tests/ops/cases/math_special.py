"""Special functions, sparse and ragged bin counts, and nearest neighbours."""

import numpy as np
from harness import array, case, const, f16, f32, f64, i32, i64, program, rand, unknown

BESSELS = [f"Bessel{kind}{order}" for kind in "IJKY" for order in "01"]
BESSELS += [f"Bessel{kind}{order}e" for kind in "IK" for order in "01"]

for op in (*BESSELS, "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence"):
    case(op, rand(99, f32, 0, 9))
    case(op, np.geomspace(2**-9, 9 if "Fresnel" in op else 40, 999).astype(f32))
    case(op, array([-3, -0.7, np.nan], f32))
    case(op, 0.0, values=op != "BesselY1")  # The reference has that pole only for doubles.
    for high in (0.1, 3, 50):
        case(op, rand(200, f64, 0, high))
    case(op, np.geomspace(1e-30, 600, 99))
    case(op, rand(20, f64, -9, 0))
    case(op, array([0, 0.5, 1, 2, 20, 40, np.nan], f64))
    case(op, array([np.inf], f64))
    case(op, rand(0))
    case(op, rand((), f64, 1, 2))
    case(op, rand(9, f64, 0.1, 6), grad=True)
for op in BESSELS:
    case(op, rand(20, f16, 0.5, 4))
for op in ("BesselI0e", "BesselI1", "BesselI1e", "BesselJ1", "Dawsn", "FresnelSin"):
    case(op, array([-1.5, 0], f32), grad=True)
case("Spence", array([1], f64), grad=True)
case("Digamma", rand(9, f64, 0.1, 20), grad=True)

EDGES = array([-1, 0, 0.5, 1, 3, np.nan], f64)
for op in ("Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad"):
    case(op, rand((9, 1), f32, 0.1, 5), rand(11, f32, 0, 9))
    for high in (0.01, 3, 30):
        case(op, rand(200, f64, 0, high), rand(200, f64, 0, high))
    case(op, rand(50, f64, 280, 320), rand(50, f64, 250, 350))
    case(op, array([1, 2, 7], f64)[:, None], rand(9, f64, 0, 20))
    case(op, EDGES[:, None], EDGES)
    case(op, rand(2), rand(3), fails=True)
for op in ("Igamma", "Igammac"):
    case(op, array(2, f64), array(np.inf, f64))
    case(op, rand((3, 1), f64, 0.2, 6), rand(4, f64, 0.2, 9), grad=True)


@program(["Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad"])
def huge_shapes_join_smoothly(g, op):
    """The method changes at a million. The reference's series stop too soon to compare with."""
    x = array(1e6 + np.array([-3000, -500, -50, 10, 50, 500, 3000]), f64)
    below, above = (getattr(g, op)(array(a, f64), x) for a in (1e6, np.nextafter(1e6, 2e6)))
    g.run(g.Less(g.Abs(g.Sub(below, above)), array(1e-9, f64)))


for t in (f32, f64):
    case("Zeta", rand((9, 1), t, 1.1, 12), rand(11, t, 0.2, 30))
    case("Polygamma", np.arange(6, dtype=t)[:, None], rand(11, t, 0.2, 30))
    case("Betainc", rand(99, t, 0.1, 5), rand(99, t, 0.1, 5), rand(99, t, 0, 1))
case("Zeta", rand(30, f64, 20, 200), rand(30, f64, 0.95, 1.1))
case("Zeta", array([0.5, 1, 2, 2.5, 3], f64)[:, None], array([-7.3, -2, -0.25, 0, 1e9], f64))
case("Zeta", rand((2, 1), f64, 1.5, 4), rand(3, f64, 0.5, 3), grad=[1])
case("Polygamma", array([-1, 0, 0.5, 1, 2], f64)[:, None], array([-3.4, -1, 0, np.nan], f64))
case("Polygamma", array([[0], [2]], f64), rand(3, f64, 0.5, 3), grad=[1])
case("Betainc", rand(99, f64, 0, 300), rand(99, f64, 0, 300), rand(99, f64, 0, 1))
case("Betainc", *(np.ascontiguousarray(x) for x in np.meshgrid(EDGES[:5], EDGES[:5], EDGES)))
case("Betainc", 2.0, 3.0, rand((2, 3), f32, 0, 1), feed="all")
case("Betainc", unknown(rand((2, 3), f32, 1, 2), 0), 3.0, 0.5)
case("Betainc", 2.0, 3.0, 0.25)
case("Betainc", rand(5, f64, 1, 3), array(0.7, f64), rand(5, f64, 0.1, 0.9), grad=[2])
case("Betainc", rand(1), rand(3), rand(3), fails=True)

INDICES = array([[0, 0], [0, 2], [2, 1], [2, 3], [2, 4]], i64)
SPLITS, DENSE = array([0, 2, 2, 5], i64), array([3, 5], i64)
for t, index in ((f32, i32), (f64, i64), (i32, i64), (i64, i32)):
    values, size = array([1, 1, 9, 0, 3], index), array(4, index)
    for weights, binary in ((rand(5, t), False), (rand(0, t), False), (rand(0, t), True)):
        case("SparseBincount", INDICES, values, DENSE, size, weights, binary_output=binary)
        case("RaggedBincount", SPLITS, values, size, weights, binary_output=binary)
VALUES, ONES = array([1, 1, 9, 0, 3], i32), rand(0)
case("SparseBincount", INDICES, VALUES, const(DENSE), const(4), ONES)
case("SparseBincount", INDICES[:, 1:], VALUES, const(DENSE[1:]), const(4), ONES)
case("SparseBincount", INDICES[:0], VALUES[:0], DENSE, 0, ONES)
case("SparseBincount", INDICES + 1, VALUES, DENSE, 4, ONES, fails=True)
case("SparseBincount", INDICES[1:], VALUES, DENSE, 4, ONES, fails=True)
case("SparseBincount", INDICES, VALUES, DENSE, -4, ONES, fails=True)
case("SparseBincount", INDICES, -VALUES, DENSE, 4, ONES, nonsense=True)
case("SparseBincount", INDICES, VALUES, DENSE, 4, rand(2), nonsense=True)
case("RaggedBincount", SPLITS[:1], VALUES[:0], 4, ONES)
case("RaggedBincount", SPLITS[:0], VALUES, 4, ONES, fails=True)
case("RaggedBincount", SPLITS[1:], VALUES, 4, ONES, fails=True)
case("RaggedBincount", SPLITS[:3], VALUES, 4, ONES, fails=True)
case("RaggedBincount", SPLITS, -VALUES, 4, ONES, fails=True)
case("RaggedBincount", array([0, 7, 5], i64), VALUES, 4, ONES, nonsense=True)

for points, centers, depth, k in ((70, 9, 5, 1), (33, 40, 19, 7), (5, 3, 2, 9)):
    case("NearestNeighbors", rand((points, depth)), rand((centers, depth)), array(k, i64))
case("NearestNeighbors", rand((2, 3)), rand((4, 3)), array(0, i64))
case("NearestNeighbors", rand((2, 3)), np.ones((4, 3), f32), array(2, i64))
case("NearestNeighbors", rand((2, 3)), rand((4, 2)), array(1, i64), fails=True)
case("NearestNeighbors", rand(3), rand((4, 3)), array(1, i64), fails=True)
case("NearestNeighbors", rand((2, 3)), rand((4, 3)), array(-1, i64), fails=True)

for t in (f32, f64):
    case("SobolSample", 5, 70, 0, dtype=t, exact=True, feed="all")
    case("SobolSample", 3667, 3, 123456789, dtype=t, exact=True)
for arguments in ((0, 1, 0), (1, 0, 0), (1, 1, -1), (30000, 1, 0), (1, 9, 2**31 - 5)):
    case("SobolSample", *arguments, fails=True)


@program
def sobol_takes_scalars(g):
    g.SobolSample([1], 1, 0, fails=True)
