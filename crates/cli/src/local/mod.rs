//! Files on this machine: the folder to publish, the project file, and exports.

pub mod archive;
pub mod disk;
pub mod folder;
pub mod git;
pub mod project;
pub mod snapshot;
