"""Trains the network of src/classify/embedded/network/tagger.rs."""

from typing import Any

import torch
from layers import Layer, Named, Network, features
from torch import Tensor
from vectors import DIMENSIONS, Vectors

STATE, REACHES, LETTERS = 48, (1, 2, 4, 8, 2, 1), "-LSDTP"
LINES_AT_ONCE, EPOCHS = 16, 24


class Lines:
    """Some lines: the pieces of each as `weighings` prints them, and the letter of each name."""

    def __init__(self, lines: list[tuple[Any, dict[str, str]]], vectors: Vectors) -> None:
        pieces = [piece for line, _ in lines for piece in line]
        rows = [[vectors.row(word.split()[1]) for word in words] for _, words, _ in pieces]
        self.inputs = torch.stack([vectors.inputs[row].sum(0) / max(len(row), 1) ** 0.5 for row in rows])
        self.named = Named(features(listed) for _, _, listed in pieces)
        self.lengths = torch.tensor([len(line) for line, _ in lines])
        letters = [marks.get(text.lower(), "-") for line, marks in lines for text, _, _ in line]
        self.topics = torch.tensor([LETTERS.index(letter) for letter in letters])


class Tagger(Network):
    def __init__(self) -> None:
        self.piece = Layer(DIMENSIONS + 1, STATE, has_names=True)
        self.context = [Layer(3 * STATE, STATE) for _ in REACHES]
        self.topic = Layer(STATE, len(LETTERS))

    def odds(self, lines: Lines) -> Tensor:
        states = self.drop(self.piece(self.forget(lines.inputs, 0.1), lines.named), 0.25)
        for layer, reach in zip(self.context, REACHES, strict=True):
            states = self.drop(layer.convolve(states, lines.lengths, reach), 0.08)
        return self.topic(states)


def trained(lines: list[tuple[Any, dict[str, str]]], vectors: Vectors) -> Tagger:
    count, tagger = len(lines) // LINES_AT_ONCE, Tagger()
    batches = [Lines(lines[first::count], vectors) for first in range(count)]
    tagger.train(batches, lambda batch: torch.nn.functional.cross_entropy(tagger.odds(batch), batch.topics), EPOCHS, 3)
    return tagger
