"""A library that exports the TensorFlow C API, through ctypes."""

import ctypes as c
from functools import partial

import numpy as np

from . import data
from .steps import Error

TSTRING_BYTES = 24
P, INT, SIZE, TEXT = c.c_void_p, c.c_int, c.c_size_t, c.c_char_p
STATUS = object()  # Stands last in a prototype; the wrapper passes a status and checks it.


class Output(c.Structure):
    """TF_Output, and TF_Input too."""

    _fields_ = [("oper", P), ("index", INT)]


class Shape(c.Structure):
    _fields_ = [("num_dims", INT), ("dim_sizes", c.POINTER(c.c_int64))]


class Buffer(c.Structure):
    _fields_ = [("data", P), ("length", SIZE)]


PROTOTYPES = {
    "TF_NewStatus": (P,),
    "TF_GetCode": (INT, P),
    "TF_SetStatus": (None, P, INT, TEXT),
    "TF_Message": (TEXT, P),
    "TF_GetAllOpList": (c.POINTER(Buffer),),
    "TF_GetAllRegisteredKernels": (c.POINTER(Buffer), STATUS),
    "TF_AllocateTensor": (P, INT, P, INT, SIZE),
    "TF_DeleteTensor": (None, P),
    "TF_TensorType": (INT, P),
    "TF_NumDims": (INT, P),
    "TF_Dim": (c.c_int64, P, INT),
    "TF_TensorByteSize": (SIZE, P),
    "TF_TensorData": (P, P),
    "TF_StringInit": (None, P),
    "TF_StringCopy": (None, P, TEXT, SIZE),
    "TF_StringGetDataPointer": (P, P),
    "TF_StringGetSize": (SIZE, P),
    "TF_NewGraph": (P,),
    "TF_DeleteGraph": (None, P),
    "TF_NewImportGraphDefOptions": (P,),
    "TF_DeleteImportGraphDefOptions": (None, P),
    "TF_GraphImportGraphDef": (None, P, P, P, STATUS),
    "TF_NewOperation": (P, P, TEXT, TEXT),
    "TF_AddInput": (None, P, Output),
    "TF_AddInputList": (None, P, P, INT),
    "TF_AddControlInput": (None, P, P),
    "TF_SetAttrValueProto": (None, P, TEXT, TEXT, SIZE, STATUS),
    "TF_FinishOperation": (P, P, STATUS),
    "TF_OperationNumOutputs": (INT, P),
    "TF_OperationOutputType": (INT, Output),
    "TF_GraphGetTensorNumDims": (INT, P, Output, STATUS),
    "TF_GraphGetTensorShape": (None, P, Output, P, INT, STATUS),
    "TF_UpdateEdge": (None, P, Output, Output, STATUS),
    "TF_AddGradients": (None, P, P, INT, P, INT, P, P, P),
    "TF_GraphToFunction": (P, P, TEXT, c.c_ubyte, INT, P, INT, P, INT, P, P, P, TEXT, STATUS),
    "TF_GraphCopyFunction": (None, P, P, P, STATUS),
    "TF_DeleteFunction": (None, P),
    "TF_NewSessionOptions": (P,),
    "TF_DeleteSessionOptions": (None, P),
    "TF_NewSession": (P, P, P, STATUS),
    "TF_SessionRun": (None, P, P, P, P, INT, P, P, INT, P, INT, P, STATUS),
    "TF_DeleteSession": (None, P, STATUS),
    "TFE_NewContextOptions": (P,),
    "TFE_DeleteContextOptions": (None, P),
    "TFE_NewContext": (P, P, STATUS),
    "TFE_DeleteContext": (None, P),
    "TFE_NewTensorHandle": (P, P, STATUS),
    "TFE_DeleteTensorHandle": (None, P),
    "TFE_TensorHandleDataType": (INT, P),
    "TFE_TensorHandleResolve": (P, P, STATUS),
    "TFE_NewOp": (P, P, TEXT, STATUS),
    "TFE_DeleteOp": (None, P),
    "TFE_OpAddInput": (None, P, P, STATUS),
    "TFE_OpAddInputList": (None, P, P, INT, STATUS),
    "TFE_OpSetAttrValueProto": (None, P, TEXT, TEXT, SIZE, STATUS),
    "TFE_Execute": (None, P, P, P, STATUS),
    "TF_SetTracingImplementation": (None, TEXT, STATUS),
    "TF_CreateFunction": (P, TEXT, STATUS),
    "TF_NewEagerExecutionContext": (P, P, STATUS),
    "TF_DeleteExecutionContext": (None, P),
    "TF_ExecutionContextGetTFEContext": (P, P, STATUS),
    "TF_ExecutionContextRegisterFunction": (None, P, P, STATUS),
    "TF_AddFunctionParameter": (P, P, INT, Shape, STATUS),
    "TF_CreateAbstractTensorFromEagerTensor": (P, P, STATUS),
    "TF_AbstractTensorGetEagerTensor": (P, P, STATUS),
    "TF_DeleteAbstractTensor": (None, P),
    "TF_NewAbstractOp": (P, P),
    "TF_DeleteAbstractOp": (None, P),
    "TF_AbstractOpSetOpType": (None, P, TEXT, STATUS),
    "TF_AbstractOpSetOpName": (None, P, TEXT, STATUS),
    "TF_NewOutputList": (P,),
    "TF_DeleteOutputList": (None, P),
    "TF_OutputListSetNumOutputs": (None, P, INT, STATUS),
    "TF_OutputListNumOutputs": (INT, P),
    "TF_OutputListGet": (P, P, INT),
    "TF_OutputListPushBack": (None, P, P, STATUS),
    "TF_ExecuteOperation": (None, P, INT, P, P, STATUS),
    "TF_FinalizeFunction": (P, P, P, STATUS),
    "TF_DeleteAbstractFunction": (None, P),
    "TenonAbstractOpSetAttrValueProto": (None, P, TEXT, TEXT, SIZE, STATUS),
    "TenonNewTape": (P, P, STATUS),
    "TenonDeleteTape": (None, P),
    "TenonTapeWatch": (None, P, P, STATUS),
    "TenonTapeGradient": (None, P, P, P, INT, P, P, INT, STATUS),
}


