"""Error rates with intervals, from drawing each locale's recordings again."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hintt.score.metrics import RATES

_DRAWS = 1000

type Recordings = Mapping[str, Mapping[str, Any]]
"""Each recording's locale and counts, as a summary has them."""


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float | None
    interval: tuple[float, float] | None = None


def estimate(recordings: Recordings, metric: str, minus: Recordings | None = None) -> Estimate:
    """The mean over locales. With `minus`, the paired difference from another system."""
    errors, total = RATES[metric]
    locales = defaultdict(list)
    for id, counts in recordings.items():
        if counts.get(total):
            theirs = minus[id].get(errors, 0) if minus else 0
            locales[counts["locale"]].append((counts[errors] - theirs, counts[total]))
    if not locales:
        return Estimate(None)
    random, rates = np.random.default_rng(0), []
    for rows in map(np.array, locales.values()):
        sums = np.vstack([rows.sum(0), random.choice(rows, (_DRAWS, len(rows))).sum(1)])
        rates.append(100 * sums[:, 0] / sums[:, 1])
    value, *drawn = np.mean(rates, 0).tolist()
    low, high = np.percentile(drawn, (2.5, 97.5)).tolist()
    return Estimate(value, (low, high) if max(map(len, locales.values())) > 1 else None)
