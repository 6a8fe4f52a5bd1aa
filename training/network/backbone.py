"""The first layers of the network, which come from a public model and are not trained here.

They are the stem, and the first block of each of the first two stages, of ResNet-18 (He and others,
2016), with the weights that Wightman and others (2021) fitted to ImageNet. Layers that have seen
only drawn objects tell real print and shapes apart less well. Without the stages' second blocks,
the features cost half as much and match no worse.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.network.layers import Fixed

SOURCE = {
    "repo_id": "timm/resnet18.a1_in1k",
    "revision": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
FINE, COARSE, TEXTURE = 64, 128, 64
#: The mean and the deviation of red, green and blue that the public model takes away.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Features:
    """Each is by crop, channel, row and column."""

    #: Red, green and blue from 0 to 1, and then 1; or all 0 where the colour is unknown.
    pixels: Tensor
    #: At a quarter and at an eighth of the crop's resolution.
    fine: Tensor
    coarse: Tensor
    #: (crops, cells, TEXTURE), of unit length: the principal components of `coarse`.
    textures: Tensor


class Backbone(nn.Module):
    """43 million multiply-adds for a crop. `sample` holds crops for the principal components."""

    def __init__(self, sample: Tensor) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        super().__init__()
        public = load_file(
            hf_hub_download(SOURCE["repo_id"], "model.safetensors", revision=SOURCE["revision"])
        )

        def folded(convolution: str, norm: str) -> tuple[Tensor, Tensor]:
            gain = public[f"{norm}.weight"] / (public[f"{norm}.running_var"] + 1e-5).sqrt()
            kernel = public[f"{convolution}.weight"].permute(0, 2, 3, 1) * gain[:, None, None, None]
            return kernel, public[f"{norm}.bias"] - gain * public[f"{norm}.running_mean"]

        kernel, bias = folded("conv1", "bn1")
        kernel = kernel / torch.tensor(_DEVIATION)
        self.stem = Fixed(torch.cat((kernel, -kernel @ torch.tensor(_MEAN)[:, None]), -1), bias, 2)
        self.fine_a = Fixed(*folded("layer1.0.conv1", "layer1.0.bn1"))
        self.fine_b = Fixed(*folded("layer1.0.conv2", "layer1.0.bn2"))
        self.coarse_a = Fixed(*folded("layer2.0.conv1", "layer2.0.bn1"), 2)
        self.coarse_b = Fixed(*folded("layer2.0.conv2", "layer2.0.bn2"))
        self.shortcut = Fixed(*folded("layer2.0.downsample.0", "layer2.0.downsample.1"), 2)

        pixels = sample.permute(0, 3, 1, 2)
        cells = self._maps(pixels)[1].permute(0, 2, 3, 1)[
            functional.avg_pool2d(pixels[:, 3], 8) > 0.5
        ]
        axes = torch.linalg.eigh(cells.T.cov())[1][:, -TEXTURE:].T
        self.texture = Fixed(axes[:, None, None], -axes @ cells.mean(0))

    def _maps(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        fine = functional.max_pool2d(self.stem(pixels), 3, 2, 1).relu_()
        fine = self.fine_b(self.fine_a(fine).relu_()).add_(fine).relu_()
        return fine, self.coarse_b(self.coarse_a(fine).relu_()).add_(self.shortcut(fine)).relu_()

    def forward(self, crops: Tensor) -> Features:
        """`crops` is (crops, rows, columns, 4)."""
        with torch.autocast("cpu", torch.bfloat16):
            pixels = crops.permute(0, 3, 1, 2).bfloat16()
            fine, coarse = self._maps(pixels)
            textures = self.texture(coarse).permute(0, 2, 3, 1).flatten(1, 2).float()
        return Features(pixels, fine, coarse, functional.normalize(textures, dim=-1))
