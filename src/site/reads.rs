//! What one request has read so far.

use super::tables::ReadSegments;
use crate::isolate::bodies::Loaded;
use newsstand_model::ports::Platform;

/// What one request has read so far, and may still need.
pub struct Reads<P: Platform> {
    pub segments: ReadSegments,
    pub(super) guess: Guess<P>,
}

impl<P: Platform> Default for Reads<P> {
    fn default() -> Self {
        Self { segments: Default::default(), guess: Guess(None) }
    }
}

/// A body that was read speculatively while the index was refreshed, with its key.
pub struct Guess<P: Platform>(pub(super) Option<(String, Loaded<P>)>);

impl<P: Platform> Guess<P> {
    /// The body, if the guess was right.
    pub fn take(&mut self, key: &str) -> Option<Loaded<P>> {
        self.0.take_if(|(guessed, _)| guessed == key).map(|(_, loaded)| loaded)
    }
}
