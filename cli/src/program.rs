//! This executable, as configs and messages should name it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use purser_api::Invocation;

use crate::args::Common;

/// Stands for `purser` in messages, where the operator is another user.
pub const OPERATOR_COMMAND: &str = "PURSER_OPERATOR_COMMAND";
/// The process id of npm's launcher, with which the stdio server ends.
pub const LAUNCHER: &str = "PURSER_LAUNCHER_PID";

impl Common {
    /// npm's folders come and go, so from there it is a copy in the home, if one can be made.
    pub fn program(&self) -> Result<PathBuf> {
        let program = env::current_exe()?;
        let is_from_npm = program.iter().any(|part| part == "node_modules");
        let home = self.base_home()?;
        Ok(is_from_npm.then(|| home.install(&program).ok()).flatten().unwrap_or(program))
    }

    /// For a terminal other than this process's, whose PATH and variables are unknown.
    pub fn invocation_elsewhere(&self, program: &Path) -> Result<Invocation> {
        let home = self.base_home()?;
        Ok(self.finish(Invocation::new(program, Some(home.dir()))))
    }

    pub fn invocation_here(&self) -> Result<Invocation> {
        let (program, home) = (self.program()?, self.base_home()?);
        let is_on_path = which::which("purser")
            .and_then(|found| found.canonicalize().map_err(|_| which::Error::CannotCanonicalize));
        let program = if is_on_path.is_ok_and(|found| found == program) {
            Path::new("purser")
        } else {
            &program
        };
        Ok(self.finish(Invocation::new(program, self.home.is_some().then(|| home.dir()))))
    }

    fn finish(&self, usual: Invocation) -> Invocation {
        let invocation = variable(OPERATOR_COMMAND).map_or(usual, Invocation::verbatim);
        if self.practice { invocation.with_flag("--practice") } else { invocation }
    }
}

/// A blank one is absent.
pub fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}
