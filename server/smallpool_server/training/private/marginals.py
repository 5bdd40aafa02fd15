"""Each column's distribution over the network, from two passes of noisy counts."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_propagation

from smallpool_server.training.features import WEEK
from smallpool_server.training.private.accountant import Accountant
from smallpool_server.training.run import Program
from smallpool_shared.arrays import Floats
from smallpool_shared.families.numbers import BINS, number_edges
from smallpool_shared.families.registry import family_for
from smallpool_shared.privacy.release import CellShares
from smallpool_shared.queries.noisy_counts import OUTCOME, Bins, NoisyCounts
from smallpool_shared.schema.schema import Schema

_FIRST_SHARE, _SECOND_SHARE = 0.04, 0.025
_ZOOM_SHARES = (0.006, 0.006)  # spent only where a range is thousands of times too wide
_ZERO = 1e-12
_QUANTILES = np.array([0.002, 0.04, *np.linspace(0.12, 0.88, 7), 0.96, 0.998])
_DRIFT = 0.01  # of a cell's share from one run to the next
_UNSEEN_TAIL = 0.02
_PLAUSIBLE, _LIKELY, _SURE = 1.0, 2.0, 3.5  # in standard deviations of the noise
_UNLIKELY = 4.6  # in squares of the same: a cell ten times less likely than the best
_HIDDEN = 0.3  # what a category that the noise hides is taken to hold, in the same unit


class Key(NamedTuple):
    """A column, or its values modulo a period."""

    column: int
    period: float = 0.0


class Marginal(NamedTuple):
    """`shares` (cells,) of the known values between `edges` (cells + 1,), and that of blanks."""

    edges: Floats
    shares: Floats
    blank: float
    doubt: float = 0.0  # the noise in a share

    @classmethod
    def of(cls, edges: Floats, counts: Floats) -> "Marginal":
        """The last of `counts` (cells + 1,) is for blanks."""
        known = counts[:-1] + 1e-9 * (counts.sum() + 1)
        return cls(edges, known / known.sum(), float(counts[-1] / (known.sum() + counts[-1])))

    def quantiles(self, levels: Floats) -> Floats:
        """Values are taken as even within a cell."""
        return np.asarray(np.interp(levels, np.append(0, self.shares.cumsum()), self.edges))

    def bounds(self, margin: float = 0.5) -> tuple[float, float]:
        """Past the quantiles that the noise leaves sure, by `margin` times their distance."""
        tail = np.clip(self.doubt, 0.002, 0.2)
        low, high = self.quantiles(np.array([tail, 1 - tail]))
        return float(low - margin * (high - low)), float(high + margin * (high - low))

    def shares_between(self, edges: Floats) -> Floats:
        below = np.interp(edges, self.edges, np.append(0, self.shares.cumsum()))
        return np.diff(np.asarray(below))


class _Counts(NamedTuple):
    edges: Floats
    counts: Floats  # in rows
    noise: float

    @property
    def is_sure(self) -> NDArray[np.bool_]:
        return self.counts[:-1] > _SURE * self.noise


def measure_marginals(
    schema: Schema, accountant: Accountant, rows: float, earlier: CellShares | None
) -> Program[tuple[dict[Key, Marginal], CellShares]]:
    """The second pass counts numbers again, between the quantiles that the first one found."""
    edges, numbers = _first_edges(schema)
    first = yield from _count(accountant, _FIRST_SHARE, edges)
    first, cells = _with_earlier(schema, first, rows, earlier)
    found = {key: _denoised(first[key], key in numbers, rows) for key in first}
    crowded = {key: _crowded_range(first[key], rows) for key in numbers}
    closer = {key: found[key].quantiles(_QUANTILES) for key in numbers if crowded[key] is None}
    for share in (_SECOND_SHARE, *_ZOOM_SHARES):
        closer |= {key: _zoomed(*ends) for key, ends in crowded.items() if ends is not None}
        if not closer:
            break
        closer = {key: np.union1d(inner, edges[key][[0, -1]]) for key, inner in closer.items()}
        for key, again in (yield from _count(accountant, share, closer)).items():
            crowd, crowded[key], blank = crowded[key], None, found[key].blank
            known = rows * (1 - blank)
            if crowd is not None and again.is_sure.sum() > 2:
                found[key] = _denoised(again, True, rows)._replace(blank=blank)
            elif crowd is not None and again.counts[:-1] @ again.is_sure > 0.8 * known:
                found[key] = _with_unseen_tail(first[key], again, known, blank)
                crowded[key] = _crowded_range(again, rows)
                continue
            else:
                found[key] = _refined(found[key], again, rows)
            if key.column == OUTCOME:  # a stray cell far out would set its mean and scale
                bounds = found[key]._replace(doubt=_SURE * again.noise / rows).bounds(margin=4)
                found[key] = found[key]._replace(edges=found[key].edges.clip(*bounds))
        closer = {}
    for key in numbers:
        found[key] = found[key]._replace(doubt=first[key].noise / rows / (1 - found[key].blank))
    return found, cells


def _first_edges(schema: Schema) -> tuple[dict[Key, Floats], list[Key]]:
    family = family_for(schema.target)
    edges, numbers = {Key(OUTCOME): family.bin_edges()}, [Key(OUTCOME)] * family.has_dispersion
    for index, column in enumerate(schema.columns):
        if codes := 2 if column.type == "boolean" else len(column.categories):
            edges[Key(index)] = _whole_numbers(codes)
            continue
        numbers.append(Key(index))
        edges[Key(index)] = number_edges(column.low, column.high)
        if column.type == "date":
            edges[Key(index)] = np.linspace(column.low, column.high, BINS + 1, dtype=np.float64)
            edges[Key(index, WEEK)] = _whole_numbers(round(WEEK))
    return edges, numbers


def _whole_numbers(count: int) -> Floats:
    return np.arange(count + 1, dtype=np.float64) - 0.5


def _count(
    accountant: Accountant, share: float, edges: dict[Key, Floats]
) -> Program[dict[Key, _Counts]]:
    bins = tuple(Bins(column=k.column, period=k.period, edges=e[1:-1]) for k, e in edges.items())
    query = NoisyCounts(share=accountant.share(share), bins=bins)
    total = yield from accountant.ask(query)
    return {
        key: _Counts(edges[key], total.parts[str(k)] / query.unit, total.noise / query.unit)
        for k, key in enumerate(edges)
    }


def _with_earlier(
    schema: Schema, first: dict[Key, _Counts], rows: float, earlier: CellShares | None
) -> tuple[dict[Key, _Counts], CellShares]:
    """A Kalman step from the last run's shares. Time has moved on, so its columns take none."""
    noise = first[Key(OUTCOME)].noise / rows
    shares = np.concatenate([own.counts for own in first.values()]) / rows
    if earlier is None:
        return first, CellShares(shares=shares, noise=noise)
    kept = noise**2 / (noise**2 + earlier.noise**2 + _DRIFT**2)
    shares, noise = shares + kept * (earlier.shares - shares), noise * math.sqrt(1 - kept)
    pieces = np.split(rows * shares, np.cumsum([len(own.counts) for own in first.values()]))
    pooled = {
        key: _Counts(first[key].edges, counts, rows * noise)
        for key, counts in zip(first, pieces, strict=False)
        if key.column == OUTCOME or not schema.columns[key.column].is_time
    }
    return first | pooled, CellShares(shares=shares, noise=noise)


