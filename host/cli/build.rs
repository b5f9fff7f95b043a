//! Lists the files under `scaffolds/` for `src/embedded.rs`. Links are followed: they lead to the SDKs.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_file() {
        files.push(path.to_owned());
    } else if !path.ends_with("__pycache__") && !path.ends_with("node_modules") {
        for entry in fs::read_dir(path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))? {
            collect(&entry?.path(), files)?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=scaffolds");
    let mut files = Vec::new();
    collect(Path::new("scaffolds"), &mut files)?;
    files.sort();
    let mut table = String::new();
    for file in &files {
        let (source, name) = (file.to_string_lossy(), file.strip_prefix("scaffolds")?.to_string_lossy());
        // `cargo package` leaves out a folder that has a Cargo.toml, and git would obey a .gitignore.
        let name = name.strip_suffix(".in").unwrap_or(&name);
        table += &format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {source:?}))),\n");
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("scaffolds.rs"), format!("&[\n{table}]\n"))?)
}
