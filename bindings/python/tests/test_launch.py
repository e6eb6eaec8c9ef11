import ctypes
import pickle
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import wavetank

PATH = Path(__file__).with_name("saxpy.s")
TEXT = PATH.read_text()
NO_WAIT = TEXT.replace("s_waitcnt vmcnt(0)", "s_nop 0")
# The second workgroup never ends. The first ends too, unless it is the only one.
ENDLESS = TEXT.replace(
    ".amdhsa_accum_offset 4", ".amdhsa_accum_offset 4\n.amdhsa_system_sgpr_workgroup_id_x 1"
).replace("saxpy:\n", "saxpy:\ns_cmp_eq_u32 s2, LAST\nspin: v_add_u32 v1, 1, v1\ns_cbranch_scc1 spin\n")


def floats(*values):
    return np.array(values, np.float32)


def saxpy(*arguments, block=4, code=PATH, **options):
    return wavetank.load(code).kernel().launch(*arguments, groups=1, block=block, **options)


class Foreign:
    """A tensor of another library, which has only DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class OldForeign:
    def __init__(self, array):
        self.__dlpack__ = lambda: array.__dlpack__()


def test_text_assembles_disassembles_and_runs_again():
    code = wavetank.assemble(wavetank.disassemble(wavetank.assemble(TEXT)))
    y = floats(10, 20, 30, 40)
    run = saxpy(floats(1, 2, 3, 4), y, 2.5, code=code)
    assert y.tolist() == [12.5, 25, 37.5, 50] and (run.steps, run.approximate) == (16, {})


@pytest.mark.parametrize("a", [2, 2.0, np.float32(2), ctypes.c_float(2), b"\0\0\0\x40"])
@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Foreign, OldForeign])
def test_each_kind_of_value_and_buffer(a, wrap):
    y = floats(0, 10, 20)
    saxpy(wrap(floats(1, 2)), wrap(y[1:]), a, block=2)
    assert y.tolist() == [0, 12, 24]


def test_views_of_one_array_alias():
    both = floats(1, 2, 3, 4, 5)
    saxpy(both[:4], Foreign(both[1:]), 10)
    assert both.tolist() == [1, 12, 23, 34, 45]


def test_a_reversed_view_starts_at_its_first_element():
    y = floats(1, 2, 3)
    saxpy(floats(1), y[::-1], 10, block=1)
    assert y.tolist() == [1, 2, 13]


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_a_read_only_array_is_not_written(wrap):
    y = np.frombuffer(bytes(16), np.float32)
    with pytest.raises(wavetank.Finding, match="changes buffer `y`, which is read-only"):
        saxpy(floats(1, 2, 3, 4), wrap(y), 1)
    assert not y.any()


def test_an_address_is_reachable_while_its_array_lives():
    x, y = floats(7, 8), floats(1)
    address = wavetank.address_of(x[1:])
    saxpy(address, y, 1, block=1)
    assert y[0] == 9
    del x
    with pytest.raises(wavetank.Finding, match="far from every buffer"):
        saxpy(address, y, 1, block=1)


def test_variables_last_between_launches():
    module = wavetank.load(PATH)
    module.write("calls", np.int32(100))
    for _ in range(2):
        module.kernel("saxpy").launch(floats(1, 2), floats(1, 2), 1, groups=1, block=2)
    assert (module.read("calls"), module.kernels, module.target) == (np.int32(104).tobytes(), ["saxpy"], "gfx942")


def test_a_finding_has_its_fields_and_the_command_lines_text():
    with pytest.raises(wavetank.Finding) as caught:
        saxpy(floats(1, 2, 3), floats(1, 2, 3, 4), 1)
    finding = pickle.loads(pickle.dumps(caught.value))
    assert (finding.kind, finding.kernel, finding.lanes, finding.wave) == ("bounds", "saxpy", [3], 0)
    assert (finding.file, TEXT.splitlines()[finding.line - 1].strip()) == (str(PATH), finding.instruction)
    flags = "--groups 1 --block 4 --buffer x=zeros:12 --arg @x --arg zeros:16 --arg f32:1".split()
    report = subprocess.run(["wavetank", "run", PATH, *flags], capture_output=True, text=True).stderr
    assert str(finding).splitlines()[1:] == report.splitlines()[1:]


def test_checks_are_chosen_for_a_launch_or_a_block_and_can_be_suppressed(tmp_path):
    arguments = floats(1, 2, 3, 4), floats(1, 2, 3, 4), 1
    (tmp_path / "reviewed").write_text("wavetank-suppressions 1\nwaitcnt saxpy\n")
    with wavetank.using(check="waitcnt"):
        with pytest.raises(wavetank.Finding) as caught:
            saxpy(*arguments, code=NO_WAIT)
        saxpy(*arguments, code=NO_WAIT, check="none")
        saxpy(*arguments, code=NO_WAIT, suppress=tmp_path / "reviewed")
    assert {finding.kind for finding in caught.value.findings} == {"waitcnt"}


def test_what_is_not_modelled_is_no_finding():
    with pytest.raises(wavetank.NotModelled, match="s_sendmsg"):
        saxpy(floats(1), floats(1), 1, block=1, code=TEXT.replace("s_endpgm", "s_sendmsg 2"))


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: wavetank.assemble("s_nop 0\nv_nothing", "gfx942"), "<text>:2:1: error"),
        (lambda: wavetank.assemble("s_nop 0", "gfx9999"), "gfx9999"),
        (lambda: wavetank.disassemble(b"\x7fELF"), "damaged"),
        (lambda: wavetank.load(PATH).kernel("axpy"), "there is a kernel `saxpy`"),
        (lambda: saxpy(None, None), "takes 3 arguments, not 2"),
        (lambda: saxpy(1.5, None, 1), "argument 0 of `saxpy`: 1.5 does not fit a global_buffer"),
        (lambda: saxpy(None, None, np.float64(1)), "argument 2 has 4 bytes"),
        (lambda: saxpy(np.array([object()]), None, 1), "array of object"),
        (lambda: saxpy(np.zeros(4, ">f4"), None, 1), "array of >f4"),
        (lambda: saxpy(None, None, 1, block=65), "built for at most 64"),
        (lambda: saxpy(None, None, 1, block=-1), "`block` must be from 0"),
        (lambda: saxpy(None, None, 1, check="races"), "`races` is no check"),
        (lambda: saxpy(None, None, 1, code=TEXT.split(".amdgpu_metadata")[0]), r"write it as np.int32\(1\)"),
    ],
)
def test_bad_input_is_named(call, text):
    with pytest.raises(wavetank.InputError, match=text):
        call()


@pytest.mark.parametrize("groups", [1, 2])
def test_other_threads_run_during_a_launch_and_ctrl_c_stops_it(groups):
    kernel = wavetank.load(ENDLESS.replace("LAST", str(groups - 1))).kernel()
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        kernel.launch(floats(1), floats(1), 1, groups=groups, block=1, threads=2, max_steps=1 << 62, check="none")


@pytest.mark.parametrize("code", [NO_WAIT, wavetank.assemble(NO_WAIT)], ids=["text", "object"])
def test_a_saved_launch_has_the_first_contents_and_fails_again(code, tmp_path):
    both = floats(1, 2, 3, 4, 5)
    with pytest.raises(wavetank.Finding, match="wavetank debug") as caught:
        saxpy(both[:4], both[1:], 10, code=code, check="waitcnt", save_failed=tmp_path / 'a "b"')
    assert both[1] == 12 and np.fromfile(caught.value.case.with_name("0-x.bin"), np.float32).tolist() == [1, 2, 3, 4, 5]
    assert subprocess.run(["wavetank", "run", caught.value.case], capture_output=True).stdout.startswith(b"passed")
