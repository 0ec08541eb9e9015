//! The API's path, query and header parameters.

use super::operation::{SchemaOf, of};
use newsstand_model::constraints::NAME;
use newsstand_model::units::{ReleaseId, Revision, Seconds, Version};
use schemars::json_schema;

#[derive(Clone, Copy)]
pub struct Parameter {
    /// Its key under `components.parameters`.
    pub id: &'static str,
    pub name: &'static str,
    /// `path`, `query` or `header`.
    pub place: &'static str,
    pub required: bool,
    pub schema: SchemaOf,
    pub description: &'static str,
}

const fn query(id: &'static str, name: &'static str, schema: SchemaOf, description: &'static str) -> Parameter {
    Parameter { id, name, place: "query", required: false, schema, description }
}

const fn path(id: &'static str, name: &'static str, schema: SchemaOf, description: &'static str) -> Parameter {
    Parameter { place: "path", required: true, ..query(id, name, schema, description) }
}

const fn header(id: &'static str, name: &'static str, description: &'static str) -> Parameter {
    Parameter { place: "header", ..query(id, name, TEXT, description) }
}

const TEXT: SchemaOf = of::<String>;
const PLAIN_NAME: SchemaOf = |_| json_schema!({ "type": "string", "pattern": NAME });
const STORED: &str = "Stored, and sent to visitors.";

/// An operation takes each of these whose name is in braces in its path.
pub const IN_PATH: &[Parameter] = &[
    path("Draft", "draft", TEXT, "The draft's id or name."),
    path("Path", "path", TEXT, "The path without its first slash, as percent-encoded UTF-8. It may hold more slashes."),
    path("Name", "name", PLAIN_NAME, "The versioned value's name."),
    path("Version", "version", of::<Version>, "A kept version."),
    path("Release", "release", of::<ReleaseId>, "A kept release."),
    path("Revision", "revision", of::<Revision>, "A revision from the config's history."),
    path("Hook", "hook", PLAIN_NAME, "A name under `hooks` in the settings."),
    path("Key", "key", TEXT, "The key of a flag or a constant."),
    path("PreviewToken", "token", TEXT, "The signed part of the link."),
    path("SessionId", "id", TEXT, "The session's id."),
];

pub const PREFIX: Parameter = query("Prefix", "prefix", TEXT, "Lists only the paths that begin with this.");
pub const CURSOR: Parameter = query("Cursor", "cursor", TEXT, "The `cursor` of the page before.");
pub const AT_RELEASE: Parameter =
    query("AtRelease", "release", of::<ReleaseId>, "Reads the file as it was in this release.");
pub const LISTED: Parameter = query(
    "Listed",
    "listed",
    TEXT,
    "The file's `<version>-<sha256>` from a listing. That version may then be sent even if it has just been replaced.",
);
pub const BASE: Parameter =
    query("Base", "base", of::<ReleaseId>, "A release of the same source. The default is the one before.");
pub const SUBJECT: Parameter = query("Subject", "subject", TEXT, "Lists only this subject's sessions.");
pub const REVOKED_SUBJECT: Parameter =
    Parameter { required: true, ..query("RevokedSubject", "subject", TEXT, "Whose sessions to end.") };
pub const IF_MATCH: Parameter = header("IfMatch", "If-Match", "Changes only what still has this ETag.");
pub const IF_CHANGED: Parameter = header("IfChanged", "If-None-Match", "The ETag of an earlier answer.");

/// What a change records in the history.
pub const NOTE: &[Parameter] = &[
    query("Message", "message", TEXT, "Why the change was made, in up to 1,000 bytes."),
    query("Author", "author", TEXT, "Who made the change, in up to 200 bytes."),
];

/// What goes with the bytes of a file or a versioned value.
pub const UPLOAD: &[Parameter] = &[
    query("Ttl", "ttl", of::<u64>, "Seconds until it expires."),
    query("Expires", "expires", of::<Seconds>, "When it expires."),
    IF_MATCH,
    header("IfNoneMatch", "If-None-Match", "`*` creates only."),
    header("CacheControl", "Cache-Control", STORED),
    header("ContentLanguage", "Content-Language", STORED),
    header("ContentDisposition", "Content-Disposition", STORED),
];

pub const LOGIN: &[Parameter] = &[
    query("LoginCode", "code", TEXT, "From `login_url`. Without it, a login by password or OpenID Connect begins."),
    query("Next", "next", TEXT, "The path of this site to go to afterwards. The default is `/`."),
    query("With", "with", TEXT, "`oidc` goes straight to the provider, on a site that also has a password."),
];

pub const CALLBACK: &[Parameter] = &[
    query("AuthorizationCode", "code", TEXT, "The provider's authorization code."),
    query("State", "state", TEXT, "The value that was sent to the provider. It must match the browser's cookie."),
    query("Issuer", "iss", TEXT, "The provider's issuer (RFC 9207)."),
    query("AuthorizationError", "error", TEXT, "Why the provider gave no code."),
];
