//! The rules of HTTP and of Cloudflare's Static Assets, as pure functions.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

pub mod cache_status;
pub mod coding;
pub mod conditional;
pub mod cookie;
pub mod header_rules;
pub mod headers;
pub mod html;
pub mod language;
pub mod media;
pub mod path;
pub mod pattern;
pub mod redirects;
pub mod rule;
pub mod signature;
pub mod url;
