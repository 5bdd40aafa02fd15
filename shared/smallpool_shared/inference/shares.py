"""What a share of a small sample can and cannot show."""

import math

COVERAGE_SLACK = 0.05  # the SmallML paper's B.3 acts at 85% when the target is 90%


def wilson(hits: float, count: float, z: float = 1.96) -> tuple[float, float]:
    """The shares p with |hits / count - p| <= z sqrt(p (1 - p) / count)."""
    centre = (hits + z**2 / 2) / (count + z**2)
    margin = z * math.sqrt(hits * (count - hits) / count + z**2 / 4) / (count + z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)


def covers_too_few(covered: float, count: float, alpha: float, z: float) -> bool:
    """Below the target by more than the slack, and by more than `z` standard errors."""
    if count == 0 or covered / count >= 1 - alpha - COVERAGE_SLACK - 1e-12:
        return False
    # Half a row is the continuity correction.
    return wilson(covered + 0.5, count, z)[1] < 1 - alpha
