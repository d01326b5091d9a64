"""Checking a leaderboard submission, which has no ground truth. The server hangs on a bad one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from vitruv.errors import BadFileError, SetupError, listing, quoted
from vitruv.formats.archives import Folder, Zip, open_folder
from vitruv.formats.files import storable
from vitruv.geometry.rotations import is_rotation
from vitruv.harness import Findings, Record, Status, Workers
from vitruv.protocols.arctic.assets import HANDS
from vitruv.protocols.arctic.cases import CaseFolder, Name, find_cases
from vitruv.protocols.arctic.clips import ENTITIES, Clip, fault_in, parameter_keys, read_parameters
from vitruv.protocols.arctic.coverage import shortfall
from vitruv.protocols.arctic.truth import IMAGES, texts

TASK = re.compile(r"pose_(p[12])_test")
EXPECTED = "A submission is a .zip of pose_p1_test/eval/<case>/ (views 1 to 8) or pose_p2_test/eval/<case>/ (view 0)."
VIEWS = set("12345678")
ROTATION_TOLERANCE = 0.02
"""Well above float16's rounding."""


def check_submission(pred: Path, findings: Findings, workers: Workers) -> dict[str, Record]:
    with open_folder(pred) as home:
        found = find_cases(home, [*parameter_keys("pred"), IMAGES])
        cases = {name: case for name, case in sorted(found.items()) if isinstance(case, CaseFolder)}
        if not cases:
            raise SetupError(f"{pred} holds no case in the official layout. {EXPECTED}\nFor other files, add --gt.")
        _check_names(home, cases, findings)
        checks = workers.each(lambda name: _check_case(cases[name]), list(cases), "Checking the submission")
    findings.problems += [f"{cases[name].path}: {record.reason}." for name, record in checks.items() if record.reason]
    findings.warn_of_cases((name, record.warnings) for name, record in checks.items())
    return checks


def _check_names(home: Folder, cases: dict[str, CaseFolder], findings: Findings) -> None:
    def problem(text: str) -> None:
        findings.problems.append(f"{home.path}: {text}")

    if home.strays:
        problem(f"the names of {listing(map(quoted, home.strays))} lead out of the archive. Zip it again.")
    is_zip, inner = isinstance(home, Zip), next(iter(cases.values())).parts[:-1]
    place = inner if is_zip else (*home.path.absolute().parts, *inner)[-2:]
    task = TASK.fullmatch(place[0]) if place[1:] == ("eval",) else None
    if not task:
        # A folder can still be zipped under the right name.
        where = f"under {PurePosixPath(*place)}/" if place else "at the top"
        found = f"{home.path}: its cases are {where}. {EXPECTED}"
        (findings.problems if is_zip else findings.warnings).append(found)

    names = {name: Name.of(name) for name in cases}
    if unnamed := [name for name in cases if not names[name].setup]:
        problem(f"{listing(unnamed)} should be named <subject>_<object>_<action>_<take>_<view>, with a view of 0 to 8.")
    setups = {name.setup for name in names.values() if name.setup}
    if task and (other := [name for name in cases if names[name].setup not in ("", task[1])]):
        problem(f"{task[0]} does not have the views of {listing(other)}. {EXPECTED}")
    elif len(setups) > 1:
        problem(f"it mixes view 0 with views 1 to 8. {EXPECTED}")
    if other := [name for name in cases if names[name].split not in ("", "test")]:
        findings.warnings.append(f"{listing(other)}: the server scores only the test split, whose subject is s03.")

    views = defaultdict(set)
    for name in cases:
        if names[name].setup == "p1":
            views[name[:-1]].add(name[-1])
    if lacking := [sequence + view for sequence, seen in views.items() for view in sorted(VIEWS - seen)]:
        # With no whole sequence it is a sample, which is worth checking before the rest is predicted.
        found = f"{home.path}: it lacks {listing(lacking)}. The server needs all eight views of every sequence."
        (findings.problems if VIEWS in views.values() else findings.warnings).append(found)


def _check_case(case: CaseFolder) -> Record:
    clip, faults, warnings = read_parameters(case, "pred"), [], []
    frames = max((len(array) for arrays in clip.arrays.values() for array in arrays.values()), default=0) or 1
    if IMAGES not in case.files:
        warnings.append(f"it has no meta_info/{IMAGES}.pt, so its number of frames is not checked.")
    else:
        try:
            images = texts(case, IMAGES)
            frames = len(set(images))  # a recurrent model's padding repeats the last image
            if other := [name for name in images if "_".join(name.split("/")[-4:-1]) != case.parts[-1]]:
                faults.append(f"`{IMAGES}` lists {quoted(other[0], 120)}, which is not of this case")
        except BadFileError as error:
            faults.append(fault_in(case.path, error))
    faults += _unusable_types(case, clip)
    record, known = shortfall(clip, dict.fromkeys(ENTITIES, np.ones(frames, bool)))
    for side in HANDS.keys() & clip.arrays.keys():
        turns = clip.arrays[side][f"pred.mano.pose.{side}"][np.flatnonzero(known[side])]
        if not is_rotation(turns, ROTATION_TOLERANCE).all():
            warnings.append("a hand's `pose` holds matrices that are not rotations.")
    reason = storable("; ".join(filter(None, [*faults, record.reason])))
    return Record(Status.INVALID if faults else record.status, reason, warnings=sorted(set(warnings)))


def _unusable_types(case: CaseFolder, clip: Clip) -> Iterator[str]:
    """What vitruv can read, but the official code cannot."""
    for arrays in clip.arrays.values():
        for key, array in arrays.items():
            content = case.stream(key).read()
            if b"_rebuild_tensor" not in content:
                yield f"`{key}` is a NumPy array, not a tensor"
            elif array.dtype not in (np.float16, np.float32) or b"BFloat16Storage" in content:
                yield f"`{key}` is neither float32 nor float16; save `tensor.float()`"
