//! Headers from metadata: a value's response headers are stored as its KV metadata.
//!
//! One read then gives both, and one version's bytes can never be sent with another version's headers. KV allows 1,024
//! bytes of metadata. Longer metadata is stored in front of the value, and the metadata gives its length as `front`.
//!
//! ```
//! use kv_patterns::{metadata, testing::Simulation};
//!
//! Simulation::run(async |simulation| {
//!     let runtime = simulation.location(0);
//!     metadata::put(&runtime, "prices", b"tea,3", &[("content-type", "text/csv")]).await?;
//!     let prices = metadata::get(&runtime, "prices", 60).await?.unwrap();
//!     assert_eq!(prices.headers, [("content-type".into(), "text/csv".into())]);
//!     Ok::<_, kv_patterns::Error>(())
//! })
//! .unwrap();
//! ```

use crate::{Error, KV_TIMEOUT, KvWrite, Result, Runtime, Stored, timeout};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

const METADATA_BYTES: usize = 1024;
const FRONT_BYTES: u64 = 256 << 10;

/// A value with its headers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Content {
    /// Names and values, in the order in which they were stored.
    pub headers: Vec<(String, String)>,
    /// The value.
    pub body: Vec<u8>,
}

/// The fields of a key's metadata. Other tools write metadata too, so each field is read on its own: one of the wrong
/// type counts as absent, and does not hide the others.
#[derive(Default)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Anything but a JSON object has no fields.
    pub fn parse(metadata: Option<&'a str>) -> Self {
        Self(metadata.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
    }

    /// The fields of what [`open`] gives.
    pub fn parse_bytes(metadata: &'a [u8]) -> Self {
        Self::parse(str::from_utf8(metadata).ok())
    }

    /// A field, if it is there and has this type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.0.get(name)?.get().as_bytes()).ok()
    }

    /// The pairs in `headers`. A `contentType` field, which is easier to write by hand, supplies a missing
    /// `content-type`.
    pub fn headers(&self) -> Vec<(String, String)> {
        let mut headers: Vec<(String, String)> = self.get("headers").unwrap_or_default();
        if !headers.iter().any(|(name, _)| name == "content-type") {
            headers.extend(self.get("contentType").map(|value| ("content-type".into(), value)));
        }
        headers
    }

    /// The length that the value had when it was written.
    pub fn size(&self) -> Option<u64> {
        self.get("size")
    }

    /// How many bytes at the front of the value are the real metadata. Zero if it all fitted.
    pub fn front(&self) -> Result<u64> {
        let front = self.get("front").unwrap_or(0);
        if front > FRONT_BYTES { Err(Error::new("a value's headers are too long")) } else { Ok(front) }
    }
}

/// Splits metadata of any length into what KV is given as metadata, and what must be put in front of the value.
pub fn fit(metadata: String) -> (String, Vec<u8>) {
    match metadata.len() {
        ..=METADATA_BYTES => (metadata, Vec::new()),
        length => (format!("{{\"front\":{length}}}"), metadata.into()),
    }
}

/// The metadata and the value to put, for a body of any type. `prepend` is called if KV has no room for the metadata.
pub fn seal<B>(metadata: String, body: B, prepend: impl FnOnce(&[u8], B) -> B) -> (String, B) {
    match fit(metadata) {
        (metadata, front) if front.is_empty() => (metadata, body),
        (metadata, front) => (metadata, prepend(&front, body)),
    }
}

/// Undoes [`seal`], and gives the whole metadata and the body. If the metadata is in front of the value, `split` is
/// asked for that many bytes and the rest.
pub async fn open<B>(
    stored: Stored<B>,
    split: impl AsyncFnOnce(B, u64) -> Result<(Vec<u8>, B)>,
) -> Result<(Vec<u8>, B)> {
    match Fields::parse(stored.metadata.as_deref()).front()? {
        0 => Ok((stored.metadata.unwrap_or_default().into(), stored.value)),
        front => split(stored.value, front).await,
    }
}

/// Writes a value with its headers, whose names should be in lower case.
pub async fn put(kv: &impl KvWrite, key: &str, body: &[u8], headers: &[(&str, &str)]) -> Result<()> {
    let metadata = format!("{{\"headers\":{},\"size\":{}}}", serde_json::to_string(headers)?, body.len());
    if metadata.len() as u64 > FRONT_BYTES {
        return Err(Error::new(format!("the headers are over {FRONT_BYTES} bytes")));
    }
    let (metadata, value) = seal(metadata, Cow::Borrowed(body), |front, body| [front, &body].concat().into());
    kv.put(key, &value, &metadata).await
}

/// Reads a value with its headers. A value that is not as long as it was written is an error.
pub async fn get(runtime: &impl Runtime, key: &str, cache_ttl_s: u32) -> Result<Option<Content>> {
    let damaged = || Error::new("the value is not as long as it was written");
    let split = async |bytes: Vec<u8>, length: u64| {
        let (front, body) = bytes.split_at_checked(length as usize).ok_or_else(damaged)?;
        Ok((front.to_vec(), body.to_vec()))
    };
    let reading = async {
        let Some(Stored { metadata, value }) = runtime.get(key, cache_ttl_s).await? else { return Ok(None) };
        let (metadata, body) = open(Stored { metadata, value: runtime.bytes(value).await? }, split).await?;
        let fields = Fields::parse_bytes(&metadata);
        if fields.size().is_some_and(|size| size != body.len() as u64) {
            return Err(damaged());
        }
        Ok(Some(Content { headers: fields.headers(), body }))
    };
    timeout(runtime, KV_TIMEOUT, reading).await?
}
