//! Calls to the Writer.

use super::PATIENCE;
use crate::error::{Problem, Result};
use crate::format::{purge::Scope, session::Session};
use crate::json;
use crate::limits::INDEX_BYTES;
use crate::ports::{Blob, Body, Fault, Millis, Object, Platform, Stored, whole, within};
use crate::web::headers::Headers;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A message to the Writer. Bytes and documents that an editor sent travel as the attachment.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// A key that changes, as committed, if it is newer than the revision that the caller has.
    Record(String, u64),
    /// A key that never changes, as the Writer's location sees it.
    Body(String),

    PutFile(String, Upload),
    GetFile(String),
    DeleteFile(String, Condition),
    /// A prefix, and the path to continue after.
    ListFiles(String, String),
    PutVersioned(String, Upload),
    DeleteVersioned(String),
    Versions(String),
    Names,
    OpenDraft,
    /// A draft, and a path.
    FillDraft(String, String),
    CommitDraft(String),
    Releases,
    RollBack(u64),
    RollBackVersioned(String, String),
    /// Whether to apply what it finds.
    Repair(bool),

    GetSettings,
    PutSettings(Condition),
    /// A revision, or the newest.
    GetConfig(Option<u64>),
    PutConfig(Condition),
    Configs,
    RollBackConfig(u64),
    /// The attachment is a [`Purge`].
    Purge,

    Login(Login),
    /// Spends a session's login link, for its ticket.
    Redeem(String),
    /// A session's id, and its expiry if the caller has seen its token.
    Logout(String, Option<u64>),
    LogoutSubject(String),
    /// Counts an attempt at the shared password. The answer is a [`Lockout`] if it must be refused.
    Guess(Attempt),

    Status,
    Usage,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Upload {
    pub headers: Headers,
    pub expires: Option<u64>,
    pub condition: Condition,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Condition {
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Purge {
    pub scopes: Vec<Scope>,
    pub soft: bool,
    /// From a webhook, which cannot wait for KV.
    pub hurried: bool,
    /// The same for each repeat of one webhook delivery.
    pub delivery: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Login {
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

/// The Writer's message back.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub etag: Option<String>,
    /// The reply to a change, as JSON.
    pub reply: Option<String>,
    /// The key whose value is attached. Without one, any attachment is a JSON document.
    pub key: Option<String>,
    pub metadata: Option<String>,
}

pub struct Answered<P: Platform> {
    pub answer: Answer,
    pub attachment: Option<P::Stream>,
}

impl<P: Platform> Answered<P> {
    /// The attached key, as if it had been read from KV.
    pub fn stored(self) -> Option<Stored<P::Stream>> {
        let Answer { key, metadata, .. } = self.answer;
        key.and(self.attachment).map(|value| Stored { metadata, value })
    }

    pub async fn document<T: DeserializeOwned>(self) -> Result<T> {
        let stream = self.attachment.ok_or_else(|| Fault("the Writer sent no document".into()))?;
        Ok(json::read(whole(stream, INDEX_BYTES).await?.to_vec())?)
    }
}

pub async fn ask_writer<P: Platform>(platform: &P, call: &Call, attachment: Option<P::Blob>) -> Result<Answered<P>> {
    let (message, attachment) =
        platform.call(Object::Writer, &json::write(call), attachment.map_or(Body::Empty, Body::Whole)).await?;
    Ok(Answered { answer: json::read::<Result<Answer, Problem>>(message)??, attachment })
}

/// Asks for one key on behalf of a visitor, who cannot wait long.
pub async fn read_through_writer<P: Platform>(platform: &P, call: &Call) -> Result<Option<Stored<P::Stream>>, Fault> {
    let asking = async { ask_writer(platform, call, None).await.map_err(|problem| Fault(problem.detail)) };
    Ok(within(platform, PATIENCE, asking).await?.stored())
}
