//! The sidecar: the one process that holds the key, the guard and the ledger. `path` is the way
//! from a request to a signature, and the place to start reading.

mod actions;
mod answers;
mod calls;
mod commands;
mod config;
mod dropped;
mod earlier;
mod happening;
mod http;
mod in_force;
mod kept;
mod lock;
mod metrics;
mod offers;
mod path;
mod receipts;
mod reconcile;
mod resume;
mod setup;
mod sidecar;
mod status;
mod view;
mod wallet;

pub use actions::Waits;
pub use config::{Config, NetworkUse};
pub use happening::{Attempt, Happening, Observer};
pub use http::{Agent, App, Bearer, Failure, Server, health_route, native_routes};
pub use in_force::{InForce, Role, read_config, read_policy};
pub use lock::HomeLock;
pub use setup::{Token, create_ledger, create_wallet, evm_address, save, site};
pub use sidecar::Sidecar;
pub use wallet::Wallet;
