from random import Random

import numpy as np
import pandas as pd
import pytest

from punn.data.dataset import dataset_of
from punn.evidence.noise import NoiseChoice
from punn.search import seeds
from punn.search.batches import BatchFitter
from punn.search.features import features_of
from punn.search.hints import Hints
from punn.search.judging import Judge
from punn.search.parent import Parent
from punn.search.sample import Sample
from punn.training.losses import SQUARED

LEAST_SQUARES = NoiseChoice(("absolute",), "squared")


class Bench:
    """A search on a table, which has not begun."""

    def __init__(self, X, y, seed=0):
        self.data = dataset_of(pd.DataFrame(X), pd.DataFrame({"y": y}))
        self.features = features_of(self.data.X, self.data.columns, range(len(self.data.columns)), origins=True)
        self.sample, self.random = Sample.of(self.data, self.features, self.data.size), Random(seed)
        self.judge = Judge(self.features, self.sample, self.sample, LEAST_SQUARES)
        self.fitter = BatchFitter()
        self.constant = seeds.constant(self.features)

    def fitted(self, wirings, steps=40):
        return self.fitter.fit(self.sample, wirings, SQUARED, steps, tolerance=1e-8)

    def parent(self, wiring):
        return Parent(
            self.fitted([wiring]).wiring(0),
            SQUARED,
            self.features,
            Hints(self.features, self.sample),
            self.random,
            False,
        )


@pytest.fixture
def bench():
    with np.errstate(all="ignore"):
        yield Bench
