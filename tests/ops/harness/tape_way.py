"""Takes the gradient of a one-op case with a tape, in an eager context."""

import numpy as np

from . import differences
from .capi import P, StatusError, vector
from .eager_way import Application
from .steps import Outcome


class Taped(Application):
    def to_abstract(self, values):
        tf = self.tf
        handle = tf.TFE_NewTensorHandle(self.own(tf.TF_DeleteTensor, tf.to_tensor(values)))
        made = tf.TF_CreateAbstractTensorFromEagerTensor(handle)  # It takes over the handle.
        return self.own(tf.TF_DeleteAbstractTensor, made)

    def to_array(self, abstract):
        handle = self.tf.TF_AbstractTensorGetEagerTensor(abstract)
        return self.tf.take_array(self.tf.TFE_TensorHandleResolve(handle))

    def gradients(self, check, output_count):
        tf = self.tf
        context = self.eager_context()
        inputs = [self.to_abstract(operand.value) for operand in self.operands]
        sources = vector(P, (inputs[ref.step] for ref in check.xs))
        tape = self.own(tf.TenonDeleteTape, tf.TenonNewTape(context))
        for source in sources:
            tf.TenonTapeWatch(tape, source)
        outputs = self.apply(context, inputs, output_count)
        targets = vector(P, (tf.TF_OutputListGet(outputs, ref.index) for ref in check.ys))
        weights = differences.upstream_weights(map(self.to_array, targets))
        seeds, found = vector(P, map(self.to_abstract, weights)), (P * len(sources))()
        tf.TenonTapeGradient(tape, targets, seeds, len(targets), sources, found, len(sources))
        return [
            self.to_array(self.own(tf.TF_DeleteAbstractTensor, gradient))
            if gradient
            else np.zeros_like(self.operands[ref.step].value)
            for ref, gradient in zip(check.xs, found, strict=True)
        ]


def outcome(tf, signatures, case, output_count):
    with Taped(tf, signatures, case) as taped:
        try:
            return Outcome(tensors=taped.gradients(case.steps[-1], output_count))
        except StatusError as failure:
            return Outcome(failure.error)
