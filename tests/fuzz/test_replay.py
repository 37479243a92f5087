"""What the fuzzers found stays mended. Each target runs in a process that a hang cannot block."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fuzzing
from fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_found_cases_give_only_clear_errors(name):
    done = subprocess.run(
        [sys.executable, "-m", "fuzzing", "--replay", name],
        env=os.environ | {"PYTHONPATH": str(Path(fuzzing.__file__).parents[1])},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
