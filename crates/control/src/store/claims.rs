//! What uploads that are under way have laid claim to. An upload awaits KV between its checks and its commit, and
//! without claims every request that arrived meanwhile would pass the same checks, and spend a write in vain.

use newsstand_model::limits::MINUTE;
use newsstand_model::units::Millis;
use std::cell::RefCell;
use std::rc::Rc;

/// Longer than any put may take. A cancelled request runs no destructor, so its claim must lapse.
const LIFE: Millis = 3 * MINUTE;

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
        self.add_until(claim, now + LIFE)
    }

    pub fn add_until(&self, claim: Claim, deadline: Millis) -> Rc<Claim> {
        let claim = Rc::new(claim);
        self.0.borrow_mut().push((claim.clone(), deadline));
        claim
    }

    /// Adds up something about the claims that hold.
    pub fn sum(&self, now: Millis, measure: impl Fn(&Claim) -> u64) -> u64 {
        let mut claims = self.0.borrow_mut();
        claims.retain(|(claim, deadline)| Rc::strong_count(claim) > 1 && now < *deadline);
        claims.iter().map(|(claim, _)| measure(claim)).sum()
    }
}
