//! What uploads that are under way have laid claim to. An upload awaits KV between its checks and its commit, and
//! without claims every request that arrived meanwhile would pass the same checks, and spend a write in vain.

use super::Writer;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::{cell::RefCell, rc::Rc};

/// Longer than any put may take. A cancelled request runs no destructor, so its claim must lapse.
const LIFE: Millis = 3 * MINUTE;
const POLL: Millis = 25;

/// It holds until it is dropped.
#[derive(Default)]
pub struct Claim {
    /// The path, name or key that is being written.
    pub subject: String,
    /// The writes that its commit will need.
    pub writes: u64,
    /// Whether it will add a versioned name.
    pub adds_name: bool,
}

#[derive(Default)]
pub struct Claims(RefCell<Vec<(Rc<Claim>, Millis)>>);

impl Claims {
    pub fn add(&self, claim: Claim, now: Millis) -> Rc<Claim> {
        let claim = Rc::new(claim);
        self.0.borrow_mut().push((claim.clone(), now + LIFE));
        claim
    }

    /// Adds up something about the claims that hold.
    pub fn sum(&self, now: Millis, measure: impl Fn(&Claim) -> u64) -> u64 {
        let mut claims = self.0.borrow_mut();
        claims.retain(|(claim, deadline)| Rc::strong_count(claim) > 1 && now < *deadline);
        claims.iter().map(|(claim, _)| measure(claim)).sum()
    }
}

impl<P: Platform> Writer<P> {
    pub(super) async fn wait_for_claims(&self, subject: &str) {
        while self.memory.claims.sum(self.platform.now(), |claim| (claim.subject == subject).into()) > 0 {
            self.platform.sleep(POLL).await;
        }
    }

    /// Waits until no other request is writing `subject`, and claims it.
    pub(super) async fn claim_alone(&self, subject: &str) -> Rc<Claim> {
        self.wait_for_claims(subject).await;
        self.memory.claims.add(Claim { subject: subject.into(), ..Claim::default() }, self.platform.now())
    }
}
