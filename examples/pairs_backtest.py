"""Backtest a pairs trade in numba. Each position depends on the last, so it takes a loop."""

import numba
import numpy as np

from streamlsq import LeastSquares

ENTRY, EXIT = 2.0, 0.3  # in standard deviations of the spread
COST = 0.002  # for each share traded


@numba.njit
def backtest(fit, hedge, stock):
    """The profit on each day, and how many trades were opened."""
    profits, trades = np.zeros(len(stock)), 0
    side = ratio = 0.0  # shares of the stock, and of the hedge against each
    for day in range(len(stock)):
        if side:
            profits[day] = side * (
                (stock[day] - stock[day - 1]) - ratio * (hedge[day] - hedge[day - 1])
            )
        fit.update(hedge[day], stock[day])
        score = fit.zscore  # of today's price, by the fit as it stood yesterday
        if side and side * score > -EXIT:
            side = 0.0
            profits[day] -= COST * (1 + abs(ratio))
        elif not side and fit.n > 100 and abs(score) > ENTRY:
            side, ratio, trades = -np.sign(score), fit.slope, trades + 1
            profits[day] -= COST * (1 + abs(ratio))
    return profits, trades


# Simulated prices: the true ratio drifts from 1.5 to 1.3, and the spread reverts to its mean.
rng, days = np.random.default_rng(3), 2520
hedge = 50 * np.exp(rng.normal(0, 0.01, days).cumsum())
spread = np.convolve(rng.normal(0, 0.2, days), 0.85 ** np.arange(60))[:days]
stock = 5 + np.linspace(1.5, 1.3, days) * hedge + spread

for halflife in (20, 60, 250):
    fit = LeastSquares(halflife=halflife)
    profits, trades = backtest(fit, hedge, stock)
    sharpe = profits.mean() / profits.std() * np.sqrt(252)
    print(
        f"half-life {halflife:3}: {trades:3} trades, profit {profits.sum():6.2f}, "
        f"Sharpe ratio {sharpe:5.2f}, last hedge ratio {fit.slope:.2f}"
    )
