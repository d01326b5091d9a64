"""Random studies against a reference in plain Python, which walks through each rollout step by step."""

import math
import random
from fractions import Fraction
from statistics import mean

import pytest
from scipy.stats import spearmanr
from scipy.stats import t as student

from vitruv.formats import long_tables

MEASURED = ["human_error", "object_error", "q", "q_ref"]
TOLERANCE = {"revolute": math.radians(20), "prismatic": 0.25}


def draw(rng):
    rules = [
        (rng.choice(["h", "lost", "human_error"]), rng.choice(["above", "below"]), rng.choice([1, 1, 2, 3]))
        for _ in range(rng.randrange(3))
    ]
    setup = {
        "rules": rules,
        "grace": rng.randrange(4),
        "hold": rng.choice([None, 1, 2, 3]),
        "macro": rng.random() < 0.5,
        "kinematic": rng.random() < 0.15,
        "columns": [
            "h",
            "lost",
            "human_error",
            "q",
            *(name for name in ("object_error", "q_ref") if rng.random() < 0.8),
        ],
    }
    cases = []
    for index in range(rng.randrange(2, 14)):
        joint, frames = rng.choice(["revolute", "prismatic", ""]), rng.randrange(1, 9)
        case = {"case": f"c{index}", "cluster": rng.randrange(6), "group": rng.randrange(3), "joint_type": joint}
        case |= {"frames": frames, "q_goal": rng.choice(["", 0.25, 1]) if joint else ""}
        case["recon_error"] = rng.choice(["", *range(8)])
        cases.append((case, [rollout(rng, frames, setup["columns"]) for _ in range(rng.randrange(1, 7))]))
    cases[0][1][0]["steps"][0] = dict.fromkeys(setup["columns"], 0.5)
    return setup, cases


def rollout(rng, frames, columns):
    def cell():
        return rng.choice(["", "nan", "inf"]) if rng.random() < 0.01 else rng.choice([0.25, 0.5, 0.75, *[0.5] * 4])

    logged = range(rng.choice([0, frames - 1, frames + 2, *[frames] * 6]))
    steps = {step: {name: cell() for name in columns} for step in logged if rng.random() > 0.02}
    return {"steps": steps, "status": rng.choice(["crash", "timeout", *["ok"] * 12])}


def write(study, setup, cases, rng):
    text = f'reducer = "{"macro" if setup["macro"] else "mean"}"\ngrace_steps = {setup["grace"]}\n'
    text += "".join(f'[[terminate]]\ncolumn = "{c}"\n{side} = 0.5\nsteps = {n}\n' for c, side, n in setup["rules"])
    goal = f"[goal]\nrevolute_deg = 20\nprismatic_cm = 25\nhold_steps = {setup['hold']}\n"
    study.declare(text + goal * bool(setup["hold"]))
    study.write("pred/method.toml", f"kinematic = {str(setup['kinematic']).lower()}")
    trials = [(case, seed, trial) for case, seeds in cases for seed, trial in enumerate(seeds)]
    tables = {
        "gt/manifest.csv": (["seed", *cases[0][0]], [[seed, *case.values()] for case, seed, _ in trials]),
        "pred/trials.csv": (["case", "seed", "status"], [[c["case"], seed, t["status"]] for c, seed, t in trials]),
        "pred/steps.csv": (
            ["case", "seed", "step", *setup["columns"]],
            [[c["case"], s or "", n, *cells.values()] for c, s, t in trials for n, cells in t["steps"].items()],
        ),
    }
    for name, (header, rows) in tables.items():
        rng.shuffle(rows)
        study.write(name, "\n".join(",".join(map(str, row)) for row in [header, *rows]))


def walk(setup, case, trial):
    """The valid prefix, and what ended it."""
    rules = [] if setup["kinematic"] else setup["rules"]
    used = {column for column, _, _ in rules} | set(MEASURED[: 4 if case["joint_type"] else 2]) & set(setup["columns"])
    prefix, streaks = [], [0] * len(rules)
    for step in range(case["frames"]):
        if (cells := trial["steps"].get(step)) is None:
            return prefix, "terminated" if trial["steps"] else "missing"
        if any(isinstance(cells[name], str) for name in used):
            return prefix, "nan"
        for index, (column, side, length) in enumerate(rules):
            violated = cells[column] > 0.5 if side == "above" else cells[column] < 0.5
            streaks[index] = streaks[index] + 1 if violated else 0
            if streaks[index] >= length and step >= setup["grace"]:
                return prefix, "rule"
        prefix.append(cells)
    return prefix, "ok"


