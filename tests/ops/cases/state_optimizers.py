"""Steps of the optimizers: dense and sparse, on handles and on refs."""

from typing import NamedTuple

import numpy as np
from harness import (
    COMPLEXES, FLOATS, SIZES, array, f16, f32, f64, i32, i64, program, rand, unknown,
)  # fmt: skip
from harness.variables import KINDS, assign, declare, either, initialized, read

RATE, BETA1, BETA2, EPSILON, L1, L2 = 0.125, 0.75, 0.875, 0.0625, 0.5, 0.25


class Optimizer(NamedTuple):
    slots: int
    before: list  # The scalars before the gradient.
    after: tuple = ()
    flag: str = ""
    dtypes: list = FLOATS
    has_sparse: bool = True
    kinds: list = KINDS


ANY, WIDE = FLOATS + COMPLEXES, [f32, f64]
ADAM = [BETA1, BETA2, RATE, BETA1, BETA2, EPSILON]
OPTIMIZERS = {
    "GradientDescent": Optimizer(0, [RATE], dtypes=ANY, has_sparse=False),
    "Momentum": Optimizer(1, [RATE], [BETA1], "use_nesterov", ANY),
    "KerasMomentum": Optimizer(1, [RATE], [BETA1], "use_nesterov", ANY, kinds=["handle"]),
    "Adagrad": Optimizer(1, [RATE], [], "update_slots", ANY),
    "AdagradV2": Optimizer(1, [RATE, EPSILON], [], "update_slots", ANY),
    "Adadelta": Optimizer(2, [RATE, BETA1, EPSILON], dtypes=ANY),
    "RMSProp": Optimizer(2, [RATE, BETA1, BETA2, EPSILON], dtypes=ANY),
    "CenteredRMSProp": Optimizer(3, [RATE, BETA1, BETA2, 8], dtypes=ANY),
    "Adam": Optimizer(2, ADAM, [], "use_nesterov", ANY, has_sparse=False),
    "AdamWithAmsgrad": Optimizer(3, ADAM, has_sparse=False, kinds=["handle"]),
    "AdaMax": Optimizer(2, [BETA1, RATE, BETA1, BETA2, EPSILON], has_sparse=False),
    "AddSign": Optimizer(1, [RATE, 1.5, 0.5, 0.25], has_sparse=False),
    "PowerSign": Optimizer(1, [RATE, 1.5, 0.5, 0.25], has_sparse=False),
    "ProximalGradientDescent": Optimizer(0, [RATE, 12, L2], dtypes=WIDE),
    "ProximalAdagrad": Optimizer(1, [RATE, 16, L2], dtypes=WIDE),
    "AdagradDA": Optimizer(2, [], [RATE, L1, L2, array(3, i64)], dtypes=WIDE),
    "Ftrl": Optimizer(2, [], [2, L1, L2, -0.5], "multiply_linear_by_lr"),
    "FtrlV2": Optimizer(2, [], [2, L1, L2, EPSILON, -0.5], "multiply_linear_by_lr"),
}
SPARSE = [name for name, method in OPTIMIZERS.items() if method.has_sparse]


class Trainee:
    """A variable with an optimizer's slots."""

    def __init__(self, g, name, kind="handle", t=f32, shape=(4, 3)):
        self.g, self.name, self.kind, self.t = g, name, kind, t
        self.method = OPTIMIZERS[name]
        self.variables = [
            initialized(g, kind, rand(shape, t, 1, 2), f"v{i}")
            for i in range(1 + self.method.slots)
        ]

    def step(self, gradient, indices=None, replaced=None, **attrs):
        """`replaced` gives other values for some of the scalars, by position."""
        scalars = [*self.method.before, *self.method.after]
        scalars = [(replaced or {}).get(i, value) for i, value in enumerate(scalars)]
        scalars = [array(x, self.t) if isinstance(x, int | float) else x for x in scalars]
        at = len(self.method.before)
        scalars[at:at] = [gradient] if indices is None else [gradient, indices]
        op = ("Apply" if indices is None else "SparseApply") + self.name
        return either(self.g, self.kind, op)(*self.variables, *scalars, **attrs)

    def check(self, *step, **attrs):
        self.g.run(self.step(*step, **attrs))
        self.g.run(*(read(self.g, self.kind, each, self.t) for each in self.variables))

    def check_flags(self, *step):
        for attrs in [{self.method.flag: v} for v in (False, True)] if self.method.flag else [{}]:
            self.check(*step, **attrs)


