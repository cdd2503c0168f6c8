"""Rows that summarise other rows. A label, or a block at one end of the table, is judged as a whole."""

import math
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from punn.data.tables.statistics import ANY_LABEL, BY_LABEL, DEVIATIONS, MEAN, SUM, TOTAL, Body, Match, pattern_of
from punn.errors import InputError, listed
from punn.kernels.blocks import Array

_NAMES_NOTHING_ELSE = re.compile(r"\W*((grand )?totals?|mean|average|median|st\w*\.? ?dev\w*)\W*", re.IGNORECASE)
_FEWEST_ROWS = 3  # beside a block. With fewer, a row is too easily the mean of the others by chance
_LONGEST_BLOCK = 12  # rows of statistics at one end of a table
_LONGEST_TYPED = 10_000  # rows. Under a longer table, only a sum is looked for without a label
_LOOKED_AT = 40  # rows of one label, to tell whether it is a level
_BY_CHANCE = 1e-4  # that rows with no known label match so many digits, under which they may be a summary


def summaries(labels: pd.DataFrame, values: pd.DataFrame) -> list[int]:
    """The lines that are labelled as a statistic of other rows, and are that. Lines that may be are refused."""
    rows = _Rows(values.to_numpy(), _claims(labels))
    while levels := rows.levels():  # their rows are data, so the others may be statistics of those too
        rows = _Rows(rows.table, {row: label for row, label in rows.claims.items() if label not in levels})
    proven = {row for row in rows.claims if rows.is_as_labelled(row)}
    doubtful = {row for own in rows.by_label.values() if len(own) > 1 and proven.intersection(own) for row in own}
    for order in (np.arange(len(values)), np.arange(len(values))[::-1]):
        block = rows.end_block(order, proven)
        proven |= {row for row, is_proven in block.items() if is_proven}
        doubtful |= {*block, *rows.plainly_labelled(order)}
    if unproven := sorted(doubtful - proven):
        lines = values.index[unproven].tolist()
        above = values.index[sorted(row for row in proven if row < unproven[0])]
        otherwise = f"follows the statistic in line {above[-1]}" if len(above) else "seems to summarise the other rows"
        more = f", and so may line {listed(lines[1:])}" if lines[1:] else ""
        options = " ".join(f"--skip-line {line}" for line in lines[:_LONGEST_BLOCK])
        raise InputError(
            f"Line {lines[0]} {rows.suspicion(unproven[0]) or otherwise}{more}. "
            f"If it is a summary, add {options}. If it is data, --keep-totals."
        )
    return values.index[sorted(proven)].tolist()


def _claims(labels: pd.DataFrame) -> dict[int, str]:
    """By row, a label that names a statistic."""
    claims: dict[int, str] = {}
    for _, cells in labels.items():
        texts = cells.drop_duplicates()
        for text in texts[texts.str.match(ANY_LABEL, na=False)].tolist():
            claims |= dict.fromkeys((cells == text).to_numpy(bool, na_value=False).nonzero()[0].tolist(), text)
    return claims


