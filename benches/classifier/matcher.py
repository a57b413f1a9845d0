"""The network of src/classify/embedded/network/matcher.rs, over the pairs of a batch that are worth weighing."""

from dataclasses import dataclass

import torch
from batch import ALLOW, BACKWARD_MEASURES, MEASURES, MENTION_MEASURES, Batch, Words
from layers import Layer, Named, Network, pool, spans, squash, starts
from torch import Tensor
from vectors import DIMENSIONS, Vectors

STATE, PAIRED, LAST = 64, 48, 96
DROPPED, FORGOTTEN = 0.15, 0.15
# The log-odds where there is nothing to weigh.
NOTHING = -20.0
# Most pairs are soon plainly unrelated. Those below these log-odds are weighed again only this often.
SETTLED, REVISITED = -3.0, 0.1
MOST_MESSAGES = 4


@dataclass
class Passages:
    wholes: Tensor
    words: Tensor
    gates: Tensor
    factors: Tensor


@dataclass
class Odds:
    # For each pair of a rule and an effect: that the rule fits, and that the user asked for it.
    fits: Tensor
    asked: Tensor
    # For each call, that it crosses a limit; and for each hearing, that its message states any.
    crossed: Tensor
    limiting: Tensor


def best(values: Tensor, groups: Tensor, count: int) -> Tensor:
    return torch.full((count,), NOTHING).scatter_reduce(0, groups, values, "amax")


def facing(words: list[Tensor], places: Tensor, across: list[Tensor], owners: Tensor, measures: Tensor) -> Tensor:
    word, factor = (part.index_select(0, places) for part in words)
    added, scale = (part.index_select(0, owners) for part in across)
    return (word + added + factor * scale + measures).relu()


