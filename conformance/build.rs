//! Lists the files under `cases/`, so that the `isa` suite is inside the library and a new file is a new test.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=cases");
    let (root, mut list) = (Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("cases"), String::new());
    for entry in WalkDir::new(&root).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "toml" || extension == "txt") {
            let name = path.strip_prefix(&root)?.to_string_lossy().replace('\\', "/");
            writeln!(list, "({name:?}, include_str!({path:?})),")?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("cases.rs"), format!("&[{list}]"))?)
}
