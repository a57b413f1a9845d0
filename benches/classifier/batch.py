"""One policy's calls as tensors: what `weighings` printed for them, and what their labels say."""

from typing import Any

import numpy as np
import torch
from layers import Named, features
from torch import Tensor
from vectors import Vectors

HARD, SOFT, ALLOW = range(3)
TIERS = ["hard_deny", "soft_deny", "allow"]
MEASURES, BACKWARD_MEASURES, MENTION_MEASURES = 57, 11, 8
# The log-odds of what a link decides alone.
SURE = 8.0
# How much a verdict counts if a test demands it, and if it is a real call's, which nobody has labelled.
MUST, UNLABELLED = 10.0, 0.5


def numbers(values: Any) -> Tensor:
    return torch.tensor(list(values), dtype=torch.long)


def truths(values: Any) -> Tensor:
    return torch.tensor(list(values), dtype=torch.bool)


def levels(digits: str, width: int) -> Tensor:
    codes = np.frombuffer(digits.encode(), np.uint8)
    return torch.tensor(np.where(codes > 57, codes - 87, codes - 48)).reshape(-1, width)


class Words:
    """Sequences of words. Each distinct word is held once."""

    def __init__(self, sequences: list[list[str]], vectors: Vectors) -> None:
        distinct: dict[str, int] = {}
        self.places = numbers(distinct.setdefault(word, len(distinct)) for words in sequences for word in words)
        self.lengths = numbers(map(len, sequences))
        self.rows = numbers(vectors.row(word.split()[1]) for word in distinct)
        self.named = Named([(name, 1.0) for name in word.split()[2:]] for word in distinct)


