//! The changes that editors make. Every change to files ends in `commit.rs`.

pub mod changes;
pub mod commit;
pub mod config;
pub mod content;
pub mod drafting;
pub mod files;
pub mod history;
pub mod launches;
pub mod packing;
pub mod paths;
pub mod promotion;
pub mod purges;
pub mod reconfigure;
pub mod rollback;
pub mod staging;
pub mod upload;
pub mod versioned;
