"""Writes a failed launch as a case file, for `wavetank debug` and `wavetank run`."""

from __future__ import annotations

import itertools
import json
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from .errors import Finding
from .settings import Settings

if TYPE_CHECKING:
    from .module import Shape, Value

_Place: TypeAlias = tuple[str, int]
# The buffers as they were before the launch, its arguments, and the pointers inside the buffers.
Detached: TypeAlias = "tuple[list[tuple[str, bytes]], list[Value], list[tuple[_Place, _Place]]]"

_VERSION = 1


def save(finding: Finding, code: bytes, shape: Shape, launch: Detached, settings: Settings) -> None:
    """Adds the case, or why there is none, to the finding."""
    try:
        folder = _new_folder(Path(settings.save_failed or ""), f"{finding.kernel[:100]}-{finding.target}")
        finding.case = _write(folder, finding, code, shape, launch, settings)
        remark = f"help: to step through it, run: wavetank debug {shlex.quote(str(finding.case))}"
    except OSError as error:
        remark = f"warning: cannot save the launch: {error}"
    finding.args = (f"{finding}\n{remark}",)


def _new_folder(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w-]", "_", name)
    for number in itertools.count(1):
        folder = parent.absolute() / f"{stem}-{number}"
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder


def _spec(value: Value) -> str:
    if isinstance(value, tuple):
        return f"@{value[0]}+{value[1]}"
    return f"bytes:{value.hex()}" if isinstance(value, bytes) else f"lds:{value}"


def _table(entries: dict[str, object]) -> str:
    # TOML reads JSON's strings, numbers and lists.
    pairs = [(key, value) for key, value in entries.items() if value is not None]
    return "".join(" = ".join(json.dumps(part, ensure_ascii=False) for part in pair) + "\n" for pair in pairs)


def _write(folder: Path, finding: Finding, code: bytes, shape: Shape, launch: Detached, settings: Settings) -> Path:
    buffers, arguments, pointers = launch
    code_file = "kernel.hsaco" if b"\0" in code else "kernel.s"
    (folder / code_file).write_bytes(code)
    files = {name: f"{index}-{name[:100]}.bin" for index, (name, _) in enumerate(buffers)}
    for name, contents in buffers:
        (folder / files[name]).write_bytes(contents)
    keys = {
        "version": _VERSION,
        "targets": [finding.target],
        "code": code_file,
        "kernel": finding.kernel,
        "groups": shape.groups,
        "block": shape.block,
        "cluster": shape.cluster,
        "lds": shape.lds,
        "stack": shape.stack,
        "check": settings.check,
        "seed": settings.seed,
        "max-steps": settings.max_steps,
        "args": [_spec(value) for value in arguments],
        "finding": finding.kind,
    }
    text = re.sub(r'^"([\w-]+)"', r"\1", _table(keys), flags=re.MULTILINE)
    text += "\n[buffers]\n" + _table({name: f"buf:{file}" for name, file in files.items()})
    if pointers:
        text += "\n[set]\n" + _table({_spec(at): _spec(to) for at, to in pointers})
    (folder / "case.toml").write_text(text, encoding="utf-8")
    return folder / "case.toml"
