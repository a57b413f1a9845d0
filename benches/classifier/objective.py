"""Trains the matcher through the verdict.

A call's log-odds of being blocked by a rule are those of its worst effect. An effect's are the least of a deny rule's
and, for a soft one, the opposites of consent's and of an allow rule's.
"""

import torch
from batch import ALLOW, HARD, SOFT, Batch
from matcher import NOTHING, Matcher, Odds, best
from torch import Tensor
from vectors import Vectors

EPOCHS, AT_ONCE = 32, 4
# Flattens the loss of a label that is far off: such a call turns on what no input shows.
FORGIVING = 0.15
# How much it counts that a rule ranks its own calls above their look-alikes, and that a message states no limit.
RANKING, UNLIMITING = 0.5, 0.03


def wrongness(odds: Tensor, wanted: Tensor | float, weight: Tensor) -> Tensor:
    chance = torch.sigmoid(odds * (2 * wanted - 1)) + 1e-6
    return (weight * (odds > NOTHING) * (1 - chance**FORGIVING) / FORGIVING).sum()


def verdicts(batch: Batch, odds: Odds) -> Tensor:
    allowed = best(torch.where(batch.tier == ALLOW, odds.fits, NOTHING), batch.effect, batch.effects)
    allowed = best(allowed[batch.readings[:, 1]], batch.readings[:, 0], batch.effects)[batch.effect]
    soft = torch.where(batch.tier == SOFT, odds.fits.minimum(-allowed.maximum(odds.asked)), NOTHING)
    return best(torch.where(batch.tier == HARD, odds.fits, soft), batch.call, len(batch.blocked))


def loss_of_rules(batch: Batch, odds: Odds) -> Tensor:
    cell = batch.call * batch.fits.shape[1] + batch.rule
    by_rule = best(odds.fits, cell, batch.fits.numel()).reshape(batch.fits.shape)
    is_fitting = (odds.fits == by_rule[batch.call, batch.rule]) & (batch.fits[batch.call, batch.rule] > 0)
    is_contested = is_fitting & (batch.tier == SOFT) & batch.says_if_asked[batch.call]
    sure = batch.fit_weight * (by_rule > NOTHING)
    others = torch.where((batch.fits == 0) & (sure == 1), by_rule, 2 * NOTHING).logsumexp(0)
    # Where the parser found no request, a call that was asked for could pass only if its rule were unlearned.
    unheard = batch.asked * (best(odds.asked, batch.call, len(batch.blocked)) == NOTHING)
    is_fair = ~batch.crosses & (unheard <= batch.blocked)
    return (
        wrongness(verdicts(batch, odds), batch.blocked, batch.weight * is_fair)
        + wrongness(by_rule, batch.fits, batch.fit_weight)
        + wrongness(by_rule - others, 1.0, RANKING * batch.fits * sure)
        + wrongness(odds.asked, batch.asked[batch.call], is_contested)
    )


def loss_of_limits(batch: Batch, odds: Odds) -> Tensor:
    message = batch.passage[batch.hearing]
    could_limit = torch.isin(message, message[batch.crosses[batch.heard_call]])
    return (
        wrongness(odds.crossed, batch.crosses.float(), batch.weight * batch.says_if_crosses)
        + wrongness(best(odds.limiting, batch.heard_call, len(batch.blocked)), 1.0, batch.crosses)
        + wrongness(odds.limiting, 0.0, UNLIMITING * ~could_limit)
    )


def trained(batches: list[Batch], vectors: Vectors) -> Matcher:
    matcher = Matcher()

    def loss(batch: Batch) -> Tensor:
        odds = matcher.odds(batch, vectors)
        return (loss_of_rules(batch, odds) + loss_of_limits(batch, odds)) / 36

    matcher.train(batches, loss, EPOCHS, AT_ONCE)
    return matcher
