"""The genetic algorithm of Ismail and Engelbrecht, on 30 bits a weight."""

from dataclasses import dataclass

import numpy as np

from punn.kernels.blocks import Array
from punn.training.runs import Runs
from punn.training.trainer import Steps, Trainer

BITS = 30
_ALL_BITS = 2**BITS - 1
_CULLED, _ELITE, _ELITE_CHILDREN = 0.2, 0.2, 0.4


@dataclass(frozen=True)
class Genetic(Trainer):
    """Two-point crossover and bit flips. The worst fifth do not mate, and the best fifth mate more.

    `mutation` is the chance per bit; by default two bits of a child flip on average. Weights lie within
    ±`limit`; by default that is 4, or the largest starting weight if it is larger.
    """

    population: int = 50
    crossover: float = 0.7
    mutation: float | None = None
    limit: float | None = None

    def steps(self, runs: Runs, weights: Array) -> Steps:
        limit = np.full((runs.count, 1), self.limit) if self.limit else np.abs(weights).max(1, keepdims=True, initial=4)
        genes = np.rint(runs.uniform(self.population, runs.size) * _ALL_BITS).astype(np.int32)
        genes[:, 0] = np.rint(np.clip((weights + limit) / (2 * limit), 0, 1) * _ALL_BITS)
        while True:
            loss = runs.loss((genes * (2 / _ALL_BITS) - 1) * limit[:, None])
            yield runs.best_weights
            genes = self._mate(runs, genes, np.argsort(loss, axis=1, kind="stable"))
            self._mutate(runs, genes)

    def _mate(self, runs: Runs, genes: Array, ranking: Array) -> Array:
        size, run = self.population, np.arange(runs.count)[:, None]
        first, second, crosses, *cuts = runs.uniform(5, size).swapaxes(0, 1)
        pool = size - round(_CULLED * size)
        first_pool = np.where(np.arange(size) < round(_ELITE_CHILDREN * size), max(1, round(_ELITE * size)), pool)
        mother = genes[run, ranking[run, (first * first_pool).astype(int)]]
        father = genes[run, ranking[run, (second * pool).astype(int)]]
        # Bit 0 of the string is the highest bit of the first weight.
        places = (np.array(cuts) * (runs.size * BITS + 1) * (crosses < self.crossover)).astype(np.int32)
        bits_before_cut = (places[..., None] - BITS * np.arange(runs.size, dtype=np.int32)).clip(0, BITS)
        after_one, after_other = _ALL_BITS >> bits_before_cut
        return mother ^ ((mother ^ father) & (after_one ^ after_other))

    def _mutate(self, runs: Runs, genes: Array) -> None:
        """Draws the gaps between flips, which are far fewer than the bits."""
        length = self.population * runs.size * BITS
        chance = min(1.0, 2 / (runs.size * BITS) if self.mutation is None else self.mutation)
        plenty = int(length * chance + 8 * np.sqrt(length * chance)) + 8
        gaps = np.floor(np.log1p(-runs.uniform(plenty)) / np.log1p(-chance)) + 1
        places = np.cumsum(gaps, axis=1) - 1
        inside = (places < length) & (places >= 0)
        gene, bit = np.divmod((places + length * np.arange(runs.count)[:, None])[inside].astype(int), BITS)
        np.bitwise_xor.at(genes.reshape(-1), gene, (1 << (BITS - 1 - bit)).astype(np.int32))
