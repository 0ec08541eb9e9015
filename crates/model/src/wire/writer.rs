//! Calls to the Writer. Bytes and documents that an editor sent travel as the call's attachment.
//!
//! A released call keeps its name and its fields, and a change that an older Writer must not ignore is a new call.

use super::message::{encode, fields, split};
use crate::api::documents::SettingsComparison;
use crate::api::documents::{ConfigHistory, Saved, SettingsHistory};
use crate::api::drafts::DraftReview;
use crate::api::drafts::{Committed, Discarded, DraftList, DraftPlan};
use crate::api::files::{FileDeleted, FileHistory, FileList, FilePut};
use crate::api::releases::{ChangeList, ReleaseList, RolledBack};
use crate::api::repair::Findings;
use crate::api::sessions::SessionList;
use crate::api::takedowns::TakedownList;
use crate::api::tokens::{AuditLog, NewToken, TokenList};
use crate::api::versioned::{NameList, Uploaded, VersionList};
use crate::api::{self, Empty, Note};
use crate::error::Code;
use crate::error::{Fault, Result};
use crate::format::file::File;
use crate::format::keys::Digest;
use crate::format::purge::Scope;
use crate::format::session::Session;
use crate::json;
use crate::units::{Millis, ReleaseId, Revision, Seconds, Version};
use crate::usage::Counts;
use newsstand_flags::edit::{FlagEdit, FlagList};
use newsstand_http::conditional::{Strength, matches};
use newsstand_http::headers::Headers;
use serde::{Deserialize, Serialize};

/// A call, and the type of the JSON that answers it.
pub trait Call: Encode {
    type Answer;
}

pub trait Encode {
    fn encode(&self) -> String;
}

/// The answer of a call that gives a key's value, with its metadata, instead of JSON.
pub enum KeyValue {}

/// A JSON document exactly as an editor put it.
pub struct Verbatim(pub String);

/// An answer that can be sent as JSON.
pub trait Answer {
    fn into_json(self) -> String;
}

impl<T: Serialize> Answer for T {
    fn into_json(self) -> String {
        json::write(&self)
    }
}

impl Answer for Verbatim {
    fn into_json(self) -> String {
        self.0
    }
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } -> $answer:ty;)*) => {
        /// One struct for each call.
        pub mod call {
            use super::*;
            $(
                $(#[$doc])*
                #[allow(dead_code, reason = "this build no longer sends every call that it understands")]
                pub struct $name { $(pub $field: $kind),* }

                impl Call for $name {
                    type Answer = $answer;
                }

                impl Encode for $name {
                    fn encode(&self) -> String {
                        encode(stringify!($name), &[$(json::write(&self.$field)),*])
                    }
                }
            )*
        }

        /// Any call, as the Writer receives it.
        pub enum WriterCall { $($name(call::$name)),* }

        impl WriterCall {
            pub fn decode(message: &str) -> Result<Self, Fault> {
                let (name, value) = split(message)?;
                match name.as_str() {
                    $(stringify!($name) => {
                        #[allow(unused_mut, unused_variables)]
                        let mut fields = fields(value, <[&str]>::len(&[$(stringify!($field)),*]))?;
                        Ok(Self::$name(call::$name { $($field: json::read(fields.next().unwrap_or("null"))?),* }))
                    })*
                    _ => Err(Fault(format!("the Writer's build is older, and has no call {name}"))),
                }
            }
        }
    };
}

