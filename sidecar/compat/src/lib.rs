//! What Pearl, and scripts written for Pearl Connect, expect of a sidecar. Nothing here signs or
//! decides: every request becomes an action of the daemon's.

mod child;
pub mod connect;
mod json;
pub mod pearl;
