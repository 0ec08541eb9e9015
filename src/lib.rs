//! newsstand's core.
pub mod flags;
pub mod web;
pub const BUILD: &str = env!("NEWSSTAND_BUILD");
