//! The requests and replies of the API, shared by the Worker and the tool.

pub mod purge;
pub mod usage;