calls! {
    /// A key that changes, as committed, if its revision is above the one that the caller holds.
    Record { key: String, held: Revision } -> KeyValue;
    /// A key that never changes.
    Body { key: String } -> KeyValue;

    PutFile { path: String, upload: Upload } -> FilePut;
    /// A file's entry: the live one, or that of a release.
    FindFile { path: String, release: Option<ReleaseId> } -> File;
    DeleteFile { path: String, options: ChangeOptions } -> FileDeleted;
    ListFiles { prefix: String, after: String } -> FileList;
    FileLog { path: String } -> FileHistory;

    PutVersioned { name: String, upload: Upload } -> Uploaded;
    RemoveVersioned { name: String, options: ChangeOptions } -> Empty;
    Versions { name: String } -> VersionList;
    Names {} -> NameList;
    RestoreVersioned { name: String, version: Version, force: bool } -> RolledBack;

    OpenDraft {} -> DraftPlan;
    ExtendDraft { draft: String } -> DraftPlan;
    FillDraft { draft: String, path: String } -> Uploaded;
    PutPack { draft: String } -> Empty;
    PutChunk { draft: String, path: String, number: usize } -> Empty;
    AssembleFile { draft: String, path: String } -> Empty;
    /// The attachment is the `Commit` request.
    Promote { draft: String } -> Committed;
    ReviewDraft { draft: String, after: String } -> DraftReview;
    ListDraftFiles { draft: String, after: String } -> FileList;
    FindDraftFile { draft: String, path: String } -> File;
    /// Gives the id of the draft's preview link.
    PreviewDraft { draft: String } -> String;
    PreviewWarnings { draft: String } -> Vec<String>;
    DiscardDraft { draft: String } -> Discarded;
    Drafts {} -> DraftList;

    Releases {} -> ReleaseList;
    /// The differences between a release and `base`, which is by default the one before it.
    Changes { release: ReleaseId, base: Option<ReleaseId>, after: String } -> ChangeList;
    /// The attachment is the `Rollback` request.
    Restore { release: ReleaseId } -> RolledBack;
    Reconcile { request: api::repair::Repair } -> Findings;

    GetSettings {} -> Verbatim;
    PutSettings { options: ChangeOptions } -> Saved;
    SettingsLog {} -> SettingsHistory;
    EarlierSettings { revision: Revision } -> Verbatim;
    RestoreSettings { revision: Revision, note: Note } -> RolledBack;
    CompareSettings { source: Option<String> } -> SettingsComparison;
    /// The config of a revision, or the newest.
    GetConfig { revision: Option<Revision> } -> Verbatim;
    PutConfig { options: ChangeOptions } -> Saved;
    Configs {} -> ConfigHistory;
    RestoreConfig { revision: Revision, note: Note } -> RolledBack;
    Flags {} -> FlagList;
    EditFlag { key: String, edit: FlagEdit, options: ChangeOptions } -> Saved;
    RemoveFlag { key: String, options: ChangeOptions } -> Saved;
    /// The attachment is a [`Purge`](super::Purge).
    Purge {} -> Saved;

    Takedowns {} -> TakedownList;
    TakeDown { path: String, note: Note } -> Saved;
    EndTakedown { path: String, note: Note } -> Saved;

    Tokens {} -> TokenList;
    CreateToken { token: NewToken, hash: Digest } -> Saved;
    RevokeToken { name: String } -> Saved;
    Audit { cursor: Option<u64> } -> AuditLog;

    Login { login: NewLogin } -> Empty;
    /// Spends a session's login link, and gives its ticket.
    Redeem { id: String } -> String;
    /// `expires` is given if the caller has seen the session's token.
    Logout { id: String, expires: Option<Seconds> } -> Ended;
    LogoutSubject { subject: String } -> Ended;
    /// Counts an attempt at the shared password, and gives the lockout if it must be refused.
    Guess { attempt: Attempt } -> Option<Lockout>;
    Sessions { subject: Option<String>, after: String } -> SessionList;

    Status {} -> api::status::Status;
    Usage {} -> Counts;

    // A Worker of format 1 or 2 sends these in place of `Promote`.
    CommitDraft { draft: String } -> Committed;
    ScheduleDraft { draft: String, at: Seconds } -> Committed;

    // A Worker of format 1 sends these in place of `FindFile`, `RemoveVersioned`, the three `Restore` calls and `Reconcile`.
    GetFile { path: String } -> KeyValue;
    DeleteVersioned { name: String } -> Empty;
    RollBack { release: ReleaseId } -> RolledBack;
    RollBackVersioned { name: String, version: Version } -> RolledBack;
    RollBackConfig { revision: Revision } -> RolledBack;
    Repair { apply: bool } -> Findings;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Upload {
    pub headers: Headers,
    pub expires: Option<Seconds>,
    #[serde(rename = "condition")]
    pub options: ChangeOptions,
}

/// A change's preconditions, and its note for the history.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ChangeOptions {
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
    #[serde(default)]
    pub note: Note,
    /// The source whose project the settings come from. They may not expose another's files.
    #[serde(default)]
    pub source: Option<String>,
}

impl ChangeOptions {
    /// Checks the preconditions. `etag` is that of what is there now, if anything is.
    pub fn check(&self, etag: Option<&str>) -> Result<()> {
        // Cloudflare weakens the ETag of whatever it compresses, and that is the one that an editor has seen.
        let names = |tags: &String| etag.is_some() && matches(tags, etag, Strength::Weak);
        if self.if_match.as_ref().is_some_and(|tags| !names(tags)) {
            return Err(Code::Precondition.because("It has changed since that ETag. Get it again, and redo your edit."));
        }
        if self.if_none_match.as_ref().is_some_and(names) {
            return Err(Code::Precondition.because("It exists already. Leave out If-None-Match to replace it."));
        }
        Ok(())
    }

    pub fn is_conditional(&self) -> bool {
        self.if_match.is_some() || self.if_none_match.is_some()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Purge {
    pub scopes: Vec<Scope>,
    pub soft: bool,
    /// A webhook does not wait for KV, and has a budget of its own.
    #[serde(rename = "hurried")]
    pub by_webhook: bool,
    /// The same for each repeat of one webhook delivery.
    pub delivery: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewLogin {
    pub id: String,
    /// The token without its signature.
    pub ticket: String,
    pub session: Session,
}

/// Who is trying a password.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// A network address, or the id in a known browser's cookie.
    pub source: String,
    /// Whether the browser has logged in with this password before. Other people's guesses never lock it out.
    pub known: bool,
    pub wrong: bool,
}

/// An attempt that must be refused whether or not its password is right.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lockout {
    pub until: Millis,
    /// Whether it covers every address, and not just this source.
    pub overall: bool,
}

/// How many sessions a logout ended, and the ids of all that it named.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended(pub u64, pub Vec<String>);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_of_format_1_are_understood_and_encoded_as_they_were() {
        let condition = r#"{"if_match":null,"if_none_match":"*"}"#;
        let put = format!(r#"{{"PutFile":["/a",{{"headers":[],"expires":7,"condition":{condition}}}]}}"#);
        let Ok(WriterCall::PutFile(call::PutFile { path, upload })) = WriterCall::decode(&put) else { panic!() };
        assert_eq!(
            (&*path, upload.expires, upload.options.if_none_match.as_deref()),
            ("/a", Some(Seconds(7)), Some("*"))
        );
        for message in [r#""Status""#, r#"{"GetConfig":null}"#, r#"{"RollBack":3}"#, r#"{"Logout":["a",null]}"#] {
            assert!(WriterCall::decode(message).is_ok(), "{message}");
        }
        assert_eq!(call::Record { key: "index".into(), held: Revision(5) }.encode(), r#"{"Record":["index",5]}"#);
        assert_eq!(call::Redeem { id: "a".into() }.encode(), r#"{"Redeem":"a"}"#);
        assert_eq!(call::Names {}.encode(), r#""Names""#);
    }
}
