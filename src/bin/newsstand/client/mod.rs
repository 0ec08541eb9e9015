//! The client of the Worker's API.

pub mod api;
pub mod draft;
pub mod live;
mod packer;
pub mod site;
pub mod transfer;
