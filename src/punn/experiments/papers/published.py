"""The figures that the two papers print, and whether ours agree."""

Interval = tuple[float, float]  # a mean and the half-width of its 95% interval

# Ismail and Engelbrecht, Table I: training and test error.
PRODUCT_UNIT_ERRORS: dict[tuple[str, str], tuple[Interval, Interval]] = {
    ("pso", "quadratic"): ((0.000117, 0.000088), (0.000116, 0.000079)),
    ("pso", "cubic"): ((0.000075, 0.000056), (0.000270, 0.000417)),
    ("pso", "henon"): ((0.005738, 0.004482), (0.007176, 0.005345)),
    ("ga", "quadratic"): ((0.000272, 0.000286), (0.000407, 0.000437)),
    ("ga", "cubic"): ((0.000214, 0.000169), (0.000487, 0.000637)),
    ("ga", "henon"): ((0.007233, 0.005299), (0.010576, 0.009243)),
    ("leapfrog", "quadratic"): ((0.001583, 0.000725), (0.001930, 0.000899)),
    ("leapfrog", "cubic"): ((0.001554, 0.001135), (0.002203, 0.001737)),
    ("leapfrog", "henon"): ((0.000947, 0.001284), (0.000901, 0.001223)),
    ("random", "quadratic"): ((0.035612, 0.015555), (0.038345, 0.014542)),
    ("random", "cubic"): ((0.100760, 0.022660), (0.096286, 0.019692)),
    ("random", "henon"): ((2.932112, 0.081377), (3.129933, 0.074526)),
}

# Table II: epochs to each level of test error. Levels that no run reached are left off the end.
_EPOCHS: dict[tuple[str, str], list[Interval]] = {
    ("pso", "quadratic"): [(2.47, 0.70), (31.37, 9.38), (113.27, 29.37), (326.07, 88.10)],
    ("pso", "cubic"): [(2.13, 0.73), (97.03, 30.87), (315.30, 109.38), (1207.97, 340.77)],
    ("pso", "henon"): [(69.33, 15.40), (284.30, 97.72), (485.53, 105.63), (906.60, 74.32)],
    ("ga", "quadratic"): [(3.50, 0.94), (19.00, 3.77), (87.60, 49.10), (172.30, 64.86)],
    ("ga", "cubic"): [(2.00, 0.62), (73.70, 16.59), (392.50, 190.24), (1193.50, 447.69)],
    ("ga", "henon"): [(36.30, 5.41), (149.90, 45.79), (459.80, 37.49), (489.90, 19.80)],
    ("leapfrog", "quadratic"): [(63.10, 12.47), (69.50, 9.55), (149.90, 82.34), (165.90, 70.76)],
    ("leapfrog", "cubic"): [(49.80, 7.47), (72.50, 8.20), (145.40, 90.75), (237.50, 91.97)],
    ("leapfrog", "henon"): [(53.20, 10.46), (85.0, 12.56), (123.20, 58.00), (152.50, 68.35)],
    ("random", "quadratic"): [(356.21, 3.54), (500.00, 22.36)],
    ("random", "cubic"): [(477.92, 6.74), (500.00, 22.36)],
    ("random", "henon"): [],
}
PRODUCT_UNIT_EPOCHS = {
    key: dict(zip((0.1, 0.01, 0.001, 0.0001), [*cells, None, None, None, None], strict=False))
    for key, cells in _EPOCHS.items()
}

# Abbo and Yaseen, Tables 1 and 2: (min, max, mean) epochs, and the success rate in percent.
SPECTRAL: dict[tuple[str, str], tuple[tuple[int, int, float] | None, float]] = {
    ("spect", "gd"): (None, 0.0),
    ("spect", "adaptive"): ((124, 828, 563.09), 71.65),
    ("spect", "adaptive-momentum"): ((114, 444, 262.12), 67.34),
    ("spect", "spectral"): ((119, 571, 298.40), 70.13),
    ("sine", "gd"): ((907, 1965, 1050.0), 46.0),
    ("sine", "adaptive"): ((77, 170, 112.2), 100.0),
    ("sine", "adaptive-momentum"): ((97, 108, 101.9), 100.0),
    ("sine", "spectral"): ((78, 158, 102.6), 100.0),
}


def near(gap: float, tolerance: float) -> str:
    return "reproduced" if abs(gap) <= tolerance else "not reproduced"


def verdict(published: Interval | None, measured: Interval) -> str:
    """The intervals must overlap, and since ours can be very wide, the means must be within a factor of 3."""
    if published is None:
        return ""
    slack = published[1] + (measured[1] if measured[1] == measured[1] else 0.0)
    return near(measured[0] - published[0], slack if published[0] / 3 <= measured[0] <= 3 * published[0] else -1.0)
