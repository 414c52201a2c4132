//! Lists the files of `skills/`, so that the executable carries them.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let skills = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../skills");
    println!("cargo::rerun-if-changed={}", skills.display());
    let mut list = String::new();
    for path in files_in(&skills)? {
        let name = path.strip_prefix(&skills)?.to_string_lossy().replace('\\', "/");
        writeln!(list, "({name:?}, include_str!({path:?})),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("skills.rs"), format!("&[{list}]"))?)
}

fn files_in(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        match entry.file_name().to_string_lossy() {
            name if name.starts_with('.') || name == "__pycache__" => {}
            _ if entry.path().is_dir() => files.extend(files_in(&entry.path())?),
            _ => files.push(entry.path()),
        }
    }
    files.sort();
    Ok(files)
}
