"""Runs a one-op case eagerly, and as a traced function."""

import ctypes as c
from contextlib import ExitStack

from . import data, protos
from .capi import P, Shape, StatusError, vector
from .steps import Node, Outcome, Ref

MAX_OUTPUTS = 1024


class Application(ExitStack):
    """The op of a case with its operands; owns whatever is made to apply it."""

    def __init__(self, tf, signatures, case):
        super().__init__()
        self.tf = tf
        *self.operands, self.node = (step for step in case.steps if isinstance(step, Node))
        self.signature = signatures[self.node.op]

    def own(self, delete, pointer):
        self.callback(delete, pointer)
        return pointer

    def context_options(self):
        return self.own(self.tf.TFE_DeleteContextOptions, self.tf.TFE_NewContextOptions())

    def handle(self, values):
        tensor = self.own(self.tf.TF_DeleteTensor, self.tf.to_tensor(values))
        return self.own(self.tf.TFE_DeleteTensorHandle, self.tf.TFE_NewTensorHandle(tensor))

    def execute(self, op):
        tf = self.tf
        results, count = (P * MAX_OUTPUTS)(), c.c_int(MAX_OUTPUTS)
        tf.TFE_Execute(op, results, c.byref(count))
        handles = [self.own(tf.TFE_DeleteTensorHandle, each) for each in results[: count.value]]
        readable = [each for each in handles if tf.TFE_TensorHandleDataType(each) in data.DTYPE_OF]
        return [tf.take_array(tf.TFE_TensorHandleResolve(each)) for each in readable]

    def eagerly(self):
        tf = self.tf
        context = self.own(tf.TFE_DeleteContext, tf.TFE_NewContext(self.context_options()))
        op = self.own(tf.TFE_DeleteOp, tf.TFE_NewOp(context, self.node.op.encode()))
        handles = [self.handle(operand.value) for operand in self.operands]
        for name, proto in protos.encode_attrs(self.signature, self.node.attrs):
            tf.TFE_OpSetAttrValueProto(op, name, proto, len(proto))
        for operand in self.node.inputs:
            if isinstance(operand, Ref):
                tf.TFE_OpAddInput(op, handles[operand.step])
            else:
                members = vector(P, (handles[ref.step] for ref in operand))
                tf.TFE_OpAddInputList(op, members, len(members))
        return self.execute(op)

    def list_attrs(self):
        """The unified API takes inputs in one row; these attrs say how it divides into lists."""
        attrs = {}
        for argument, operand in zip(self.signature.inputs, self.node.inputs, strict=False):
            if argument.number_attr:
                attrs[argument.number_attr] = len(operand)
            elif argument.type_list_attr:
                dtypes = [self.operands[ref.step].value.dtype for ref in operand]
                attrs[argument.type_list_attr] = dtypes
        return attrs

    def apply(self, context, inputs, output_count):
        """Applies the op to abstract tensors; returns a TF_OutputList."""
        tf = self.tf
        with ExitStack() as stack:
            op = tf.TF_NewAbstractOp(context)
            stack.callback(tf.TF_DeleteAbstractOp, op)
            tf.TF_AbstractOpSetOpType(op, self.node.op.encode())
            tf.TF_AbstractOpSetOpName(op, b"node")
            attrs = self.list_attrs() | self.node.attrs
            for name, proto in protos.encode_attrs(self.signature, attrs):
                tf.TenonAbstractOpSetAttrValueProto(op, name, proto, len(proto))
            outputs = self.own(tf.TF_DeleteOutputList, tf.TF_NewOutputList())
            tf.TF_OutputListSetNumOutputs(outputs, output_count)
            tf.TF_ExecuteOperation(op, len(inputs), vector(P, inputs), outputs)
        for i in range(tf.TF_OutputListNumOutputs(outputs)):
            self.own(tf.TF_DeleteAbstractTensor, tf.TF_OutputListGet(outputs, i))
        return outputs

    def parameter(self, tracer, operand):
        dims = operand.attrs.get("shape", operand.value.shape)
        shape = Shape(-1, None) if dims is None else Shape(len(dims), vector(c.c_int64, dims))
        made = self.tf.TF_AddFunctionParameter(tracer, data.type_code(operand.value.dtype), shape)
        return self.own(self.tf.TF_DeleteAbstractTensor, made)

    def eager_context(self):
        made = self.tf.TF_NewEagerExecutionContext(self.context_options())
        return self.own(self.tf.TF_DeleteExecutionContext, made)

    def traced(self, output_count):
        tf = self.tf
        context = self.eager_context()
        tf.TF_SetTracingImplementation(b"graphdef")
        tracer = tf.TF_CreateFunction(b"traced")  # TF_FinalizeFunction deletes it.
        parameters = [self.parameter(tracer, operand) for operand in self.operands]
        outputs = self.apply(tracer, parameters, output_count)
        function = self.own(tf.TF_DeleteAbstractFunction, tf.TF_FinalizeFunction(tracer, outputs))
        tf.TF_ExecutionContextRegisterFunction(context, function)
        call = tf.TFE_NewOp(tf.TF_ExecutionContextGetTFEContext(context), b"traced")
        self.own(tf.TFE_DeleteOp, call)
        for operand in self.operands:
            tf.TFE_OpAddInput(call, self.handle(operand.value))
        return self.execute(call)


def outcome(tf, signatures, case, way, output_count):
    with Application(tf, signatures, case) as application:
        try:
            if way == "eager":
                return Outcome(tensors=application.eagerly())
            return Outcome(tensors=application.traced(output_count))
        except StatusError as failure:
            return Outcome(failure.error)
