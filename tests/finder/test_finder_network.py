import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from napari_sleuth.finder import convolution, network
from napari_sleuth.finder.lessons import Lesson
from napari_sleuth.finder.targets import DOWN, INSIDE, MAPS, draw_targets, loss_gradient


def random_weights(rng, channels):
    return {
        name: rng.normal(0, (2 / np.prod(shape[:-1] or 200)) ** 0.5, shape).astype(np.float32)
        for name, shape in network.shapes(channels, MAPS).items()
    }


@given(st.integers(1, 7), st.integers(6, 15), st.sampled_from([2, 4, 16]))
def test_convolution_and_its_gradient_agree_with_scipy(rows, columns, inputs):
    rng = np.random.default_rng(rows * columns)
    padded = convolution.pad(rng.normal(size=(2, rows, columns, inputs)))
    kernel, gradient = rng.normal(size=(3, 3, inputs, 32)), rng.normal(size=(2, rows, columns, 32))
    result, by_kernel = (
        convolution.convolve(padded, kernel),
        convolution.kernel_gradient(gradient, padded),
    )
    for n in (0, 15, 31):
        expected = signal.correlate(padded, kernel[None, ..., n], "valid", "fft")
        np.testing.assert_allclose(result[..., [n]], expected, atol=1e-4)
        expected = signal.correlate(padded, gradient[..., [n]], "valid", "fft")
        np.testing.assert_allclose(by_kernel[None, ..., n], expected, atol=1e-4)


@pytest.mark.parametrize(("columns", "kernel"), [(5, (4, 16)), (6, (4, 8)), (6, (2, 16))])
def test_shapes_that_the_loops_cannot_take_are_refused(columns, kernel):
    with pytest.raises(ValueError, match="Cannot convolve"):
        convolution.convolve(convolution.pad(np.ones((1, 6, columns, 4))), np.ones((3, 3, *kernel)))


def test_gradients_agree_with_finite_differences(rng):
    weights, images = random_weights(rng, 1), rng.normal(size=(1, 48, 56, 1)).astype(np.float32)
    outputs, backward = network.run(weights, images, learning=True)
    gradients = backward(outputs)
    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():
        step = 2e-3 * gradient / np.linalg.norm(gradient)
        after, before = (
            network.run(weights | {name: weights[name] + each}, images)[0].astype(float)
            for each in (step, -step)
        )
        slope = (after**2 - before**2).sum() / 2 / 4e-3
        assert slope == pytest.approx(np.linalg.norm(gradient), rel=0.01), name


def test_outputs_and_gradients_agree_with_torch(rng):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    weights, images = random_weights(rng, 2), rng.normal(size=(2, 48, 64, 2)).astype(np.float32)
    targets, counts = rng.random((2, 2, 48, 64, MAPS), np.float32)
    outputs, backward = network.run(weights, images, learning=True)
    gradients = backward(loss_gradient(outputs, targets, counts))
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}

    def layers(x, *names):
        for name in names:
            kernel, bias = tensors[name], tensors[f"{name}_bias"]
            if kernel.ndim == 4:
                x = functional.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding=1).relu()
            else:
                x = functional.conv2d(x, kernel.T[..., None, None], bias)
        return x

    def halved(x):
        return functional.avg_pool2d(x, 2)

    def doubled(x):
        return functional.interpolate(x, scale_factor=2)

    cells = torch.tensor(images).reshape(2, 24, 2, 32, 2, 2).permute(0, 2, 4, 5, 1, 3).flatten(1, 3)
    fine = layers(cells, "fine1", "fine2")
    middle = layers(halved(fine), "middle1", "middle2")
    coarse = layers(halved(middle), "coarse1", "coarse2", "coarse3", "to_middle")
    middle = layers(middle + doubled(coarse), "middle3", "to_fine")
    maps = layers(fine + doubled(middle), "fine3", "head").reshape(2, 2, 2, MAPS, 24, 32)
    maps, targets = maps.permute(0, 4, 1, 5, 2, 3).reshape(outputs.shape), torch.tensor(targets)
    entropy = functional.binary_cross_entropy_with_logits(maps, targets, reduction="none")
    losses = torch.cat([entropy[..., :DOWN], (maps - targets)[..., DOWN:] ** 2 / 2], dim=3)
    (losses * torch.tensor(counts)).sum().backward()
    np.testing.assert_allclose(outputs, maps.detach().numpy(), atol=1e-3)
    for name, tensor in tensors.items():
        expected = tensor.grad.numpy()
        assert np.linalg.norm(gradients[name] - expected) < 2e-3 * np.linalg.norm(expected), name


@given(st.integers(0, 999))
def test_a_turned_crop_still_points_to_the_centre(seed):
    labels = np.zeros((60, 70), np.int32)
    labels[20:36, 25:50] = 1
    targets = draw_targets(labels)
    lesson = Lesson(targets[..., [INSIDE]], targets, np.ones_like(targets))
    crop = lesson.crop(np.array([30, 33]), 48, np.random.default_rng(seed), 0)
    inside = crop.pixels[..., 0] > 0.99
    expected = draw_targets((crop.pixels[..., 0] > 0.5).astype(np.int32))
    assert inside.sum() > 250
    np.testing.assert_allclose(crop.targets[inside, DOWN:], expected[inside, DOWN:], atol=0.13)
