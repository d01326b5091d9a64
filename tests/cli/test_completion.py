import shlex
import shutil
import subprocess

import pytest

from vitruv.cli.main import COMMANDS
from vitruv.harness.contract.registry import protocol_names

OFFERS = {
    "": list(COMMANDS),
    "sc": ["score"],
    "score ": protocol_names(),
    "score b": ["behave", "body", "bop"],
    "describe d": ["d3d-hoi"],
    "example inter": ["interaction", "interedit"],
    "score body --reg": ["--regressor"],
    "score bop --reg": [],
    "score body --gt ground": ["ground_truth"],
    "check body --gt ground_truth --pred ground": ["ground_truth"],
    "prepare ": ["interedit", "multihuman", "multiid", "text2motion"],
    "prepare interedit --ru": ["--runs"],
    "compare ground": ["ground_truth"],
    "compare a b --format la": ["latex"],
    "testbench f": ["faces", "fetch"],
    "testbench build --templ": ["--templates"],
    "completion b": ["bash"],
}


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_bash_completes_commands_protocols_their_own_flags_and_paths(cli, tmp_path):
    (tmp_path / "ground_truth").mkdir()
    script = [cli("completion", "bash").out]
    for typed in OFFERS:
        words = ["vitruv", *typed.split(" ")]
        script.append(f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1} COMPREPLY=()")
        script.append('_vitruv; echo "${COMPREPLY[*]}"')

    done = subprocess.run(["bash"], input="\n".join(script), cwd=tmp_path, capture_output=True, text=True, check=True)

    offered = [sorted(word.rstrip("/") for word in line.split()) for line in done.stdout.splitlines()]
    assert dict(zip(OFFERS, offered, strict=True)) == {typed: sorted(words) for typed, words in OFFERS.items()}


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
def test_the_other_shells_are_given_the_protocols(cli, shell):
    done = cli("completion", shell)

    assert (done.code, done.err) == (0, "")
    assert all(name in done.out for name in protocol_names())
