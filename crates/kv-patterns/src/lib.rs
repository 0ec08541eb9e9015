#![doc = include_str!("../README.md")]
#![warn(missing_docs)]
// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing, clippy::string_slice)]

mod byte_lru;
pub mod index_key;
pub mod metadata;
pub mod module_cache;
mod runtime;
mod single_flight;
pub mod swr;
#[cfg(feature = "testing")]
pub mod testing;
mod turns;
pub mod versioned;

/// The runtime of a Worker on workers-rs 0.8.
///
/// ```no_run
/// use kv_patterns::worker::WorkerRuntime;
#[doc = include_str!("worker_example.txt")]
/// ```
// Two versions of workers-rs cannot be linked together, as both export `__instance_signal`. So the newer one wins.
#[cfg(all(feature = "worker", not(feature = "worker-0_10")))]
pub mod worker {
    use ::worker as workers_rs;
    include!("worker_runtime.rs");
}

/// The runtime of a Worker on workers-rs 0.10.
///
/// ```no_run
/// # use worker_0_10 as worker;
/// use kv_patterns::worker_0_10::WorkerRuntime;
#[doc = include_str!("worker_example.txt")]
/// ```
#[cfg(feature = "worker-0_10")]
pub mod worker_0_10 {
    use ::worker_0_10 as workers_rs;
    include!("worker_runtime.rs");
}

pub use byte_lru::ByteLru;
pub use runtime::{Background, Clock, Error, Event, KvRead, KvWrite, Millis, Result, Runtime, Stored, timeout};
pub use single_flight::SingleFlight;

/// How long KV usually needs to show a write everywhere, its own caches included.
pub const KV_LAG: Millis = 60_000;
/// How long after KV accepts a write every isolate has it: [`KV_LAG`], the age of an isolate's copy, and a margin.
pub const WINDOW: Millis = 90_000;
/// How far two machines' clocks are assumed to differ at most.
pub const CLOCK_SKEW: Millis = 2_000;
/// How long one KV read may take before it counts as failed.
pub const KV_TIMEOUT: Millis = 10_000;
/// The shortest `cacheTtl` that KV allows. Keys that change are read with it.
pub const SHORT_CACHE_TTL_S: u32 = 30;
