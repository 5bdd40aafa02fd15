"""Prior files, mapping files and the `prior` command."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest

from smallpool.priors.describe import describe
from smallpool.priors.loading import load_prior, save_prior
from smallpool.priors.mapping import read_mapping
from smallpool_shared.errors import SmallpoolError
from smallpool_shared.schema.words import squash
from tests.support.public import customers, network, public_prior

BUILT_IN = files("smallpool.priors") / "builtin"
WITHOUT_CATBOOST = "import sys; sys.modules['catboost'] = None; "


def smallpool(folder, words, before=""):
    script = before + "from smallpool.cli.main import main; main()"
    command = [sys.executable, "-c", script, *words.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_build_then_simulate_without_catboost(tmp_path):
    customers(300, 0).rename(columns={"tenure": "Months"}).to_csv(tmp_path / "a.csv", index=False)
    customers(300, 5).to_csv(tmp_path / "b.csv", index=False)
    network().to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "map.toml").write_text(
        '[sources.a]\ncolumns.tenure = "Months"\ncredit = "Synthetic."'
    )
    before = set(tmp_path.iterdir())
    build = "prior build a.csv b.csv --target y --mapping map.toml --out p.prior"
    done = smallpool(tmp_path, build)
    assert done.returncode == 0, done.stderr
    assert f"AUC {load_prior(tmp_path / 'p.prior').held_out['auc']:.3f}" in done.stdout
    assert "Synthetic." in done.stdout
    assert set(tmp_path.iterdir()) - before == {tmp_path / "p.prior"}

    simulate = "simulate data.csv --target y --business shop --model linear --prior p.prior"
    done = smallpool(tmp_path, simulate, WITHOUT_CATBOOST)
    assert "The prior matched 6 of its 6 columns" in done.stdout, done.stderr
    done = smallpool(tmp_path, build, WITHOUT_CATBOOST)
    assert (done.returncode, "needs the 'prior' extra" in done.stderr) == (2, True)


def test_both_formats_keep_everything(tmp_path):
    whole = public_prior()
    for name, prior in (("a.prior", whole), ("a.toml", whole.model_copy(update={"base": None}))):
        save_prior(prior, tmp_path / name)
        assert load_prior(tmp_path / name).to_bytes() == prior.to_bytes()
    with pytest.raises(SmallpoolError, match="coefficients only"):
        save_prior(whole, tmp_path / "b.toml")


def test_the_built_in_prior_follows_its_mapping():
    prior, mapping = load_prior("churn"), read_mapping(str(BUILT_IN / "churn_mapping.toml"))
    assert prior.base is None
    assert {column.name for column in prior.columns} == set(mapping.only)
    assert {s.credit for s in prior.sources} == {s.credit for s in mapping.sources.values()}
    for column in prior.columns:
        assert set(map(squash, mapping.aliases[column.name])) <= set(map(squash, column.aliases))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "has format 3"),
        ("inflation = 1.0", "inflation = nan", "mistake at inflation"),
        ("variance = [", "variance = [ 1,", "needs 1 in each"),
        ("purpose =", "purpose", "not valid TOML"),
    ],
)
def test_a_badly_edited_prior_is_refused(tmp_path, old, new, message):
    (tmp_path / "p.toml").write_text((BUILT_IN / "churn.toml").read_text().replace(old, new))
    with pytest.raises(SmallpoolError, match=message):
        load_prior(tmp_path / "p.toml")


def test_missing_cut_and_foreign_files_are_refused(tmp_path):
    (tmp_path / "cut").write_bytes(public_prior().to_bytes()[:-100])
    (tmp_path / "table").write_text("a,b\n1,2\n")
    (tmp_path / "huge").write_bytes(bytes(2**24 + 1))
    for name in ("absent", "cut", "table", "huge", "."):
        with pytest.raises(SmallpoolError, match="Give a file from"):
            load_prior(tmp_path / name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda base: {"values": base.values * 1e9},
        lambda base: {"cover": -base.cover},
        lambda base: {"questions": base.questions + 10**6},
        lambda base: {"values": np.tile(base.values, 2)},
        lambda base: {"cuts": base.cuts.model_copy(update={"column": base.cuts.column + 6})},
        lambda base: {
            name: getattr(base, name)[np.zeros(1001, int)]
            for name in ("questions", "values", "cover")
        },
    ],
)
def test_a_base_model_out_of_bounds_is_refused(tmp_path, damage):
    prior = public_prior()
    base = prior.base.model_copy(update=damage(prior.base))
    save_prior(prior.model_copy(update={"base": base}), tmp_path / "p.prior")
    with pytest.raises(SmallpoolError, match="damaged"):
        load_prior(tmp_path / "p.prior")


def test_a_priors_text_cannot_steer_the_terminal(tmp_path):
    text = (BUILT_IN / "churn.toml").read_text()
    for word in ("recency", "Exited", "Kaggle"):
        text = text.replace(word, word + "\\u001b[2J")
    (tmp_path / "p.toml").write_text(text)
    assert all(line.isprintable() for line in describe(load_prior(tmp_path / "p.toml")))


def test_a_mistake_in_a_mapping_is_located(tmp_path):
    (tmp_path / "map.toml").write_text('[sources.a]\ncolumns.tenure = { column = "x", time = 12 }')
    with pytest.raises(SmallpoolError, match=r"sources\.a\.columns\.tenure\.time"):
        read_mapping(tmp_path / "map.toml")
