"""The C interface through ctypes, with nothing of Midframe's own in between."""

import ctypes as c
import functools
import os
from pathlib import Path

import numpy as np

LIBRARY = c.CDLL(os.environ["MIDFRAME_LIBRARY"])
LIBRARY.mf_last_error.restype = c.c_char_p
DEVICE = os.environ.get("MIDFRAME_TEST_DEVICE", "cpu")

TYPES = [np.dtype(name) for name in ("float32", "float16", "int8", "uint8", "int32", "int64", "bool")]
PRECISIONS = ["auto", "fp32", "fp16", "fp16-weights"]
INVALID_ARGUMENT, INVALID_MODEL, UNSUPPORTED, OUT_OF_MEMORY, IO = range(1, 6)
MAX_RANK = 8


class Failure(Exception):
    def __init__(self, status):
        super().__init__(LIBRARY.mf_last_error().decode(errors="replace"))
        self.status = status


def call(name, *arguments):
    """Structs and handles to fill go by reference, and plain integers as size_t."""

    def passed(argument):
        if isinstance(argument, c.Structure):
            return c.byref(argument)
        return c.c_size_t(argument) if isinstance(argument, int) else argument

    if status := getattr(LIBRARY, name)(*map(passed, arguments)):
        raise Failure(status)


def struct(**fields):
    class Sized(c.Structure):
        _fields_ = [("struct_size", c.c_size_t), *fields.items()]

        def __init__(self, **values):
            super().__init__(struct_size=c.sizeof(self), **values)

    return Sized


class Dimension(c.Structure):
    _fields_ = [("name", c.c_char_p), ("extent", c.c_int64)]


text, size, pointer, i32, u32 = c.c_char_p, c.c_size_t, c.c_void_p, c.c_int32, c.c_uint32
Extents = c.c_int64 * MAX_RANK
DeviceOptions = struct(id=text, threads=i32, flags=u32, cache=text, warning=pointer, rest=pointer * 3)
ModelInfo = struct(
    format=text, topology=text, channels=i32 * 2, layers=size, parameters=c.c_uint64, products=c.c_double,
    inputs=size, outputs=size, operators=size, opset=i32,
)  # fmt: skip
TensorInfo = struct(
    name=text, type=i32, rank=i32, extents=Extents, extent_names=text * MAX_RANK, is_fixed=i32, bytes=size,
    is_state=i32, is_count=i32,
)  # fmt: skip
OperatorInfo = struct(name=text, node_count=size, is_supported=i32, note=text)
StepInfo = struct(name=text, kernel=text, figures=c.c_double * 4)
RunnerInfo = struct(inputs=size, outputs=size, memory=c.c_uint64, steps=size)
Tensor = struct(
    name=text, type=i32, rank=i32, extents=Extents, data=pointer, buffer=pointer, offset=size, bytes=size
)
Tensors = c.POINTER(Tensor)
RunnerOptions = struct(
    precision=i32, flags=u32, dimensions=c.POINTER(Dimension), dimension_count=size, inputs=Tensors,
    input_count=size,
)  # fmt: skip
Job = struct(
    inputs=Tensors, input_count=size, outputs=Tensors, output_count=size, profile=i32, progress=pointer * 2
)

WARNINGS = []
keep_warning = c.CFUNCTYPE(None, pointer, text)(lambda _, message: WARNINGS.append(message.decode()))


class Handle:
    def __init__(self, kind, create, *arguments):
        self._release = getattr(LIBRARY, f"mf_{kind}_release")
        self._as_parameter_ = pointer()
        call(create, *arguments, c.byref(self._as_parameter_))

    def __del__(self):
        self._release(self._as_parameter_)

    def get(self, function, kind, *index):
        call(function, self, *index, result := kind())
        return result

    def each(self, function, kind, count):
        return [self.get(function, kind, index) for index in range(count)]


@functools.cache
def device(name):
    options = DeviceOptions(id=name.encode(), warning=c.cast(keep_warning, pointer))
    return Handle("device", "mf_device_create", options)


def tensors(arrays):
    described = [
        Tensor(name=name.encode(), type=TYPES.index(a.dtype), rank=a.ndim, extents=Extents(*a.shape),
               data=a.ctypes.data, bytes=a.nbytes)
        for name, a in arrays.items()
    ]  # fmt: skip
    return (Tensor * len(described))(*described)


class Model(Handle):
    """From a path, bytes, or an onnx.ModelProto."""

    def __init__(self, source):
        if isinstance(source, Path):
            super().__init__("model", "mf_model_load_file", os.fsencode(source))
        elif isinstance(source, Handle):
            super().__init__("model", "mf_builder_finish", source)
        else:
            data = source if isinstance(source, bytes) else source.SerializeToString()
            super().__init__("model", "mf_model_load_memory", data, len(data))
        self.info = self.get("mf_model_get_info", ModelInfo)
        self.inputs = self.each("mf_model_get_input", TensorInfo, self.info.inputs)
        self.outputs = self.each("mf_model_get_output", TensorInfo, self.info.outputs)
        self.operators = self.each("mf_model_get_operator", OperatorInfo, self.info.operators)


class Runner(Handle):
    def __init__(self, model, examples, precision="auto", passes=True, on=DEVICE, dimensions=None):
        self.examples = {name: np.array(array, order="C") for name, array in examples.items()}
        named = [Dimension(name.encode(), extent) for name, extent in (dimensions or {}).items()]
        options = RunnerOptions(
            dimensions=(Dimension * len(named))(*named),
            dimension_count=len(named),
            precision=PRECISIONS.index(precision),
            flags=0 if passes else 1,
            inputs=tensors(self.examples),
            input_count=len(examples),
        )
        super().__init__("runner", "mf_runner_create", device(on), model, options)
        self.info = self.get("mf_runner_get_info", RunnerInfo)

    def kernels(self):
        return [step.kernel.decode() for step in self.each("mf_runner_get_step", StepInfo, self.info.steps)]

    def run(self, inputs=None):
        """Returns the outputs in the model's order. Without inputs, it runs on the examples."""
        inputs = {name: np.array(array, order="C") for name, array in (inputs or self.examples).items()}
        outputs = {
            port.name.decode(): np.full(port.extents[: port.rank], 111, TYPES[port.type])
            for port in self.each("mf_runner_get_output", TensorInfo, self.info.outputs)
        }
        job = Job(
            inputs=tensors(inputs),
            input_count=len(inputs),
            outputs=tensors(outputs),
            output_count=len(outputs),
        )
        call("mf_runner_run", self, job, None)
        results = self.each("mf_runner_get_result", TensorInfo, self.info.outputs)
        return [
            array.ravel()[: port.bytes // array.itemsize].reshape(port.extents[: port.rank])
            for port, array in zip(results, outputs.values(), strict=True)
            if not port.is_count
        ]


def run(source, inputs, **options):
    return Runner(Model(source), inputs, **options).run()
