import fcntl
from contextlib import ExitStack

from tests.support.services import wait_for


def test_processes_past_the_limit_wait_for_a_place(agent):
    def states():
        return agent.metrics().by("processes", "state")

    with ExitStack() as stack:
        # A locked, empty file is a live process that found no room for its segment.
        files = []
        for number in range(515):
            partial = agent.directory / "partial"
            files.append(stack.enter_context(partial.open("w")))
            fcntl.flock(files[-1], fcntl.LOCK_EX)
            partial.rename(agent.directory / f"{number}.wws")
        wait_for(lambda: states() == {"no_space": 512, "waiting": 3})
        for file in files[:10]:
            file.close()
        wait_for(lambda: states() == {"no_space": 505})
