//! The sidecar: the one process that holds the key, the guard and the ledger. `path` is the way
//! from a request to a signature, and the place to start reading.

mod answers;
mod calls;
mod commands;
mod config;
mod http;
mod in_force;
mod kept;
mod lock;
mod metrics;
mod offers;
mod path;
mod reconcile;
mod resume;
mod setup;
mod sidecar;
mod status;
mod view;
mod wallet;

pub use http::Server;
pub use in_force::read_policy;
pub use lock::HomeLock;
pub use setup::{Token, create_wallet, evm_address, save, site};
pub use sidecar::Sidecar;
