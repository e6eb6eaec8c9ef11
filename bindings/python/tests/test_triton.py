"""Run these with `--wavetank=TARGET,...`. The references are NumPy's."""

import inspect
import re
import runpy
import shutil
from pathlib import Path

import kernels
import ml_dtypes
import numpy as np
import pytest
from triton.tools.tensor_descriptor import TensorDescriptor

import wavetank
from wavetank.triton import tensor

pytestmark = pytest.mark.usefixtures("wavetank_target")


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal((3, *shape)).astype(dtype)


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def test_vector_add(wavetank_target):
    x, y, out = normal(1000)
    compiled = kernels.add[lambda meta: (-(-meta["x"].size // meta["BLOCK"]),)](x, y, out, 1000, BLOCK=256)
    assert np.array_equal(out, x + y) and wavetank_target in compiled.asm["amdgcn"]


def test_a_missing_mask_is_reported_at_its_line():
    x, y, out = normal(1000)
    with pytest.raises(wavetank.Finding) as caught:
        kernels.add[(4,)](x, y, out, 1000, BLOCK=256, MASKED=False)
    line = next(n for n, text in enumerate(inspect.getsourcelines(kernels)[0], 1) if "the missing mask" in text)
    assert (caught.value.kind, caught.value.line, caught.value.workgroup) == ("bounds", line, (3, 0, 0))
    assert f"kernels.py:{line}" in str(caught.value) and "past the end of buffer `out`" in str(caught.value)


def test_a_copied_kernel_is_reported_in_its_own_file(tmp_path):
    for name in ("first.py", "second.py"):
        add = runpy.run_path(shutil.copy(kernels.__file__, str(tmp_path / name)), run_name="copied")["add"]
        with pytest.raises(wavetank.Finding, match=f"{name}:"):
            add[(4,)](*normal(1000), 1000, BLOCK=256, MASKED=False)


def test_softmax():
    x, out, _ = normal(5, 300)
    kernels.softmax[(5,)](x, out, 300, BLOCK=512)
    np.testing.assert_allclose(out, softmax(x), rtol=1e-5)


def test_an_autotuned_matmul_tries_each_configuration_on_each_target():
    a, b, c = normal(50, 72, dtype=np.float16)[0], normal(72, 40, dtype=np.float16)[0], normal(50, 40)[0]
    expected, tiles = c + a.astype(np.float64) @ b.astype(np.float64), []

    def grid(meta):
        tiles.append(meta["TILE"])
        return -(-50 // meta["TILE"]), -(-40 // meta["TILE"])

    kernels.matmul[grid](a, b, c, 50, 40, 72)
    np.testing.assert_allclose(c, expected, atol=1e-4)
    assert tiles == [16, 32, kernels.matmul.best_config.kwargs["TILE"]]


def test_attention():
    (q, k, v), out = normal(96, 32, dtype=np.float16), np.zeros((96, 32), np.float32)
    kernels.attention[(3,)](q, k, v, out, 0.2, WIDTH=32, BLOCK=32)
    scores = np.where(np.tri(96), 0.2 * q.astype(np.float64) @ k.T.astype(np.float64), -np.inf)
    np.testing.assert_allclose(out, softmax(scores) @ v, atol=2e-3)


def test_print_and_assert(capsys):
    x = np.arange(100, 164, dtype=np.int32)
    kernels.show[(1,)](x, num_warps=1)
    lines = capsys.readouterr().out.splitlines()
    assert sorted(lines) == [f"pid (0, 0, 0) idx ({index:2}) value: {index + 100}" for index in range(64)]
    x[7] = -1
    with pytest.raises(wavetank.Finding, match="no value is negative") as caught:
        kernels.show[(1,)](x, num_warps=1)
    assert caught.value.kind == "trap"


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz])
def test_each_kind_of_argument(dtype):
    out = np.zeros(1)
    kernels.widen[(1,)]((np.array([-3], np.int8), np.array([1.5], dtype)), out, True, 0.25, np.int64(1 << 40))
    assert out[0] == (1 << 40) - 1.25


def test_a_table_of_pointers():
    rows, out = [np.array([value], np.int32) for value in (5, 6)], np.zeros(2, np.int32)
    kernels.gather[(2,)](np.array([wavetank.address_of(row) for row in rows]), out)
    assert out.tolist() == [5, 6]


def test_tensor_descriptors():
    source, out = normal(20, 48)[0], np.ones((16, 32), np.float32)
    kernels.copy_tile[(1,)](*(TensorDescriptor.from_tensor(tensor(array), [16, 32]) for array in (source, out)))
    assert np.array_equal(out, np.pad(source[8:, 16:], [(0, 4), (0, 0)]))


def test_the_examples_of_the_manual(tmp_path, monkeypatch):
    root = Path(__file__).parents[3]
    monkeypatch.chdir(root)
    examples = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        (tmp_path / "example.py").write_text(example)
        runpy.run_path(str(tmp_path / "example.py"))


def test_an_update_in_place_is_no_race_with_spare_waves():
    x = np.ones(32, np.float32)
    with wavetank.using(check="race"):
        kernels.add[(1,)](x, x, x, 32, BLOCK=32, num_warps=4)
    assert (x == 2).all()


def test_an_empty_grid_runs_nothing():
    x, y, out = normal(1000)
    before = out.copy()
    kernels.add[(0,)](x, y, out, 1000, BLOCK=256)
    assert np.array_equal(out, before)
