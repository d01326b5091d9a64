import gc

import pytest

import vitruv
from vitruv.errors import SetupError
from vitruv.harness.contract.registry import find_protocol
from vitruv.harness.running.examples import example_options, write_example


def test_the_garbage_collector_is_left_as_it_was_found_however_a_run_ends(tmp_path):
    kind, before = find_protocol("table"), gc.get_threshold()
    write_example(kind, tmp_path, 4, {"pred": 1})
    options = example_options(kind, tmp_path, "pred")
    vitruv.score(kind, **options)
    assert gc.get_threshold() == before
    (tmp_path / "pred/scores.csv").unlink()
    with pytest.raises(SetupError):
        vitruv.score(kind, **options)
    assert gc.get_threshold() == before
