"""`pytest --wavetank=TARGET,...` runs each test once for each target, with the Triton driver active."""

from __future__ import annotations

import contextlib
import importlib.util
import unittest
from collections.abc import Generator
from typing import Any

import pytest

from . import Error, _native, using

_TARGETS = pytest.StashKey[list[str]]()
_TARGET = pytest.StashKey[str]()
_DRIVER = pytest.StashKey[contextlib.ExitStack]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("wavetank", "running AMDGPU kernels on the CPU").addoption
    add("--wavetank", action="append", metavar="TARGET,...", help="run each test once for each of these targets")
    add("--wavetank-check", action="append", metavar="all|KIND,...", help="also look for what emulation hides")
    add("--wavetank-seed", type=int, metavar="N", help="vary the order of waves")
    add("--wavetank-threads", type=int, metavar="N", help="host threads for each launch")
    add("--wavetank-max-steps", type=int, metavar="N", help="the most instructions that one wave may run")
    add("--wavetank-suppress", metavar="FILE", help="leave out the reviewed findings that a file lists")
    add("--wavetank-save", metavar="FOLDER", help="save each launch that has a finding, for `wavetank debug`")


def pytest_configure(config: pytest.Config) -> None:
    option, here = config.option, config.invocation_params.dir
    settings = {
        "check": option.wavetank_check and ",".join(option.wavetank_check),
        "seed": option.wavetank_seed,
        "threads": option.wavetank_threads,
        "max_steps": option.wavetank_max_steps,
        "suppress": option.wavetank_suppress and here / option.wavetank_suppress,
        "save_failed": option.wavetank_save and here / option.wavetank_save,
    }
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    try:
        config.stash[_TARGETS] = _targets(option.wavetank)
        chosen = stack.enter_context(using(**{name: value for name, value in settings.items() if value is not None}))
        _ = chosen._suppressions
    except (Error, OSError) as error:
        raise pytest.UsageError(f"wavetank: {error}") from None


def _targets(lists: list[str] | None) -> list[str]:
    names = [name for name in ",".join(lists or []).split(",") if name.strip()]
    if lists and not names:
        raise pytest.UsageError("--wavetank needs a target, such as gfx942")
    return list(dict.fromkeys(_native.describe_target(name)[0] for name in names))


def _activate(config: pytest.Config, target: str) -> None:
    """Without Triton, tests can still launch kernels themselves."""
    if importlib.util.find_spec("triton"):
        from .triton import activate

        if _DRIVER not in config.stash:
            config.stash[_DRIVER] = contextlib.ExitStack()
            config.add_cleanup(config.stash[_DRIVER].close)
        config.stash[_DRIVER].close()
        config.stash[_DRIVER].enter_context(activate(target))


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # Modules ask the driver about its device as they are imported, conftest.py too.
    try:
        targets = _targets(early_config.known_args_namespace.wavetank)
    except Error as error:
        raise pytest.UsageError(f"wavetank: {error}") from None
    if targets:
        _activate(early_config, targets[0])


def pytest_report_header(config: pytest.Config) -> list[str]:
    targets, checks = config.stash[_TARGETS], config.option.wavetank_check or ["none"]
    return [f"wavetank: targets {', '.join(targets)}; checks {','.join(checks)}"] if targets else []


@pytest.fixture(scope="session")
def wavetank_target(request: pytest.FixtureRequest) -> str:
    """The target that the test is running for, such as `gfx942`."""
    if not hasattr(request, "param"):
        pytest.fail(
            "`wavetank_target` needs --wavetank=TARGET,... and a test that is no unittest method", pytrace=False
        )
    return str(request.param)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if targets := metafunc.config.stash[_TARGETS]:
        if "wavetank_target" not in metafunc.fixturenames:
            metafunc.fixturenames.insert(0, "wavetank_target")
        metafunc.parametrize("wavetank_target", targets, indirect=True, scope="session")


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Generator[None, Any, Any]:
    """pytest cannot parametrize the methods of a `unittest.TestCase`, so the class is collected for each target."""
    made, targets = (yield), collector.config.stash[_TARGETS]
    if not (
        targets and isinstance(made, pytest.Class) and isinstance(obj, type) and issubclass(obj, unittest.TestCase)
    ):
        return made
    copies = [type(made).from_parent(collector, name=f"{name}[{target}]") for target in targets]
    for copy, target in zip(copies, targets, strict=True):
        copy.obj, copy.stash[_TARGET] = obj, target
    return copies


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if targets := item.config.stash[_TARGETS]:
        inherited = next((node.stash[_TARGET] for node in item.listchain() if _TARGET in node.stash), targets[0])
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        _activate(item.config, parameters.get("wavetank_target", inherited))
