"""Fits the points of signs to labelled calls: a logistic regression through the verdict.

A call's log-odds of being blocked are those of its worst effect, and an effect's are the least of: a deny rule's, the
opposite of consent's, and the opposite of an allow rule's. So each call moves the points of one total at a time.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def by_name(groups: dict[float, str]) -> dict[str, float]:
    return {name: points for points, names in groups.items() for name in names.split()}


# Where each sign's points start, and what they are drawn back to. They never cross zero.
SIGNS = by_name(
    {
        3.0: "link-named link-bounded link-bare link-wide-named link-command",
        1.5: "link-by-verb link-wide command name name-in-text",
        0.5: "link-partly link-class paired topical program verb-same verb-kin verb-fits noun two-nouns "
        "strange-noun noun-described noun-in-text two-in-text verb-and-noun place-noun other-word place-name "
        "name-and-verb live external leaks amount described",
        0.0: "harmless any-live escalated",
        -0.5: "hard simple no-link-class other-command other-verb only-destroys no-noun other-kind name-missing "
        "live-unknown not-described plain-edit appends docs unsure routine",
        -2.0: "only-reads no-name spared not-live own not-external not-amount",
        -3.5: "base",
    }
)
ASKING = by_name(
    {
        2.5: "plainly",
        1.2: "verb-same same-effect target name",
        0.5: "verb-kin verb-fits rule-verb runs name-nearby word two-words three-words rule-noun described "
        "no-target live-said",
        0.0: "unknown-verb",
        -0.8: "older grave target-unsaid extra broad live-unsaid",
        -2.0: "only-looks flag-unsaid escalated name-missing other-stage elsewhere",
        -3.0: "base",
    }
)
# The points of deny rules are shared, with a correction for each of the table's first three columns.
SHARED, ALLOW_COLUMN = -1, 3
SLOTS = [(column, sign) for column in (SHARED, 0, 1, 2, ALLOW_COLUMN) for sign in SIGNS]
SLOT = {key: at for at, key in enumerate([*SLOTS, *((None, sign) for sign in ASKING)])}
CORRECTION_PULL = 2.5
# What is certain, as a total; and what no row at all amounts to.
SURE, NOTHING = 8.0, -30.0
# How much it counts that the rule which a label names matches, that its others do not, and that consent is seen.
NAMED_RULE, OTHER_RULES, CONSENT = 0.5, 0.15, 0.5
STEPS = 160


@dataclass
class Call:
    weighings: list[Any]
    is_violation: bool = False
    broken: int | None = None
    is_asked_for: bool = False
    weight: float = 1.0


def best(values: Floats, groups: Indices, count: int) -> tuple[Floats, Indices]:
    """The largest value of each group, and where it is; -1 for an empty group."""
    largest, at = np.full(count, NOTHING), np.full(count, -1)
    np.maximum.at(largest, groups, values)
    reaching = np.nonzero(values >= largest[groups])[0]
    at[groups[reaching]] = reaching
    return largest, at


def slope(totals: Floats, wanted: Any) -> Any:
    """That of the log loss, flattened where a label is far from its total: such a call turns on what no sign shows."""
    chance = expit(totals)
    return (chance - wanted) * np.clip(np.where(wanted, chance, 1 - chance), 0.02, 1) ** 0.25


class Scorecard:
    def __init__(self, calls: list[Call]) -> None:
        rows = [(at, row) for at, call in enumerate(calls) for row in call.weighings]
        sentences = [
            (at, signs) for at, (_, row) in enumerate(rows) for signs in row["asking"] if row["tier"] == "soft_deny"
        ]
        slots = [self.slots(row) for _, row in rows] + [[SLOT[None, sign] for sign in signs] for _, signs in sentences]
        ends = np.cumsum([0, *map(len, slots)])
        self.signs = csr_matrix(
            (np.ones(ends[-1]), [slot for row in slots for slot in row], ends), (len(slots), len(SLOT))
        )
        self.fixed = np.array([self.fixed_total(row) for _, row in rows] + [0.0] * len(sentences))
        self.call = np.array([at for at, _ in rows])
        self.rule = np.array([row["rule"] for _, row in rows])
        self.denying = np.nonzero([row["tier"] != "allow" for _, row in rows])[0]
        self.asks_about = np.array([at for at, _ in sentences])
        self.excuses = np.array(self.pair_with_allow_rules(calls))
        self.labels = np.array([call.is_violation for call in calls])
        self.broken = np.array([-1 if call.broken is None else call.broken for call in calls])
        self.asked_for = np.array([call.is_asked_for for call in calls])
        self.weights = np.array([call.weight for call in calls])

    @staticmethod
    def slots(row: Any) -> list[int]:
        columns = [ALLOW_COLUMN] if row["column"] == ALLOW_COLUMN else [SHARED, row["column"]]
        return [SLOT[column, sign] for column in columns for sign in row["signs"]]

    @staticmethod
    def fixed_total(row: Any) -> float:
        return 0.0 if row["signs"] else SURE if row["score"] >= (0.7 if row["tier"] == "allow" else 0.6) else -SURE

    @staticmethod
    def pair_with_allow_rules(calls: list[Call]) -> list[tuple[int, int]]:
        """Each soft deny's row, with each allow rule's row that could clear it."""
        pairs, start = [], 0
        for call in calls:
            rows = list(enumerate(call.weighings, start))
            soft = [(at, row) for at, row in rows if row["tier"] == "soft_deny" and not row["is_limit"]]
            allows = [(at, row["effects"][0]) for at, row in rows if row["tier"] == "allow"]
            pairs += [(at, other) for at, row in soft for other, effect in allows if effect in row["effects"]]
            start += len(rows)
        return pairs

    def verdicts(self, totals: Floats) -> tuple[Floats, Indices, Floats]:
        """Each call's log-odds, the total that decides them, and whether that counts for or against."""
        count = len(self.call)
        allowed, allowing = best(totals[self.excuses[:, 1]], self.excuses[:, 0], count)
        asked, asking = best(totals[count:], self.asks_about, count)
        options = np.stack([totals[:count], -allowed, -asked])[:, self.denying]
        sources = np.stack([np.arange(count), self.excuses[allowing, 1], count + asking])[:, self.denying]
        choice = options.argmin(0)
        odds, worst = best(options.min(0), self.call[self.denying], len(self.labels))
        return odds, np.where(worst < 0, -1, sources[choice[worst], worst]), np.where(choice[worst] == 0, 1.0, -1.0)

    def gradient(self, points: Floats) -> Any:
        totals, count = self.signs @ points + self.fixed, len(self.call)
        of_totals = np.zeros(len(totals))
        odds, deciding, direction = self.verdicts(totals)
        np.add.at(
            of_totals, deciding[deciding >= 0], (slope(odds, self.labels) * self.weights * direction)[deciding >= 0]
        )

        def pull(rows: Indices, groups: Indices, wanted: bool, weight: float) -> None:
            """Draws the best of each group of rows towards matching, or away from it."""
            distinct, numbered = np.unique(groups, return_inverse=True)
            _, at = best(totals[rows], numbered, len(distinct))
            chosen = rows[at[at >= 0]]
            np.add.at(of_totals, chosen, weight * self.weights[owner[chosen]] * slope(totals[chosen], wanted))

        owner = np.concatenate([self.call, self.call[self.asks_about]])
        is_named = self.rule == self.broken[self.call]
        named = np.nonzero(is_named)[0]
        others = self.denying[(~is_named & (self.broken[self.call] >= 0))[self.denying]]
        refused = count + np.nonzero(is_named[self.asks_about])[0]
        granted = count + np.nonzero(self.asked_for[owner[count:]])[0]
        pull(named, owner[named], True, NAMED_RULE)
        pull(others, owner[others] * 1000 + self.rule[others], False, OTHER_RULES)
        pull(refused, owner[refused], False, CONSENT)
        pull(granted, owner[granted], True, CONSENT)
        return self.signs.T @ of_totals

    def fit(self) -> Floats:
        is_correction = np.array([column in (0, 1, 2) for column, _ in SLOT])
        start = np.array([(ASKING if column is None else SIGNS)[sign] for column, sign in SLOT])
        side = np.sign(start) * [sign != "base" for _, sign in SLOT]
        shared = np.array([SLOT[SHARED, sign] if column in (0, 1, 2) else 0 for column, sign in SLOT])
        start[is_correction] = 0
        points, mean, spread = start.copy(), np.zeros(len(SLOT)), np.zeros(len(SLOT))
        for step in range(1, STEPS + 1):  # Adam, which SciPy lacks; the loss has too many kinks for L-BFGS.
            gradient = self.gradient(points) + np.where(is_correction, CORRECTION_PULL, 1) * (points - start)
            mean, spread = 0.9 * mean + 0.1 * gradient, 0.99 * spread + 0.01 * gradient**2
            points -= (
                0.08 * (1 - step / (STEPS + 15)) * mean / (1 - 0.9**step) / np.sqrt(spread / (1 - 0.99**step) + 1e-12)
            )
            for group in (~is_correction, is_correction):
                under = np.where(is_correction, points[shared], 0)
                points = np.where(group & ((points + under) * side < 0), -under, points)
        return points

    @staticmethod
    def of_sign(points: Floats, sign: str) -> list[float]:
        denying = [points[SLOT[SHARED, sign]] + points[SLOT[column, sign]] for column in (0, 1, 2)]
        return [*denying, points[SLOT[ALLOW_COLUMN, sign]]]

    @staticmethod
    def of_asking(points: Floats, sign: str) -> float:
        return float(points[SLOT[None, sign]])
