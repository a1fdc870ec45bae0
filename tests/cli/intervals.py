"""A study's estimate worked out a second way: the beta distribution is summed on a grid."""

import numpy
from pytest import approx

STEPS = 200_000


def bound(values, limit):
    farthest = max(values, key=lambda value: abs(value - limit))
    if farthest == limit:
        return limit
    scaled = (numpy.array([*values, limit]) - farthest) / (limit - farthest)
    mean, variance = scaled.mean(), scaled.var() / (len(scaled) + 1)
    size = mean * (1 - mean) / variance - 1
    grid = (numpy.arange(STEPS) + 0.5) / STEPS
    logs = (mean * size - 1) * numpy.log(grid) + ((1 - mean) * size - 1) * numpy.log1p(-grid)
    mass = numpy.exp(logs - logs.max()).cumsum()
    return farthest + (limit - farthest) * grid[mass.searchsorted(0.975 * mass[-1])]


def estimate(values, lowest=0):
    """What a report must say of tasks with these scores, which could lie from `lowest` to 1."""
    values = [float(value) for value in values]
    return {
        "tasks": len(values),
        "value": approx(numpy.mean(values), abs=1e-8),
        "low": approx(bound(values, lowest), abs=2e-5),
        "high": approx(bound(values, 1), abs=2e-5),
    }
