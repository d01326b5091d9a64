import os
import signal
import socket
import sys
import threading
import time
import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vitruv
from vitruv.harness import Case, FilePerCase, Metric, Protocol, Record
from vitruv.harness.contract.registry import find_protocol, protocol_names
from vitruv.harness.running.examples import example_options, write_example

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two worker processes on loopback. One that dies is started again."""
    import dask

    settings = {
        "distributed.scheduler.allowed-failures": 1,
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
    }
    with dask.config.set(settings), distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as running:
        yield running


@pytest.fixture
def lengths(tmp_path, monkeypatch):
    """A protocol that notes each planning, and kills its process on a case while a file says so."""
    monkeypatch.chdir(tmp_path)

    class Lengths(Protocol):
        name, version, title, layouts = "lengths", 1, "", (FilePerCase(".txt"),)
        catalogue = (Metric("length", "", ""),)

        def schedule(self):
            with (self.options.gt / "planned").open("a") as log:
                print(os.getpid(), file=log)
            return [Case(f"{number:02d}", None) for number in range(12)]

        def score(self, trial):
            if (order := self.options.gt / f"kill{trial.case.id}").exists():
                if order.read_text() == "once":
                    order.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.02)
            return Record(values={"length": len(trial.files[0].read_text())})

    for number in range(12):
        Path(f"{number:02d}.txt").write_text("x" * number)
    return lambda **options: vitruv.score(Lengths, gt=".", pred=".", out="run", **options)


@pytest.mark.parametrize("protocol", protocol_names())
def test_the_numbers_are_those_of_a_local_run(cluster, protocol, tmp_path):
    write_example(kind := find_protocol(protocol), tmp_path / "data", 5, {"pred": 1.3})
    options = example_options(kind, tmp_path / "data", "pred")

    remote = vitruv.score(kind, **options, out=tmp_path / "run", scheduler=cluster.scheduler_address)
    local, resumed = vitruv.score(kind, **options), vitruv.score(kind, **options, out=tmp_path / "run")

    assert replace(remote, path=None) == local == resumed
    assert all(np.array_equal(remote.columns[name], local.columns[name], equal_nan=True) for name in local.columns)
    assert resumed.reused == len(local.trials) - local.counts["missing"] - local.counts["invalid"]


def test_each_worker_plans_once_and_one_that_is_killed_costs_nothing(cluster, lengths):
    Path("kill06").write_text("once")

    run = lengths(scheduler=cluster.scheduler_address)

    planners = Path("planned").read_text().split()
    assert (run.metrics["length"].value, run.counts["ok"], Path("kill06").exists()) == (5.5, 12, False)
    assert len(planners) == len(set(planners)) > 2


def test_a_case_that_keeps_killing_workers_is_named_and_a_rerun_completes(cluster, lengths):
    Path("kill11").write_text("always")
    with pytest.raises(vitruv.IncompleteError, match=r"died again and again on .*11"):
        lengths(scheduler=cluster.scheduler_address)
    Path("kill11").unlink()

    run = lengths(scheduler=cluster.scheduler_address)

    assert (run.metrics["length"].value, run.reused >= 9) == (5.5, True)


def test_a_worker_that_sees_other_files_stops_the_run(cluster, tmp_path):
    here = os.getpid()

    class Unshared(Protocol):
        name, version, title, layout, catalogue = "unshared", 1, "", "", ()

        def schedule(self):
            return [Case("a", os.getpid() == here)]

    (tmp_path / "a.npz").touch()
    with pytest.raises(vitruv.SetupError, match="same files under the same paths"):
        vitruv.score(Unshared, gt=tmp_path, pred=tmp_path, scheduler=cluster.scheduler_address)


def test_a_scheduler_that_does_not_answer_stops_before_any_work(lengths, monkeypatch):
    monkeypatch.setattr("vitruv.harness.running.dask_workers.SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{ours.getsockname()[1]}", "nonsense://"):
            with pytest.raises(vitruv.SetupError, match="cannot be reached"):
                lengths(scheduler=address)
    assert not Path("run").exists()


def test_a_scheduler_that_goes_away_leaves_a_run_that_can_be_continued(lengths):
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as doomed:
        threading.Timer(1.5, doomed.close).start()
        with pytest.raises(vitruv.IncompleteError, match="scheduler was lost"):
            lengths(scheduler=doomed.scheduler_address)
    assert lengths().metrics["length"].value == 5.5


def test_a_scheduler_that_goes_away_while_results_are_fetched_is_not_waited_for(cluster, lengths, monkeypatch, caplog):
    async def cut_off(client, *_, **__):
        client.status = "connecting"
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(distributed.Client, "_gather", cut_off)
    with pytest.raises(vitruv.IncompleteError, match="scheduler was lost"):
        lengths(scheduler=cluster.scheduler_address)
    assert "CommClosedError" not in caplog.text


def test_a_worker_that_lacks_the_plug_in_stops_the_run_before_any_work(cluster, tmp_path, monkeypatch):
    plug_in = types.ModuleType("only_here")
    members = {"name": "local", "version": 1, "title": "", "layout": "", "catalogue": (), "__module__": "only_here"}
    plug_in.Local = type("Local", (Protocol,), members | {"schedule": lambda self: [Case("a", None)]})
    monkeypatch.setitem(sys.modules, "only_here", plug_in)
    (tmp_path / "a.npz").touch()

    with pytest.raises(vitruv.SetupError, match=r"Worker .* cannot load local: No module named 'only_here'"):
        vitruv.score(
            plug_in.Local, gt=tmp_path, pred=tmp_path, out=tmp_path / "run", scheduler=cluster.scheduler_address
        )
    assert not (tmp_path / "run").exists()


def test_workers_that_are_all_gone_are_not_waited_for(lengths, monkeypatch, caplog):
    monkeypatch.setattr("vitruv.harness.running.dask_workers.SECONDS_FOR_A_NEW_WORKER", 0)
    monkeypatch.setattr("vitruv.harness.running.dask_workers.SECONDS_BETWEEN_COUNTS", 0)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        counts = iter([{"a worker": 1}] * 2)  # then it is gone
        monkeypatch.setattr(distributed.Client, "nthreads", lambda _: next(counts, {}))

        with pytest.raises(vitruv.IncompleteError, match="every Dask worker is gone"):
            lengths(scheduler=empty.scheduler_address)

    assert "Every Dask worker is gone" in caplog.text
