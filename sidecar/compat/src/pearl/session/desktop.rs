//! Opening a link or a terminal, on each platform.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

use crate::child;

/// What is still running after these has opened something.
const LINK_PATIENCE: Duration = Duration::from_secs(15);
const TERMINAL_PATIENCE: Duration = Duration::from_secs(2);
const SHELL_PATIENCE: Duration = Duration::from_secs(10);

const POSIX_SHELLS: [&str; 6] = ["bash", "zsh", "ksh", "mksh", "dash", "sh"];

/// With the arguments that come before the command to run.
const TERMINALS: [(&str, &[&str]); 9] = [
    ("x-terminal-emulator", &["-e"]),
    ("ptyxis", &["--"]),
    ("gnome-terminal", &["--"]),
    ("konsole", &["-e"]),
    ("xfce4-terminal", &["-x"]),
    ("kitty", &[]),
    ("alacritty", &["-e"]),
    ("wezterm", &["start", "--"]),
    ("xterm", &["-e"]),
];

pub struct NotOpened {
    pub is_installed: bool,
    pub why: &'static str,
}

pub async fn open_link(link: &str) -> Result<(), NotOpened> {
    let (opener, before): (_, &[&str]) = match std::env::consts::OS {
        "macos" => ("open", &[]),
        // Not `cmd /c start`, which would read `&` and `%` in the link as its own.
        "windows" => ("rundll32", &["url.dll,FileProtocolHandler"]),
        _ => ("xdg-open", &[]),
    };
    let is_opened = succeeds(child::command(opener).args(before).arg(link), LINK_PATIENCE).await;
    is_opened
        .then_some(())
        .ok_or(NotOpened { is_installed: false, why: "no application opens its links" })
}

pub async fn open_codex(workspace: &Path) -> Result<(), NotOpened> {
    if !has_codex().await {
        return Err(NotOpened { is_installed: false, why: "codex is not on the PATH" });
    }
    let terminals = match std::env::consts::OS {
        "macos" => Vec::from_iter(macos_terminal(workspace).ok()),
        "windows" => windows_terminals(),
        _ => linux_terminals(workspace),
    };
    for mut terminal in terminals {
        if succeeds(terminal.current_dir(workspace), TERMINAL_PATIENCE).await {
            return Ok(());
        }
    }
    Err(NotOpened { is_installed: true, why: "no terminal could be opened" })
}

/// Asks a login shell, since Pearl's own PATH lacks what the operator's profile adds.
async fn has_codex() -> bool {
    if cfg!(windows) {
        return succeeds(child::command("where").arg("codex"), SHELL_PATIENCE).await;
    }
    succeeds(
        child::command(shell()).args(["-lic", "command -v codex"]).kill_on_drop(true),
        SHELL_PATIENCE,
    )
    .await
}

fn shell() -> PathBuf {
    let own = std::env::var_os("SHELL").map(PathBuf::from);
    own.filter(|shell| POSIX_SHELLS.iter().any(|name| shell.ends_with(name)))
        .unwrap_or("bash".into())
}

/// A profile may change the folder, so the shell is told it too. Only a NUL cannot be quoted.
fn script(workspace: &Path) -> String {
    format!(
        "cd {} && exec codex",
        shlex::try_quote(&workspace.to_string_lossy()).unwrap_or_default()
    )
}

fn linux_terminals(workspace: &Path) -> Vec<Command> {
    let preferred = PathBuf::from(std::env::var_os("TERMINAL").unwrap_or_default());
    let mut terminals = TERMINALS;
    terminals.sort_by_key(|(name, _)| !preferred.ends_with(name));
    let commands = terminals.map(|(name, before)| {
        let mut command =
            child::command(if preferred.ends_with(name) { &preferred } else { Path::new(name) });
        command.args(before).arg(shell()).arg("-lic").arg(script(workspace));
        command
    });
    commands.into()
}

/// Terminal runs a `.command` file, which removes itself.
fn macos_terminal(workspace: &Path) -> io::Result<Command> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let (mut file, path) = builder.suffix(".command").tempfile()?.keep()?;
    let line = shlex::try_join([&shell().to_string_lossy(), "-lic", &script(workspace)])
        .map_err(io::Error::other)?;
    write!(file, "#!/bin/sh\nrm -f \"$0\"\nexec {line}\n")?;
    let mut command = child::command("open");
    command.args(["-a", "Terminal"]).arg(path);
    Ok(command)
}

/// The folder is inherited and never written out, since both would read parts of it as commands.
fn windows_terminals() -> Vec<Command> {
    let ways = [("wt.exe", ["-d", "."]), ("cmd.exe", ["/c", "start"])];
    let commands = ways.map(|(name, before)| {
        let mut command = child::command(name);
        command.args(before).args(["cmd.exe", "/k", "codex"]);
        command
    });
    commands.into()
}

/// Whether it exits with 0, or outlasts our patience.
async fn succeeds(command: &mut Command, patience: Duration) -> bool {
    // So that a signal for the sidecar does not reach the operator's session.
    #[cfg(unix)]
    command.process_group(0);
    let Ok(mut child) = command.spawn() else { return false };
    timeout(patience, child.wait()).await.map_or(true, |exit| exit.is_ok_and(|exit| exit.success()))
}
