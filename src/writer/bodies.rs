//! Writing immutable keys. A version's number and the intent to write it are recorded before the put, so a
//! number is never used twice, and whatever a failed put leaves behind is known to clean-up.

use super::Writer;
use super::budget::Urgency;
use super::tx::{FLOOR, Tx};
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::format::envelope::{self, Envelope, STORED_HEADERS};
use crate::format::index::{HEADERS_FILE, REDIRECTS_FILE, is_rules_file};
use crate::format::keys::{self, Digest};
use crate::format::{FORMAT, is_default};
use crate::json;
use crate::limits::{FILE_BYTES, HEADER_BYTES, MINUTE, RULES_BYTES};
use crate::ports::{Blob, Platform, within};
use crate::usage::PUBLISHING;
use crate::web::rule::RuleError;
use crate::web::{header_rules::HeaderRules, headers::Headers, media, redirects::Redirects};
use crate::wire::Outcome;
use serde::{Deserialize, Serialize};

// A body's states. Only a stored one may be named, and a doomed one never comes back.
pub const INTENDED: &str = "intended";
pub const STORED: &str = "stored";
/// Written by someone else, so it is served but never deleted.
pub const FOREIGN: &str = "foreign";
/// Repair could not find it.
pub const LOST: &str = "lost";
pub const DOOMED: &str = "doomed";

/// What a commit needs to know about a body, since it cannot wait to read it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub guard: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<u64>,
    #[serde(skip_serializing_if = "Redirects::is_empty")]
    pub redirects: Redirects,
    #[serde(skip_serializing_if = "HeaderRules::is_empty")]
    pub headers: HeaderRules,
}

/// A body to be stored, under a path or a versioned name.
pub struct New<'a, B> {
    pub name: &'a str,
    pub bytes: B,
    pub sha256: Digest,
    pub headers: Headers,
    pub stamp: String,
    pub detail: Detail,
    /// The writes that must be affordable: its own, and those that will publish it.
    pub writes: u64,
}

/// A body's name, version and key.
pub type Located = (String, u64, String);

pub fn key(name: &str, version: u64, sha256: &Digest) -> String {
    if name.starts_with('/') {
        keys::file(name, &keys::file_id(version, sha256))
    } else {
        keys::versioned(name, &format!("v{version}"))
    }
}

/// Checks an editor's headers, and gives them in a fixed order with a content type.
pub fn stored_headers(given: &Headers, content_type: &str) -> Result<Headers> {
    if given.bytes() > HEADER_BYTES {
        return Err(Code::TooLarge.because(format!("The headers to store are over {HEADER_BYTES} bytes together.")));
    }
    let mut headers = Headers::default();
    for (name, value) in &given.0 {
        let name = name.to_ascii_lowercase();
        if !STORED_HEADERS.contains(&name.as_str()) {
            return Err(Problem::invalid(format!(
                "Only {} are stored. Put {name:?} in _headers.",
                STORED_HEADERS.join(", ")
            )));
        }
        if value.contains(|c: char| c.is_control() && c != '\t') {
            return Err(Problem::invalid(format!("The {name} header holds a control character. Remove it.")));
        }
        if name == "content-type" && !value.trim().is_empty() && !value.split(';').next().unwrap_or(value).contains('/')
        {
            return Err(Problem::invalid(format!(
                "The content-type {value:?} is not a media type, such as text/html."
            )));
        }
        if !value.trim().is_empty() {
            headers.set(&name, value.trim());
        }
    }
    headers.set_default("content-type", content_type);
    headers.0.sort();
    Ok(headers)
}

/// A file's headers, and their stamp: empty if they are only what its extension implies.
pub fn file_headers(path: &str, given: &Headers) -> Result<(Headers, String)> {
    let implied = media::content_type(path);
    let headers = stored_headers(given, implied)?;
    let plain = headers.0.len() == 1 && headers.get("content-type") == Some(implied);
    let stamp = if plain { String::new() } else { Digest::of(json::write(&headers)).short(8) };
    Ok((headers, stamp))
}

impl<'a, B: Blob> New<'a, B> {
    pub async fn file(path: &'a str, given: &Headers, bytes: B, writes: u64) -> Result<Self> {
        let (headers, stamp) = file_headers(path, given)?;
        let mut detail = Detail::default();
        if is_rules_file(path) {
            if bytes.size() > RULES_BYTES {
                return Err(Code::TooLarge.because(format!("{path} is over the limit of {RULES_BYTES} bytes.")));
            }
            let located = |RuleError { line, reason }| Problem::invalid(format!("{path}, line {line}: {reason}"));
            let bytes = bytes.to_vec();
            match (path, json::text(&bytes)?) {
                (HEADERS_FILE, text) => detail.headers = HeaderRules::parse(text).map_err(located)?,
                (REDIRECTS_FILE, text) => detail.redirects = Redirects::parse(text).map_err(located)?,
                _ => {}
            }
        }
        Ok(Self { name: path, sha256: Digest(bytes.sha256().await?), bytes, headers, stamp, detail, writes })
    }
}

