"""Clocks, tables and synthetic data that the benchmarks share."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median, with the time of child processes that have ended."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(repeats):
        start = now()
        work()
        times.append(now() - start)
    return float(np.median(times))


def run_python(folder: Path, *words: object) -> Cost:
    """A whole process, from start to exit."""
    start, command = time.perf_counter(), [sys.executable, *map(str, words)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    seconds = time.perf_counter() - start
    return Cost(usage.ru_utime + usage.ru_stime, seconds, usage.ru_maxrss / 1024)


def run_smallpool(folder: Path, *words: object) -> Cost:
    return run_python(folder, "-m", "smallpool", *words)


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "| " + " | ".join(texts) + " |"

    print(f"### {title}\n\n{line(header)}\n|---|{'---:|' * (len(header) - 1)}")
    print(*map(line, rows), "", sep="\n", flush=True)


def synthetic(
    businesses: int = 15, rows: int = 100, numbers: int = 12, categories: int = 8, classes: int = 2
) -> pd.DataFrame:
    """A category has 3 values. With 0 classes, y is a number. Businesses differ a little."""
    rng = np.random.default_rng(0)
    shop = np.repeat(np.arange(businesses), rows)
    x, codes = rng.normal(size=(len(shop), numbers)), rng.integers(3, size=(len(shop), categories))
    drivers = np.column_stack([x, codes == 0, x[:, 0] * (x[:, 1] > 0)])
    shape = (drivers.shape[1], max(classes, 1))
    effects = rng.normal(size=shape) + 0.3 * rng.normal(size=(businesses, *shape))
    scores = 1.3 * np.einsum("np,npk->nk", drivers, effects[shop]) / np.sqrt(shape[0])
    noisy = scores + rng.gumbel(size=scores.shape)
    table = pd.DataFrame(x.round(3)).add_prefix("x")
    kinds = pd.DataFrame(np.array(["red", "green", "blue"])[codes]).add_prefix("kind")
    y = noisy.argmax(axis=1) if classes else noisy[:, 0].round(3)
    return table.join(kinds).assign(business=[f"b{k:04d}" for k in shop], y=y)


def dealt(table: pd.DataFrame, businesses: int) -> pd.DataFrame:
    return table.assign(business=[f"b{k % businesses}" for k in range(len(table))])


def churn_tables(folder: Path | None) -> dict[str, pd.DataFrame]:
    """4,500 shuffled rows each, dealt to 15 businesses. The first 1,500 are for training."""
    if folder is None:
        return {"synthetic": dealt(synthetic(15, 300), 15)}
    from benchmarks.paper import read_sources

    sources = read_sources(folder)
    tables = {"three sources": pd.concat(sources.values()), "telco": sources["telco"]}
    return {
        name: dealt(table.sample(4500, random_state=0, ignore_index=True), 15)
        for name, table in tables.items()
    }
