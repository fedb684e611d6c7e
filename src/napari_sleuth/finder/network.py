"""A small U-Net in NumPy, with its gradients and its optimiser.

It works on cells of 2×2 pixels, at three levels. The weights are a dict of float32 arrays.
"""

from collections.abc import Callable

import numpy as np

from .convolution import convolve, input_gradient, kernel_gradient, pad

Weights = dict[str, np.ndarray]

WIDTHS = 32, 48, 64
STRIDE = 8  # the sides of an input are multiples of this
SMALLEST = 48


def shapes(channels: int, maps: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array of weights."""
    fine, middle, coarse = WIDTHS
    kernels = {
        "fine1": (3, 3, 4 * channels, fine),
        "fine2": (3, 3, fine, fine),
        "middle1": (3, 3, fine, middle),
        "middle2": (3, 3, middle, middle),
        "coarse1": (3, 3, middle, coarse),
        "coarse2": (3, 3, coarse, coarse),
        "coarse3": (3, 3, coarse, coarse),
        "to_middle": (coarse, middle),
        "middle3": (3, 3, middle, middle),
        "to_fine": (middle, fine),
        "fine3": (3, 3, fine, fine),
        "head": (fine, 4 * maps),
    }
    return kernels | {f"{name}_bias": shape[-1:] for name, shape in kernels.items()}


def run(
    weights: Weights, images: np.ndarray, *, learning: bool = False
) -> tuple[np.ndarray, Callable[[np.ndarray], Weights]]:
    """Return the maps of (images, rows, columns, channels), and the backward pass.

    If `learning`, that turns a loss's gradient by the maps into its gradient by the weights.
    """
    seen: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    gradients: Weights = {}

    def forward(values: np.ndarray, *names: str) -> np.ndarray:
        for name in names:
            kernel = weights[name]
            given = pad(values) if kernel.ndim == 4 else values
            values = convolve(given, kernel) if kernel.ndim == 4 else _mix(given, kernel)
            values += weights[f"{name}_bias"]
            if kernel.ndim == 4:
                np.maximum(values, 0, out=values)
            if learning:
                seen[name] = given, values
        return values

    def back(gradient: np.ndarray, *names: str) -> np.ndarray:
        for name in names:
            kernel, (given, result) = weights[name], seen[name]
            if kernel.ndim == 4:
                gradient = gradient * (result > 0)
            rows = gradient.reshape(-1, kernel.shape[-1])
            gradients[f"{name}_bias"] = np.ones(len(rows), np.float32) @ rows
            if kernel.ndim == 4:
                gradients[name] = kernel_gradient(gradient, given)
                if name != "fine1":
                    gradient = input_gradient(gradient, kernel)
            else:
                gradients[name] = given.reshape(len(rows), -1).T @ rows
                gradient = _mix(gradient, kernel.T)
        return gradient

    def backward(gradient: np.ndarray) -> Weights:
        fine = back(_to_cells(gradient), "head", "fine3")
        middle = back(_sum_cells(fine), "to_fine", "middle3")
        coarse = back(_sum_cells(middle), "to_middle", "coarse3", "coarse2", "coarse1")
        middle = back(_add_enlarged(middle, coarse / 4), "middle2", "middle1")
        back(_add_enlarged(fine, middle / 4), "fine2", "fine1")
        return gradients

    fine = forward(_to_cells(images), "fine1", "fine2")
    middle = forward(_sum_cells(fine) / 4, "middle1", "middle2")
    coarse = forward(_sum_cells(middle) / 4, "coarse1", "coarse2", "coarse3", "to_middle")
    middle = forward(_add_enlarged(middle, coarse), "middle3", "to_fine")
    return _to_pixels(forward(_add_enlarged(fine, middle), "fine3", "head")), backward


def predict(weights: Weights, pixels: np.ndarray) -> np.ndarray:
    """Return the outputs for one (rows, columns, channels) image of any size."""
    rows, columns = pixels.shape[:2]
    # Mirroring makes an object that the border cuts look whole, as it did in training.
    frame = [(STRIDE, max(STRIDE + -n % STRIDE, SMALLEST - STRIDE - n)) for n in (rows, columns)]
    outputs = run(weights, np.pad(pixels, [*frame, (0, 0)], "symmetric")[None])[0]
    return outputs[0, STRIDE : STRIDE + rows, STRIDE : STRIDE + columns]


class Optimiser:
    """Muon (Jordan and others, 2024) for the 3×3 kernels if `orthogonal`, and Adam for the rest."""

    def __init__(self, weights: Weights, orthogonal: bool = False) -> None:
        self.weights = {name: array.copy() for name, array in weights.items()}
        self._means = {name: np.zeros_like(array) for name, array in weights.items()}
        self._squares = {name: np.zeros_like(array) for name, array in weights.items()}
        self._steps, self._orthogonal = 0, orthogonal

    def step(self, gradients: Weights, rate: float, decay: float = 0) -> None:
        """Move the weights down the gradients."""
        self._steps += 1
        for name, gradient in gradients.items():
            mean, square = self._means[name], self._squares[name]
            mean += 0.1 * (gradient - mean)
            if self._orthogonal and gradient.ndim == 4:
                change = _orthogonalise(0.9 * mean + 0.1 * gradient)
            else:
                square += 0.01 * (gradient * gradient + 1e-20 - square)
                change = mean / np.sqrt(square)
                change *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
            self.weights[name] *= 1 - rate * decay
            self.weights[name] -= rate * change


def _orthogonalise(kernel: np.ndarray) -> np.ndarray:
    """Bring the singular values near one by Newton–Schulz steps, then scale to Adam's step."""
    matrix = kernel.reshape(-1, kernel.shape[-1])
    matrix = matrix / (np.linalg.norm(matrix) + np.float32(1e-12))
    for _ in range(4):
        gram = matrix.T @ matrix
        factor = 2.0315 * gram @ gram - 4.775 * gram
        factor.flat[:: len(factor) + 1] += 3.4445
        matrix = matrix @ factor
    return matrix.reshape(kernel.shape) * (0.3 * len(matrix) ** 0.5)


def _mix(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(*values.shape[:3], -1)


def _cells(values: np.ndarray) -> np.ndarray:
    count, rows, columns, channels = values.shape
    return values.reshape(count, rows // 2, 2, columns // 2, 2, channels)


def _to_cells(values: np.ndarray) -> np.ndarray:
    cells = _cells(values).swapaxes(2, 3)
    return cells.reshape(*cells.shape[:3], -1)


def _to_pixels(cells: np.ndarray) -> np.ndarray:
    count, rows, columns, _ = cells.shape
    pixels = cells.reshape(count, rows, columns, 2, -1).swapaxes(2, 3)
    return pixels.reshape(count, 2 * rows, 2 * columns, -1)


def _sum_cells(values: np.ndarray) -> np.ndarray:
    pairs = _cells(values)[:, :, 0] + _cells(values)[:, :, 1]
    return pairs[:, :, :, 0] + pairs[:, :, :, 1]


def _add_enlarged(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    return (_cells(fine) + coarse[:, :, None, :, None]).reshape(fine.shape)