class StatusError(Exception):
    def __init__(self, error):
        super().__init__(str(error))
        self.error = error


def vector(kind, items):
    items = list(items)
    return (kind * len(items))(*items)


class Library:
    """Has the library's functions as attributes; one that sets a bad status raises StatusError."""

    def __init__(self, path):
        self._dll = c.CDLL(path)
        self.status = self.TF_NewStatus()

    def __getattr__(self, name):
        result, *arguments = PROTOTYPES[name]
        function = self._dll[name]
        function.restype = result
        function.argtypes = [P if argument is STATUS else argument for argument in arguments]
        if STATUS in arguments:
            function = partial(self._call_checked, function)
        setattr(self, name, function)
        return function

    def _call_checked(self, function, *arguments):
        result = function(*arguments, self.status)
        self.check()
        return result

    def check(self):
        if code := self.TF_GetCode(self.status):
            message = self.TF_Message(self.status).decode(errors="replace")
            self.TF_SetStatus(self.status, 0, b"")
            raise StatusError(Error(code, message))

    def listing(self, name):
        """The bytes of the TF_Buffer that the named function returns."""
        buffer = getattr(self, name)().contents
        return c.string_at(buffer.data, buffer.length)

    def to_tensor(self, values):
        is_text = values.dtype == data.string
        size = values.size * TSTRING_BYTES if is_text else values.nbytes
        dims = vector(c.c_int64, values.shape)
        tensor = self.TF_AllocateTensor(data.type_code(values.dtype), dims, values.ndim, size)
        start = self.TF_TensorData(tensor)
        if is_text:
            for i, text in enumerate(values.flat):
                self.TF_StringInit(start + i * TSTRING_BYTES)
                self.TF_StringCopy(start + i * TSTRING_BYTES, text, len(text))
        elif size:
            c.memmove(start, values.tobytes(), size)
        return tensor

    def to_array(self, tensor):
        shape = [self.TF_Dim(tensor, axis) for axis in range(self.TF_NumDims(tensor))]
        dtype = data.DTYPE_OF.get(self.TF_TensorType(tensor))
        if dtype is None:  # The bytes of a resource or variant are each library's own.
            return np.zeros(shape, data.u8)
        start, size = self.TF_TensorData(tensor), self.TF_TensorByteSize(tensor)
        if dtype != data.string:
            return np.frombuffer(c.string_at(start, size) if size else b"", dtype).reshape(shape)
        values = np.empty(shape, dtype)
        for i in range(values.size):
            slot = start + i * TSTRING_BYTES
            text, length = self.TF_StringGetDataPointer(slot), self.TF_StringGetSize(slot)
            values.flat[i] = c.string_at(text, length)
        return values

    def take_array(self, tensor):
        values = self.to_array(tensor)
        self.TF_DeleteTensor(tensor)
        return values
