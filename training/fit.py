"""Fit a classifier: Adam on the logistic loss, with weight decay and noise on the features.

Several fits err in different ways on unfamiliar pictures, and the mean of their log odds errs less.
These members lie side by side in one hidden layer, so that one matrix product serves them all.
A member is monotone in a feature if each unit's weight for it has the sign of that unit's output.
"""

from collections.abc import Mapping

import numpy as np
import torch

from training.classifier import UNITS, Classifier, Table
from training.stages import direction

BATCH = 512
LEARNING_RATE, WARM_UP_STEPS = 0.01, 100
#: Noise on the features, in their standard deviations; and the weight decay.
NOISE, DECAY = 0.12, 2e-4
#: Batches hold at most so many wrong hypotheses to each right one. The bias makes up for it.
MAX_WRONG_PER_RIGHT = 3
#: Noise is drawn once, for so many batches, and read at shifting offsets.
_NOISE_BATCHES = 8


def fit(
    table: Table,
    members: int,
    steps: int,
    rng: np.random.Generator,
    directions: Mapping[str, int] | None = None,
    blur: float = NOISE,
) -> Classifier:
    """`directions` stand in for those of the default search's features, and `blur` for `NOISE`."""
    right, wrong = table.weight[table.right].sum(), table.weight[~table.right].sum()
    thinning = min(1, MAX_WRONG_PER_RIGHT * right / wrong)
    chance = np.where(table.right, 1, thinning) * table.weight
    batches = rng.choice(len(chance), (steps, BATCH), p=chance / chance.sum())
    sample = table.features[batches[:100].ravel()]
    mean, spread = sample.mean(0), sample.std(0) + np.float32(1e-3)

    def tensor(values: object) -> torch.Tensor:
        return torch.from_numpy(np.asarray(values, np.float32))

    inputs, units = len(table.names), members * UNITS
    features, prior = tensor((table.features - mean) / spread), tensor(table.prior[:, None])
    targets = tensor(table.right[:, None]).expand(-1, members)
    noise = tensor(rng.normal(0, blur, ((_NOISE_BATCHES + 1) * BATCH, inputs)))
    offsets = rng.integers(_NOISE_BATCHES * BATCH, size=steps).tolist()
    output_signs = tensor(np.resize((1, -1), units))
    signs = [directions.get(name, 0) if directions else direction(name) for name in table.names]
    weight_signs = tensor(signs)[:, None] * output_signs

    weights = tensor(rng.normal(0, 0.5 / np.sqrt(inputs), (inputs, units))).requires_grad_()
    shifts = torch.full((units,), 0.3, requires_grad=True)
    outputs = (0.3 * output_signs).requires_grad_()
    biases = torch.zeros(members, requires_grad=True)
    optimiser = torch.optim.Adam(
        [weights, outputs], betas=(0.9, 0.99), weight_decay=DECAY, fused=True
    )
    optimiser.add_param_group({"params": [shifts, biases], "weight_decay": 0})
    for step, (batch, offset) in enumerate(zip(torch.from_numpy(batches), offsets, strict=True)):
        noisy = features.index_select(0, batch) + noise[offset : offset + BATCH]
        hidden = torch.addmm(shifts, noisy, weights).relu()
        log_odds = (hidden * outputs).view(BATCH, members, UNITS).sum(2) + biases + prior[batch]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, targets[batch])
        optimiser.zero_grad()
        torch.autograd.backward(members * loss)
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
        optimiser.step()
        with torch.no_grad():
            weights.masked_fill_(weights * weight_signs < 0, 0)
            outputs.masked_fill_(outputs * output_signs < 0, 0)

    inner, shift, outer, bias = (
        np.asarray(part.detach().numpy(), np.float64) for part in (weights, shifts, outputs, biases)
    )
    return Classifier(
        table.names,
        inner / spread[:, None],
        shift - mean / spread @ inner,
        outer / members,
        float(bias.mean() + np.log(thinning)),
    )
