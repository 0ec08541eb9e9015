//! The client of the Worker's API.

pub mod api;
mod chunks;
mod delivery;
pub mod documents;
pub mod draft;
pub mod fetched;
pub mod flags;
pub mod history;
pub mod live;
mod packer;
pub mod plan;
pub mod review;
mod shared_assets;
pub mod site;
pub mod transfer;
pub mod upload;
