"""Choose the few lags of an autoregression that matter, out of a hundred.

The usual way chooses one order, and keeps every lag up to it. A seasonal series needs only a few.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

import sparsecode as sc

PLANTED, MOST_LAGS = {1: 0.35, 2: -0.15, 7: 0.15, 24: 0.2, 52: -0.14}, 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("series", nargs="?", help="a text file of values; by default, a simulation")
parser.add_argument("--picture", default="autoregression.png")
arguments = parser.parse_args()

truth = np.zeros(MOST_LAGS)
if arguments.series:
    series = np.loadtxt(arguments.series)
else:
    truth[np.subtract([*PLANTED], 1)] = [*PLANTED.values()]
    series = lfilter([1], [1, *-truth], np.random.default_rng(0).standard_normal(50_000))
    print(f"Planted lags: {[*PLANTED]}.")

windows = sliding_window_view(series, MOST_LAGS + 1)
past, present = windows[:, -2::-1], windows[:, -1]
model = sc.regression.SubsetRegressor().fit(past, present)
print(f"The best subset: {(1 + np.flatnonzero(model.support_)).tolist()}.")


def bic(order: int) -> float:
    error = np.linalg.lstsq(np.c_[np.ones(len(past)), past[:, :order]], present)[1][0]
    return len(past) * np.log(error) + order * np.log(len(past))


order = min(range(MOST_LAGS + 1), key=bic)
print(f"The best order, by the same criterion, keeps all lags up to {order}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
lags = np.arange(1, MOST_LAGS + 1)
left.bar(lags, model.coef_, label="Found")
if truth.any():
    left.plot(
        lags[truth != 0], truth[truth != 0], "o", color="C1", fillstyle="none", label="Planted"
    )
left.set(xlabel="Lag", ylabel="Coefficient")
left.legend()
sc.plot.validation(model, ax=right)
figure.savefig(arguments.picture)
