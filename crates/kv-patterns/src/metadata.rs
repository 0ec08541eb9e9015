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

/// Writes a value with its headers, whose names should be in lower case.
pub async fn put(kv: &impl KvWrite, key: &str, body: &[u8], headers: &[(&str, &str)]) -> Result<()> {
    let (metadata, front) = fit(format!("{{\"headers\":{},\"size\":{}}}", serde_json::to_string(headers)?, body.len()));
    if front.len() as u64 > FRONT_BYTES {
        return Err(Error::new(format!("the headers are over {FRONT_BYTES} bytes")));
    }
    kv.put(key, &[&front, body].concat(), &metadata).await
}

/// Reads a value with its headers. A value that is not as long as it was written is an error.
pub async fn get(runtime: &impl Runtime, key: &str, cache_ttl_s: u32) -> Result<Option<Content>> {
    let reading = async {
        let Some(Stored { metadata, value }) = runtime.get(key, cache_ttl_s).await? else { return Ok(None) };
        let (bytes, outer) = (runtime.bytes(value).await?, Fields::parse(metadata.as_deref()));
        let damaged = || Error::new("the value is not as long as it was written");
        let (front, body) = bytes.split_at_checked(outer.front()? as usize).ok_or_else(damaged)?;
        let fields = if front.is_empty() { outer } else { Fields::parse(str::from_utf8(front).ok()) };
        if fields.get("size").is_some_and(|size: usize| size != body.len()) {
            return Err(damaged());
        }
        Ok(Some(Content { headers: fields.headers(), body: body.into() }))
    };
    timeout(runtime, KV_TIMEOUT, reading).await?
}
