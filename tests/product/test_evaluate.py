"""Cross-validation: its folds, its rivals, its figures and its answers."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from smallpool import SmallMLModel, SmallpoolError
from smallpool.evaluation.baselines import baseline
from smallpool.evaluation.metrics import auc_within
from smallpool.evaluation.paired import paired_test
from smallpool.evaluation.splits import Plan
from smallpool.simulation.network import split_by_business
from smallpool_client.files.conforming.conform import to_rows
from smallpool_client.files.drafting.draft import draft_schema
from tests.support.generated import generated


def evaluate(table, **options):
    return SmallMLModel(model="linear", epsilon=None).evaluate(table, "y", "shop", **options)


@cache
def evaluated(task):
    return evaluate(generated(task, 8, 60, features=12, spread=0.1, noise=1.0)[0], folds=4)


def splits_of(table, identified=False, time=None, shuffle=False):
    schema = draft_schema(table, "y", "shop")
    businesses = split_by_business(to_rows(table, schema), table["shop"])
    return Plan(5, time, shuffle).split(schema, businesses, 0, identified)


def dated(table):
    weeks = pd.to_timedelta(7 * table.groupby("shop").cumcount(), "D")
    return table.assign(week=pd.Timestamp("2020-01-06") + weeks)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_like_businesses_gain_by_joining_and_are_covered(task):
    result = evaluated(task)
    assert result.overall.loc["alone", "network_is_better"] in ("Yes", "Probably")
    assert result.overall.loc["alone", "gain"] > 0.05
    assert abs(result.overall.loc["pooled", "gain"]) < 0.06
    assert 0.86 <= result.overall.loc["network", "coverage"] <= 0.95
    assert (result.by_business["rows"] == 60).all()
    assert len(result.table()) == 3 * 9
    assert "No" not in result.worth_joining.values()


@pytest.mark.parametrize(("task", "average"), [("binary", "binary"), ("multiclass", "macro")])
def test_figures_for_classes_equal_scikit_learns(task, average):
    result = evaluated(task)
    y, p = result.held.y, result.held.expected["alone"]
    own, called = result.overall.loc["alone"], p.argmax(axis=1)
    hits = metrics.precision_recall_fscore_support(y, called, average=average)[:3]
    assert own[["precision", "recall", "f1"]].tolist() == pytest.approx(hits)
    assert own["accuracy"] == pytest.approx(metrics.accuracy_score(y, called))
    assert own["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    classes = [1] if task == "binary" else [0, 1, 2]
    happened, chance, zeros = np.equal.outer(y, classes), p[:, classes], np.zeros(len(y), int)
    assert auc_within(happened, chance.round(1), zeros, zeros) == pytest.approx(
        metrics.roc_auc_score(happened, chance.round(1))
    )
    odds = np.log(chance / (1 - chance)).reshape(-1, 1)
    line = LogisticRegression(C=1e9, tol=1e-8).fit(odds, happened.ravel())
    assert own["calibration_slope"] == pytest.approx(line.coef_.item(), rel=1e-3)


def test_figures_for_numbers_equal_scikit_learns():
    result = evaluated("regression")
    y, forecast = result.held.y, result.held.expected["network"][:, 0]
    own, alone = result.overall.loc["network"], result.overall.loc["alone"]
    assert own["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, forecast))
    assert own["mae"] == pytest.approx(metrics.mean_absolute_error(y, forecast))
    assert own["r2"] == pytest.approx(metrics.r2_score(y, forecast))
    assert own["calibration_slope"] == pytest.approx(np.polyfit(forecast, y, 1)[0])
    assert alone["gain"] == pytest.approx(1 - own["rmse"] / alone["rmse"])


def test_auc_gives_no_credit_for_knowing_each_businesss_base_rate():
    business = np.repeat([0, 1], 10)
    happened = (np.arange(20) % 10 < 2 + 6 * business)[:, None]
    assert auc_within(happened, 0.2 + 0.6 * business[:, None], business, 0 * business) == 0.5


def test_shuffled_labels_score_a_half():
    table = generated(businesses=8, features=30)[0]
    table["y"] = np.random.default_rng(0).permutation(table["y"])
    overall = evaluate(table, folds=3).overall
    assert overall["auc"].between(0.43, 0.57).all()
    assert overall.loc["alone", "network_is_better"] != "Yes"


def test_a_business_unlike_the_rest_is_not_told_yes():
    table = generated(businesses=9, rows=150, features=10, spread=0)[0]
    table.loc[table["shop"] == "s0", "y"] ^= 1
    result = evaluate(table, folds=3)
    assert result.worth_joining["s0"] not in ("Yes", "Probably")
    assert result.by_business.loc[("s0", "pooled"), "network_is_better"] == "Yes"


def test_businesses_with_few_rows_one_outcome_or_none_are_told_so():
    table = generated(businesses=7, rows=50)[0]
    table.loc[table["shop"] == "s0", "y"] = 0
    table = table.assign(y=table["y"].mask(table["shop"] == "s1")).drop(table.index[101:150])
    result = evaluate(table, folds=2)
    assert [result.worth_joining[f"s{k}"] for k in range(3)] == ["Too little data"] * 3
    assert "nan" not in str(result)


def test_the_paired_test_holds_its_level_where_a_plain_one_does_not():
    """Two folds' differences are alike where they share a fit's luck."""
    rng, fold = np.random.default_rng(0), np.arange(500) % 5
    plain, corrected = [], []
    for _ in range(400):
        differences = rng.normal(size=500) + rng.normal(0, 0.1, 5)[fold] + rng.normal(0, 0.05)
        plain.append(stats.ttest_1samp(differences, 0).pvalue)
        corrected.append(paired_test(differences, fold, 5).p_value)
    assert np.mean(np.array(plain) < 0.1) > 0.25
    assert 0.02 < np.mean(np.array(corrected) < 0.1) < 0.12


def test_the_paired_test_is_nadeau_and_bengios_when_folds_differ_widely():
    means = np.array([3.0, -1, 4, 1, 5])
    fold = np.arange(5000) % 5
    test = paired_test(means[fold], fold, 5)
    assert test.standard_error == pytest.approx(np.sqrt((1 / 5 + 1 / 4) * means.var(ddof=1)))
    assert test.degrees == pytest.approx(4, rel=0.01)


def test_alone_is_as_good_as_a_tuned_logistic_regression():
    table, new = generated(businesses=6, new_rows=400, features=15)
    schema, ours, theirs = draft_schema(table, "y", "shop"), 0, 0
    for shop, own in table.groupby("shop"):
        rows, later = to_rows(own, schema), to_rows(new[new["shop"] == shop], schema)
        ours += metrics.log_loss(later.y, baseline(schema, rows, later.values, False, 0, None))
        peer = GridSearchCV(LogisticRegression(), {"C": [0.01, 0.1, 1, 10]}, scoring="neg_log_loss")
        theirs += metrics.log_loss(
            later.y, peer.fit(rows.values, rows.y).predict_proba(later.values)
        )
    assert ours < 1.01 * theirs


def test_a_rival_with_enough_rows_finds_an_interaction():
    table = generated("regression", 1, 900)[0]
    table["y"] = np.sign(table["x0"] * table["x1"]) + table["x0"]
    schema = draft_schema(table, "y")
    rows, new = to_rows(table[:600], schema), to_rows(table[600:], schema)
    ridge, trees = (baseline(schema, rows, new.values, t, 0, None)[:, 0] for t in (False, True))
    assert np.std(trees - new.y) < np.std(ridge - new.y) / 2


def test_folds_spread_each_class_and_ignore_the_order_of_the_file():
    table = generated(businesses=3)[0]
    first, second = splits_of(table), splits_of(table.sample(frac=1, random_state=1))
    for fold in range(5):
        for name, rows in first.tested(fold).items():
            assert abs(rows.y.sum() - first.rows[name].y.sum() / 5) < 1
            assert set(rows.keys) == set(second.tested(fold)[name].keys)
            assert len(rows) + len(first.known(fold)[name]) == 100


@pytest.mark.parametrize("identified", [True, False])
def test_a_customer_or_a_copied_row_is_never_on_both_sides(identified):
    table = generated(businesses=3)[0]
    if identified:
        table["customer_id"] = [f"c{k // 4}" for k in range(len(table))]
    else:
        table = pd.concat([table, table[::2]])
    splits = splits_of(table, identified)
    for fold in range(5):
        tested, known = splits.tested(fold)["s0"], splits.known(fold)["s0"]
        assert len(tested) and not set(tested.keys) & set(known.keys)
    assert len(set(splits.rows["s0"].keys)) == (25 if identified else 100)


def test_rows_that_are_alike_by_chance_are_still_dealt_out():
    table = generated(businesses=3, features=1)[0]
    assert (np.bincount(splits_of(table.assign(x0=table["x0"] > 0)).fold["s0"]) == 20).all()


def test_a_number_with_a_date_is_tested_on_later_rows_unless_shuffled():
    table = dated(generated("regression", 3, 60, features=1)[0])
    splits = splits_of(table)
    for fold in range(5):
        tested, known = splits.tested(fold)["s0"], splits.known(fold)["s1"]
        assert (len(tested), len(known)) == (6, 30 + 6 * fold)
        assert known.values[:, 1].max() < tested.values[:, 1].min()
    assert splits_of(table, shuffle=True).time is None
    assert "later by 'week'" in str(evaluate(table, folds=2))
    churn = dated(generated("binary", 3)[0])
    assert (splits_of(churn).time, splits_of(churn, time="WEEK").time) == (None, "week")


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (40, {"folds": 1}, "2 to 20 folds"),
        (40, {"time": "when"}, "choose one of: x0"),
        (40, {"time": "x0", "shuffle": True}, "Drop one"),
        (21, {}, "once rows are held out"),
    ],
)
def test_bad_options_are_named(rows, options, cause):
    with pytest.raises(SmallpoolError, match=cause):
        evaluate(generated(businesses=3, rows=rows)[0], **options)


def test_the_command_writes_what_python_returns(tmp_path):
    table = generated(businesses=4, rows=60)[0].replace({"shop": {"s0": "=1+1", "s1": "[red]\x1b"}})
    table.to_csv(tmp_path / "data.csv", index=False)
    words = ["evaluate", "data.csv", "--target", "y", "--business", "shop", "--model", "linear"]
    command = [sys.executable, "-m", "smallpool", *words, "--no-epsilon", "--out", "o"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Is joining worth it for me?" in done.stdout
    assert "  [red] " in done.stdout
    written = pd.read_csv(tmp_path / "o" / "evaluation.csv")
    assert "'=1+1" in written["business"].tolist()
    assert written["log_loss"].tolist() == pytest.approx(
        evaluate(table).table()["log_loss"].tolist()
    )
    assert "5-fold cross-validation" in (tmp_path / "o" / "report.html").read_text()
