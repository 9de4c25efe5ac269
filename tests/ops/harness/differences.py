"""Central differences of a weighted sum of outputs: what a gradient must agree with."""

from typing import NamedTuple

import numpy as np

from . import data

SAMPLES = 24  # Elements of each input that are varied.
SINGLE, DOUBLE = (2**-8, 1e-2), (2**-18, 1e-6)  # The step and the relative tolerance.


class Slope(NamedTuple):
    position: int
    direction: complex  # 1, or 1j for an imaginary part.
    value: float
    bend: float  # How far the one-sided differences lie apart; large at a kink.
    tolerance: float


def upstream_weights(outputs):
    """The gradients that flow into these outputs, alike in every process."""
    rng = np.random.default_rng(0)

    def draw(shape):
        return rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)

    return [
        np.asarray(
            draw(y.shape) + 1j * draw(y.shape) if y.dtype in data.COMPLEXES else draw(y.shape)
        ).astype(y.dtype)
        for y in outputs
    ]


def sample_slopes(evaluate, x, outputs):
    """Slopes along some elements of x; evaluate(x) gives the outputs. None in half precision."""
    dtypes = {values.dtype for values in (x, *outputs)}
    if dtypes & {data.f16, data.bf16}:
        return []
    step, tolerance = SINGLE if dtypes & {data.f32, data.c64} else DOUBLE
    weights = upstream_weights(outputs)

    def one_sided(position, direction, distance):
        moved = x.copy()
        moved.flat[position] += direction * distance
        changes = zip(weights, evaluate(moved), outputs, strict=True)
        rise = sum(np.vdot(w, data.widen(new) - data.widen(old)).real for w, new, old in changes)
        return rise / ((moved.flat[position] - x.flat[position]) / direction).real

    slopes = []
    for position in np.random.default_rng(0).permutation(x.size)[:SAMPLES]:
        for direction in (1, 1j) if x.dtype in data.COMPLEXES else (1,):
            up, down = (one_sided(position, direction, distance) for distance in (step, -step))
            if np.isfinite(up + down):
                slope = Slope(position, direction, (up + down) / 2, abs(up - down), tolerance)
                slopes.append(slope)
    return slopes


def disagreement(gradient, slopes):
    """Where the gradient contradicts the slopes, if it does."""
    scale = max([0.1, *(abs(slope.value) / 10 for slope in slopes if slope.bend < 1)])
    for slope in slopes:
        claimed = (gradient.flat[slope.position] / slope.direction).real
        allowed = slope.tolerance * (abs(slope.value) + scale) + slope.bend
        if not abs(claimed - slope.value) <= allowed:
            return f"element {slope.position} is {claimed:.7g}, differences give {slope.value:.7g}"
    return None
