"""Runs the scenarios of `programs` with the `wavetank` command that is on the path.

They are linked against the stand-in itself, or against the `libamdhip64.so` in the folder that AMD_HIP_LIBRARY names.
"""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from compile import compile_hip

TARGETS = ["gfx942", "gfx1100", "gfx1250"]
LINK = 'clang++-22 main.o -o main -Wl,--allow-shlib-undefined -lamdhip64 -L "${AMD_HIP_LIBRARY:-$WAVETANK_HIP_FOLDER}"'


def execute(*arguments, **options):
    command = ["wavetank", "exec", *arguments]
    return subprocess.run(command, capture_output=True, encoding="latin-1", timeout=300, **options)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    def build(target, folder):
        compile_hip(target, "main.hip", folder / "main.o", "-Xarch_device", "-gline-tables-only")
        # Each form that a module may have: a bare code object, a compressed bundle and a plain one.
        form = {"gfx942": ["--no-gpu-bundle-output"], "gfx1100": ["--offload-compress"]}.get(target, [])
        compile_hip(target, "module.hip", folder / "module.co", "--cuda-device-only", "-mprintf-kind=buffered", *form)
        linked = execute("--mcpu", target, "sh", "-c", LINK, cwd=folder)
        assert linked.returncode == 0, linked.stderr

    folders = {target: tmp_path_factory.mktemp(target) for target in TARGETS}
    with ThreadPoolExecutor() as pool:
        list(pool.map(build, folders, folders.values()))
    return folders


@pytest.fixture(params=TARGETS)
def target(request):
    return request.param


@pytest.fixture
def run(folders, target):
    return lambda *scenario, flags=(): execute("--mcpu", target, *flags, "./main", *scenario, cwd=folders[target])


def output(ended):
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


@pytest.mark.parametrize("check", ["none", "all"])
@pytest.mark.parametrize(
    "scenario",
    [
        "device_memory",
        "pitched_memory",
        "shared_memory",
        "handshake",
        "registered_memory",
        "launches",
        "symbols",
        "streams",
        "properties",
        "threads_and_children",
    ],
)
def test_a_sound_program_is_silent(run, target, scenario, check):
    assert output(run(scenario, target, flags=["--check", check])) == ""


def test_modules_and_buffered_printf(run):
    assert output(run("modules", "module.co")) == 2 * "abc: 6.0, -1, known\nabc: 9.0, -1, known\n"


def test_the_device_prints_as_the_c_library_does(run):
    lines = output(run("formats")).splitlines()
    assert len(lines) == 60
    for start in range(0, 60, 6):
        assert lines[start + 3 : start + 6] == lines[start : start + 3]


@pytest.mark.parametrize("flags", [["--threads", "4"], ["--check", "all"], ["--check", "all", "--seed", "1"]])
def test_every_lane_prints_its_line(run, flags):
    expected = [f"{group}.{item}" for group in range(40) for item in range(192) if item % 3]
    assert sorted(output(run("crowd", flags=flags)).split()) == sorted(expected)


def test_an_error_code_is_explained_and_is_no_failure(run):
    ended = run("errors")
    assert ended.returncode == 0, ended.stderr
    assert "warning: hipMemcpy gives hipErrorInvalidValue: it reaches 4 bytes past the end" in ended.stderr


@pytest.mark.parametrize(
    ("scenario", "status", "code", "texts"),
    [
        (
            "device_overrun",
            1,
            "hipErrorIllegalAddress",
            ["error[bounds]", "4 bytes past the end of device", "check.h:"],
        ),
        ("managed_overrun", 1, "hipErrorIllegalAddress", ["4 bytes past the end of managed", "lane "]),
        ("use_after_free", 1, "hipErrorIllegalAddress", ["the freed device allocation"]),
        ("plain_host_pointer", 1, "hipErrorIllegalAddress", ["not the host's heap or stack"]),
        ("failed_assertion", 1, "hipErrorAssert", ["error[trap]", "assertion `threadIdx.x < limit' failed"]),
        ("flag_never_set", 1, "hipErrorLaunchTimeOut", ["error[limit]"]),
        ("missing_call", 3, "hipErrorNotSupported", ["hipIpcGetMemHandle is not provided"]),
    ],
)
def test_a_fault_is_reported(run, scenario, status, code, texts):
    ended = run(scenario)
    assert (ended.returncode, ended.stdout) == (status, code + "\n"), ended.stderr
    assert all(text in ended.stderr for text in texts), ended.stderr


def test_a_race_is_reported_once_and_can_be_suppressed(run, tmp_path):
    assert output(run("race")) == "hipSuccess\n"
    ended = run("race", flags=["--check", "race"])
    places = [line for line in ended.stderr.splitlines() if "= note: at " in line]
    assert (ended.returncode, ended.stdout) == (1, "hipSuccess\n")
    assert "error[race]" in ended.stderr and len(places) == len(set(places))
    (tmp_path / "reviewed").write_text("wavetank-suppressions 1\nrace _Z20swap_without_barrierPi\n")
    output(run("race", flags=["--check", "race", "--suppress", tmp_path / "reviewed"]))


def test_the_status_is_the_programs_own_and_the_target_its_only_one(folders):
    assert execute(folders["gfx1100"] / "main", "own_status").returncode == 42


def test_code_for_another_target_is_named(folders):
    ended = execute("--mcpu", "gfx950", folders["gfx942"] / "main", "launches")
    assert ended.returncode == 2 and "no code for gfx950, only for gfx942" in ended.stderr


def test_each_program_of_a_script_is_served_and_judged(folders):
    ended = execute("--mcpu", "gfx942", "sh", "-c", "./main use_after_free; ./main streams", cwd=folders["gfx942"])
    assert ended.returncode == 1 and "failed:" not in ended.stderr


def test_a_missing_program_is_named():
    ended = execute("--mcpu", "gfx942", "./no-such-program")
    assert ended.returncode == 2 and "cannot run ./no-such-program" in ended.stderr


def test_the_program_ignores_what_nohup_does():
    command = ["nohup", "wavetank", "exec", "--mcpu", "gfx942", "sh", "-c", "kill -HUP $$; echo alive"]
    assert subprocess.run(command, capture_output=True).stdout == b"alive\n"


def test_a_signal_reaches_the_program_and_nothing_is_left(tmp_path):
    temporary = tmp_path / ("long" * 30)
    temporary.mkdir()
    command = ["wavetank", "exec", "--mcpu", "gfx942", "sh", "-c", "echo ready; exec sleep 300"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": str(temporary)}) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not list(temporary.iterdir())
