"""The arithmetic of src/classify/embedded/network/layer.rs, over many sequences laid end to end, and its training."""

import copy
import multiprocessing
import random
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Every named input has one row, in whichever layer it is given to.
NAMES: dict[str, int] = {}
MOST_NAMES, WORKERS = 800, 2
LEARNING_RATE, MATRIX_RATE, WEIGHT_DECAY = 0.004, 0.008, 0.12


def starts(lengths: Tensor) -> Tensor:
    return lengths.cumsum(0) - lengths


def spans(lengths: Tensor, chosen: Tensor) -> Tensor:
    """Of sequences of these lengths, laid end to end, the places that the chosen ones take."""
    own = lengths[chosen]
    return torch.arange(int(own.sum())) + (starts(lengths)[chosen] - starts(own)).repeat_interleave(own)


class Named:
    """For each of many rows, some inputs by name."""

    def __init__(self, rows: Iterable[Iterable[tuple[str, float]]]) -> None:
        listed = [list(row) for row in rows]
        names = [NAMES.setdefault(name, len(NAMES)) for row in listed for name, _ in row]
        self.names = torch.tensor(names, dtype=torch.int32)
        self.values = torch.tensor([value for row in listed for _, value in row], dtype=torch.float32)
        self.lengths = torch.tensor(list(map(len, listed)), dtype=torch.long)

    def __getitem__(self, chosen: Tensor) -> "Named":
        part, places = copy.copy(self), spans(self.lengths, chosen)
        part.names, part.values, part.lengths = self.names[places], self.values[places], self.lengths[chosen]
        return part


def features(listed: Iterable[tuple[str, str, float]]) -> list[tuple[str, float]]:
    return [(f"{group}={name}", value) for group, name, value in listed]


class Layer:
    def __init__(self, inputs: int, outputs: int, has_names: bool = False) -> None:
        self.ordered = ((torch.rand(inputs, outputs) * 2 - 1) / inputs**0.5).requires_grad_()
        self.bias = torch.zeros(outputs, requires_grad=True)
        self.named = torch.zeros(MOST_NAMES * has_names, outputs, requires_grad=True)

    def __call__(self, inputs: Tensor, named: Named | None = None) -> Tensor:
        sums = torch.addmm(self.bias, inputs, self.ordered)
        return sums if named is None else sums + self.by_name(named)

    def by_name(self, named: Named) -> Tensor:
        return functional.embedding_bag(
            named.names, self.named, starts(named.lengths).int(), mode="sum", per_sample_weights=named.values
        )

    def convolve(self, states: Tensor, lengths: Tensor, reach: int) -> Tensor:
        before = torch.arange(len(states)) - starts(lengths).repeat_interleave(lengths)
        after = lengths.repeat_interleave(lengths) - before - 1
        padded = functional.pad(states, (0, 0, reach, reach))
        sides = [padded[: -2 * reach] * (before >= reach)[:, None], padded[2 * reach :] * (after >= reach)[:, None]]
        return states + self(torch.cat([states, *sides], 1)).relu()

    def stored(self) -> Any:
        def thousandths(weights: Tensor) -> Any:
            return (weights * 1000).round().int().tolist()

        named: dict[str, dict[str, list[int]]] = {}
        for full_name, row in sorted(NAMES.items()) if len(self.named) else []:
            if any(weights := thousandths(self.named[row])):
                group, name = full_name.split("=", 1)
                named.setdefault(group, {})[name] = weights
        return {"bias": thousandths(self.bias), "ordered": thousandths(self.ordered), "named": named}


def squash(values: Tensor) -> Tensor:
    return values * (1 + values * values).rsqrt()


def pool(states: Tensor, lengths: Tensor) -> Tensor:
    owner, zeros = torch.repeat_interleave(lengths), torch.zeros(len(lengths), states.shape[1])
    sums, squares = zeros.index_add(0, owner, states), zeros.index_add(0, owner, states * states)
    return 0.5 * torch.cat([sums / lengths.clamp(min=1)[:, None].sqrt(), (squares + 0.001).sqrt()], 1)


def muon_step(matrix: Tensor, momentum: Tensor, rate: float) -> None:
    """PyTorch's own Muon works in bfloat16, which takes a third of the training time on a processor without it."""
    if matrix.grad is None:
        return
    update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.05), 0.95)
    update = update / (update.norm() + 1e-7)
    # Newton-Schulz steps bring its singular values near 1.
    for _ in range(5):
        square = update.T @ update
        update = 3.4445 * update + update @ (2.0315 * square @ square - 4.775 * square)
    matrix.detach().mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=0.2 * rate * max(matrix.shape) ** 0.5)
    matrix.grad = None


class Network:
    """Its attributes are its layers, named as in Rust."""

    def parts(self) -> dict[str, Layer | list[Layer]]:
        return dict(vars(self))

    def stored(self) -> Any:
        return {
            name: [layer.stored() for layer in part] if isinstance(part, list) else part.stored()
            for name, part in self.parts().items()
        }

    @staticmethod
    def drop(values: Tensor, share: float) -> Tensor:
        return values * ((torch.rand(values.shape) > share) / (1 - share)) if torch.is_grad_enabled() else values

    @staticmethod
    def forget(inputs: Tensor, share: float) -> Tensor:
        """Takes the vectors of some words away, so that no one word is relied on."""
        if not torch.is_grad_enabled():
            return inputs
        return torch.cat([inputs[:, :-1] * (torch.rand(len(inputs), 1) > share), inputs[:, -1:]], 1)

    def train(self, batches: list[Any], loss: Callable[[Any], Tensor], epochs: int, at_once: int) -> None:
        """Processes share the weights, and each takes some of the batches: threads gain little on matrices this small."""
        layers = [layer for part in self.parts().values() for layer in (part if isinstance(part, list) else [part])]
        for weights in (weights for layer in layers for weights in (layer.ordered, layer.bias, layer.named)):
            weights.share_memory_()
        shares = [(layers, batches[first::WORKERS], loss, epochs, at_once) for first in range(WORKERS)]
        workers = [multiprocessing.get_context("fork").Process(target=descend, args=share) for share in shares]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        if any(worker.exitcode for worker in workers):
            raise RuntimeError("a training process failed")


def descend(layers: list[Layer], batches: list[Any], loss: Callable[[Any], Tensor], epochs: int, at_once: int) -> None:
    matrices = [layer.ordered for layer in layers if min(layer.ordered.shape) > 8]
    others = [layer.ordered for layer in layers if min(layer.ordered.shape) <= 8]
    others += [weights for layer in layers for weights in (layer.bias, layer.named)]
    momenta = [torch.zeros_like(matrix) for matrix in matrices]
    adam = torch.optim.AdamW(others, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    order = [batch for _ in range(epochs) for batch in random.sample(batches, len(batches))]
    steps = len(order) // at_once
    for step in range(steps):
        for batch in order[step * at_once : (step + 1) * at_once]:
            (loss(batch) / at_once).backward()
        torch.nn.utils.clip_grad_norm_(matrices + others, 2.0)
        pace = min((step + 1) / (0.05 * steps), (steps - step) / (0.95 * steps))
        for matrix, momentum in zip(matrices, momenta, strict=True):
            muon_step(matrix, momentum, MATRIX_RATE * pace)
        adam.param_groups[0]["lr"] = LEARNING_RATE * pace
        adam.step()
        adam.zero_grad()
