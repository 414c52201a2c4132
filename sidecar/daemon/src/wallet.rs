use std::sync::Arc;

use parking_lot::RwLock;
use purser_api::Home;
use purser_core::{Clock, Timestamp};
use purser_evm::Address;
use purser_keys::Signer;
use purser_ledger::{Ledger, LedgerError, Site};
use tokio::sync::Notify;

use crate::calls::Calls;
use crate::in_force::InForce;
use crate::kept::Kept;

/// An unlocked wallet whose ledger has been verified.
pub struct Wallet {
    pub ledger: Ledger,
    pub signer: Arc<Signer>,
    pub address: Address,
    pub calls: Calls,
    pub kept: Kept,
    /// Wakes callers that wait for the operator or for one another.
    pub changed: Notify,
    pub in_force: RwLock<Arc<InForce>>,
    clock: Arc<dyn Clock>,
}

impl Wallet {
    pub fn open(home: &Home, site: &Site, signer: Arc<Signer>) -> Result<Self, LedgerError> {
        let (ledger, settings) = Ledger::open(site)?;
        let address = signer.evm_address().into();
        Ok(Self {
            ledger,
            signer,
            address,
            calls: Calls::default(),
            kept: Kept::new(home.kept()),
            changed: Notify::new(),
            in_force: RwLock::new(Arc::new(InForce::new(settings, address)?)),
            clock: site.clock.clone(),
        })
    }

    pub fn in_force(&self) -> Arc<InForce> {
        self.in_force.read().clone()
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }
}