def forms(names):
    """Every dtype on handles, and float on refs."""
    return [
        (name, kind, t)
        for name in names
        for kind in OPTIMIZERS[name].kinds
        for t in (OPTIMIZERS[name].dtypes if kind == "handle" else [f32])
    ]


@program(forms(OPTIMIZERS))
def dense_steps(g, name, kind, t):
    Trainee(g, name, kind, t, 37).check_flags(rand(37, t))


@program(forms(SPARSE))
def sparse_steps(g, name, kind, t):
    indices = array([3, 0, 3], i32 if kind == "ref" else i64)
    Trainee(g, name, kind, t, (5, 3, 6)).check_flags(rand((3, 3, 6), t), indices)


@program(SPARSE)
def sparse_steps_on_a_vector(g, name):
    trainee = Trainee(g, name, shape=6)
    trainee.check_flags(rand(4), [5, 0, 2, 5])
    trainee.check(rand(0), array([], i32))


@program([("Adam", t, n) for t in (f32, f16) for n in (0, 513, SIZES[-1])] + [("Ftrl", f32, ())])
def sizes(g, name, t, shape):
    Trainee(g, name, t=t, shape=shape).check(rand(shape, t))


@program
def many_rows_with_repeats(g):
    Trainee(g, "Momentum", shape=(50, 70)).check(rand((1000, 70)), rand(1000, i32, 0, 50))


@program([(0, 1), (0, 2), (1, 2)])
def adam_takes_one_variable_twice(g, first, second):
    trainee = Trainee(g, "Adam", shape=37)
    trainee.variables[second] = trainee.variables[first]
    trainee.check(rand(37))


WIDE_LAYER = (259, 270)  # So large that its gradient reaches the optimizer as two factors.


def layer_gradient(g, batch, kept=1, flip_a=True, flip_b=False):
    """Sixteenths, whose products add up exactly in any order. `kept` masks the first factor."""
    a, b = (rand((batch, width), i32, -4, 5).astype(f32) / 16 for width in WIDE_LAYER)
    a = (a * kept).astype(f32)
    return g.MatMul(
        a if flip_a else a.T, b.T if flip_b else b, transpose_a=flip_a, transpose_b=flip_b
    )


@program([(name, "handle") for name in OPTIMIZERS] + [("Adam", "ref")])
def steps_by_a_product(g, name, kind):
    Trainee(g, name, kind, shape=WIDE_LAYER).check(layer_gradient(g, 5))


@program([(batch, a, b) for batch in (0, 1, 300) for a in (False, True) for b in (False, True)])
def steps_by_other_products(g, batch, flip_a, flip_b):
    Trainee(g, "Momentum", shape=WIDE_LAYER).check(layer_gradient(g, batch, 1, flip_a, flip_b))


@program
def steps_by_products_with_zeros(g):
    trainee = Trainee(g, "Adam", shape=WIDE_LAYER)
    trainee.check(layer_gradient(g, 100, np.arange(WIDE_LAYER[0]) % 3 == 1))
    trainee.check(layer_gradient(g, 100, rand((100, WIDE_LAYER[0])) > 1))


@program
def a_product_may_read_the_variable_that_it_updates(g):
    trainee = Trainee(g, "GradientDescent", shape=WIDE_LAYER)
    rows = g.Slice(read(g, "handle", trainee.variables[0], f32), [0, 0], [3, -1])
    trainee.check(g.MatMul(rand((3, WIDE_LAYER[0])), rows, transpose_a=True))


@program
def a_product_that_does_not_fit_changes_nothing(g):
    trainee = Trainee(g, "Momentum", shape=WIDE_LAYER)
    wrong = g.MatMul(unknown(rand((270, 2))), unknown(rand((2, 259))))
    g.run(trainee.step(wrong), fails=True)
    wrong = g.MatMul(unknown(rand((259, 2))), unknown(rand((3, 270))))
    g.run(trainee.step(wrong), fails=True)
    trainee.check(layer_gradient(g, 2))