class _Rows:
    """A table's numbers, and the labels of the rows that claim to be a statistic."""

    def __init__(self, table: Array, claims: dict[int, str]) -> None:
        self.table, self.claims = table, claims
        self.claimed = np.zeros(len(table), bool)
        self.claimed[list(claims)] = True
        self.by_label = defaultdict[str, list[int]](list)
        for row, label in sorted(claims.items()):
            self.by_label[label].append(row)

    def _as_labelled(self, row: int, body: Body) -> Match:
        return body.match(self.table[row], BY_LABEL[pattern_of(self.claims[row])])

    @cached_property
    def _groups(self) -> list[Array]:
        """The runs of rows between those that claim to be a statistic."""
        plain = (~self.claimed).nonzero()[0]
        return np.split(plain, (np.diff(plain) > 1).nonzero()[0] + 1) if len(plain) else []

    @cached_property
    def _everything(self) -> Body:
        return Body(self.table[~self.claimed])

    def is_as_labelled(self, row: int) -> bool:
        """Whether it is that statistic of the group above or below it, or of all the rows."""
        below = bisect(self._groups, row, key=lambda group: group[0])
        bodies = [*(Body(self.table[group]) for group in self._groups[max(0, below - 1) : below + 1]), self._everything]
        return any(self._as_labelled(row, body).is_whole for body in bodies)

    def levels(self) -> set[str]:
        """The repeated labels that are mostly on rows of data, as a team called SD is. Those at an end are not."""
        at_the_ends = {
            *self._claimed_end(np.arange(len(self.table))),
            *self._claimed_end(np.arange(len(self.table))[::-1]),
        }
        found = set()
        for label, rows in self.by_label.items():
            if len(rows) > 1 and not (at_the_ends.issuperset(rows) and 2 * len(rows) < len(self.table) - len(rows)):
                matches = [self.is_as_labelled(row) for row in rows[:: 1 + len(rows) // _LOOKED_AT]]
                found |= {label} if 2 * sum(matches) <= len(matches) else set()
        return found

    def _claimed_end(self, order: Array) -> list[int]:
        ends = order[::-1][:_LONGEST_BLOCK]
        return ends[np.logical_and.accumulate(self.claimed[ends])].tolist()

    def plainly_labelled(self, order: Array) -> list[int]:
        """Those at the end whose label names nothing but a statistic, whatever they hold."""
        return [row for row in self._claimed_end(order) if _NAMES_NOTHING_ELSE.fullmatch(self.claims[row])]

    def end_block(self, order: Array, known: set[int]) -> dict[int, bool]:
        """The last rows in this order, if together they summarise the rest. Each says whether it is proven to."""
        best, least_chance = dict[int, bool](), np.inf
        for block, body in self._cuts(order):
            labelled = {row: self._as_labelled(row, body) for row in block if row in self.claims}
            matches = [each for row, each in labelled.items() if each.is_whole or self._is_partly_a_total(row, each)]
            is_evident = bool(matches) or (len(block) == 1 and not known and self._is_a_sum(block[0], body))
            matches += self._unlabelled([row for row in block if row not in labelled], body)
            chance = math.prod(each.chance for each in matches)
            is_unlikely = chance < _BY_CHANCE and 2 * len(matches) >= len(block)
            if (is_evident or is_unlikely) and chance < least_chance / 2:
                best, least_chance = {row: row in labelled and labelled[row].is_whole for row in block}, chance
        return best

    def _cuts(self, order: Array) -> Iterator[tuple[list[int], Body]]:
        """Ever longer blocks at the end, each with the rows of data before it."""
        is_worth_a_look = len(order) <= _LONGEST_TYPED or self.claimed[order[-_LONGEST_BLOCK:]].any()
        for size in range(1, min(_LONGEST_BLOCK if is_worth_a_look else 1, len(order) - _FEWEST_ROWS) + 1):
            block, rest = order[-size:], slice(None, -size) if order[-1] else slice(size, None)
            if (label := self.claims.get(block[0])) and len(self.by_label[label]) > 1:
                return  # it is of a group, and the rows after it are the next
            body = self.table[rest][~self.claimed[rest]] if self.claims else self.table[rest]
            if len(body) >= np.sum(~self.claimed[block]):
                yield block.tolist(), Body(body)

    def _is_partly_a_total(self, row: int, match: Match) -> bool:
        return bool(match.cells) and pattern_of(self.claims[row]) == TOTAL

    def _is_a_sum(self, row: int, body: Body) -> bool:
        """In all its cells, or all but one, such as a year or a rate."""
        cells = self.table[row]
        match = body.match(cells, [SUM])
        return bool(cells.all()) and match.cells >= max(1, min(2, len(cells) - 1)) and match.others <= (match.cells > 1)

    def _unlabelled(self, rows: list[int], body: Body) -> list[Match]:
        """For each statistic that a row of data hardly is by chance, one of the rows that is it."""
        found = []
        for kind in ([SUM], [MEAN], DEVIATIONS) if len(self.table) <= _LONGEST_TYPED else ():
            found += [match for row in rows if (match := body.match(self.table[row], kind)).is_whole][:1]
        return found

    def suspicion(self, row: int) -> str | None:
        """What the row itself gives to think that it is a summary."""
        if row not in self.claims:
            is_a_sum = self._is_a_sum(row, Body(np.delete(self.table, row, axis=0)))
            return "is the sum of the other rows" if is_a_sum else None
        if pattern_of(self.claims[row]) == TOTAL:
            return "is labelled a total, but only some of its cells are sums, or none"
        return f"is labelled {self.claims[row]!r}, but is not that of the other rows"
