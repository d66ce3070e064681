"""`warpwatch.phase`. This runs inside applications, so it imports next to nothing."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any, SupportsIndex, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

_HOOKS = (
    "LD_PRELOAD",
    "NVTX_INJECTION64_PATH",
    "CUDA_INJECTION64_PATH",
    "OPENCL_LAYERS",
    "KOKKOS_TOOLS_LIBS",
)


class _Instance:
    """An open phase. Contexts are copied, so one can still hold an instance that has ended."""

    __slots__ = ("ended", "range")

    def __init__(self, started: int) -> None:
        self.range, self.ended = started, False


class _Recorder:
    def __init__(self, path: str) -> None:
        import contextvars
        import ctypes

        # PyDLL keeps the GIL: giving it up for a call this short could cost a switch interval.
        library, number = ctypes.PyDLL(path), ctypes.c_uint64

        def entry_point(name: str, result: Any, *parameters: Any) -> Any:
            function = library[f"warpwatch_phase_{name}"]
            function.restype, function.argtypes = result, parameters
            return function

        self._begin = entry_point("begin", number, ctypes.c_char_p, number)
        self._end = entry_point("end", None, number)
        self._suspend = entry_point("suspend", None, number)
        self._resume = entry_point("resume", None, number, number)
        self._open: contextvars.ContextVar[tuple[_Instance, ...]] = contextvars.ContextVar(
            "warpwatch.phase", default=()
        )

    def around(self) -> tuple[_Instance, ...]:
        around = self._open.get()
        for instance in around:
            if instance.ended:
                return tuple([each for each in around if not each.ended])
        return around

    def begin(self, text: bytes) -> _Instance:
        around = self.around()
        instance = _Instance(self._begin(text, around[-1].range if around else 0))
        self._open.set((*around, instance))
        return instance

    def end(self, instance: _Instance) -> None:
        instance.ended = True
        self._end(instance.range)

    def drive(self, text: bytes, steps: Any) -> Generator[Any, Any, Any]:
        """`yield from steps`, in a phase that takes no launches while `steps` is suspended."""
        outer = self.around()
        instance = self.begin(text)
        # Values pass through a list, so that this frame keeps no tensor or traceback alive.
        step, passed = steps.send, [None]
        try:
            while True:
                try:
                    passed.append(step(passed.pop()))
                except StopIteration as stop:
                    return stop.value
                finally:
                    own = [each for each in self.around() if each not in outer]
                    for each in reversed(own):
                        self._suspend(each.range)
                    self._open.set(outer)
                try:
                    passed.append((yield passed.pop()))
                    step = steps.send
                except BaseException as thrown:
                    step, passed = steps.throw, [thrown]  # type: ignore[list-item]
                inner = outer = self.around()
                for each in own:
                    self._resume(each.range, inner[-1].range if inner else 0)
                    inner += (each,)
                self._open.set(inner)
        finally:
            self.end(instance)


class _Awaitable:
    def __init__(self, steps: Generator[Any, Any, Any]) -> None:
        self._steps = steps

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._steps


def _find_recorder() -> _Recorder | None:
    for variable in _HOOKS:
        value = os.environ.get(variable, "")
        for path in (value.replace(" ", ":") if variable == "LD_PRELOAD" else value).split(":"):
            if "libwarpwatch" in os.path.basename(path):
                try:
                    return _Recorder(path)
                except (OSError, AttributeError, ImportError):
                    continue
    return None


_recorder = _find_recorder()


def _spell(value: Any) -> str:
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, tuple | list):
        axes = [_spell(axis) for axis in value]
        return "x".join(axes) if all(axes) else ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else ""
    try:
        # Reading a tensor that lives on a GPU would make the host wait for it.
        return str(value.__index__()) if str(getattr(value, "device", "cpu")) == "cpu" else ""
    except Exception:
        return ""


class phase:
    """Names a stretch of work, and declares the dimensions that its kernels depend on.

        with warpwatch.phase("decode", batch=32): ...

        @warpwatch.phase("load")
        def load(): ...

    Without the recorder, it does nothing.
    """

    __slots__ = ("_instances", "_text")

    def __init__(
        self, name: str, /, **dimensions: SupportsIndex | str | tuple[int, ...] | list[int]
    ) -> None:
        if callable(name):
            raise TypeError('warpwatch.phase needs a name: write @warpwatch.phase("name")')
        if _recorder:
            pairs = [f" {key}={text}" for key, v in dimensions.items() if (text := _spell(v))]
            self._text = f"{name}{''.join(pairs)}".replace("\0", "?").encode(errors="replace")
            self._instances: dict[_Instance, None] = {}

    def __enter__(self) -> None:
        if _recorder:
            self._instances[_recorder.begin(self._text)] = None

    def __exit__(self, *exception: object) -> None:
        if _recorder:
            # Generators can leave phases in any order, and in another context than they began in.
            own = [each for each in _recorder.around() if each in self._instances]
            for instance in own[-1:] or list(self._instances)[:1]:
                self._instances.pop(instance, None)
                _recorder.end(instance)

    def __call__(self, function: Function) -> Function:
        """A generator or coroutine is timed from its first step to its last."""
        recorder = _recorder
        if not recorder:
            return function
        import functools
        import inspect

        def plain(*args: Any, **kwargs: Any) -> Any:
            instance = recorder.begin(self._text)
            try:
                return function(*args, **kwargs)
            finally:
                recorder.end(instance)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _Awaitable(recorder.drive(self._text, function(*args, **kwargs)))

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from recorder.drive(self._text, function(*args, **kwargs)))

        if isinstance(function, staticmethod | classmethod):
            return type(function)(self(function.__func__))
        if inspect.isasyncgenfunction(function) or inspect.isclass(function):
            return function
        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        return functools.wraps(function)(wrapper)  # type: ignore[return-value]