impl<P: Platform> Writer<P> {
    /// Puts a file's body in KV unless it is there, and gives its version.
    pub(super) async fn store_file(&self, new: New<'_, P::Blob>) -> Result<u64> {
        match self.transact(|tx| tx.claim_body(new.name, &new.sha256, &new.stamp))? {
            Some(version) => Ok(version),
            None => self.store(new, &|tx| tx.db.document(FLOOR)).await,
        }
    }

    /// Puts a body under a new version, above `floor` and every version of its name.
    pub(super) async fn store(&self, new: New<'_, P::Blob>, floor: &dyn Fn(&Tx) -> Result<u64>) -> Result<u64> {
        let New { name, bytes, sha256, headers, stamp, detail, writes } = new;
        let size = bytes.size();
        let (version, metadata, value, began) = self.transact(|tx| {
            tx.afford(writes, Urgency::Ordinary)?;
            let version = 1 + floor(tx)?.max(tx.highest_version(name)?);
            let envelope = Envelope {
                format: FORMAT,
                headers,
                size: Some(size),
                sha256: Some(sha256),
                version,
                date: Some(tx.seconds()),
                expires: detail.expires,
                guard: detail.guard.clone(),
            };
            let (metadata, value) = envelope::seal(json::write(&envelope), bytes);
            if value.size() > FILE_BYTES {
                return Err(Code::TooLarge.because("The body and its headers are over 25 MiB. Shorten the headers."));
            }
            tx.record_body(name, version, Some((sha256, size)), &stamp, &detail, INTENDED)?;
            tx.db.tally(tx.now, PUBLISHING, 1)?;
            tx.sweep_soon()?;
            Ok((version, metadata, value, tx.now))
        })?;

        let key = key(name, version, &sha256);
        let written = within(&self.platform, 2 * MINUTE, self.platform.kv_put(&key, value, &metadata, None)).await;
        if Outcome::of(&written) == Outcome::Refused {
            self.db.tally(began, PUBLISHING, -1)?;
            self.db.run("DELETE FROM bodies WHERE name = ? AND version = ?", args![name, version])?;
        }
        written?;
        let sql = "UPDATE bodies SET state = ? WHERE name = ? AND version = ? AND state = ? RETURNING version";
        let stored = self.db.row(sql, args![STORED, name, version, INTENDED])?;
        stored.map(|_| version).ok_or_else(|| Code::Unavailable.because("The upload took too long. Send it again."))
    }
}

impl Tx<'_> {
    /// The newest stored version with these bytes and this stamp.
    pub fn find_body(&self, name: &str, sha256: &Digest, stamp: &str) -> Result<Option<u64>> {
        let sql = "SELECT max(version) FROM bodies WHERE name = ? AND sha256 = ? AND stamp = ? AND state = ?";
        Ok(self.db.row(sql, args![name, sha256.to_string(), stamp, STORED])?.and_then(|row| row.maybe_int(0)))
    }

    /// The same, and keeps clean-up away from it for a while.
    fn claim_body(&self, name: &str, sha256: &Digest, stamp: &str) -> Result<Option<u64>> {
        let version = self.find_body(name, sha256, stamp)?;
        self.db.run("UPDATE bodies SET touched = ? WHERE name = ? AND version = ?", args![self.now, name, version])?;
        Ok(version)
    }

    /// The bodies that meet an SQL condition.
    pub fn located(&self, condition: &str, arguments: &[serde_json::Value]) -> Result<Vec<Located>> {
        let rows = self.db.rows(&format!("SELECT name, version, sha256 FROM bodies WHERE {condition}"), arguments)?;
        // An orphan that repair found has no hash, and its whole key for a name.
        let key =
            |name: &str, version, sha256| Digest::parse(sha256).map_or(name.into(), |hash| key(name, version, &hash));
        Ok(rows.iter().map(|row| (row.text(0).into(), row.int(1), key(row.text(0), row.int(1), row.text(2)))).collect())
    }

    pub fn highest_version(&self, name: &str) -> Result<u64> {
        self.db.int("SELECT max(version) FROM bodies WHERE name = ?", args![name])
    }

    /// Whether a version may be named.
    pub fn has_body(&self, name: &str, version: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM bodies WHERE name = ? AND version = ? AND state IN (?, ?)";
        Ok(self.db.row(sql, args![name, version, STORED, FOREIGN])?.is_some())
    }

    pub fn detail(&self, name: &str, version: u64) -> Result<Detail> {
        let row = self.db.row("SELECT detail FROM bodies WHERE name = ? AND version = ?", args![name, version])?;
        row.map_or(Ok(Detail::default()), |row| row.json(0))
    }

    /// A version that is recorded already stays as it is.
    pub fn record_body(
        &self,
        name: &str,
        version: u64,
        content: Option<(Digest, u64)>,
        stamp: &str,
        detail: &Detail,
        state: &str,
    ) -> Result<()> {
        let (sha256, size) = content.map(|(sha256, size)| (sha256.to_string(), size)).unzip();
        let sql = "INSERT OR IGNORE INTO bodies VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.db.run(sql, args![name, version, sha256, size, stamp, json::write(detail), state, self.now])
    }
}
