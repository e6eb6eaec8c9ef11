//! Builds the stub as `libamdhip64.so.6` and `.so.7`, which the crate embeds since `cargo install` installs no library.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=stub");
    println!("cargo::rerun-if-changed=src/protocol.rs");
    let out = PathBuf::from(variable("OUT_DIR"));
    let (mut script, mut exports) = (String::new(), String::new());
    for group in include_str!("stub/symbols.txt").split("\n\n").skip(1) {
        let (version, names) = group.split_once(':').expect("each group starts with its version");
        let names: Vec<_> = names.split_whitespace().collect();
        script += &format!("{version} {{ global: {}; local: *; }};\n", names.join("; "));
        exports += &format!("export!({});\n", names.join(" "));
    }
    fs::write(out.join("exports.rs"), exports).expect("the build folder can be written");
    fs::write(out.join("versions.map"), script).expect("the build folder can be written");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // rustc links a `cdylib` with a version script of its own, which GNU ld does not combine with named versions.
    run(Command::new(variable("RUSTC"))
        .args(["stub/lib.rs", "--edition=2024", "--crate-type=staticlib", "-Cpanic=abort", "-Copt-level=1"])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(out.join("stub.a")));
    for soname in ["libamdhip64.so.6", "libamdhip64.so.7"] {
        run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()))
            .args([
                "-shared",
                "-s",
                "-Wl,--gc-sections,--version-script=versions.map",
                &format!("-Wl,-soname,{soname}"),
            ])
            .args(["-Wl,--whole-archive", "stub.a", "-Wl,--no-whole-archive", "-lpthread", "-ldl", "-o", soname])
            .current_dir(&out));
    }
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

fn run(command: &mut Command) {
    let status = command.status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?} failed: {status:?}");
}
