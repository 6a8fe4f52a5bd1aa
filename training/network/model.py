"""The network, as `rust/src/parts/` runs it after the backbone."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.network.backbone import COARSE, Features
from training.network.layers import Colours, Convolution

#: The head's channels: a cell's descriptor, its share of the whole's, and cues for the comparison,
#: of which the first is its foreground's logit.
PART, WHOLE, CUES = 32, 56, 8
#: The matcher's inputs for each cell, and the outputs that are used.
_EVIDENCE, _ANSWERS = CUES + 16, 9
#: A view's cell takes part if this share of it lies in the mask.
MIN_KNOWN = 0.3
_PLACES = torch.cartesian_prod(*[torch.linspace(-0.875, 0.875, 8)] * 2).flip(1)
#: The similarity that a match of textures loses, per square of its distance in the crop.
_SLACK_COSTS = 0.2 * torch.cdist(_PLACES, _PLACES).square()


@dataclass(frozen=True)
class Embeddings:
    """What the network says of some crops."""

    #: (crops, cells, PART), of unit length.
    parts: Tensor
    #: (crops, cells, TEXTURE), of unit length: the backbone's, which are less tolerant.
    textures: Tensor
    #: (crops, WHOLE), of unit length: the mean over the foreground.
    whole: Tensor
    #: (crops, cells, CUES). The first is the log odds that a cell shows the object in the middle.
    cues: Tensor
    #: (crops, cells): the share of each cell whose colour is known.
    known: Tensor

    def __getitem__(self, crops: Tensor) -> "Embeddings":
        return Embeddings(*(values.index_select(0, crops) for values in vars(self).values()))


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
    """Describes a crop in 15 million more multiply-adds, and matches a pair in 3 million.

    The first part goes from 8 x 8 cells down to 4 x 4 for their context, and back.
    """

    def __init__(self) -> None:
        super().__init__()
        self.colours, self.from_colours = Colours(4, 32, 8, 8), Convolution(32, 96, 1)
        self.to_cells = Convolution(COARSE, 96, 1)
        self.to_context = Convolution(96, 128, stride=2)
        self.context_a, self.context_b = Convolution(128, 128), Convolution(128, 128)
        self.from_context = Convolution(128, 96, 1)
        self.mix = Convolution(96, 96)
        self.head = Convolution(96, PART + WHOLE + CUES, 1)
        self.match_cells = Convolution(_EVIDENCE, 64)
        self.match_context = Convolution(64, 64, stride=2)
        self.match_a, self.match_b = Convolution(64, 64), Convolution(64, 64)
        self.match_head = Convolution(64, 32, 1)

    def forward(self, features: Features) -> Embeddings:
        with torch.autocast("cpu", torch.bfloat16):
            colours = self.from_colours(self.colours(features.pixels).relu_())
            cells = (self.to_cells(features.coarse) + colours).relu_()
            context = self.to_context(cells).relu_()
            context = (context + self.context_b(self.context_a(context).relu_())).relu_()
            context = functional.interpolate(self.from_context(context), scale_factor=2)
            head = self.head(self.mix((cells + context).relu_()).relu_())
        parts, shares, cues = (
            head.permute(0, 2, 3, 1).flatten(1, 2).float().split((PART, WHOLE, CUES), -1)
        )
        whole = (shares * cues[..., :1].detach().sigmoid()).sum(1)
        # Four pixels stand for a cell.
        known = (
            features.pixels[:, 3].unflatten(2, (8, 8)).unflatten(1, (8, 8))[:, :, 2:6:3, :, 2:6:3]
        )
        return Embeddings(
            functional.normalize(parts, dim=-1),
            features.textures,
            functional.normalize(whole, dim=-1),
            cues,
            known.float().mean((2, 4)).flatten(1),
        )

    def match(self, crops: Embeddings, views: Embeddings) -> tuple[Answers, Tensor]:
        """Also gives the similarities of the crops' cells to the views', which are 0 off a mask."""
        inside = (views.known > MIN_KNOWN)[..., None]
        similarities = crops.parts @ (views.parts * inside).mT
        votes = similarities.detach().clamp(min=0.05).square_().square_().square_().square_()
        wholes = 4 * (crops.whole * views.whole).sum(-1) - 2
        weights = views.cues[..., 0].detach().sigmoid() * views.known * inside[..., 0]
        textures = (crops.textures @ (views.textures * inside).mT).sub_(_SLACK_COSTS)
        of_parts = textures.amax(1) * inside[..., 0]
        texture = (of_parts * weights).sum(1) / (weights.sum(1) + 1e-6)
        singles = (
            crops.known,
            2 * weights,
            3 * similarities.diagonal(0, 1, 2),
            wholes[:, None].expand_as(crops.known),
            4 * textures.amax(2).clamp(min=0) - 1.5,
            4 * of_parts,
            3 * textures.diagonal(0, 1, 2),
            (8 * texture - 3.5)[:, None].expand_as(crops.known),
        )
        evidence = (
            0.5 * crops.cues,
            _best_matches(similarities, votes),
            _best_matches(similarities.mT, votes.mT) * inside,
            2 * _PLACES.expand(len(wholes), -1, -1),
            torch.stack(singles, -1),
        )
        cells = torch.cat(evidence, -1).unflatten(1, (8, 8)).permute(0, 3, 1, 2)
        with torch.autocast("cpu", torch.bfloat16):
            context = self.match_context(self.match_cells(cells).relu_()).relu_()
            context = (context + self.match_b(self.match_a(context).relu_())).relu_()
            said = self.match_head(context).float().mean((2, 3))
        answers = Answers(4 * said[:, 0], 0.3 * said[:, 1:6], said[:, 6] - 2, said[:, 7:_ANSWERS])
        return answers, similarities


def made_up_crops() -> Tensor:
    """A crop and a view, on which tests hold the core's networks against the trained ones."""
    y, x, channel = np.indices((64, 64, 4))
    # The view is a disc of waves. The crop has the same waves everywhere, six pixels to the right.
    waves = (
        0.5 + 0.3 * np.sin((x - shift) * (channel + 1) / 9) * np.cos(y / 7) for shift in (6, 0)
    )
    crops = np.stack([np.where(channel < 3, values, 1) for values in waves])
    crops[1] *= np.hypot(x - 31.5, y - 31.5) < 24
    return torch.from_numpy(crops).float()


def twin_cases(network: Network, made_up: Features) -> list[float]:
    """The matcher's answers for the made-up crops."""
    with torch.no_grad():
        said = network(made_up)
        answers, _ = network.match(said[torch.tensor([0])], said[torch.tensor([1])])
    values = answers.same, answers.extent[0], answers.error, answers.rotation[0]
    return [round(value, 4) for value in torch.cat(values).tolist()]
