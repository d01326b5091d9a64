import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness.heights import HandPose, hands, write_hands

import vitruv


@pytest.mark.skipif(not find_spec("lightning"), reason="it needs Lightning, of the `peers` extra")
def test_two_ranks_on_gloo_merge_their_shares_inside_lightning(tmp_path):
    truth, predicted = hands(7)
    gt, pred = write_hands(tmp_path / "gt", truth), write_hands(tmp_path / "pred", predicted)
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | loopback | {"PYTHONPATH": str(Path(__file__).parents[1])}

    command = [sys.executable, Path(__file__).with_name("trainer.py")]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stderr
    expected = vitruv.score(HandPose, gt=gt, pred=pred)
    (first, seen), (second, also_seen) = (json.loads((tmp_path / f"rank{n}.json").read_text()) for n in range(2))
    assert (len(seen), len(also_seen), len({*seen, *also_seen})) == (4, 4, 7)
    assert first == second == [[{"mpjpe": 0, "pck": 100}, 7], [expected.scalars(), 7]]
    assert vitruv.load(tmp_path / "run").metrics == expected.metrics
