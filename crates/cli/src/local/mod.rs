//! Files on this machine: the folder to publish, the project file, and exports.

pub mod archive;
pub mod disk;
pub mod document;
pub mod folder;
pub mod git;
pub mod input;
pub mod project;
pub mod settings;
pub mod snapshot;
pub mod spool;
pub mod walk;
mod yaml;
