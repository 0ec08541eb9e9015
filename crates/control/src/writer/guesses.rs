//! The site-wide count of wrong passwords. It is kept in memory, so that guessing spends no SQL rows, and it starts
//! again if the object is evicted.

use super::{Writer, reply::Reply};
use newsstand_model::ports::Platform;
use newsstand_model::wire::{Attempt, Lockout};

impl<P: Platform> Writer<P> {
    /// Answers with the lockout that refuses this attempt, if there is one.
    pub(super) fn guess(&self, attempt: &Attempt) -> Reply<Option<Lockout>> {
        Reply::ok(self.guesses.borrow_mut().admit(attempt, self.platform.now()).err())
    }
}
