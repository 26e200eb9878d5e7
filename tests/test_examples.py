import runpy
from pathlib import Path

import pytest

from causallearn_pnlflow import load_graph

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run an example, and return the numbers that end its last lines."""
    monkeypatch.chdir(tmp_path)

    def run(name, n_lines):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return [float(line.split()[-1]) for line in lines[len(lines) - n_lines :]]

    return run


@pytest.mark.parametrize(
    ("name", "picture"), [("quickstart.py", "diabetes"), ("compare_searches.py", "comparison")]
)
def test_searches_are_compared_on_a_real_table(name, picture, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    summary = runpy.run_path(str(EXAMPLES / name), run_name="__main__")["comparison"].summary
    assert {"PC", "GES", "ours"} <= set(summary.index)
    assert (summary["score"] > 2 * summary["score_error"]).all()
    assert "GraphComparison" in capsys.readouterr().out
    assert (tmp_path / f"{picture}.png").read_bytes().startswith(b"\x89PNG")


def test_cafpono_makes_the_fewest_errors(run):
    ours, *others = run("score_against_truth.py", 4)
    assert ours < min(others)


def test_lcit_improves_pc_and_fci(run):
    errors = run("lcit_in_pc_and_fci.py", 4)
    assert max(errors[2:]) < min(errors[:2])


def test_the_whole_analysis_leaves_a_picture_and_a_graph(run, tmp_path):
    run("whole_analysis.py", 0)
    assert (tmp_path / "diabetes.png").read_bytes().startswith(b"\x89PNG")
    assert load_graph("diabetes.json").to_networkx().has_edge("bmi", "progression")


def test_the_invariant_model_is_better_at_the_new_site(run):
    invariant, pooled = run("several_sites.py", 2)
    assert invariant < pooled


def test_experiments_beat_pooling(run):
    pooled, unknown, known = run("experiments.py", 3)
    assert max(unknown, known) < pooled
