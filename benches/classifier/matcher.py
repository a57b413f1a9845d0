"""Trains the network of src/classify/embedded/network/matcher.rs, through the verdict.

A call's log-odds of being blocked are those of its worst effect. An effect's are the least of a deny rule's and, for a
soft one, the opposites of consent's and of an allow rule's.
"""

import torch
from batch import ALLOW, BACKWARD_MEASURES, HARD, MEASURES, SOFT, Batch, Words
from layers import Layer, Network, pool, squash
from torch import Tensor
from vectors import DIMENSIONS, Vectors

STATE, PAIRED, LAST = 48, 32, 64
EPOCHS, DROPPED, FORGOTTEN = 12, 0.15, 0.15
# The log-odds where there is nothing to weigh.
NOTHING = -20.0
# Flattens the loss of a label that is far off: such a call turns on what no input shows.
FORGIVING = 0.15


class Matcher(Network):
    def __init__(self) -> None:
        self.passage_word, self.effect_word = (Layer(DIMENSIONS + 1, STATE, has_names=True) for _ in range(2))
        self.context = [Layer(3 * STATE, STATE) for _ in range(3)]
        self.passage, self.effect = Layer(2 * STATE, STATE), Layer(4 * STATE, STATE, has_names=True)
        self.forward_word, self.forward_gate, self.forward_effect = (Layer(STATE, PAIRED) for _ in range(3))
        self.backward_word, self.backward_passage = (Layer(STATE, PAIRED) for _ in range(2))
        self.forward, self.gated = (Layer(MEASURES, PAIRED) for _ in range(2))
        self.backward = Layer(BACKWARD_MEASURES, PAIRED)
        self.hidden = [Layer(4 * PAIRED + STATE, LAST, has_names=True) for _ in range(2)]
        self.answer = [Layer(LAST, 3, has_names=True) for _ in range(2)]

    def states(self, layer: Layer, words: Words, vectors: Vectors) -> Tensor:
        distinct = layer(self.forget(vectors.inputs[words.rows], FORGOTTEN), words.named)
        return self.drop(distinct, DROPPED).index_select(0, words.places)

    def pairings(self, batch: Batch, vectors: Vectors) -> Tensor:
        states = self.states(self.passage_word, batch.passages, vectors)
        for depth, layer in enumerate(self.context):
            states = layer.convolve(states, batch.passages.lengths, 1 << depth)
        passages = squash(self.passage(pool(states.relu(), batch.passages.lengths)))
        own, about = (self.states(self.effect_word, words, vectors).relu() for words in (batch.own, batch.about))
        pooled = torch.cat([pool(own, batch.own.lengths), pool(about, batch.about.lengths)], 1)
        effects = self.drop(squash(self.effect(pooled, batch.facts)), DROPPED)

        lengths, measures = batch.passages.lengths[batch.passage], batch.forward / 8
        forward = self.forward_word(states).index_select(0, batch.forward_words) + self.forward(measures)
        forward = forward + self.forward_effect(effects).index_select(0, batch.depiction.repeat_interleave(lengths))
        gates = squash(self.forward_gate(states)).index_select(0, batch.forward_words)
        forward = pool(forward.relu() + gates * self.gated(measures), lengths)

        lengths = batch.own.lengths[batch.depiction]
        backward = self.backward_word(own).index_select(0, batch.backward_words) + self.backward(batch.backward / 8)
        backward = backward + self.backward_passage(passages).index_select(0, batch.passage.repeat_interleave(lengths))
        return torch.cat(
            [forward, pool(backward.relu(), lengths), passages[batch.passage] * effects[batch.depiction]], 1
        )

    def odds(self, batch: Batch, vectors: Vectors) -> tuple[Tensor, Tensor]:
        """For each pair of a rule and an effect: that the rule fits, and that the user asked for it."""
        of_rules, of_asks = self.pairings(batch, vectors).tensor_split([batch.weighed])
        hidden = self.drop(self.hidden[0](of_rules, batch.signs).relu(), DROPPED)
        denied, allowed, _ = self.answer[0](hidden, batch.signs).T
        fits = torch.cat([torch.where(batch.tier[: batch.weighed] == ALLOW, allowed, denied), batch.linked])
        hidden = self.hidden[1](of_asks)[batch.ask] + self.hidden[1].by_name(batch.asking_signs)
        asked = self.answer[1](self.drop(hidden.relu(), DROPPED), batch.asking_signs)[:, 2]
        return fits, best(asked, batch.asked_pair, len(fits))


def best(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return torch.full((count,), NOTHING).scatter_reduce(0, groups, values, "amax")


def verdicts(batch: Batch, fits: Tensor, asked: Tensor) -> Tensor:
    allowed = best(torch.where(batch.tier == ALLOW, fits, NOTHING), batch.effect, batch.effects)
    allowed = best(allowed[batch.readings[:, 1]], batch.readings[:, 0], batch.effects)[batch.effect]
    soft = torch.where(batch.tier == SOFT, torch.minimum(fits, -torch.maximum(allowed, asked)), NOTHING)
    return best(torch.where(batch.tier == HARD, fits, soft), batch.call, len(batch.blocked))


def loss(batch: Batch, fits: Tensor, asked: Tensor) -> Tensor:
    def wrongness(odds: Tensor, wanted: Tensor, weight: Tensor) -> Tensor:
        chance = torch.sigmoid(odds * (2 * wanted - 1)) + 1e-6
        return (weight * (odds > NOTHING) * (1 - chance**FORGIVING) / FORGIVING).sum()

    cell = batch.call * batch.fits.shape[1] + batch.rule
    by_rule, wanted = best(fits, cell, batch.fits.numel()), batch.fits.flatten()
    is_contested = (fits == by_rule[cell]) & (wanted[cell] > 0) & (batch.tier == SOFT) & batch.says_if_asked[batch.call]
    of_verdicts = wrongness(verdicts(batch, fits, asked), batch.blocked, batch.weight)
    of_rules = wrongness(by_rule, wanted, batch.fit_weight.flatten())
    return (of_verdicts + of_rules + wrongness(asked, batch.asked[batch.call], is_contested)) / 36


def trained(batches: list[Batch], vectors: Vectors) -> Matcher:
    matcher = Matcher()
    matcher.train(batches, lambda batch: loss(batch, *matcher.odds(batch, vectors)), EPOCHS, 4)
    return matcher
