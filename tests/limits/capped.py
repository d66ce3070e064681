"""The real program, with little memory and CPU time: it must refuse before either runs out."""

import resource

from tests.support.agent import warpwatch

MEMORY = 768 * 2**20
CPU_SECONDS = 60


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY, MEMORY))


def capped(*arguments, **options):
    return warpwatch(*arguments, preexec_fn=_cap, **options)


def refusal(*arguments, **options):
    (line,) = capped(*arguments, status=2, **options).stderr.splitlines()
    assert len(line) < 1000
    return line
