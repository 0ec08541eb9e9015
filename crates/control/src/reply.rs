//! What a call's handler gives back.

use newsstand_model::error::Result;
use newsstand_model::format::keys::Digest;
use newsstand_model::ports::{Body, Platform};
use newsstand_model::units::Revision;
use newsstand_model::wire::{Answer, Call, ReplyHead, Verbatim};

/// A reply as it is sent.
pub type Encoded<P> = (ReplyHead, Body<P>);

pub struct Reply<T> {
    pub status: u16,
    pub answer: T,
    pub etag: Option<String>,
    /// The keys that the calling isolate must take up, so that the change holds there at once.
    pub changed: Vec<(String, Revision)>,
}

impl<T> Reply<T> {
    pub fn ok(answer: T) -> Self {
        Self::new(200, answer)
    }

    pub fn new(status: u16, answer: T) -> Self {
        Self { status, answer, etag: None, changed: Vec::new() }
    }
}

impl Reply<Verbatim> {
    /// A document as it was put, with its ETag.
    pub fn document(text: String) -> Result<Self> {
        Ok(Self { etag: Some(etag(&text)), ..Self::ok(Verbatim(text)) })
    }
}

pub fn etag(document: &str) -> String {
    format!("\"{}\"", Digest::of(document).short(12))
}

/// Encodes the reply to a call, whose answer must have the type that the call declares.
pub fn answer<P: Platform, C: Call<Answer: Answer>>(_call: &C, reply: Result<Reply<C::Answer>>) -> Result<Encoded<P>> {
    let Reply { status, answer, etag, changed } = reply?;
    let mut head = ReplyHead::default();
    head.status = status;
    head.etag = etag;
    head.changed = changed;
    Ok((head, Body::text(&answer.into_json())))
}

/// The reply that gives a key's metadata and value, if it has them.
pub fn key_value<P: Platform>(key: &str, found: Option<(Option<String>, Body<P>)>) -> Encoded<P> {
    let mut head = ReplyHead::default();
    head.status = 200;
    let Some((metadata, value)) = found else { return (head, Body::Empty) };
    head.key = Some(key.into());
    head.metadata = metadata;
    (head, value)
}
