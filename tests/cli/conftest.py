import numpy as np
import pandas as pd
import pytest

from hamembed.cli import main

QUICK = ["--no-search", "--qubits", "4", "--epochs", "10", "--jobs", "1"]


@pytest.fixture(scope="session")
def quick_options():
    return QUICK


@pytest.fixture(scope="session")
def birds():
    """Two well separated kinds, with an id, a constant, a category and a missing value."""
    rng = np.random.default_rng(0)
    is_swan = np.arange(40) % 5 < 2
    table = pd.DataFrame(
        {
            "id": np.arange(1, 41),
            "mass": (6 + 4 * is_swan + 0.5 * rng.normal(size=40)).round(2),
            "kind": np.where(is_swan, "swan", "duck"),
            "wing": (1 + is_swan + 0.1 * rng.normal(size=40)).round(2),
            "site": rng.choice(["1", "2", "lake", "pond"], 40),
            "survey": "spring",
        }
    )
    table.loc[3, "mass"] = np.nan
    return table


@pytest.fixture(scope="session")
def birds_file(birds, tmp_path_factory):
    path = tmp_path_factory.mktemp("birds") / "birds.csv"
    birds.to_csv(path, index=False, na_rep="NA")
    return path


@pytest.fixture(scope="session")
def model_file(birds_file):
    path = birds_file.with_name("birds.npz")
    assert main(["fit", str(birds_file), "--target", "kind", "--out", str(path), *QUICK]) == 0
    return path


@pytest.fixture
def saved(tmp_path):
    def save(table, **options):
        table.to_csv(tmp_path / "table.csv", index=False, **options)
        return tmp_path / "table.csv"

    return save


@pytest.fixture
def run(capsys):
    """Run a command that must succeed, and return its standard output and error."""

    def succeed(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert code == 0, captured.err
        return captured

    return succeed


@pytest.fixture
def refused(capsys):
    """Run a command that must be refused, and return the message."""

    def fail(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        out, err = capsys.readouterr()
        assert out == ""
        assert err.splitlines()[-1].startswith("hamembed: error: ")
        return err.splitlines()[-1]

    return fail
