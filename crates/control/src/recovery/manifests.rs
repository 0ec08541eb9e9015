//! Reading the manifests of an index that is being adopted. Only they say which chunks clean-up must keep.

use crate::publish::chunking;
use crate::store::Tx;
use crate::store::bodies::{self, BodyState, Description, Detail};
use crate::sync::kv;
use crate::writer::Writer;
use newsstand_model::error::Result;
use newsstand_model::format::envelope::Envelope;
use newsstand_model::format::file::{File, Location};
use newsstand_model::format::keys::Digest;
use newsstand_model::format::manifest::Manifest;
use newsstand_model::format::table::Table;
use newsstand_model::limits::KV_TIMEOUT;
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::sealed;

/// The chunked files of a table, with their paths. One that has expired may have no manifest any more.
pub fn chunked_files(tx: &Tx, table: &Table) -> Result<Vec<(String, File)>> {
    let mut files = Vec::new();
    for listed in table.files("", tx) {
        let (path, file) = listed?;
        if matches!(file.location, Location::Chunked { .. }) && file.is_served(tx.now) {
            files.push((path, file));
        }
    }
    Ok(files)
}

/// Records a file's manifest and its chunks. The result is false if the manifest is absent or damaged.
pub async fn adopt<P: Platform>(writer: &Writer<P>, path: &str, file: &File) -> Result<bool> {
    let Some(stored) = kv::read(writer, &file.key(path)).await? else { return Ok(false) };
    let reading = async {
        let (metadata, value) = sealed::open(stored).await?;
        Ok((Envelope::parse(&metadata), value.collect().await?.to_vec()))
    };
    let (envelope, bytes) = within(&writer.platform, KV_TIMEOUT, reading).await?;
    let sha256 = Some(Digest::of(&bytes));
    let manifest = Manifest::parse(&bytes, file).ok().filter(|_| envelope.sha256 == sha256);
    let Some(manifest) = manifest else { return Ok(false) };
    writer.transact(|tx| {
        for chunk in &manifest.chunks {
            let description =
                Description { sha256: Some(chunk.sha256), size: Some(chunk.size), ..Description::default() };
            bodies::record_found(tx, &chunk.name(), chunk.written, &description, &chunk.key())?;
        }
        let description = Description {
            sha256,
            size: Some(bytes.len() as u64),
            metadata_digest: chunking::manifest_metadata_digest(&file.sha256, file.headers),
            detail: Detail::of_manifest(&manifest),
        };
        let (name, number) = file.body(path);
        bodies::record_found(tx, &name, number, &description, &file.key(path)).map(|()| true)
    })
}

/// Records that a file's manifest cannot be read, so that repair lists the file and the next publish uploads it.
pub fn record_lost(tx: &Tx, path: &str, file: &File) -> Result<()> {
    let (name, number) = file.body(path);
    bodies::forget(tx, &name, number)?;
    bodies::record(tx, &name, number, &Description::default(), BodyState::Lost)
}
