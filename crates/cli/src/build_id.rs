//! The id of the sources that the tool was built from. The root package's `build.rs` computes it, for the Worker too.

use std::sync::OnceLock;

static BUILD: OnceLock<&str> = OnceLock::new();

pub fn set(build: &'static str) {
    BUILD.get_or_init(|| build);
}

pub fn get() -> &'static str {
    BUILD.get().copied().unwrap_or(env!("CARGO_PKG_VERSION"))
}
