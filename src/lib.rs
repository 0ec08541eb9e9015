//! A Cloudflare Worker that serves a site from Workers KV.
//!
//! newsstand's interface is HTTP, its command-line tool and its stored formats. Everything here is internal:
//! it is public only for that tool and for the simulator, and may change in any release.
//!
//! Dependencies point one way: `cloudflare` → `app`, `writer`, `ledger` → the features (`site`, `cache`,
//! `session`, `flags`) → `isolate`, `wire`, `api`, `usage` → `format`, `web`, `ports`.

// One panic would kill every request in the isolate.
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::unreachable,
    clippy::todo,
    clippy::indexing_slicing,
    clippy::string_slice
)]
#![doc(hidden)]

pub mod api;
pub mod app;
mod cache;
#[cfg(target_arch = "wasm32")]
mod cloudflare;
mod db;
pub mod error;
pub mod flags;
pub mod format;
mod isolate;
mod json;
pub mod ledger;
pub mod limits;
pub mod ports;
#[cfg(test)]
mod schema;
mod session;
mod site;
pub mod units;
mod usage;
pub mod web;
mod wire;
pub mod writer;

/// The version, and a digest of the sources.
pub const BUILD: &str = env!("NEWSSTAND_BUILD");