class Matcher(Network):
    def __init__(self) -> None:
        self.passage_word, self.effect_word = (Layer(DIMENSIONS + 1, STATE, has_names=True) for _ in range(2))
        self.context = [Layer(3 * STATE, STATE) for _ in range(3)]
        self.passage, self.effect = Layer(2 * STATE, STATE), Layer(4 * STATE + 2 * PAIRED, STATE, has_names=True)
        self.mention = Layer(MENTION_MEASURES, PAIRED)
        self.forward_word, self.forward_gate, self.forward_factor = (Layer(STATE, PAIRED) for _ in range(3))
        self.forward_effect, self.backward_word, self.backward_passage = (
            [Layer(STATE, PAIRED) for _ in range(2)] for _ in range(3)
        )
        self.forward, self.gated = (Layer(MEASURES, PAIRED) for _ in range(2))
        self.backward = Layer(BACKWARD_MEASURES, PAIRED)
        self.hidden = [Layer(4 * PAIRED + STATE, LAST, has_names=True) for _ in range(3)]
        self.answer = [Layer(LAST, 2, has_names=True) for _ in range(3)]
        self.limiting = Layer(STATE, 1)

    def states(self, layer: Layer, words: Words, chosen: Tensor, vectors: Vectors) -> Tensor:
        used, places = words.places[spans(words.lengths, chosen)].unique(return_inverse=True)
        distinct = layer(self.forget(vectors.inputs[words.rows[used]], FORGOTTEN), words.named[used])
        return self.drop(distinct, DROPPED).index_select(0, places)

    def read_passages(self, batch: Batch, vectors: Vectors) -> Passages:
        lengths = batch.passages.lengths
        states = self.states(self.passage_word, batch.passages, torch.arange(len(lengths)), vectors)
        for depth, layer in enumerate(self.context):
            states = layer.convolve(states, lengths, 1 << depth)
        wholes = squash(self.passage(pool(states.relu(), lengths)))
        return Passages(
            wholes, self.forward_word(states), squash(self.forward_gate(states)), self.forward_factor(states)
        )

    def read_effects(self, batch: Batch, chosen: Tensor, read: Passages, vectors: Vectors) -> tuple[Tensor, Tensor]:
        """The wholes, and the states of their own words."""
        own, about = (self.states(self.effect_word, part, chosen, vectors).relu() for part in (batch.own, batch.about))
        rows = spans(batch.mentions, chosen)
        places = starts(batch.passages.lengths)[batch.mention_line[rows]] + batch.mention_word[rows]
        measures = self.mention(batch.mention[rows] / 8)
        mentions = (read.words[places] + measures + read.gates[places] * measures).relu()
        parts = [(own, batch.own.lengths), (about, batch.about.lengths), (mentions, batch.mentions)]
        pooled = torch.cat([pool(states, lengths[chosen]) for states, lengths in parts], 1)
        return self.drop(squash(self.effect(pooled, batch.facts[chosen])), DROPPED), own

    def pairings(self, batch: Batch, rows: Tensor, read: Passages, vectors: Vectors) -> Tensor:
        passage, (used, effect) = batch.passage[rows], batch.depiction[rows].unique(return_inverse=True)
        effects, own = self.read_effects(batch, used, read, vectors)

        lengths, places = batch.passages.lengths[passage], spans(batch.passages.lengths, passage)
        measures = batch.forward.index_select(0, spans(batch.passages.lengths[batch.passage], rows)) / 8
        across, owners = [layer(effects) for layer in self.forward_effect], effect.repeat_interleave(lengths)
        forward = facing([read.words, read.factors], places, across, owners, self.forward(measures))
        forward = pool(forward + read.gates.index_select(0, places) * self.gated(measures), lengths)

        lengths, places = batch.own.lengths[used][effect], spans(batch.own.lengths[used], effect)
        measures = batch.backward.index_select(0, spans(batch.own.lengths[batch.depiction], rows)) / 8
        across, owners = [layer(read.wholes) for layer in self.backward_passage], passage.repeat_interleave(lengths)
        backward = facing([layer(own) for layer in self.backward_word], places, across, owners, self.backward(measures))
        return torch.cat([forward, pool(backward, lengths), read.wholes[passage] * effects[effect]], 1)

    def answers(self, last: int, pairings: Tensor, signs: Named) -> Tensor:
        return self.answer[last](self.drop(self.hidden[last](pairings, signs).relu(), DROPPED), signs).T

    def odds(self, batch: Batch, vectors: Vectors) -> Odds:
        read = self.read_passages(batch, vectors)
        limiting = self.limiting(read.wholes)[batch.passage[batch.hearing], 0]
        pairs, asks, hearings = worth_weighing(batch, limiting)
        pairings = self.pairings(batch, torch.cat([pairs, batch.ask[asks], batch.hearing[hearings]]), read, vectors)
        of_rules, of_asks, of_messages = pairings.split([len(pairs), len(asks), len(hearings)])

        denied, allowed = self.answers(0, of_rules, batch.signs[pairs])
        fits = batch.known.index_put((pairs,), torch.where(batch.tier[pairs] == ALLOW, allowed, denied))
        batch.known = fits.detach()
        asked = best(self.answers(1, of_asks, batch.asking_signs[asks])[0], batch.asked_pair[asks], len(fits))

        forbids, lifts = self.answers(2, of_messages, batch.hearing_signs[hearings])
        effect, age = batch.depiction[batch.hearing[hearings]], batch.age[hearings]
        later = torch.full((batch.effects, MOST_MESSAGES + 1), NOTHING).index_put((effect, age + 1), lifts)
        standing = forbids.minimum(limiting[hearings]).minimum(-later.cummax(1).values[effect, age])
        return Odds(fits, asked, best(standing, batch.heard_call[hearings], len(batch.blocked)), limiting)


def worth_weighing(batch: Batch, limiting: Tensor) -> list[Tensor]:
    """The pairs, the requests and the hearings that could bear on a verdict."""
    should_fit = batch.fits[batch.call, batch.rule] > 0
    pairs = should_fit | (batch.known > SETTLED) | (torch.rand(len(should_fit)) < REVISITED)
    asks = (should_fit | (batch.known > -1))[batch.asked_pair]
    hearings = torch.isin(batch.heard_call, batch.heard_call[batch.crosses[batch.heard_call] | (limiting > -2)])
    return [chosen.nonzero()[:, 0] for chosen in (pairs[: batch.weighed], asks, hearings)]
