//! The site-wide count of wrong passwords. It is kept in memory, so that guessing spends no SQL rows, and it starts
//! again if the object is evicted.

use super::{Said, Writer, document};
use crate::json;
use crate::ports::Platform;
use crate::wire::Attempt;

impl<P: Platform> Writer<P> {
    /// Answers with the lockout that refuses this attempt, or with `null`.
    pub(super) fn guess(&self, attempt: &Attempt) -> Said<P> {
        document(200, &json::write(&self.guesses.borrow_mut().admit(attempt, self.platform.now()).err()))
    }
}
