//! Garbage collection: finding the keys that nothing needs, and deleting them.

pub mod mark;
pub mod needs;
pub mod sweep;
