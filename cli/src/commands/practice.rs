//! The wallet that a first run gets. Its password is public, which confines it to test networks.

use anyhow::{Context, Result};
use purser_api::{Documents, Home};
use purser_daemon::{HomeLock, create_wallet, save};
use purser_keys::{Password, Phrase};

use super::starter::Limits;
use crate::args::Common;
use crate::input::read_optional;

const NOTICE: &str = "This is a practice wallet. Anyone at this machine can operate it and read its key, so Purser\n\
    uses it on test networks only. Never send it real money. To start afresh, delete this folder.\n";

pub fn folder(common: &Common) -> Result<Home> {
    let home = common.base_home()?.practice();
    std::fs::create_dir_all(home.dir())
        .with_context(|| format!("cannot create {}", home.dir().display()))?;
    Ok(home)
}

/// Seals its own drafts, or else those of `base`.
pub fn create(base: &Home, lock: &HomeLock) -> Result<()> {
    let home = base.practice();
    let draft = |path: fn(&Home) -> std::path::PathBuf| {
        read_optional(&path(&home))?.map_or_else(|| read_optional(&path(base)), |own| Ok(Some(own)))
    };
    let policy = draft(Home::policy)?
        .map_or_else(|| Limits::for_practice().map(|limits| limits.policy()), Ok)?;
    let config = draft(Home::config)?;
    let documents = Documents { policy, config: config.clone().unwrap_or_default() };
    save(&home.practice_notice(), NOTICE)?;
    create_wallet(&home, lock, (Phrase::generate()?, &Password::of_practice()), &documents)?;
    Ok(config.map_or(Ok(()), |config| save(&home.config(), &config))?)
}
