//! Taking in bytes, and putting them in KV under an immutable key. The key's number and the intent to write it are
//! recorded before the put, so a key is never used twice, and clean-up knows of whatever a failed put leaves behind.

use super::bodies::{BodyState, Description, Detail};
use super::budget::Urgency;
use super::status::QUOTA_REFUSALS;
use super::tx::Tx;
use super::{Attachment, Writer};
use kv_patterns::index_key::next_revision;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::headers::Headers;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::{Code, Fault, Problem, Result};
use newsstand_model::format::envelope::Envelope;
use newsstand_model::format::file::HeadersDigest;
use newsstand_model::format::index::{HEADERS_FILE, is_rules_file};
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::{FORMAT, stored_headers};
use newsstand_model::json;
use newsstand_model::limits::{FILE_BYTES, MINUTE, RULES_BYTES};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::sealed;
use newsstand_model::transit::{Reservation, no_room};
use newsstand_model::units::Millis;
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Outcome;

const UPLOAD_TIMEOUT: Millis = 30 * MINUTE;
/// How long an upload waits for others to make room for it in memory, and how often it looks.
const ROOM_TIMEOUT: Millis = 20_000;
const ROOM_POLL: Millis = 50;

/// A body to be stored.
pub struct NewBody<B> {
    pub name: String,
    pub bytes: B,
    pub sha256: Digest,
    pub headers: Headers,
    /// As in a [`Description`].
    pub metadata_digest: String,
    pub detail: Detail,
}

/// The metadata digest of a file's blob. A rules file's row holds its compiled rules, so no other file's blob may stand in for it.
pub fn blob_metadata_digest(path: &str, headers: Option<HeadersDigest>) -> String {
    [legacy_metadata_digest(headers).as_str(), if is_rules_file(path) { path } else { "" }].concat()
}

/// The metadata digest of a file's body in format 1.
pub fn legacy_metadata_digest(headers: Option<HeadersDigest>) -> String {
    headers.map(|digest| hex::encode(digest.0)).unwrap_or_default()
}

impl<B: Blob> NewBody<B> {
    /// The blob of a file, and the digest of its headers.
    pub async fn blob(path: &str, given: &Headers, bytes: B) -> Result<(Self, Option<HeadersDigest>)> {
        let (headers, digest) = stored_headers::of_file(path, given)?.unzip();
        let detail = if is_rules_file(path) { compile_rules(path, &bytes)? } else { Detail::default() };
        let (sha256, metadata_digest) = (Digest(bytes.sha256().await?), blob_metadata_digest(path, digest));
        let (name, headers) = (ObjectKind::Blob.name(&sha256.0), headers.unwrap_or_default());
        Ok((Self { name, bytes, sha256, headers, metadata_digest, detail }, digest))
    }
}

fn compile_rules(path: &str, bytes: &impl Blob) -> Result<Detail> {
    if bytes.size() > RULES_BYTES {
        return Err(Code::TooLarge.because(format!("{path} is over the limit of {RULES_BYTES} bytes.")));
    }
    let (bytes, mut detail) = (bytes.to_vec(), Detail::default());
    let text = json::text(&bytes)?;
    let compiled = match path {
        HEADERS_FILE => HeaderRules::parse(text).map(|rules| detail.headers = rules),
        _ => Redirects::parse(text).map(|rules| detail.redirects = rules),
    };
    compiled.map_err(|error| Problem::invalid(format!("{path}, line {}: {}", error.line, error.reason)))?;
    Ok(detail)
}

impl<P: Platform> Writer<P> {
    /// Reads a call's attachment, within the budget for bodies in transit.
    pub(super) async fn receive(
        &self,
        attachment: Option<Attachment<P::Stream>>,
        limit: u64,
    ) -> Result<(P::Blob, Option<Reservation>)> {
        let Some(Attachment { stream, length }) = attachment.filter(|_| limit > 0) else {
            return Ok((Blob::copy_of(&[]), None));
        };
        let too_large = || Problem::body_too_large(limit);
        let (size, deadline) = (length.unwrap_or(limit), self.platform.now() + ROOM_TIMEOUT);
        if size > limit {
            return Err(too_large());
        }
        let reservation = loop {
            match self.transit.reserve(size, self.platform.now(), UPLOAD_TIMEOUT) {
                Some(reservation) => break reservation,
                None if self.platform.now() >= deadline => return Err(no_room()),
                None => self.platform.sleep(ROOM_POLL).await,
            }
        };
        let received = match length {
            Some(_) => within(&self.platform, UPLOAD_TIMEOUT, stream.collect()).await.map(Ok),
            None => stream.gather(limit, UPLOAD_TIMEOUT).await,
        };
        let bytes = received.map_err(|_| Problem::invalid("The body broke off. Send it again."))?;
        Ok((bytes.map_err(|_| too_large())?, Some(reservation)))
    }

    /// Puts a blob or a pack in KV unless it is there already, and gives its number.
    pub(super) async fn store_object(&self, new: NewBody<P::Blob>) -> Result<u64> {
        // Files with the same bytes often arrive together, and one write does for them all.
        let _claim = self.claim_alone(&new.name).await;
        let name = new.name.clone();
        match self.view().find_body(&name, &new.sha256, &new.metadata_digest)? {
            Some(number) => self.transact(|tx| tx.set_touched(&name, number, tx.now)).map(|()| number),
            None => self.store(new, &|tx| Ok(next_revision(tx.highest_number(&name)?, tx.now))).await,
        }
    }

    /// Puts a body in KV under the number that `choose` gives, which must be a new one for its name.
    pub(super) async fn store(&self, new: NewBody<P::Blob>, choose: &dyn Fn(&Tx) -> Result<u64>) -> Result<u64> {
        let NewBody { name, bytes, sha256, headers, metadata_digest, detail } = new;
        let (size, sha256, began) = (Some(bytes.size()), Some(sha256), self.platform.now());
        let (date, expires, guard) = (detail.date, detail.expires, detail.guard.clone());
        let envelope = Envelope { format: FORMAT, headers, size, sha256, date, expires, guard };
        let (metadata, value) = sealed::seal(json::write(&envelope), bytes);
        if value.size() > FILE_BYTES {
            return Err(Code::TooLarge.because("The body and its headers are over 25 MiB. Shorten the headers."));
        }
        let number = self.transact(|tx| {
            tx.afford(1, Urgency::Ordinary)?;
            let number = choose(tx)?;
            tx.record_body(&name, number, &Description { sha256, size, metadata_digest, detail }, BodyState::Intended)?;
            tx.db.add_to_count(began, PUBLISHING, 1)?;
            tx.sweep_soon().map(|()| number)
        })?;

        let key = keys::body(&name, number);
        let written = within(&self.platform, 2 * MINUTE, self.platform.kv_put(&key, value, &metadata, None)).await;
        if Outcome::of(&written) == Outcome::Refused {
            self.transact(|tx| tx.db.add_to_count(began, PUBLISHING, -1).and_then(|()| tx.forget_body(&name, number)))?;
        }
        if written.as_ref().is_err_and(Fault::is_quota) {
            self.db.add_to_count(began, QUOTA_REFUSALS, 1)?;
        }
        written?;
        let stored = self.transact(|tx| tx.change_state(&name, number, BodyState::Intended, BodyState::Stored))?;
        stored.then_some(number).ok_or_else(|| Code::Unavailable.because("The upload took too long. Send it again."))
    }
}
