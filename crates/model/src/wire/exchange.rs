//! Sending a call to the Writer, and reading its reply.

use super::PATIENCE;
use super::message::{self, Caller};
use super::writer::{Call, KeyValue};
use crate::error::{Fault, Problem, Result};
use crate::json;
use crate::ports::{Blob, Body, Object, Platform, Stored, Stream, within};
use crate::units::Revision;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::marker::PhantomData;

/// The message that comes back with a call's answer, which is the attachment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ReplyHead {
    pub status: u16,
    pub etag: Option<String>,
    /// The key whose value is attached, with its metadata.
    pub key: Option<String>,
    pub metadata: Option<String>,
    /// The keys that the call changed, with their new revisions.
    #[serde(default)]
    pub changed: Vec<(String, Revision)>,
    /// A Writer of format 1 puts a change's answer here, and attaches the changed key.
    #[serde(skip_serializing)]
    reply: Option<String>,
}

pub struct WriterReply<P: Platform, T> {
    pub head: ReplyHead,
    pub attachment: Body<P>,
    answer: PhantomData<T>,
}

impl<P: Platform> WriterReply<P, KeyValue> {
    /// The key's value, as if it had been read from KV.
    pub fn stored(self) -> Option<Stored<P::Stream>> {
        let Body::Streamed(value) = self.attachment else { return None };
        self.head.key.map(|_| Stored { metadata: self.head.metadata, value })
    }
}

impl<P: Platform, T: DeserializeOwned> WriterReply<P, T> {
    pub async fn answer(self) -> Result<T> {
        let bytes = match self.attachment {
            Body::Streamed(stream) => stream.collect().await?.to_vec(),
            Body::Whole(blob) => blob.to_vec(),
            _ => Vec::new(),
        };
        Ok(json::read(bytes)?)
    }
}

pub async fn ask_writer<P: Platform, C: Call>(
    platform: &P,
    call: &C,
    caller: Option<&Caller>,
) -> Result<WriterReply<P, C::Answer>> {
    let (head, attachment) = exchange(platform, message::signed(call.encode(), caller), Body::Empty).await?;
    Ok(WriterReply { head, attachment, answer: PhantomData })
}

/// Sends an encoded call, for a caller that passes the answer on unread.
pub async fn exchange<P: Platform>(platform: &P, message: String, attachment: Body<P>) -> Result<(ReplyHead, Body<P>)> {
    let (message, attachment) = platform.call(Object::Writer, &message, attachment).await?;
    let mut head = json::read::<Result<ReplyHead, Problem>>(message)??;
    let Some(reply) = head.reply.take() else { return Ok((head, attachment.map_or(Body::Empty, Body::Streamed))) };
    head.changed.extend(head.key.take().map(|key| (key, Revision(u64::MAX))));
    Ok((head, Body::text(&reply)))
}

/// Asks for one key on behalf of a visitor, who cannot wait long.
pub async fn read_through_writer<P: Platform>(
    platform: &P,
    call: &impl Call<Answer = KeyValue>,
) -> Result<Option<Stored<P::Stream>>, Fault> {
    let asking = async { ask_writer(platform, call, None).await.map_err(|problem| Fault(problem.detail)) };
    Ok(within(platform, PATIENCE, asking).await?.stored())
}
