"""Keeps the adapters out of what torch.compile compiles.

A wrapper meets it in two ways. Traced as part of a graph, the wrapper asks `tracing()` first and
only calls what it wraps, or is spared the question by `traced_as`. Run between graphs, its frame
would be compiled as one of its own, and so it is marked to be skipped.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

tracing: Callable[[], bool] = bool
prepared = False

_eval_frame: Any = None
_skipped: dict[CodeType, bool] = {}


def skip(function: Callable[..., Any], with_callees: bool = False) -> None:
    _skipped[function.__code__] = with_callees
    if _eval_frame:
        _mark(_eval_frame, function.__code__, with_callees)


def prepare(torch: Any) -> None:
    global tracing, prepared, _eval_frame
    tracing = torch.compiler.is_dynamo_compiling
    eval_frame = torch._C._dynamo.eval_frame
    for code, with_callees in list(_skipped.items()):
        _mark(eval_frame, code, with_callees)
    _eval_frame, prepared = eval_frame, True


def traced_as(built_in: Callable[..., Any], twin: Callable[..., Any]) -> Callable[..., Any]:
    """Gives what to call in place of a built-in function, so that Dynamo traces `twin`."""

    def either(*args: Any) -> Any:
        return twin(*args) if tracing() else built_in(*args)

    skip(twin)
    skip(either)
    try:
        sys.modules["torch"].compiler.substitute_in_graph(built_in)(twin)
    except Exception:
        return either
    return built_in


def _mark(eval_frame: Any, code: CodeType, with_callees: bool) -> None:
    actions = eval_frame._FrameAction
    callees = actions.SKIP if with_callees else actions.DEFAULT
    eval_frame.set_code_exec_strategy(code, eval_frame._FrameExecStrategy(actions.SKIP, callees))
