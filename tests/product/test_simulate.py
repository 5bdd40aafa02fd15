"""`simulate` and `demo`, as real processes."""

import subprocess
import sys

import pandas as pd
import pytest

from smallpool import SmallMLModel
from smallpool.synthetic import synthetic_customers

TABLE = synthetic_customers(4, 50)
BASIC = ["--target", "churned", "--business", "shop", "--model", "linear"]


def smallpool(folder, *words):
    command = [sys.executable, "-m", "smallpool", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_and_python_agree(tmp_path):
    new = synthetic_customers(5, 4, seed=1).drop(columns="churned").sample(frac=1, random_state=0)
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    done = smallpool(tmp_path, "simulate", "data.csv", *BASIC, "--predict", "new.csv", "--out", "o")
    assert done.returncode == 0, done.stderr
    assert "chance that 'churned' is 'yes'" in done.stdout
    assert "shop 05: No rows to learn from" in done.stdout
    assert not done.stderr
    expected = SmallMLModel(model="linear").fit(TABLE, "churned", "shop").predict(new)
    written = pd.read_csv(tmp_path / "o" / "predictions.csv")
    pd.testing.assert_frame_equal(written, expected.reset_index(drop=True), check_dtype=False)
    assert (tmp_path / "o" / "report.html").stat().st_size > 0


def test_rows_with_a_blank_outcome_are_the_ones_scored(tmp_path):
    today = TABLE.index % 10 == 0
    TABLE.assign(churned=TABLE["churned"].mask(today)).to_csv(tmp_path / "data.csv", index=False)
    done = smallpool(tmp_path, "simulate", "data.csv", *BASIC, "--no-epsilon", "--out", "o")
    assert "from 180 rows" in done.stdout
    written = pd.read_csv(tmp_path / "o" / "predictions.csv")
    assert list(written["customer_id"]) == list(TABLE["customer_id"][today])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABLE.drop(columns="churned").to_csv(index=False).encode(), "no target column 'churned'"),
        (TABLE.assign(churned="no").to_csv(index=False).encode(), "nothing to learn"),
        (TABLE[:100].to_csv(index=False).encode(), "at least 3 businesses"),
        (TABLE[::5].to_csv(index=False).encode(), "fewer than 20 rows"),
        (bytes(range(256)), "data.csv"),
        (None, "data.csv"),
    ],
    ids=["no target", "one value", "two businesses", "few rows", "not a table", "no file"],
)
def test_bad_input_exits_with_2_and_one_message(tmp_path, content, message):
    if content is not None:
        (tmp_path / "data.csv").write_bytes(content)
    options = ["--no-epsilon"] if "20 rows" in message else []  # noise needs no such rule
    done = smallpool(tmp_path, "simulate", "data.csv", *BASIC, *options)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_demo_says_that_its_data_is_synthetic_and_shows_a_gain(tmp_path):
    done = smallpool(tmp_path, "demo", "--out", "o")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("SYNTHETIC DATA")
    alone, together = (float(line[-5:]) for line in done.stdout.splitlines() if " AUC 0" in line)
    assert together > alone > 0.6


def test_simulate_does_not_import_scikit_learn(tmp_path):
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    script = "import sys; sys.modules['sklearn'] = None; import smallpool.cli.main as m; m.main()"
    command = [sys.executable, "-c", script, "simulate", "data.csv", *BASIC]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_help_imports_no_numerical_library():
    script = "import sys, smallpool.cli.main; print({'numpy', 'pandas', 'grpc'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
