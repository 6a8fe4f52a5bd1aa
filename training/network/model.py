"""The network, as `rust/src/parts/network.rs` runs it, and the file that carries its weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

#: The head's channels: a cell's descriptor, its share of the whole's, and cues for the comparison,
#: of which the first is its foreground's logit.
PART, WHOLE, CUES = 32, 56, 8
#: The matcher's inputs for each cell, and the outputs that are used.
_EVIDENCE, _ANSWERS = CUES + 12, 9
#: A view's cell takes part if this share of it lies in the mask.
MIN_KNOWN = 0.3
_PLACES = torch.cartesian_prod(*[torch.linspace(-0.875, 0.875, 8)] * 2).flip(1)
#: The input is the roots of red, green and blue, and 1, or all 0 where the colour is unknown. The
#: first layer trains best on centred opponent colours, and this map is folded into its weights.
_OPPONENT = (
    (1.3, 2.6, 0.5, -2.8),
    (7.0, -7.0, 0.0, 0.0),
    (3.5, 3.5, -7.0, 0.0),
    (0.0, 0.0, 0.0, 1.0),
)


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
        kernel, padding = self.kernel().permute(0, 3, 1, 2), min(self.size // 2, 1)
        result: Tensor = self.norm(functional.conv2d(values, kernel, None, self.stride, padding))
        return result

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weights by row, column, input and output, and the biases, with the normalisation."""
        norm = self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        return self.kernel().permute(1, 2, 3, 0) * gain, norm.bias - gain * norm.running_mean


class _Stem(Convolution):
    def kernel(self) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().kernel() @ torch.tensor(_OPPONENT)


@dataclass(frozen=True)
class Embeddings:
    """What the network says of some crops."""

    #: (crops, cells, PART), of unit length.
    parts: Tensor
    #: (crops, WHOLE), of unit length: the mean over the foreground.
    whole: Tensor
    #: (crops, cells, CUES). The first is the log odds that a cell shows the object in the middle.
    cues: Tensor
    #: (crops, cells): the share of each cell whose colour is known.
    known: Tensor

    def __getitem__(self, crops: Tensor) -> "Embeddings":
        return Embeddings(self.parts[crops], self.whole[crops], self.cues[crops], self.known[crops])


@dataclass(frozen=True)
class Answers:
    """What the matcher says of some pairs of a crop and a view."""

    #: The log odds that the crop shows the view's object.
    same: Tensor
    #: (pairs, 5): that object's centre in the crop, and `(a, b, c)` such that its standard
    #: deviation is the exponential of the matrix `[[a + b, c], [c, a - b]]`, over `crops.REACH`.
    extent: Tensor
    #: The logarithm of the mean error that it expects of those five.
    error: Tensor
    #: (pairs, 2): the expected cosine and sine of the rotation from the view to the crop.
    rotation: Tensor


def _best_matches(similarities: Tensor, votes: Tensor) -> Tensor:
    """For each row: its best similarity, and the mean place of its good matches."""
    sums = votes @ functional.pad(_PLACES, (0, 1), value=1)
    places = sums[..., :2] / (sums[..., 2:] + 0.5**16)
    return torch.cat((4 * similarities.max(-1, keepdim=True)[0] - 2, 2 * places), -1)


