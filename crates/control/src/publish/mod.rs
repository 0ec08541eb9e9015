//! The changes that editors make. Every change to files ends in `commit.rs`.

pub mod changes;
pub mod chunking;
pub mod commit;
pub mod compaction;
pub mod config;
pub mod content;
pub mod drafting;
pub mod effects;
pub mod exposure;
pub mod files;
pub mod history;
pub mod immutable;
pub mod launches;
pub mod packing;
pub mod paths;
pub mod promotion;
pub mod purges;
pub mod rebase;
pub mod reconfigure;
pub mod review;
pub mod rollback;
pub mod staging;
pub mod takedown;
pub mod upload;
pub mod versioned;
pub mod waiting;
