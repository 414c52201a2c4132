//! Starting other programs.

use std::ffi::OsStr;
use std::process::Stdio;

use tokio::process::Command;

/// Pearl's packaging sets these, and they break any program that is not part of it.
const LIBRARY_PATHS: [&str; 2] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"];
/// The first holds providers' keys.
const PREFIXES: [&str; 2] = ["CONNECTION_", "_PYI_"];

/// With none of our streams, and none of Pearl's variables.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if LIBRARY_PATHS.contains(&text.trim_end_matches("_ORIG"))
            || PREFIXES.iter().any(|prefix| text.starts_with(prefix))
        {
            command.env_remove(&name);
        }
    }
    command
}