class Network(nn.Module):
    """Describes crops in 20 million multiply-adds each, and matches a pair in 2 million more.

    The first part goes down to 8 x 8 cells, on to 4 x 4 for their context, and back.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Stem(4, 32, 6, 4)
        self.fine = Convolution(32, 32)
        self.to_cells = Convolution(32, 64, stride=2)
        self.cells_a, self.cells_b = Convolution(64, 64), Convolution(64, 64)
        self.to_context = Convolution(64, 128, stride=2)
        self.context_a, self.context_b = Convolution(128, 128), Convolution(128, 128)
        self.from_context = Convolution(128, 64, 1)
        self.mix = Convolution(64, 96)
        self.head = Convolution(96, PART + WHOLE + CUES, 1)
        self.match_cells = Convolution(_EVIDENCE, 32)
        self.match_context = Convolution(32, 64, stride=2)
        self.match_a, self.match_b = Convolution(64, 32), Convolution(32, 64)
        self.match_head = Convolution(64, 32, 1)

    def forward(self, crops: Tensor) -> Embeddings:
        """`crops` is (crops, rows, columns, 4)."""
        fine = self.fine(self.stem(crops.permute(0, 3, 1, 2)).relu_()).relu_()
        cells = self.to_cells(fine).relu_()
        cells = (cells + self.cells_b(self.cells_a(cells).relu_())).relu_()
        context = self.to_context(cells).relu_()
        context = (context + self.context_b(self.context_a(context).relu_())).relu_()
        cells = (cells + functional.interpolate(self.from_context(context), scale_factor=2)).relu_()
        head = self.head(self.mix(cells).relu_()).permute(0, 2, 3, 1).flatten(1, 2).float()
        parts, shares, cues = head.split((PART, WHOLE, CUES), -1)
        whole = (shares * cues[..., :1].detach().sigmoid()).sum(1)
        # Four pixels stand for a cell.
        known = crops[..., 3].unflatten(2, (8, 8)).unflatten(1, (8, 8))[:, :, 2:6:3, :, 2:6:3]
        return Embeddings(
            functional.normalize(parts, dim=-1),
            functional.normalize(whole, dim=-1),
            cues,
            known.mean((2, 4)).flatten(1),
        )

    def match(self, crops: Embeddings, views: Embeddings) -> tuple[Answers, Tensor]:
        """Also gives the similarities of the crops' cells to the views', which are 0 off a mask."""
        inside = (views.known > MIN_KNOWN)[..., None]
        similarities = crops.parts @ (views.parts * inside).mT
        votes = similarities.detach().clamp(min=0.05).square_().square_().square_().square_()
        wholes = 4 * (crops.whole * views.whole).sum(-1) - 2
        singles = (
            crops.known,
            2 * views.cues[..., 0].detach().sigmoid() * views.known,
            3 * similarities.diagonal(0, 1, 2),
            wholes[:, None].expand_as(crops.known),
        )
        evidence = (
            0.5 * crops.cues,
            _best_matches(similarities, votes),
            _best_matches(similarities.mT, votes.mT) * inside,
            2 * _PLACES.expand(len(wholes), -1, -1),
            torch.stack(singles, -1),
        )
        cells = torch.cat(evidence, -1).unflatten(1, (8, 8)).permute(0, 3, 1, 2)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            context = self.match_context(self.match_cells(cells).relu_()).relu_()
            context = (context + self.match_b(self.match_a(context).relu_())).relu_()
            said = self.match_head(context).float().mean((2, 3))
        answers = Answers(4 * said[:, 0], 0.3 * said[:, 1:6], said[:, 6] - 2, said[:, 7:_ANSWERS])
        return answers, similarities

    def tensors(self) -> dict[str, NDArray[Any]]:
        """What the core reads: each weight as a signed byte, and a scale for each output."""
        tensors = {}
        for name, layer in self.named_children():
            assert isinstance(layer, Convolution)
            weights, biases = (values.detach().contiguous().numpy() for values in layer.folded())
            scales = np.abs(weights).max((0, 1, 2)) / 127
            tensors[f"{name}.weights"] = np.rint(weights / scales).astype(np.int8)
            tensors[f"{name}.scales"], tensors[f"{name}.biases"] = scales, biases
        return tensors


def twin_cases(network: Network) -> list[float]:
    """The matcher's answers for two made-up crops, which a test holds the core's against."""
    y, x, channel = np.indices((64, 64, 4))
    # The view is a disc of waves. The crop has the same waves everywhere, six pixels to the right.
    waves = (
        0.6 + 0.3 * np.sin((x - shift) * (channel + 1) / 9) * np.cos(y / 7) for shift in (6, 0)
    )
    crops = np.stack([np.where(channel < 3, values, 1) for values in waves])
    crops[1] *= np.hypot(x - 31.5, y - 31.5) < 24
    with torch.no_grad():
        said = network(torch.from_numpy(crops).float())
        answers, _ = network.match(said[torch.tensor([0])], said[torch.tensor([1])])
    values = answers.same, answers.extent[0], answers.error, answers.rotation[0]
    return [round(value, 4) for value in torch.cat(values).tolist()]
