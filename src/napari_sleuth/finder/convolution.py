"""3×3 convolutions of (images, rows, columns, channels) float32 arrays, and their gradients.

With so few channels, BLAS spends most of its time rearranging the operands. These loops read them
where they lie, and keep a block of 6×16 sums in the processor's vector registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, LANES = 6, 16


def pad(values: np.ndarray) -> np.ndarray:
    """Return the images with a frame of zeros, as the other functions take them."""
    count, rows, columns, channels = values.shape
    padded = np.zeros((count, rows + 2, columns + 2, channels), np.float32)
    padded[:, 1:-1, 1:-1] = values
    return padded


def convolve(padded: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Correlate images at least 6 wide with a (3, 3, inputs, multiple of 16) kernel."""
    count, rows, columns, inputs = padded.shape
    if columns < ROWS + 2 or kernel.shape[:3] != (3, 3, inputs) or kernel.shape[3] % LANES:
        raise ValueError(f"Cannot convolve {padded.shape} with {kernel.shape}.")
    result = np.empty((count, rows - 2, columns - 2, kernel.shape[3]), np.float32)
    _convolve(padded, np.ascontiguousarray(kernel, np.float32), result)
    return result


def input_gradient(gradient: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Carry the gradient of `convolve`'s result back to its images."""
    return convolve(pad(gradient), kernel[::-1, ::-1].swapaxes(2, 3))


def kernel_gradient(gradient: np.ndarray, padded: np.ndarray) -> np.ndarray:
    """Carry the gradient of `convolve`'s result back to a kernel with an even number of inputs."""
    if 3 * padded.shape[3] % ROWS or gradient.shape[3] % LANES:
        raise ValueError(f"Cannot correlate {padded.shape} with {gradient.shape}.")
    each = np.empty((len(padded), 3, 3, padded.shape[3], gradient.shape[3]), np.float32)
    _correlate(padded, np.ascontiguousarray(gradient, np.float32), each)
    return each.sum(axis=0)


@intrinsic
def _block(
    _: Any, out: Any, a: Any, b: Any, starts: Any, steps: Any, outer: Any, inner: Any
) -> Any:
    """Set ``out[i, :16]`` to the sum over two loops of ``a[i] * b[:16]``, for six values of i.

    `starts` are the flat positions in out, a and b, and `steps` those of i in out and a.
    Each loop is its length and its steps in a and b.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        starts, steps, outer, inner = (cgutils.unpack_tuple(builder, x) for x in arguments[3:])
        out, a, b = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [start])
            for kind, array, start in zip(signature.args, arguments, starts, strict=False)
        )

        def move(pointer: Any, times: Any, step: Any) -> Any:
            return builder.gep(pointer, [builder.mul(times, step)])

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(ROWS)]
        first = ir.VectorType(ir.IntType(32), LANES)(None)
        with cgutils.for_range(builder, outer[0]) as j, cgutils.for_range(builder, inner[0]) as k:
            a = move(move(a, j.index, outer[1]), k.index, inner[1])
            b = move(move(b, j.index, outer[2]), k.index, inner[2])
            lanes = builder.load(builder.bitcast(b, vector.as_pointer()), align=4)
            for i, total in enumerate(sums):
                value = builder.load(move(a, cgutils.intp_t(i), steps[1]))
                value = builder.insert_element(vector(None), value, cgutils.int32_t(0))
                value = builder.shuffle_vector(value, value, first)
                total_after = builder.call(multiply_add, [value, lanes, builder.load(total)])
                builder.store(total_after, total)
        for i, total in enumerate(sums):
            target = builder.bitcast(move(out, cgutils.intp_t(i), steps[0]), vector.as_pointer())
            builder.store(builder.load(total), target, align=4)

    pair, triple = types.UniTuple(types.intp, 2), types.UniTuple(types.intp, 3)
    return types.void(out, a, b, triple, pair, triple, triple), generate


@njit(cache=True, nogil=True)
def _convolve(padded: np.ndarray, kernel: np.ndarray, result: np.ndarray) -> None:
    count, rows, columns, outputs = result.shape
    inputs = padded.shape[3]
    line = (columns + 2) * inputs
    down, along = (3, line, 3 * inputs * outputs), (3 * inputs, 1, outputs)
    for image in range(count):
        for row in range(rows):
            for lane in range(0, outputs, LANES):
                for step in range(0, columns, ROWS):
                    column = min(step, columns - ROWS)
                    target = ((image * rows + row) * columns + column) * outputs + lane
                    starts = target, (image * (rows + 2) + row) * line + column * inputs, lane
                    _block(result, padded, kernel, starts, (outputs, inputs), down, along)


@njit(cache=True, nogil=True)
def _correlate(padded: np.ndarray, gradient: np.ndarray, each: np.ndarray) -> None:
    count, rows, columns, outputs = gradient.shape
    inputs = padded.shape[3]
    line = (columns + 2) * inputs
    down, along = (rows, line, columns * outputs), (columns, inputs, outputs)
    for image in range(count):
        for lane in range(0, outputs, LANES):
            for row in range(3):
                for tap in range(0, 3 * inputs, ROWS):
                    target = ((image * 3 + row) * 3 * inputs + tap) * outputs + lane
                    source = (image * (rows + 2) + row) * line + tap
                    starts = target, source, image * rows * columns * outputs + lane
                    _block(each, padded, gradient, starts, (outputs, 1), down, along)
