"""Assembles, disassembles, loads and launches."""

from __future__ import annotations

import operator
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np

from . import _native, arrays, cases, errors
from . import settings as _settings
from .errors import Finding, InputError
from .values import Lds, Parameter, to_bytes

Code: TypeAlias = "str | PathLike[str] | bytes | bytearray | memoryview"
Size: TypeAlias = "SupportsIndex | Iterable[SupportsIndex]"
# Bytes, a buffer's name with an offset, or an amount of LDS.
Value: TypeAlias = "bytes | tuple[str, int] | int"


class Shape(NamedTuple):
    groups: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...] | None
    lds: int
    stack: int | None
    cooperative: bool


class Request(NamedTuple):
    shape: Shape
    arguments: list[Value]
    loans: list[tuple[str, int, int, bool, bool]]


@dataclass(frozen=True)
class Run:
    """A launch that ran to its end, with nothing found."""

    steps: int
    """Instructions run, by all waves together."""
    approximate: dict[str, str]
    """The operations that took part and are not modelled bit for bit, each with its error bound."""


def assemble(text: str, target: str | None = None) -> bytes:
    """Assembles and links a code object. `target` is needed if the text has no `.amdgcn_target`."""
    code, complaints = _native.assemble("<text>", text.encode(), target)
    for complaint in complaints:
        warnings.warn(complaint, stacklevel=2)
    return code


def disassemble(code: Code, target: str | None = None) -> str:
    """A code object, a bundle or a host binary, given by its bytes or its path, as text that assembles again."""
    return _native.disassemble(_read(code)[1], target)


def load(code: Code, target: str | None = None) -> Module:
    """Loads a code object, assembly text, a bundle or a host binary. A string of several lines is the text itself."""
    return Module(code, target)


def _read(code: Code) -> tuple[Path, bytes]:
    if isinstance(code, bytes | bytearray | memoryview):
        return Path("<bytes>"), bytes(code)
    if isinstance(code, str) and "\n" in code:
        return Path("<text>"), code.encode()
    return Path(code), Path(code).read_bytes()


class Module:
    """Loaded code. Its variables keep their values from one launch to the next."""

    def __init__(self, code: Code, target: str | None = None) -> None:
        path, self._code = _read(code)
        self._native = _native.Module(path, self._code, target)
        self.target: str = self._native.target()

    @property
    def kernels(self) -> list[str]:
        return self._native.kernels()

    def kernel(self, name: str | None = None) -> Kernel:
        """The name may be left out when there is only one."""
        return Kernel(self, name)

    def read(self, variable: str) -> bytes:
        return self._native.read(variable)

    def write(self, variable: str, value: bytes | np.generic | np.ndarray[Any, Any]) -> None:
        self._native.write(variable, value if isinstance(value, bytes) else value.tobytes())


class Kernel:
    def __init__(self, module: Module, name: str | None = None) -> None:
        self.module = module
        self._native = module._native.function(name)
        self._parameters = [Parameter(*fields) for fields in self._native.parameters()]
        self._names = _buffer_names([parameter.name for parameter in self._parameters])
        self.name: str = self._native.name()

    def launch(
        self,
        *arguments: object,
        groups: Size,
        block: Size,
        cluster: Size | None = None,
        lds: int = 0,
        stack: int | None = None,
        cooperative: bool = False,
        **settings: Any,
    ) -> Run:
        """Runs the kernel to its end, on its explicit arguments. Arrays are changed in place.

        `groups` counts workgroups and `block` the work-items in each. The other keywords are those of `Settings`.
        Raises `Finding` for a fault of the kernel, and `NotModelled` if it cannot be judged.
        """
        __tracebackhide__ = True
        shape = Shape(
            _axes("groups", groups),
            _axes("block", block),
            None if cluster is None else _axes("cluster", cluster),
            _count("lds", lds),
            None if stack is None else _count("stack", stack),
            bool(cooperative),
        )
        return self._launch(shape, arguments, self._names, _settings.current(settings))

    def _launch(self, shape: Shape, arguments: Sequence[object], names: list[str], settings: _settings.Settings) -> Run:
        __tracebackhide__ = True
        # The extents keep the arrays alive until the launch has ended.
        request, _extents = self._request(shape, arguments, names)
        before = None if settings.save_failed is None else self._native.detach(request)
        options = (settings.check, settings.seed, settings.threads, settings.max_steps)
        steps, approximate, diagnostics = self._native.launch(request, options, settings._suppressions)
        if not diagnostics:
            return Run(steps, approximate)
        failure = errors.failure(diagnostics, self.module.target)
        if isinstance(failure, Finding) and before is not None:
            cases.save(failure, self.module._native.linked() or self.module._code, shape, before, settings)
        raise failure

    def _request(self, shape: Shape, arguments: Sequence[object], names: list[str]) -> tuple[Request, list[object]]:
        if self._parameters and len(arguments) != len(self._parameters):
            raise InputError(f"kernel `{self.name}` takes {len(self._parameters)} arguments, not {len(arguments)}")
        request, kept = Request(shape, [], []), list[object]()
        for index, value in enumerate(arguments):
            try:
                if isinstance(value, Lds):
                    request.arguments.append(_count("Lds", value.bytes))
                elif arrays.is_array(value):
                    extent, name = arrays.extent_of(value), names[index] if index < len(names) else f"argument{index}"
                    request.arguments.append((name, extent.start - extent.low))
                    request.loans.append((name, extent.low, extent.high, extent.writable, False))
                    kept.append(extent)
                else:
                    request.arguments.append(to_bytes(value, self._parameters[index] if self._parameters else None))
            except (InputError, TypeError) as error:
                raise type(error)(f"argument {index} of `{self.name}`: {error}") from None
        for index, extent in enumerate(arrays.pinned()):
            request.loans.append((f"addressed.{index}", extent.low, extent.high, extent.writable, True))
            kept.append(extent)
        return request, kept


def _buffer_names(names: Sequence[str | None]) -> list[str]:
    """Names that differ from each other, and that a case file takes."""

    def is_usable(name: str) -> bool:
        return bool(re.fullmatch(r"(?!argument\d|addressed\.)[^\W\d][\w.]*", name)) and names.count(name) == 1

    return [name if name and is_usable(name) else f"argument{index}" for index, name in enumerate(names)]


def _count(name: str, value: SupportsIndex) -> int:
    count = operator.index(value)
    if not 0 <= count < 1 << 32:
        raise InputError(f"`{name}` must be from 0 to 2**32 - 1, not {count}")
    return count


def _axes(name: str, size: Size) -> tuple[int, ...]:
    counts = [_count(name, axis) for axis in size] if isinstance(size, Iterable) else [_count(name, size)]
    if not 1 <= len(counts) <= 3:
        raise InputError(f"`{name}` has one to three numbers, not {len(counts)}")
    return (*counts, 1, 1)[:3]
