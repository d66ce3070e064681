import re

from tests.support.agent import environment, warpwatch
from tests.support.programs import RECORDER


def test_what_the_recorder_reads_is_not_called_a_mistake(tmp_path):
    sources = "".join(path.read_text() for path in RECORDER.rglob("*.c"))
    read = set(re.findall(r'getenv\("(WARPWATCH_\w+)"', sources)) - {"WARPWATCH_DIR"}
    assert "WARPWATCH_SIGBUS" in read
    variables = dict.fromkeys([*read, "WARPWATCH_MISSPELT"], "off")
    done = warpwatch("run", "--", "true", env=environment(**variables), cwd=tmp_path)
    assert re.findall(r"(\w+) is not a setting", done.stderr) == ["WARPWATCH_MISSPELT"]
