//! Taking in bytes, and putting them in KV under an immutable key. The key's number and the intent to write it are
//! recorded before the put, so a key is never used twice, and clean-up knows of whatever a failed put leaves behind.

use crate::store::bodies::{self, BodyState, Description, Detail};
use crate::store::counts::{self, QUOTA_REFUSALS};
use crate::store::{Tx, sweeps};
use crate::sync::budget::{self, Urgency};
use crate::sync::kv::{self, Traffic};
use crate::sync::room;
use crate::writer::{Attachment, Writer};
use kv_patterns::index_key::next_revision;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::headers::Headers;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::{Code, Fault, Problem, Result};
use newsstand_model::format::envelope::Envelope;
use newsstand_model::format::file::HeadersDigest;
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::{FORMAT, stored_headers};
use newsstand_model::limits::{FILE_BYTES, MINUTE, RULES_BYTES};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::transit::Room;
use newsstand_model::transit::{Reservation, no_room};
use newsstand_model::units::Millis;
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Outcome;
use newsstand_model::{json, sealed};

pub const UPLOAD_TIMEOUT: Millis = 30 * MINUTE;
/// How long an upload waits for others to make room for it in memory, and how often it looks.
pub const ROOM_TIMEOUT: Millis = 20_000;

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

impl<B: Blob> NewBody<B> {
    /// The blob of a file, and the digest of its headers.
    pub async fn blob(
        path: &str,
        prefix: Option<&str>,
        given: &Headers,
        bytes: B,
    ) -> Result<(Self, Option<HeadersDigest>)> {
        let (headers, digest) = stored_headers::of_file(path, given)?.unzip();
        let detail = match RulesFile::at(path, prefix) {
            Some(kind) => compile_rules(path, kind, &bytes)?,
            None => Detail::default(),
        };
        let sha256 = Digest(bytes.sha256().await?);
        let metadata_digest = blob_metadata_digest(path, prefix, digest);
        let name = ObjectKind::Blob.name(&sha256.0);
        let headers = headers.unwrap_or_default();
        Ok((Self { name, bytes, sha256, headers, metadata_digest, detail }, digest))
    }
}

/// The metadata digest of a file's blob. A rules file's row holds its compiled rules, so no other file's blob may stand in for it.
pub fn blob_metadata_digest(path: &str, prefix: Option<&str>, headers: Option<HeadersDigest>) -> String {
    [legacy_metadata_digest(headers).as_str(), if RulesFile::at(path, prefix).is_some() { path } else { "" }].concat()
}

/// The metadata digest of a file's body in format 1.
pub fn legacy_metadata_digest(headers: Option<HeadersDigest>) -> String {
    headers.map(|digest| hex::encode(digest.0)).unwrap_or_default()
}

fn compile_rules(path: &str, kind: RulesFile, bytes: &impl Blob) -> Result<Detail> {
    if bytes.size() > RULES_BYTES {
        return Err(Code::TooLarge.because(format!("{path} is over the limit of {RULES_BYTES} bytes.")));
    }
    let bytes = bytes.to_vec();
    let mut detail = Detail::default();
    let text = json::text(&bytes)?;
    let compiled = match kind {
        RulesFile::Headers => HeaderRules::parse(text).map(|rules| detail.headers = rules),
        RulesFile::Redirects => Redirects::parse(text).map(|rules| detail.redirects = rules),
    };
    compiled.map_err(|error| Problem::invalid(format!("{path}, line {}: {}", error.line, error.reason)))?;
    Ok(detail)
}

/// Reads a call's attachment, within the budget for bodies in transit.
pub async fn receive<P: Platform>(
    writer: &Writer<P>,
    attachment: Option<Attachment<P::Stream>>,
    limit: u64,
) -> Result<(P::Blob, Option<Reservation>)> {
    let Some(Attachment { stream, length }) = attachment.filter(|_| limit > 0) else {
        return Ok((Blob::copy_of(&[]), None));
    };
    let too_large = || Problem::body_too_large(limit);
    let size = length.unwrap_or(limit);
    if size > limit {
        return Err(too_large());
    }
    let room = Room { bytes: size, hold_for: UPLOAD_TIMEOUT };
    let reservation = writer.transit.wait_for_room(&writer.platform, room, ROOM_TIMEOUT).await.ok_or_else(no_room)?;
    let received = match length {
        Some(_) => within(&writer.platform, UPLOAD_TIMEOUT, stream.collect()).await.map(Ok),
        None => stream.gather(limit, UPLOAD_TIMEOUT).await,
    };
    let bytes = received.map_err(|_| Problem::invalid("The body broke off. Send it again."))?;
    Ok((bytes.map_err(|_| too_large())?, Some(reservation)))
}

/// Puts a blob, a pack or a chunk in KV unless it is there already, and gives its number.
pub async fn store_object<P: Platform>(writer: &Writer<P>, new: NewBody<P::Blob>) -> Result<u64> {
    // Files with the same bytes often arrive together, and one write does for them all.
    let _claim = writer.claim_alone(&new.name).await;
    let name = new.name.clone();
    match bodies::find(&writer.view(), &name, &new.sha256, &new.metadata_digest)? {
        Some(number) => writer.transact(|tx| bodies::set_touched(tx, &name, number, tx.now)).map(|()| number),
        None => store(writer, new, &|tx| Ok(next_revision(bodies::highest_number(tx, &name)?, tx.now))).await,
    }
}

/// Puts a body in KV under the number that `choose` gives, which must be a new one for its name.
pub async fn store<P: Platform>(
    writer: &Writer<P>,
    new: NewBody<P::Blob>,
    choose: &dyn Fn(&Tx) -> Result<u64>,
) -> Result<u64> {
    let NewBody { name, bytes, sha256, headers, metadata_digest, detail } = new;
    let stored_bytes = bytes.size();
    let size = Some(stored_bytes);
    let sha256 = Some(sha256);
    let began = writer.platform.now();
    let date = detail.date;
    let expires = detail.expires;
    let guard = detail.guard.clone();
    let envelope = Envelope { format: FORMAT, headers, size, sha256, date, expires, guard };
    let (metadata, value) = sealed::seal(json::write(&envelope), bytes);
    if value.size() > FILE_BYTES {
        return Err(Code::TooLarge.because("The body and its headers are over 25 MiB. Shorten the headers."));
    }
    writer.transact(|tx| room::ask_for(tx, stored_bytes))?;
    let number = writer.transact(|tx| {
        budget::afford(tx, 1, Urgency::Ordinary)?;
        room::take(tx, stored_bytes)?;
        let number = choose(tx)?;
        bodies::record(tx, &name, number, &Description { sha256, size, metadata_digest, detail }, BodyState::Intended)?;
        counts::add(tx, began, PUBLISHING, 1)?;
        sweeps::soon(tx).map(|()| number)
    })?;

    let key = keys::body(&name, number);
    let written = kv::connect(writer, Traffic::Upload).await.put(&key, value, &metadata, None).await;
    if Outcome::of(&written) == Outcome::Refused {
        writer.transact(|tx| {
            counts::add(tx, began, PUBLISHING, -1)?;
            room::give_back(tx, stored_bytes)?;
            bodies::forget(tx, &name, number)
        })?;
    }
    if written.as_ref().is_err_and(Fault::is_quota) {
        counts::add(&writer.view(), began, QUOTA_REFUSALS, 1)?;
    }
    written?;
    let stored =
        writer.transact(|tx| bodies::change_state(tx, &name, number, BodyState::Intended, BodyState::Stored))?;
    stored.then_some(number).ok_or_else(|| Code::Unavailable.because("The upload took too long. Send it again."))
}
