import numpy as np
import pytest
from pydantic import ValidationError

from smallpool_shared.trees.cuts import Cut, Cuts
from smallpool_shared.trees.forest import Forest


def random_forest(trees, depth, blocks):
    rng = np.random.default_rng(depth)
    return Forest(
        cuts=Cuts.of(Cut(k % 4, rng.normal(), blank=k % 3 == 0) for k in range(20)),
        questions=rng.integers(20, size=(trees, depth)),
        values=rng.normal(size=(trees, 2**depth, blocks)),
        cover=rng.uniform(1, 50, (trees, 2**depth)),
    )


def walk(forest, row):
    """One row's score and parts, a question at a time."""
    score, parts = 0, np.zeros((len(row), forest.values.shape[2]))
    for questions, values, cover in zip(forest.questions, forest.values, forest.cover, strict=True):
        reach = np.arange(len(values))
        for level, cut in enumerate(questions):
            column = forest.cuts.column[cut]
            value = row[column]
            answer = forest.cuts.blank[cut] if np.isnan(value) else value > forest.cuts.low[cut]
            parts[column] -= np.average(values[reach], 0, cover[reach])
            reach = reach[(reach >> level) % 2 == answer]
            parts[column] += np.average(values[reach], 0, cover[reach])
        score += values[reach.item()]
    return score, parts


def test_each_kind_of_cut():
    cuts = Cuts.of(
        [
            Cut(0, 2),
            Cut(0, 2, blank=True),
            Cut.equals(0, 2),
            Cut.is_blank(0),
            Cut(0, 1, 2, period=7),
        ]
    )
    assert cuts.answers(np.array([[0], [2], [9], [-5], [np.nan]])).tolist() == [
        [0, 0, 1, 0, 0],
        [0, 0, 1, 0, 1],
        [0, 1, 0, 0, 0],
        [0, 0, 0, 0, 1],
        [0, 1, 1, 1, 0],
    ]


@pytest.mark.parametrize(("depth", "blocks"), [(1, 1), (6, 1), (4, 3)])
def test_scores_and_parts_equal_a_plain_walk(depth, blocks):
    forest, rng = random_forest(70, depth, blocks), np.random.default_rng(0)
    rows = np.where(rng.random((3000, 5)) < 0.2, np.nan, rng.normal(size=(3000, 5)))
    scores, (mean, parts) = forest.scores(rows), forest.parts(rows)
    for k in range(0, 3000, 500):
        plain_score, plain_parts = walk(forest, rows[k])
        np.testing.assert_allclose(scores[k], plain_score, atol=1e-10)
        np.testing.assert_allclose(parts[k], plain_parts, atol=1e-10)
    np.testing.assert_allclose(mean + parts.sum(axis=1), scores, atol=1e-10)
    assert not parts[:, 4].any()
    assert forest.scores(rows[:0]).shape == (0, blocks)


@pytest.mark.parametrize(
    "damage",
    [
        {"questions": np.full((3, 2), 20)},
        {"questions": np.full((3, 2), -1)},
        {"questions": np.zeros(3, dtype=int)},
        {"values": np.zeros((3, 8, 1))},
        {"cover": np.zeros((2, 4))},
    ],
)
def test_arrays_that_do_not_fit_are_refused(damage):
    with pytest.raises(ValidationError):
        Forest(**dict(random_forest(3, 2, 1)) | damage)
