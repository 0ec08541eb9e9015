//! Taking over what another Writer or an earlier format left, and mending what KV has lost.

pub mod adopt;
pub mod repair;
pub mod upgrade;
