"""Both sides of one pipeline, ready to be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tfmigrate.verify.identity import Key, identify
from tfmigrate.verify.observed import Chance, Sample, Traits


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str
    chance: Chance = None
    """As in the old pipeline: the new one gains no excuse by being random."""


@dataclass(frozen=True)
class Side:
    label: str
    traits: Traits
    sample: Sample
    keys: list[Key]

    @property
    def ended(self) -> bool:
        return self.sample.state == "ended"

    def project(self, columns: Sequence[int]) -> list[Key]:
        if self.keys and len(columns) == len(self.keys[0]):
            return self.keys
        return [tuple(key[column] for column in columns) for key in self.keys]


class Evidence:
    def __init__(
        self, columns: Sequence[Column], traits: tuple[Traits, Traits], samples: tuple[Sample, Sample]
    ) -> None:
        self.columns = columns
        groups = (samples[0].examples, samples[1].examples, samples[0].remainder or [])
        (old, new, self.remainder), self.rounded = identify([column.dtype for column in columns], *groups)
        self.before = Side("before", traits[0], samples[0], old)
        self.after = Side("after", traits[1], samples[1], new)
        self.everything = list(range(len(columns)))
        self.steady = [index for index, column in enumerate(columns) if column.chance is None]
        """The columns that must agree exactly."""

    @cached_property
    def drawn(self) -> int:
        """The number of examples that both sides gave."""
        return min(len(self.before.keys), len(self.after.keys))

    def names(self, columns: Sequence[int]) -> str:
        return ", ".join(self.columns[column].name for column in columns)

    def show(self, side: Side, index: int, columns: Sequence[int]) -> str:
        example = side.sample.examples[index]
        return ", ".join(f"{self.columns[column].name}={example[column].shown}" for column in columns)

    def has_full_pass(self, keys: Sequence[Key]) -> bool:
        """Whether these examples went through the data twice, by the old source's count and by their own repeats."""
        length = self.before.sample.pass_length
        if length is None or not keys:
            return False
        distinct = len(set(keys))
        return len(keys) >= 2 * max(distinct, length) and len(set(keys[: 3 * len(keys) // 4])) == distinct


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('ch', 'ss')) else 's'}"
