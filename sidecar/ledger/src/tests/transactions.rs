//! Nonces and allowances, over more time than a test on a chain can take.

use purser_core::{Allowance, AllowanceSeen, DAY, Layer, Payee, PaymentState};

use super::*;

impl Bench {
    async fn reserve(&self, draft: Draft) -> Decision {
        self.ledger.reserve(self.rules.clone(), application(None), draft).await.unwrap()
    }

    fn with_nonce(&self, nonce: &str) -> Draft {
        let mut draft = self.draft(1);
        draft.unsigned.claim = Some(nonce.to_owned());
        draft
    }

    async fn settle(&self, draft: Draft, block: u64) {
        let Decision::Reserved(reserved) = self.reserve(draft).await else {
            panic!("not reserved")
        };
        let (id, unsigned) = (reserved.payment().id, reserved.unsigned().clone());
        self.ledger.resolve(id, unsigned, Evidence::settled(block, None)).await.unwrap();
    }

    async fn grant(&self, amount: u64, block: u64) {
        let mut draft = self.draft(amount);
        let effect = &mut draft.terms.effects[0];
        let someone: Payee = effect.payee.clone().unwrap();
        let allowance =
            Allowance { owner: someone.clone(), spender: someone, layer: Layer::Direct };
        *effect = Effect::grant(effect.asset.clone(), effect.amount, allowance);
        self.settle(draft, block).await;
    }

    async fn see_left(&self, left: u64, block: u64) {
        let grant = self.ledger.quiet_grants().await.unwrap().pop().unwrap();
        let seen =
            AllowanceSeen { block, time: self.clock.now(), left: left.into(), has_lapsed: false };
        self.ledger.observe(grant, seen).await.unwrap();
    }
}

#[tokio::test]
async fn a_nonce_is_taken_while_it_is_live_and_just_after() {
    let mut bench = Bench::new();
    assert!(matches!(bench.reserve(bench.with_nonce("live")).await, Decision::Reserved(_)));
    bench.restart().await.unwrap();
    bench.settle(bench.with_nonce("final"), 1).await;
    for nonce in ["live", "final"] {
        let Decision::Clash(taken) = bench.reserve(bench.with_nonce(nonce)).await else {
            panic!("{nonce}")
        };
        assert_eq!(Vec::from_iter(taken), ["final", "live"]);
    }
    assert_eq!(bench.spent().await, 2.into());
}

#[tokio::test]
async fn promise_1_an_allowance_counts_however_old_it_is() {
    let mut bench = Bench::new();
    bench.grant(50, 1).await;
    bench.wait(DAY * 30);
    bench.restart().await.unwrap();
    assert_eq!(bench.pay(50).await.state, PaymentState::Reserved);
    assert_eq!(bench.pay(1).await.state, PaymentState::Refused);
}

#[tokio::test]
async fn what_is_taken_of_an_allowance_counts_for_a_day_from_when_it_is_seen() {
    let bench = Bench::new();
    bench.grant(50, 10).await;
    bench.wait(DAY * 3);
    bench.see_left(20, 11).await;
    assert_eq!(bench.spent().await, 50.into());
    bench.wait(DAY * 2);
    assert_eq!(bench.spent().await, 20.into());
}

#[tokio::test]
async fn promise_5_a_reading_from_before_the_grant_frees_nothing() {
    let bench = Bench::new();
    bench.grant(50, 10).await;
    bench.see_left(0, 9).await;
    bench.wait(DAY * 2);
    assert_eq!(bench.spent().await, 50.into());
}
