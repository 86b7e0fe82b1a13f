"""Ordinary against weighted least squares where the noise grows with x, drawn to weights.png."""

import matplotlib.pyplot as plt
import numpy as np

from streamlsq import LeastSquares

rng = np.random.default_rng(16)
x = np.linspace(0.2, 10, 60)
truth, variance = 2 + 1.5 * x, (0.2 + 0.12 * x**2) ** 2
WAYS = {"ordinary": (None, "#dc2626"), "weighted": (1 / variance, "#2563eb")}


def fitted(y, weights):
    fit = LeastSquares()
    fit.update_many(x, y, weights=weights)
    return fit


runs = truth + rng.normal(size=(2000, len(x))) * np.sqrt(variance)
slope_errors = {
    name: np.array([fitted(y, weights).slope for y in runs]) - 1.5
    for name, (weights, _) in WAYS.items()
}
ordinary = slope_errors["ordinary"]
shown = runs[np.argmin(np.abs(ordinary - ordinary.std()))]

figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), width_ratios=(3, 2), layout="constrained"
)
figure.colorbar(left.scatter(x, shown, c=variance, s=22, cmap="viridis"), label="variance")
left.plot(x, truth, "k--", lw=1.2, label="true line", zorder=3)
for name, (weights, colour) in WAYS.items():
    left.plot(x, fitted(shown, weights).predict(x), color=colour, lw=2, label=name)
    errors = slope_errors[name]
    label = f"{name}: RMS {np.sqrt(np.mean(errors**2)):.2f}"
    right.hist(errors, np.linspace(-1, 1, 61), color=colour, alpha=0.6, label=label)
    print(label)

left.set(xlabel="x", ylabel="y", title="A run with a typical ordinary error")
right.set(xlabel="error in the slope", title="2,000 runs", yticks=[], ymargin=0.25)
for ax in (left, right):
    ax.legend(frameon=False, loc="upper left")
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig("weights.png", dpi=110)
