import subprocess

import pytest

from tests.importers.files import SAMPLES, write
from tests.limits.capped import refusal

FILES = {
    "over the limit of 1 MiB": "#" * (2**20 + 1),
    "not valid TOML": "a = " + "[" * 500_000,
    "nested over the limit of 64": "a" + ".a" * 500_000 + " = 1",
    "whole number": f'max_keys = "{"9" * 500_000}"',
    "is not valid": f"phase_rules = [{{match = '{'(' * 500_000}', name = 'a'}}]",
}


@pytest.mark.parametrize("cause", FILES)
def test_a_settings_file_past_a_limit_is_refused(tmp_path, cause):
    assert cause in refusal("show", SAMPLES / "run", "--config", write(tmp_path, FILES[cause]))


def test_endless_settings_are_refused():
    assert "limit of 1 MiB" in refusal("show", SAMPLES / "run", "--config", "/dev/zero")
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
        arguments = ("show", SAMPLES / "run", "--config", "/dev/stdin")
        assert "limit of 1 MiB" in refusal(*arguments, stdin=writer.stdout)
