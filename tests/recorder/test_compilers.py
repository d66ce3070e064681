"""Users build the recorder with the compiler that they have."""

import runpy

from tests.recorder.harness import outcome
from tests.support.programs import RECORDER


def test_clang_has_no_complaint():
    flags = runpy.run_path(str(RECORDER / "build.py"))["FLAGS"]
    assert outcome("clang", "-fsyntax-only", *flags, *RECORDER.rglob("*.c")) == (0, "", "")
