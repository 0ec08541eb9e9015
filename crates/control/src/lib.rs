//! The two Durable Objects: the Writer, which makes every change, and the Ledger, which rations the origin cache's
//! writes. It is internal to newsstand.
//!
//! Imports point one way: `entry` → `dispatch` → `recovery` → `gc` → `access` → `publish` → `sync` → `writer` → `store`.
//! An operation is a function that takes a transaction, so a file's imports show what it may touch.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

mod access;
mod confinement;
mod dispatch;
mod entry;
mod gc;
pub mod ledger;
mod lookup;
mod publish;
mod recovery;
mod reply;
mod sample;
mod status;
mod store;
mod sync;
pub mod writer;
