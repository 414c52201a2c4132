//! The one path to a signature.

use purser_core::{Intent, Network, Payable, Refusal};
use purser_ledger::{Application, Decision, Payment, Reserved};

use crate::in_force::InForce;
use crate::wallet::Wallet;

pub enum Outcome {
    Signed(Payment, Payable),
    /// It awaits approval or was refused, as its state says.
    Stopped(Payment),
}

impl Wallet {
    pub async fn authorize(
        &self,
        in_force: &InForce,
        network: Network,
        intent: &Intent,
        application: Application,
    ) -> Result<Outcome, Refusal> {
        // Build and price, outside any lock. The terms come from the bytes, not from the caller.
        let draft = in_force.chain(network)?.build(intent, self.now()).await?;
        // Decide and reserve, in one synced transaction.
        match self.ledger.reserve(in_force.rules.clone(), application, draft).await? {
            Decision::Stopped(payment) => Ok(Outcome::Stopped(payment)),
            Decision::Reserved(reserved) => {
                let payment = reserved.payment().clone();
                Ok(Outcome::Signed(payment, self.sign(in_force, reserved)?))
            }
        }
        // Later, `reconcile` settles it or gives its budget back.
    }

    /// The only caller of the signer. Only the ledger can make its argument.
    pub fn sign(&self, in_force: &InForce, reserved: Reserved) -> Result<Payable, Refusal> {
        let (id, unsigned) = (reserved.payment().id, reserved.unsigned().clone());
        let chain = in_force.chain(unsigned.network)?;
        let signature = self.signer.sign(reserved);
        self.ledger.mark_signed(id);
        chain.assemble(&unsigned, signature)
    }
}
