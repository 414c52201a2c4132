//! The way out of damage: keep the evidence, and start again with nothing left to spend today.

use std::path::PathBuf;

use purser_core::{DAY, Seal};

use crate::books::Books;
use crate::operator::SETTINGS_COPY;
use crate::store::{FILES, Store};
use crate::{Event, LedgerError, Payment, Settings, Site, sealed};

/// The copy of the settings that is kept outside the ledger.
pub fn sealed_settings(site: &Site) -> Result<Settings, LedgerError> {
    sealed::read(&*site.seal, "settings copy", &site.dir.join(SETTINGS_COPY))
}

/// Whether the files in the site's folder belong to its key.
pub fn is_sealed_by(site: &Site) -> bool {
    crate::audit::read_head(site).is_ok() || sealed_settings(site).is_ok()
}

/// Moves the damaged files into a folder, which it returns, and starts a new ledger.
pub fn repair(site: &Site, settings: &Settings, damage: String) -> Result<PathBuf, LedgerError> {
    let now = site.clock.now();
    let name = format!("damaged-{}", now.0);
    let archive = site.dir.join(&name);
    std::fs::create_dir(&archive)?;
    for file in FILES.iter().filter(|file| site.dir.join(file).exists()) {
        std::fs::rename(site.dir.join(file), archive.join(file))?;
    }
    Books::create(site, settings, |books| {
        books.record(Event::Repaired { damage, archive: name, spent_until: now + DAY })?;
        let Ok(damaged) = Store::snapshot(&archive) else { return Ok(()) };
        match damaged.payments(None, |row| carry_over(books, &*site.seal, row)) {
            // The rows before an unreadable page are still worth having.
            Err(LedgerError::Damaged(_)) => Ok(()),
            result => result,
        }
    })?;
    Ok(archive)
}

/// Keeps each signed payment whose seal holds, so that its request id is not paid again.
/// Approvals are dropped: a rolled-back one may have been used.
fn carry_over(books: &mut Books, seal: &dyn Seal, row: &[u8]) -> Result<(), LedgerError> {
    let Ok(mut payment) = sealed::open::<Payment>(seal, "payment", row) else { return Ok(()) };
    if payment.legs.is_empty() || payment.state.is_held() || books.find(payment.id)?.is_some() {
        return Ok(());
    }
    if payment.state.is_live() {
        return books.update(&mut payment, Event::CarriedOver);
    }
    books.put(&payment)
}
