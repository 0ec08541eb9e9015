//! What the Worker, the Durable Objects and the command-line tool share: the stored formats, the API's types, the calls
//! to the Durable Objects, and the ports that workerd and the simulator implement. It is internal to newsstand.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

pub mod api;
#[cfg(feature = "schema")]
pub mod constraints;
pub mod error;
pub mod format;
pub mod guesses;
pub mod json;
pub mod limits;
pub mod ports;
pub mod sealed;
pub mod transit;
pub mod units;
pub mod usage;
pub mod wire;