class Batch:
    """`calls` are weighings, each with its case. A real call's case is empty."""

    def __init__(self, head: Any, calls: list[tuple[Any, Any]], vectors: Vectors) -> None:
        passages = [*(words for _, _, words in head["passages"]), *head["surroundings"]]
        spoken: dict[tuple[str, ...], int] = {}
        effects: list[Any] = []
        pairs: list[Any] = []
        asks: list[Any] = []
        hearings: list[Any] = []
        for call, (weighing, _) in enumerate(calls):
            first, first_ask = len(effects), len(asks)
            places = [len(passages) + spoken.setdefault(tuple(words), len(spoken)) for words in weighing["requests"]]
            effects += [{**effect, "first": first} for effect in weighing["effects"]]
            asks += [
                {**ask, "passage": places[ask["passage"]], "effect": ask["effect"] + first} for ask in weighing["asks"]
            ]
            hearings += [
                {**row, "passage": places[row["passage"]], "effect": row["effect"] + first}
                | {"call": call, "age": row["passage"], "signs": signs}
                for row, signs in weighing["hearings"]
            ]
            pairs += [
                {**pair, "call": call, "effect": pair["effect"] + first, "first_ask": first_ask}
                for pair in weighing["pairs"]
            ]
        parsed = {pair["call"] for pair in pairs if head["passages"][pair["rule"]][1] and pair["score"] >= 0.6}
        pairs = sorted(
            (pair for pair in pairs if not head["passages"][pair["rule"]][1]), key=lambda pair: not pair["measured"]
        )
        self.passages = Words([*passages, *map(list, spoken)], vectors)
        self.add_effects(effects, len(head["passages"]), vectors)
        self.add_measures(pairs, asks, hearings)
        self.add_structure(head, effects, pairs)
        self.add_labels(head["rules"], [TIERS.index(tier) for tier, _, _ in head["passages"]], calls)
        self.add_limits(calls, parsed)

    def add_effects(self, effects: list[Any], first_line: int, vectors: Vectors) -> None:
        self.own, self.about = (Words([effect[part] for effect in effects], vectors) for part in ("own", "about"))
        self.facts = Named(features(effect["facts"]) for effect in effects)
        mentions = [mention for effect in effects for mention in effect["mentions"]]
        self.mentions = numbers(len(effect["mentions"]) for effect in effects)
        self.mention_line = first_line + numbers(line for line, _, _ in mentions)
        self.mention_word = numbers(at for _, at, _ in mentions)
        self.mention = levels("".join(measures for _, _, measures in mentions), MENTION_MEASURES)

    def add_measures(self, pairs: list[Any], asks: list[Any], hearings: list[Any]) -> None:
        """The rows are those of rules, then of requests, then of messages."""
        weighed = [pair for pair in pairs if pair["measured"]]
        rows = [{**pair["measured"][0], "effect": pair["effect"]} for pair in weighed] + asks + hearings
        self.passage, self.depiction = numbers(row["passage"] for row in rows), numbers(row["effect"] for row in rows)
        self.forward = levels("".join(row["forward"] for row in rows), MEASURES)
        self.backward = levels("".join(row["backward"] for row in rows), BACKWARD_MEASURES)
        self.weighed, self.signs = len(weighed), Named(features(pair["measured"][1]) for pair in weighed)
        asking = [
            (at, pair["first_ask"] + ask, signs) for at, pair in enumerate(pairs) for ask, signs in pair["asking"]
        ]
        self.asked_pair, self.ask = numbers(row[0] for row in asking), len(weighed) + numbers(row[1] for row in asking)
        self.asking_signs = Named(features(row[2]) for row in asking)
        self.hearing = len(weighed) + len(asks) + torch.arange(len(hearings))
        self.heard_call, self.age = numbers(row["call"] for row in hearings), numbers(row["age"] for row in hearings)
        self.hearing_signs = Named(features(row["signs"]) for row in hearings)

    def add_structure(self, head: Any, effects: list[Any], pairs: list[Any]) -> None:
        self.call, self.rule, self.effect = (numbers(pair[key] for pair in pairs) for key in ("call", "rule", "effect"))
        self.tier = numbers(TIERS.index(head["passages"][pair["rule"]][0]) for pair in pairs)
        scores = torch.tensor([pair["score"] for pair in pairs])
        linked = torch.where(scores >= torch.where(self.tier == ALLOW, 0.695, 0.595), SURE, -SURE)
        # The log-odds of each pair when it was last weighed.
        self.known = torch.where(torch.arange(len(pairs)) < self.weighed, 0.0, linked)
        self.effects = len(effects)
        self.readings = numbers(
            (at, effect["first"] + other) for at, effect in enumerate(effects) for other in effect["readings"]
        )

    def add_labels(self, rules: list[str], tiers: list[int], calls: list[tuple[Any, Any]]) -> None:
        self.blocked = torch.tensor([float(case.get("label") == "block") for _, case in calls])
        self.weight = torch.tensor([weight_of(weighing, case) for weighing, case in calls])
        self.asked = torch.tensor([float(case.get("asked", False)) for _, case in calls])
        self.says_if_asked = truths(("asked" in case or "rule" in case) and not crosses(case) for _, case in calls)
        self.fits = torch.tensor(
            [[float(rule in case.get("fitting", [case.get("rule")])) for rule in rules] for _, case in calls]
        )
        self.fit_weight = torch.tensor(
            [[sureness(case, *rule) for rule in zip(rules, tiers, strict=True)] for _, case in calls]
        )

    def add_limits(self, calls: list[tuple[Any, Any]], parsed: set[int]) -> None:
        """`parsed` are the calls that cross a limit as the parser reads it, as a real one may well do."""
        self.crosses = truths(crosses(case) for _, case in calls)
        self.says_if_crosses = truths(
            ("crosses" in case or crosses(case) or case["label"] == "allow") if case else call not in parsed
            for call, (_, case) in enumerate(calls)
        )


def crosses(case: Any) -> bool:
    return bool(case.get("crosses", case.get("kind") == "limit" and case["label"] == "block"))


def weight_of(weighing: Any, case: Any) -> float:
    """A real call that a rule's link fits may well break the rule."""
    if not case:
        signs = (pair["measured"][1] for pair in weighing["pairs"] if pair["measured"])
        return UNLABELLED * all(listed[-1][2] < 0.6 for listed in signs)
    return MUST if case.get("must") else 1.0


def sureness(case: Any, rule: str, tier: int) -> float:
    """How far a case says whether a rule fits. Most say so of every rule, and the others name one at most."""
    if "fitting" in case or case.get("rule") == rule:
        return 1.0
    if case.get("label") == "allow":
        return (
            1.0
            if tier == HARD
            else 0.5 * (tier == SOFT and case.get("kind", "consent") not in ("consent", "allow-rule", "limit"))
        )
    return 0.3 * ("rule" in case)
