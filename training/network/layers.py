"""Convolutions, and the form in which `rust/src/network/weights.rs` reads them."""

from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

Tensors: TypeAlias = dict[str, NDArray[Any]]
#: A weight is a whole number up to this. Two products with bytes then fit in 16 bits, for AVX2.
_MAX_WEIGHT = 63


def _rounded(kernel: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers, and a scale for each output."""
    scales = kernel.abs().amax((1, 2, 3)).clamp(min=1e-12) / _MAX_WEIGHT
    return (kernel / scales[:, None, None, None]).round(), scales


def _convolved(values: Tensor, kernel: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    """A kernel of an odd size is centred on its place, and one of an even size tiles the map."""
    size = kernel.shape[1]
    return functional.conv2d(
        values, kernel.permute(0, 3, 1, 2), bias, stride, size % 2 * (size // 2)
    )


class Fixed(nn.Module):
    """A convolution that is not trained. Its kernel is by output, row, column and input."""

    def __init__(self, kernel: Tensor, bias: Tensor, stride: int = 1) -> None:
        super().__init__()
        weights, scales = _rounded(kernel)
        self.kernel = (weights * scales[:, None, None, None]).contiguous()
        self.bias, self.stride = bias, stride

    def forward(self, values: Tensor) -> Tensor:
        return _convolved(values, self.kernel, self.bias, self.stride)

    def folded(self) -> tuple[Tensor, Tensor]:
        return self.kernel, self.bias


class Convolution(nn.Module):
    """A convolution and its batch normalisation. Muon needs the weights as a matrix."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        fan_in = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)

    def kernel(self) -> Tensor:
        """By output, row, column and input."""
        return self.weight.view(len(self.weight), self.size, self.size, -1)

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = self.norm(_convolved(values, self.kernel(), None, self.stride))
        return result

    def folded(self) -> tuple[Tensor, Tensor]:
        """The kernel and the biases, with the normalisation."""
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        return self.kernel() * gain[:, None, None, None], norm.bias - gain * norm.running_mean


class Colours(Convolution):
    """Reads a crop's pixels. It trains best on centred opponent colours, which are folded in."""

    _OPPONENT = (
        (1.2, 2.3, 0.5, -1.8),
        (5.0, -5.0, 0.0, 0.0),
        (2.5, 2.5, -5.0, 0.0),
        (0.0, 0.0, 0.0, 1.0),
    )

    def kernel(self) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().kernel() @ torch.tensor(self._OPPONENT)


def tensors(module: nn.Module) -> Tensors:
    """Each layer's weights as signed bytes, and a scale and a bias for each of its outputs."""
    result = {}
    for name, layer in module.named_children():
        assert isinstance(layer, Fixed | Convolution)
        kernel, biases = (values.detach() for values in layer.folded())
        weights, scales = _rounded(kernel)
        result[f"{name}.weights"] = np.ascontiguousarray(weights.numpy().astype(np.int8))
        result[f"{name}.scales"], result[f"{name}.biases"] = scales.numpy(), biases.numpy()
    return result
