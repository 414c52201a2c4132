//! Changing files in a folder that is somebody else's, and never outside it.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::Provisioned;

pub struct Folder {
    /// With no link in it.
    root: PathBuf,
    pub report: Provisioned,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Prose, which is of use to its owner even if we cannot read it.
    Text,
    /// What a harness could not load either, if we cannot.
    Config,
    /// A config that holds the token.
    Secret,
}

impl Folder {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let workspace = std::path::absolute(dir)?;
        let root =
            fs::create_dir_all(dir).and_then(|()| dir.canonicalize()).map_err(at(&workspace))?;
        Ok(Self { root, report: Provisioned { workspace, changed: Vec::new(), notes: Vec::new() } })
    }

    /// `change` is given the text with LF line endings, and fails with why it cannot be merged.
    pub fn merge(
        &mut self,
        name: &str,
        kind: Kind,
        change: impl Fn(&str) -> Result<String, String>,
    ) -> io::Result<()> {
        let path = self.file(name)?;
        let bytes = read(&path)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let plain = text.replace("\r\n", "\n");
        let merged = match if is_malformed {
            Err("it is not text in UTF-8".to_owned())
        } else {
            change(&plain)
        } {
            Ok(merged) if merged == plain => text.into_owned(),
            Ok(merged) if plain != text => merged.replace('\n', "\r\n"),
            Ok(merged) => merged,
            Err(why) if kind == Kind::Text => {
                self.report.notes.push(format!(
                    "{name} was left as it is, because {why}; save it as UTF-8, and run this again"
                ));
                return Ok(());
            }
            Err(why) => {
                self.set_aside(&path, &why)?;
                change("").map_err(io::Error::other)?
            }
        };
        self.write(name, &merged, kind == Kind::Secret)
    }

    pub fn write(&mut self, name: &str, text: &str, is_secret: bool) -> io::Result<()> {
        let path = self.file(name)?;
        let kept = fs::metadata(&path).ok().map(|facts| facts.permissions());
        let wanted = permissions(0o600).filter(|_| is_secret).or(kept.clone());
        if kept.is_some() && kept == wanted && read(&path)? == text.as_bytes() {
            return Ok(());
        }
        replace(&path, text, wanted).map_err(at(&path))?;
        self.report.changed.push(name.to_owned());
        Ok(())
    }

    /// Where the folder `name` really is. It is made if need be.
    pub fn dir(&mut self, name: &Path) -> io::Result<PathBuf> {
        let mut dir = self.root.clone();
        for part in name {
            dir = self.inside(dir.join(part), Path::is_dir)?;
            fs::create_dir_all(&dir).map_err(at(&dir))?;
        }
        Ok(dir)
    }

    fn file(&mut self, name: &str) -> io::Result<PathBuf> {
        let (dir, file) = name.rsplit_once('/').unwrap_or(("", name));
        let dir = self.dir(Path::new(dir))?;
        self.inside(dir.join(file), Path::is_file)
    }

    /// Follows a link that stays in the folder. Anything else that is in the way is set aside.
    fn inside(&mut self, path: PathBuf, fits: fn(&Path) -> bool) -> io::Result<PathBuf> {
        let why = match path.canonicalize() {
            Ok(real) if !real.starts_with(&self.root) => "it links out of the workspace",
            Ok(real) if fits(&real) => return Ok(real),
            Ok(_) => "it is in the way",
            Err(_) if path.is_symlink() => "it links to nothing",
            Err(_) => return Ok(path),
        };
        self.set_aside(&path, why)?;
        Ok(path)
    }

    fn set_aside(&mut self, path: &Path, why: &str) -> io::Result<()> {
        let mut backup = path.with_added_extension("bak");
        for number in 1_u32.. {
            if backup.symlink_metadata().is_err() {
                break;
            }
            backup = path.with_added_extension(format!("bak.{number}"));
        }
        fs::rename(path, &backup).map_err(at(path))?;
        let [name, backup] =
            [path, &backup].map(|path| path.strip_prefix(&self.root).unwrap_or(path).display());
        self.report.notes.push(format!("{name} was moved to {backup}, because {why}"));
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(at(path)),
    }
}

/// Whole or not at all, since a harness may be reading it.
fn replace(path: &Path, text: &str, wanted: Option<Permissions>) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    // What any new file gets, less the umask.
    if let Some(usual) = permissions(0o666).filter(|_| wanted.is_none()) {
        builder.permissions(usual);
    }
    let mut file = builder.tempfile_in(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
    file.write_all(text.as_bytes())?;
    wanted.map_or(Ok(()), |wanted| file.as_file().set_permissions(wanted))?;
    Ok(file.persist(path).map(drop)?)
}

/// Of a regular file.
#[cfg(unix)]
fn permissions(bits: u32) -> Option<Permissions> {
    Some(std::os::unix::fs::PermissionsExt::from_mode(0o100_000 | bits))
}

#[cfg(not(unix))]
fn permissions(_bits: u32) -> Option<Permissions> {
    None
}

pub fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        io::Error::new(error.kind(), format!("cannot provision {}: {error}", path.display()))
    }
}
