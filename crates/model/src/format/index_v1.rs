//! Format 1's list of files, which was a JSON map in `index` and a SQL row for each file. It is read, and never written.

use super::file::{File, HeadersDigest, Location};
use super::index::{Layer, SITE};
use super::keys::Digest;
use super::table::{Record, Segment, Table};
use crate::error::Fault;
use crate::units::{Seconds, Version};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub struct FileV1 {
    version: u64,
    sha256: Digest,
    size: u64,
    since: Seconds,
    headers: Option<HeadersDigest>,
    source: Option<String>,
    expires: Option<Seconds>,
    /// It was no longer in the release, and was served until it expired.
    #[serde(default)]
    pub dropped: bool,
}

impl FileV1 {
    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(SITE)
    }

    pub fn file(&self) -> File {
        let Self { version, sha256, size, since, headers, expires, .. } = *self;
        File {
            sha256,
            size,
            version: Version(version),
            since,
            expires,
            headers,
            location: Location::Legacy { number: version },
        }
    }
}

/// The layers and the dropped assets of a format-1 index. However large they are, they are all inline.
pub(super) fn tables(index: &[u8]) -> Result<(Vec<Layer>, Table), Fault> {
    #[derive(Deserialize)]
    struct Listed {
        #[serde(default)]
        files: BTreeMap<String, FileV1>,
    }
    let mut sources = BTreeMap::<Option<String>, Vec<Record>>::new();
    for (path, file) in crate::json::read::<Listed>(index)?.files {
        sources.entry((!file.dropped).then(|| file.source().into())).or_default().push((path, Some(file.file())));
    }
    let table = |records: Vec<Record>| Table { inline: Segment::encode(&records), ..Table::default() };
    let dropped = sources.remove(&None).map(table).unwrap_or_default();
    let layer = |(source, records): (Option<String>, _)| {
        Some(Layer { source: source?, table: table(records), ..Layer::default() })
    };
    Ok((sources.into_iter().filter_map(layer).collect(), dropped))
}
