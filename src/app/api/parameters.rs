//! The parameters that the rows of `routes.rs` name. Their types and descriptions are compiled only for tests.

/// Where a request has a parameter.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// A route takes each of these whose name is in braces in its pattern.
    Path,
    Query,
    RequiredQuery,
    Header,
}

macro_rules! parameters {
    ($($id:ident: $place:ident $name:literal, $kind:ty, $description:literal;)*) => {
        /// Each variant's name is its key under `components.parameters` in the OpenAPI document.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Parameter { $($id),* }

        impl Parameter {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$id),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$id => $name),* }
            }

            pub fn place(self) -> Place {
                match self { $(Self::$id => Place::$place),* }
            }

            #[cfg(test)]
            pub(super) fn description(self) -> (super::schema::vocabulary::SchemaOf, &'static str) {
                use super::schema::vocabulary::*;
                match self { $(Self::$id => (of::<$kind>, $description)),* }
            }
        }
    };
}

impl Parameter {
    pub fn query_name(self) -> Option<&'static str> {
        matches!(self.place(), Place::Query | Place::RequiredQuery).then(|| self.name())
    }
}

parameters! {
    Draft: Path "draft", String, "The draft's id or name.";
    Path: Path "path", String, "The path without its first slash, as percent-encoded UTF-8. It may hold more slashes.";
    Chunk: Path "chunk", u64, "The chunk's place in its file. The first is 0.";
    Name: Path "name", PlainName, "The versioned value's name.";
    Version: Path "version", Version, "A kept version.";
    Release: Path "release", ReleaseId, "A kept release.";
    Revision: Path "revision", Revision, "A revision from the history.";
    Hook: Path "hook", PlainName, "A name under `hooks` in the settings.";
    Key: Path "key", String, "The key of a flag or a constant.";
    PreviewToken: Path "token", String, "The signed part of the link.";
    TokenName: Path "token-name", PlainName, "The token's name.";
    SessionId: Path "id", String, "The session's id.";

    Prefix: Query "prefix", String, "Lists only the paths that begin with this.";
    Address: RequiredQuery "url", String, "A path or a whole address, percent-encoded or not.";
    Cursor: Query "cursor", String, "The `cursor` of the page before.";
    AtRelease: Query "release", ReleaseId, "Reads the file as it was in this release.";
    InDraft: Query "draft", String, "Reads the file as this draft has it.";
    Listed: Query "listed", String,
        "The file's `<version>-<sha256>` from a listing. That version may then be sent even if it has just been replaced.";
    Base: Query "base", ReleaseId, "A release of the same source. The default is the one before.";
    Source: Query "source", PlainName, "The source whose project has the settings. They may expose no other source's files.";
    TakenDown: RequiredQuery "path", String, "The takedown's path, as it is listed.";
    Subject: Query "subject", String, "Lists only this subject's sessions.";
    RevokedSubject: RequiredQuery "subject", String, "Whose sessions to end.";
    Message: Query "message", String, "Why the change was made, in up to 1,000 bytes.";
    Author: Query "author", String, "Who made the change, in up to 200 bytes.";
    Ttl: Query "ttl", u64, "Seconds until it expires.";
    Expires: Query "expires", Seconds, "When it expires.";
    LoginCode: Query "code", String, "From `login_url`. Without it, a login by password or OpenID Connect begins.";
    Next: Query "next", String, "The path of this site to go to afterwards. The default is `/`.";
    With: Query "with", String, "`oidc` goes straight to the provider, on a site that also has a password.";
    Again: Query "again", String, "`1` asks someone who is logged in too, and lets them choose another account.";
    AuthorizationCode: Query "code", String, "The provider's authorization code.";
    State: Query "state", String, "The value that was sent to the provider. It must match the browser's cookie.";
    Issuer: Query "iss", String, "The provider's issuer (RFC 9207).";
    AuthorizationError: Query "error", String, "Why the provider gave no code.";

    IfMatch: Header "If-Match", String, "Changes only what still has this ETag.";
    IfChanged: Header "If-None-Match", String, "The ETag of an earlier answer.";
    IfNoneMatch: Header "If-None-Match", String, "`*` creates only.";
    CacheControl: Header "Cache-Control", String, "Stored, and sent to visitors.";
    ContentLanguage: Header "Content-Language", String, "Stored, and sent to visitors.";
    ContentDisposition: Header "Content-Disposition", String, "Stored, and sent to visitors.";
}
