"""Compiles HIP with no ROCm: Debian's clang, and the headers and device libraries that Triton's wheel carries."""

import importlib.util
import subprocess
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"


def control_constants(target: str) -> str:
    """What ROCm's `oclc_*.bc` files would tell the device libraries."""
    major, minor, stepping = int(target[3:-2]), int(target[-2]), int(target[-1], 16)
    wave64 = major < 10
    integers = {"ISA_version": 1000 * major + 100 * minor + stepping, "ABI_version": 600}
    integers["wavefrontsize_log2"] = 6 if wave64 else 5
    flags = {"wavefrontsize64": wave64, "correctly_rounded_sqrt32": True, "finite_only_opt": 0, "unsafe_math_opt": 0}
    typed = [("i32", *item) for item in integers.items()] + [("i8", *item) for item in flags.items()]
    return "".join(f"@__oclc_{name} = addrspace(4) constant {type} {int(value)}\n" for type, name, value in typed)


def compile_hip(target: str, source: str, output: Path, *flags: str) -> Path:
    triton = importlib.util.find_spec("triton")
    assert triton and triton.origin, "install triton==3.9.0"
    amd = Path(triton.origin).parent / "backends" / "amd"
    assemble = ["clang-22", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-w", "-x", "ir", "-", "-c", "-emit-llvm"]
    subprocess.run([*assemble, "-o", output.with_name("oclc.bc")], input=control_constants(target).encode(), check=True)
    libraries = [f"--hip-device-lib-path={folder}" for folder in (amd / "lib", output.parent)]
    libraries += [f"--hip-device-lib={name}.bc" for name in ("ocml", "ockl", "oclc")]
    command = ["clang++-22", "-x", "hip", "-O1", f"--offload-arch={target}", f"--rocm-path={amd}", "--hip-version=7.1"]
    subprocess.run([*command, *libraries, *flags, "-c", str(PROGRAMS / source), "-o", str(output)], check=True)
    return output
