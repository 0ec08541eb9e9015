//! A Cloudflare Worker that serves a site from Workers KV.
//!
//! This crate is the Worker alone. Its items are internal: they are public only for the simulator.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]
#![doc(hidden)]

pub mod app;
mod cache;
#[cfg(target_arch = "wasm32")]
mod cloudflare;
mod isolate;
mod session;
mod site;

/// The version, and a digest of the sources.
pub const BUILD: &str = env!("NEWSSTAND_BUILD");
