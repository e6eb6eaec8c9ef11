"""The three ways in which a call fails: bad input, a fault of the kernel, and a gap in the model."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Error(Exception):
    """The base of wavetank's exceptions. Each reads as the command line's report does."""


class InputError(Error, ValueError):
    """The code cannot be read, or the launch does not fit its kernel."""


class NotModelled(Error):
    """The kernel used something that wavetank does not model. It says nothing about the kernel."""


class SourceLine(NamedTuple):
    file: str
    line: int
    column: int | None


class Finding(Error):
    """A fault of the kernel. The fields are those of the launch's first finding, and the text reports them all."""

    kind: str
    """Such as `bounds` or `race`."""
    message: str
    target: str
    kernel: str
    address: str
    """As `symbol+0xOFFSET`."""
    instruction: str | None
    workgroup: tuple[int, int, int]
    wave: int
    lanes: list[int] | None
    """None if it is the whole wave."""
    source: list[SourceLine]
    """The instruction's line, then the calls that led to it."""
    help: list[str]
    findings: list[Finding]
    """All that the launch found, this one first."""
    case: Path | None = None
    """The case file that `save_failed` wrote."""

    @property
    def file(self) -> str | None:
        return self.source[0].file if self.source else None

    @property
    def line(self) -> int | None:
        return self.source[0].line if self.source else None


def _finding(fields: dict[str, Any], text: str, target: str) -> Finding:
    finding = Finding(text)
    for name in ("kind", "message", "kernel", "address", "instruction", "wave", "lanes", "help"):
        setattr(finding, name, fields[name])
    finding.target, finding.workgroup = target, tuple(fields["workgroup"])
    finding.source = [SourceLine(line["file"], line["line"], line["column"]) for line in fields["source"]]
    return finding


def failure(diagnostics: Sequence[tuple[str, str]], target: str) -> Finding | NotModelled:
    """The exception for a launch's diagnostics, each as JSON and as text."""
    report = "\n".join(text for _, text in diagnostics)
    parsed = [(json.loads(fields), text) for fields, text in diagnostics]
    faults = [(fields, text) for fields, text in parsed if fields.get("kind") not in (None, "unsupported")]
    if not faults:
        return NotModelled(report)
    first = _finding(faults[0][0], report, target)
    first.findings = [_finding(fields, text, target) for fields, text in faults]
    for finding in first.findings:
        finding.findings = first.findings
    return first
