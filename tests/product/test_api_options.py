"""SmallMLModel as a Python object: its options, its repr and its warnings."""

import pickle
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import pandas as pd
import pytest
from sklearn.base import clone

from smallpool import SmallMLModel, SmallpoolError, TableWarning
from tests.support.generated import generated

TABLE, NEW = generated("regression", 4, 60, 10)


def fitted(model):
    return model.fit(TABLE, "y", "shop")


@pytest.mark.parametrize(
    "change", [{"epsilon": 1.0}, {"epsilon": "auto"}, {"alpha": 0.3}, {"calibration": "split"}]
)
def test_an_option_set_before_fitting_is_used(change):
    start = {"model": "linear", "epsilon": None}
    expected = fitted(SmallMLModel(**start | change)).predict(NEW)
    assigned = fitted(SmallMLModel(**start))
    assert not assigned.predict(NEW).equals(expected)
    setattr(assigned, *next(iter(change.items())))
    for model in (assigned, SmallMLModel(**start).set_params(**change)):
        pd.testing.assert_frame_equal(fitted(model).predict(NEW), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alpha": 2}, "alpha"),
        ({"epsilon": 0}, "epsilon=None"),
        ({"inference": "mcmc", "epsilon": 1.0}, "adds no noise"),
        ({"epsilion": 1.0}, "no option 'epsilion'"),
    ],
)
def test_a_bad_option_set_later_is_refused(change, message):
    with pytest.raises(SmallpoolError, match=message):
        fitted(SmallMLModel().set_params(**change))


@pytest.mark.parametrize("copy", [SmallMLModel.clone, clone])
def test_a_clone_has_the_options_and_not_the_fit(copy):
    model = fitted(SmallMLModel(model="linear", alpha=0.2))
    twin = copy(model)
    assert twin.get_params() == model.get_params()
    with pytest.raises(SmallpoolError, match="not fitted"):
        twin.predict(NEW)
    assert fitted(twin).predict(NEW).equals(pickle.loads(pickle.dumps(model)).predict(NEW))


def test_the_repr_shows_changed_options_and_the_privacy_of_the_fit(tmp_path):
    assert repr(SmallMLModel()) == "SmallMLModel()"
    model = fitted(SmallMLModel(model="linear", epsilon=None)).set_params(epsilon=2.0)
    assert repr(model) == (
        "<SmallMLModel(model='linear', epsilon=2.0) fitted to 'y' at 4 businesses, with no noise>"
    )
    fitted(model).save(tmp_path / "model")
    assert "schema=<schema>" in (shown := repr(SmallMLModel.load(tmp_path / "model")))
    assert "with epsilon 2 for each customer" in shown


def test_what_looks_wrong_in_a_table_is_a_warning_at_the_callers_line():
    with warnings.catch_warnings(action="error", category=TableWarning):
        model = fitted(SmallMLModel(model="linear"))
        model.predict(NEW)
    with pytest.warns(TableWarning, match="s9: No rows") as caught:
        notes = model.predict(NEW.assign(shop="s9")).attrs["notes"]
    assert [(str(one.message), one.filename) for one in caught] == [(*notes, __file__)]
    with pytest.warns(TableWarning, match="'copy' gives away the outcome"):
        model.fit(TABLE.assign(copy=TABLE["y"]), "y", "shop")


def test_the_package_knows_its_version_and_imports_nothing_heavy():
    script = "import sys, smallpool; print(smallpool.__version__, 'numpy' in sys.modules)"
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == [project["version"], "False"]
