//! The bundled skills and their library. Each of their folders is ours alone; the rest is the user's.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::Path;

use super::folder::{Folder, at};

/// By path under `skills/`.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/skills.rs"));

pub fn install(folder: &mut Folder, root: &str) -> io::Result<()> {
    let place = |name: &str| {
        if name.starts_with("lib/") {
            format!("{root}/{name}")
        } else {
            format!("{root}/skills/{name}")
        }
    };
    let names = Vec::from_iter(FILES.iter().map(|(name, _)| place(name)));
    let ours = names.iter().filter_map(|name| {
        let [_, shelf, own, _, ..] = name.split('/').collect::<Vec<_>>()[..] else { return None };
        Some((Path::new(root).join(shelf), own))
    });
    for (shelf, own) in BTreeSet::from_iter(ours) {
        let dir = folder.dir(&shelf)?.join(own);
        // Behind a link there may be files that are not ours.
        if dir.is_dir() && !dir.is_symlink() {
            prune(&dir, &shelf.join(own), &names).map_err(at(&dir))?;
        }
    }
    names.iter().zip(FILES).try_for_each(|(name, (_, text))| folder.write(name, text, false))
}

/// Removes what an older version left, and any link.
fn prune(dir: &Path, name: &Path, wanted: &[String]) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let (kind, name) = (entry.file_type()?, name.join(entry.file_name()));
        let is_wanted = wanted.iter().any(|file| Path::new(file).starts_with(&name));
        match kind.is_dir() {
            true if entry.file_name() == "__pycache__" => {}
            true if is_wanted => prune(&entry.path(), &name, wanted)?,
            true => fs::remove_dir_all(entry.path())?,
            false if is_wanted && kind.is_file() => {}
            false => fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}
