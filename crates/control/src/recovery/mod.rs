//! Taking over what another Writer or an earlier format left, and mending what KV has lost.

pub mod adopt;
pub mod from_format_1;
pub mod from_format_2;
mod manifests;
pub mod repair;
pub mod takeover;
