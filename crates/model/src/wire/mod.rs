//! What the Worker and its Durable Objects say to each other: a short message, and perhaps an attachment.
//! During a deploy the two ends may be different builds, so a released message keeps its encoding.

mod exchange;
mod ledger;
mod message;
mod writer;

pub use exchange::*;
pub use ledger::*;
pub use message::{Caller, caller_of, signed};
pub use writer::*;

use crate::error::Fault;
use crate::units::Millis;
use serde::{Deserialize, Serialize};

/// How long a visitor waits for the Writer, and background work for the Ledger.
pub const PATIENCE: Millis = 4_000;

/// What became of a KV write. One whose outcome is unknown may still land, even after a later write.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Landed,
    Refused,
    Unknown,
}

impl Outcome {
    pub fn of(written: &Result<(), Fault>) -> Self {
        match written {
            Ok(()) => Self::Landed,
            Err(fault) if fault.is_refusal() => Self::Refused,
            Err(_) => Self::Unknown,
        }
    }
}
