//! What the descriptions in `routes.rs` and `parameters.rs` can name.

pub use super::external::*;
pub use super::operation::{Credentials, JSON, Operation, SchemaOf, of, operation, unlisted};
pub use newsstand_flags::edit::{FlagEdit, FlagList};
pub use newsstand_model::api::Empty;
pub use newsstand_model::api::documents::*;
pub use newsstand_model::api::drafts::*;
pub use newsstand_model::api::files::*;
pub use newsstand_model::api::purge::*;
pub use newsstand_model::api::releases::*;
pub use newsstand_model::api::repair::*;
pub use newsstand_model::api::resolve::Resolved;
pub use newsstand_model::api::sessions::*;
pub use newsstand_model::api::status::Status;
pub use newsstand_model::api::takedowns::*;
pub use newsstand_model::api::tokens::*;
pub use newsstand_model::api::usage::Usage;
pub use newsstand_model::api::versioned::*;
pub use newsstand_model::units::{ReleaseId, Revision, Seconds, Version};

pub const FAILED_PRECONDITION: &str = "`If-Match` or `If-None-Match` failed.";
pub const ENDED: &str = "How many sessions were ended.";
pub const LOGGED_IN: &str = "The session's cookie, and a redirect within the site.";
