//! The two Durable Objects: the Writer, which makes every change, and the Ledger, which rations the origin cache's
//! writes. It is internal to newsstand.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

mod db;
pub mod ledger;
pub mod writer;
