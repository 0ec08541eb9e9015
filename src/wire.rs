//! What the Worker and its Durable Objects say to each other: a short message, and perhaps an attachment.
//! During a deploy the two ends may be different builds, so add to these types and rename nothing.

use crate::error::{Problem, Result};
use crate::format::{purge::Scope, session::Session};
use crate::json;
use crate::limits::INDEX_BYTES;
use crate::ports::{Blob, Fault, Millis, Object, Platform, Stored, whole, within};
use crate::web::headers::Headers;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// How long a visitor waits for the Writer, and background work for the Ledger.
pub const PATIENCE: Millis = 4_000;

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

/// A message to the Ledger, which answers in JSON.
#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Asks leave to write a page. The answer is a [`Ruling`].
    Offer(Offer),
    /// What became of the write to a key.
    Wrote(String, Outcome),
    Reads(u64),
    Usage,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub page: String,
    /// For the usage report.
    pub path: String,
    /// The names that it varies on, and the digest of their values.
    pub vary: String,
    pub variant: String,
    /// A digest of all that a visitor would notice.
    pub content: String,
    pub size: u64,
    pub began: Millis,
    pub as_of: u64,
    /// The newest purge that covers the page.
    pub purged: u64,
    /// How long a copy is fresh, and how long it is of any use.
    pub fresh: Millis,
    pub usable: Millis,
    /// Whether it has been asked for more than once.
    pub popular: bool,
    pub budget: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Ruling {
    /// Write it, under this key.
    Granted(String),
    /// Do not offer what the reason covers before this time.
    Refused(Refusal, Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    /// KV's copy of this page will do, unless it is purged.
    Stored,
    /// This page has had its share of the day's writes.
    Page,
    /// So have pages that were asked for only once.
    OneOffs,
    /// So has the whole cache.
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Landed,
    Refused,
    Unknown,
}

impl Outcome {
    pub fn of(written: &Result<(), Fault>) -> Self {
        match written {
            Ok(()) => Self::Landed,
            Err(fault) if fault.is_refusal() => Self::Refused,
            Err(_) => Self::Unknown,
        }
    }
}

pub struct Answered<P: Platform> {
    pub answer: Answer,
    pub attachment: Option<P::Stream>,
}

impl<P: Platform> Answered<P> {
    /// The attached key, as if it had been read from KV.
    pub fn stored(self) -> Option<Stored<P>> {
        let Answer { key, metadata, .. } = self.answer;
        key.and(self.attachment).map(|value| Stored { metadata, value })
    }

    pub async fn document<T: DeserializeOwned>(self) -> Result<T> {
        let stream = self.attachment.ok_or_else(|| Fault("the Writer sent no document".into()))?;
        Ok(json::read(whole(stream, INDEX_BYTES).await?.to_vec())?)
    }
}

pub async fn ask_writer<P: Platform>(platform: &P, call: &Call, attachment: Option<P::Blob>) -> Result<Answered<P>> {
    let (message, attachment) = platform.call(Object::Writer, &json::write(call), attachment).await?;
    Ok(Answered { answer: json::read::<Result<Answer, Problem>>(message)??, attachment })
}

/// Asks for one key on behalf of a visitor, who cannot wait long.
pub async fn read_through_writer<P: Platform>(platform: &P, call: &Call) -> Result<Option<Stored<P>>, Fault> {
    let asking = async { ask_writer(platform, call, None).await.map_err(|problem| Fault(problem.detail)) };
    Ok(within(platform, PATIENCE, asking).await?.stored())
}

pub async fn ask_ledger<T: DeserializeOwned>(platform: &impl Platform, entry: &Entry) -> Result<T, Fault> {
    let (message, _) = within(platform, PATIENCE, platform.call(Object::Ledger, &json::write(entry), None)).await?;
    json::read(json::read::<Result<String, String>>(message)?.map_err(Fault)?)
}