def _denoised(first: _Counts, is_number: bool, rows: float) -> Marginal:
    """Only cells that stand out are kept: one stray cell far out would set a number's scale."""
    edges, counts, noise = first
    is_kept = counts > _LIKELY * noise
    if is_number:
        is_kept[:-1] = binary_propagation(is_kept[:-1], mask=counts[:-1] > _PLAUSIBLE * noise)
    kept = counts * is_kept
    if kept.sum() < rows / 2:  # the noise hides most rows, so they may lie anywhere
        kept = np.maximum(counts - noise / 2, noise / 10)
    if not is_number:
        kept[:-1] = np.maximum(kept[:-1], _HIDDEN * min(noise, rows / len(edges)))
    return Marginal.of(edges, kept)


def _crowded_range(counted: _Counts, rows: float) -> Floats | None:
    """A range far wider than its values leaves nearly all in a cell or two, which are not 0's."""
    held, shares = np.flatnonzero(counted.is_sure), _denoised(counted, True, rows).shares
    if not len(held) or shares[held].sum() <= 0.9:
        return None
    edges = counted.edges[held[0] : held[-1] + 2]
    return edges[[0, -1]] if 0 < (np.diff(edges) > 2 * _ZERO).sum() <= 2 else None


def _zoomed(low: float, high: float) -> Floats:
    """0 has a cell of its own, which tells a column of mostly zeros from one of small values."""
    return np.union1d(number_edges(low, high), np.clip([-_ZERO, _ZERO], low, high))


def _with_unseen_tail(first: _Counts, again: _Counts, known: float, blank: float) -> Marginal:
    """
    Nearly all of the `known` rows hold one value. The rest are put in the cells of the first pass
    that are likeliest to hold them, or anywhere in the range if none stands out.
    """
    held = (
        again.counts[:-1]
        * again.is_sure
        * (again.edges[1:] <= first.edges[1:][first.is_sure].max())
    )
    peak = Marginal.of(again.edges, np.append(held, 0))
    z = (first.counts[:-1] - held.sum() * peak.shares_between(first.edges)) / first.noise
    z /= 1 + first.is_sure * (peak.shares_between(first.edges) > 0.5)  # a difference is noisier
    where = (
        z * (z > 0) * (z**2 > z.max() ** 2 - _UNLIKELY)
        if z.max() > _LIKELY
        else np.diff(first.edges)
    )
    rest = Marginal.of(first.edges, np.append(where, 0))
    unseen = np.clip(max(known - held.sum(), again.noise) / known, _UNSEEN_TAIL, 0.5)
    edges = np.union1d(first.edges, again.edges)
    shares = (1 - unseen) * peak.shares_between(edges) + unseen * rest.shares_between(edges)
    return Marginal.of(edges, np.append(shares, 0))._replace(blank=blank)


def _refined(found: Marginal, second: _Counts, rows: float) -> Marginal:
    """
    Each new cell moves from what the first pass expects towards its own count, the further the
    more that count stands out from the noise. Within a cell the first pass keeps its shape.
    """
    expected = found.shares_between(second.edges)
    prior, counts = rows * (1 - found.blank) * expected, second.counts[:-1]
    surprise = np.maximum((counts - prior) ** 2 - (_SURE * second.noise) ** 2, 0)
    variance = prior**2 + surprise
    cells = np.maximum(prior + variance / (variance + second.noise**2) * (counts - prior), 0)

    edges = np.union1d(found.edges, second.edges)
    cell = np.searchsorted(second.edges, edges[1:]) - 1
    shape = found.shares_between(edges) + 1e-12
    shares = shape / np.bincount(cell, shape)[cell] * cells[cell]
    return Marginal.of(edges, np.append(shares, 0))._replace(blank=found.blank)
