//! `log.txt` and standard error, in the format that Pearl shows.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;

use purser_core::text::harmless;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Critical,
}

pub struct Log {
    least: Level,
    file: Option<File>,
}

impl Log {
    /// In the current folder. If that cannot be written, standard error still is.
    pub fn open() -> Self {
        let least =
            match super::env::config("LOG_LEVEL").unwrap_or_default().to_lowercase().as_str() {
                "debug" => Level::Debug,
                "warning" => Level::Warning,
                "error" => Level::Error,
                "critical" => Level::Critical,
                _ => Level::Info,
            };
        Self { least, file: File::options().create(true).append(true).open("log.txt").ok() }
    }

    pub fn write(&self, level: Level, text: impl Display) {
        if level < self.least {
            return;
        }
        let time = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
        let level = format!("{level:?}").to_uppercase();
        let line = format!("[{time}] [{level}] [agent] {}\n", harmless(&text.to_string()));
        let _ = self.file.as_ref().map(|mut file| file.write_all(line.as_bytes()));
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