OTHER_COEFFICIENTS = [
    ("ProximalGradientDescent", {1: 0}), ("ProximalGradientDescent", {1: -1}),
    ("ProximalGradientDescent", {2: -1}), ("ProximalAdagrad", {1: 0, 2: 0}),
    ("AdagradDA", {1: 0}), ("AdagradDA", {1: -1}), ("Ftrl", {3: -0.75}), ("Ftrl", {3: 0}),
    ("Ftrl", {1: 0, 2: 0}), ("FtrlV2", {4: -0.25}),
]  # fmt: skip


@program(OTHER_COEFFICIENTS)
def other_coefficients(g, name, replaced):
    trainee = Trainee(g, name, t=f64)
    trainee.check_flags(rand((4, 3), f64), None, replaced)
    trainee.check_flags(rand((2, 3), f64), [2, 1], replaced)


@program(["Ftrl", "FtrlV2"])
def a_rate_that_only_multiplies_may_be_zero(g, name):
    Trainee(g, name).check(rand((4, 3)), None, {0: 0}, multiply_linear_by_lr=True)


@program(["GradientDescent", "Adam", "Adadelta", "AddSign", "PowerSign", "AdaMax", "Ftrl"])
def zeros_and_infinities(g, name):
    Trainee(g, name, shape=4).check(array([0, np.inf, -np.inf, np.nan], f32))


BAD_COEFFICIENTS = [
    ("ProximalAdagrad", [{0: 0}, {1: -1}, {2: -1}]),
    ("Ftrl", [{0: 0}, {0: np.nan}, {1: -1}, {2: -1}, {3: 1}]),
    ("FtrlV2", [{0: -1}, {1: -1}, {2: -1}, {3: -1}, {4: 1}]),
]


@program(BAD_COEFFICIENTS)
def coefficients_out_of_range(g, name, replacements):
    trainee = Trainee(g, name)
    for replaced in replacements:
        if name == "ProximalAdagrad":
            g.run(trainee.step(rand((4, 3)), None, replaced), fails=True)
        g.run(trainee.step(rand((1, 3)), [0], replaced), fails=True)
    trainee.check(rand((4, 3)))


@program([{0: -1}, {1: -1}, {2: -0.125}, {3: -1}, {4: 1}])
def dense_ftrl_takes_any_coefficients(g, replaced):
    Trainee(g, "FtrlV2", t=f64).check(rand((4, 3), f64), None, replaced)


@program([form for form in forms(OPTIMIZERS) if form[2] == f32])
def dense_shapes_are_checked(g, name, kind, t):
    trainee = Trainee(g, name, kind, t)
    g.run(trainee.step(unknown(rand((3, 4)))), fails=True)
    g.run(trainee.step(rand((4, 3)), None, {0: unknown(rand(3, t, 1, 2))}), fails=True)
    trainee.check(rand((4, 3)))
    g.run(trainee.step(rand(4)), fails=True)


@program([form for form in forms(SPARSE) if form[2] == f32])
def sparse_shapes_are_checked(g, name, kind, t):
    trainee = Trainee(g, name, kind, t)
    g.run(trainee.step(unknown(rand((2, 4))), [0, 1]), fails=True)
    g.run(trainee.step(unknown(rand((3, 3))), [0, 1]), fails=True)
    g.run(trainee.step(rand((2, 3)), unknown(array([[0], [1]]))), fails=True)
    g.run(trainee.step(unknown(rand(())), [0]), nonsense=True)
    for index in (4, -1):
        g.run(trainee.step(rand((1, 3)), [index]), fails=True)
    trainee.check(unknown(rand((1, 3))), unknown(array([3])))
    g.run(trainee.step(rand((2, 3)), [0]), fails=True)


@program([(kind, sparse) for kind in KINDS for sparse in (False, True)])
def a_slot_must_match_and_have_a_value(g, kind, sparse):
    trainee = Trainee(g, "Momentum", kind)
    step = (rand((1, 3)), [0]) if sparse else (rand((4, 3)),)
    trainee.variables[1] = declare(g, kind, f32, None, "slot")
    g.run(trainee.step(*step), fails=True)
    g.run(assign(g, kind, trainee.variables[1], unknown(rand((2, 3))), validate_shape=False))
    g.run(trainee.step(*step), fails=True)


@program
def a_scalar_has_no_rows(g):
    trainee = Trainee(g, "Momentum", shape=())
    g.run(trainee.step(unknown(rand(1)), [0]), fails=True)
