"""How launches run. None of it changes the result of a kernel that ends and has no races."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from . import _native
from .errors import InputError


@dataclasses.dataclass(frozen=True)
class Settings:
    """The keywords that `using`, `Kernel.launch` and the Triton driver take."""

    check: str = "none"
    """`all`, or some of `waitcnt,hazard,race,uninit,registers,bounds`."""
    seed: int | None = None
    """Varies the order of waves."""
    threads: int | None = None
    """One for each core if not given. A checked launch uses one."""
    max_steps: int | None = None
    """The most instructions that one wave may run: 2**28 if not given."""
    suppress: str | PathLike[str] | None = None
    """A file that lists reviewed findings."""
    save_failed: str | PathLike[str] | None = None
    """A folder in which each launch with a finding leaves a case file."""

    def __post_init__(self) -> None:
        if not isinstance(self.check, str):
            raise InputError(f'`check` is a string such as "all" or "race,uninit", not {self.check!r}')
        _native.validate_checks(self.check)
        for name, least in (("seed", 0), ("threads", 1), ("max_steps", 1)):
            value = getattr(self, name)
            if value is not None and not least <= value < 2**63:
                raise InputError(f"`{name}` must be from {least} to 2**63 - 1, not {value}")

    @cached_property
    def _suppressions(self) -> _native.Suppressions | None:
        if self.suppress is None:
            return None
        return _native.Suppressions(str(self.suppress), Path(self.suppress).read_bytes())


_current = Settings()


def current(changes: dict[str, Any]) -> Settings:
    return dataclasses.replace(_current, **changes) if changes else _current


@contextlib.contextmanager
def using(**settings: Any) -> Iterator[Settings]:
    """Changes the `Settings` of every launch in a `with` block, on all threads."""
    global _current
    previous, _current = _current, current(settings)
    try:
        yield _current
    finally:
        _current = previous
