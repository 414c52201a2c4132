//! Sealing the chains that Pearl names.

use std::time::Duration;

use futures_util::future::join_all;
use purser_core::{Catalog, Network, Payee, Refusal};
use purser_daemon::InForce;
use purser_evm::chain_id_at;
use purser_ledger::GivenNetwork;
use tokio::time::timeout;

use super::Service;
use super::env::GivenChain;
use super::log::Level;
use super::settings::strictest;

const PATIENCE: Duration = Duration::from_secs(3);

impl Service {
    /// A name that we do not know gets its id from its provider, once, whenever that first answers.
    pub(super) async fn seal_networks(&self) -> Result<(), Refusal> {
        let _turn = self.resolving.lock().await;
        let wallet = self.app.sidecar.wallet()?;
        let in_force = wallet.in_force();
        let (sealed, builtin) =
            (in_force.settings.pearl.as_ref().map(|pearl| &pearl.networks), &Catalog::builtin());
        let resolve = async |(name, GivenChain { rpc, safe }): (&String, &GivenChain)| {
            let chain_id = match (
                builtin.network(name),
                sealed.into_iter().flatten().find(|known| known.name == *name),
            ) {
                (Ok(Network::Evm(chain_id)), _) | (_, Some(&GivenNetwork { chain_id, .. })) => {
                    chain_id
                }
                // A provider cannot give a stranger's name to a chain that has one of its own here.
                _ => timeout(PATIENCE, chain_id_at(rpc)).await.ok()?.filter(|&chain_id| {
                    let is_taken =
                        |name: &String| builtin.network(name) == Ok(Network::Evm(chain_id));
                    chain_id != 0 && !self.env.chains.keys().any(is_taken)
                })?,
            };
            Some(GivenNetwork {
                name: name.clone(),
                chain_id,
                rpc: rpc.clone(),
                safe: safe.map(Payee::of_address),
            })
        };
        let networks: Vec<_> =
            join_all(self.env.chains.iter().map(resolve)).await.into_iter().flatten().collect();
        if let Some(GivenNetwork { name, .. }) =
            networks.iter().find(|given| is_unconfirmed(&in_force, given))
        {
            let by = format!(
                "its start, because Pearl's provider for {name} is not the one that the limits were set with"
            );
            self.log.write(Level::Warning, format!("the wallet is frozen by {by}"));
            wallet.freeze(by).await?;
        }
        let sealed = self.app.sidecar.amend("networks given by Pearl", |settings| {
            settings.pearl.get_or_insert_with(strictest).networks = networks;
        });
        sealed.await
    }

    pub(super) fn lacks_a_network(&self) -> bool {
        self.app.sidecar.wallet().is_ok_and(|wallet| {
            wallet
                .in_force()
                .settings
                .pearl
                .as_ref()
                .is_none_or(|pearl| pearl.networks.len() != self.env.chains.len())
        })
    }
}

/// An agent can edit Pearl's variables, and a provider that lies gives budget back.
fn is_unconfirmed(in_force: &InForce, given: &GivenNetwork) -> bool {
    let is_sealed = |sealed: &GivenNetwork| {
        sealed.chain_id == given.chain_id && sealed.name == given.name && sealed.rpc == given.rpc
    };
    let pearl = in_force.settings.pearl.as_ref();
    in_force.unpinned.contains(&Network::Evm(given.chain_id))
        && pearl.is_none_or(|pearl| pearl.has_limits && !pearl.networks.iter().any(is_sealed))
}