def trial_values(setup, case, trial):
    (prefix, end), joint, hold = walk(setup, case, trial), case["joint_type"], setup["hold"]
    values = {"coverage": bool(prefix), "frame_coverage": len(prefix) / case["frames"]}
    for name in set(MEASURED[:2]) & set(setup["columns"]) if prefix else ():
        values[name] = 100 * mean(cells[name] for cells in prefix)
    if prefix and joint and "q_ref" in setup["columns"]:
        gap = mean(abs(cells["q"] - cells["q_ref"]) for cells in prefix)
        values[f"q_error_{joint}"] = math.degrees(gap) if joint == "revolute" else 100 * gap
    if not setup["kinematic"]:
        values["progress"] = 100 * values["frame_coverage"]
        values["survival_rate"] = 100 * (end == "ok" == trial["status"])
        if hold and case["q_goal"] != "":
            near = "".join("01"[abs(cells["q"] - case["q_goal"]) <= TOLERANCE[joint]] for cells in prefix)
            values["outcome_success"] = 100 * ("1" * hold in near)
        values["full_horizon_success"] = min(values["survival_rate"], values.get("outcome_success", 100))
        if end in ("ok", "rule"):
            values["survival_rate_released"] = 100 * (len(prefix) >= case["frames"] - 1)
    return values, trial["status"] if trial["status"] != "ok" else end.replace("rule", "terminated")


def correlation(points):
    _, errors, successes = zip(*points, strict=True) if points else ((), (), ())
    defined = len(points) > 2 and len(set(errors)) > 1 and len(set(successes)) > 1
    return spearmanr(errors, successes).statistic if defined else None


def reference(setup, cases):
    groups, statuses, points = {}, {}, []
    for case, trials in cases:
        seeds = []
        for seed, trial in enumerate(trials):
            values, statuses[case["case"], str(seed)] = trial_values(setup, case, trial)
            seeds.append(values)
        for name in set().union(*seeds):
            known, released = [values[name] for values in seeds if name in values], name.endswith("released")
            group = case["group"] if setup["macro"] and "coverage" not in name and not released else None
            groups.setdefault(name, {}).setdefault(group, []).append(max(known) if released else mean(known))
        if case["recon_error"] != "" and not setup["kinematic"]:
            success = Fraction(sum(values["full_horizon_success"] for values in seeds), len(seeds))
            points.append((case["cluster"], case["recon_error"], float(success)))
    figures = {name: mean(map(mean, members.values())) for name, members in groups.items()}
    return figures | {"error_success_spearman": correlation(points)}, statuses, points


def jackknife_ends(points):
    clusters, value = [cluster for cluster, _, _ in points], correlation(points)
    others = [correlation([point for point in points if point[0] != cluster]) for cluster in set(clusters)]
    if value is None or None in others or max(abs(other - value) for other in others) < 1e-12:
        return None
    freedom = max(1 / sum((clusters.count(cluster) / len(points)) ** 2 for cluster in set(clusters)) - 1, 1)
    half = student.ppf(0.975, freedom) * math.sqrt((len(others) - 1) * mean((other - value) ** 2 for other in others))
    return max(value - half, -1), min(value + half, 1)


@pytest.mark.parametrize("seed", range(40))
def test_every_figure_and_status_is_the_references(study, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(long_tables, "WORTH_ARROW", 0)
        monkeypatch.setattr(long_tables, "MOST_TITLE_ROWS", 3)
        monkeypatch.setattr(long_tables, "LARGE_BLOCK", 500)
    rng = random.Random(seed)
    setup, cases = draw(rng)
    write(study, setup, cases, rng)
    figures, statuses, points = reference(setup, cases)

    run = study.score()

    assert {(trial.case, trial.seed): trial.status for trial in run.trials} == statuses
    found = {name: estimate.value for name, estimate in run.metrics.items()}
    assert found == pytest.approx(dict.fromkeys(found) | figures, abs=1e-9)
    if ends := jackknife_ends(points):
        interval = run.metrics["error_success_spearman"].interval
        assert (interval.low, interval.high) == pytest.approx(ends, abs=1e-9)
