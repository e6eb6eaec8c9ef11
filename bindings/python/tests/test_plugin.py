import subprocess
from pathlib import Path

import pytest

TESTS = """
import unittest
import numpy as np
import triton
from kernels import add

AT_IMPORT = triton.runtime.driver.active.get_current_target().arch

def arch():
    return triton.runtime.driver.active.get_current_target().arch

def test_function(request):
    assert request.node.name == f"test_function[{arch()}]" and AT_IMPORT == "gfx942"

class Old(unittest.TestCase):
    def test_method(self):
        print("unittest on", arch())

def test_overrun():
    x = np.zeros(1000, np.float32)
    add[(4,)](x, x, x.copy(), 1000, BLOCK=256, MASKED=False)
"""


def test_each_test_runs_for_each_target_and_a_finding_can_be_replayed(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess("-s", "--wavetank=gfx942, GFX1201", "--wavetank-save=failed")
    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines_random(["*unittest on gfx942*", "*unittest on gfx1201*"])
    result.stdout.re_match_lines([r".*error\[bounds\]", r".*kernels\.py:\d+", ".*wavetank debug"])
    replayed = subprocess.run(["wavetank", "conform", pytester.path / "failed"], capture_output=True, text=True)
    assert replayed.stdout.endswith("2 passed, 0 failed\n"), replayed.stderr


def test_checks_reach_every_launch(pytester):
    pytester.makepyfile(f"""
        import numpy as np, wavetank
        def test_no_wait():
            text = open({str(Path(__file__).with_name("saxpy.s"))!r}).read().replace("vmcnt(0)", "vmcnt(2)")
            wavetank.load(text).kernel().launch(np.zeros(1), np.zeros(1), 1, groups=1, block=1)
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    pytester.runpytest_subprocess("--wavetank-check=all").stdout.re_match_lines([r".*error\[waitcnt\]"])


@pytest.mark.parametrize("flag", ["--wavetank=gfx9999", "--wavetank=,", "--wavetank-check=x", "--wavetank-suppress=x"])
def test_a_bad_flag_is_a_usage_error(pytester, flag):
    result = pytester.runpytest_subprocess(flag)
    assert result.ret == pytest.ExitCode.USAGE_ERROR and "wavetank" in result.stderr.str()
