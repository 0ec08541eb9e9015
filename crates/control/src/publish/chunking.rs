//! Uploading a file in chunks. Each chunk is checked and stored on its own, so an upload that stops loses only those
//! that were on their way. The manifest is stored last, once the chunks have been found to have the file's hash.

use crate::confinement;
use crate::publish::content;
use crate::publish::upload::{self, NewBody};
use crate::store::bodies::{self, Detail};
use crate::store::{Tx, draft_files};
use crate::sync::kv;
use crate::writer::Writer;
use futures::{StreamExt, stream};
use kv_patterns::index_key::next_revision;
use newsstand_http::headers::Headers;
use newsstand_model::api::Empty;
use newsstand_model::api::drafts::{ChunkList, DraftFile};
use newsstand_model::error::{Code, Fault, Problem, Result};
use newsstand_model::format::file::HeadersDigest;
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::manifest::{Chunk, Manifest};
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::stored_headers;
use newsstand_model::json;
use newsstand_model::limits::{CHUNKED_FILE_BYTES, FILE_BYTES, FILE_CHUNKS, MINUTE};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::transit::{Room, no_room};
use std::collections::BTreeMap;

/// One chunk of a draft's file.
pub struct ListedChunk {
    pub sha256: Digest,
    pub size: u64,
    /// `None` until it has been uploaded.
    pub stored: Option<Chunk>,
}

/// Refuses a file that is too large for the way in which it is to be uploaded, or whose chunks do not add up to it.
pub fn check_file(path: &str, file: &DraftFile, prefix: Option<&str>) -> Result<()> {
    if file.size > CHUNKED_FILE_BYTES {
        return Err(Code::TooLarge.because(format!("{path:?} is over the limit of 1 GiB. Leave it out.")));
    }
    let Some(ChunkList { size, sha256 }) = &file.chunks else {
        let too_large = || Code::TooLarge.because(format!("{path:?} is over KV's limit of 25 MiB. List its chunks."));
        return (file.size <= FILE_BYTES).then_some(()).ok_or_else(too_large);
    };
    if RulesFile::at(path, prefix).is_some() {
        return Err(Problem::invalid(format!("{path:?} holds rules, so it cannot be uploaded in chunks.")));
    }
    if !(1..=FILE_BYTES).contains(size) || !(1..=FILE_CHUNKS).contains(&sha256.len()) {
        return Err(Problem::invalid(format!(
            "{path:?} must have 1 to {FILE_CHUNKS} chunks, each of 1 byte to 25 MiB."
        )));
    }
    let expected = file.size.div_ceil(*size);
    if sha256.len() as u64 != expected {
        return Err(Problem::invalid(format!(
            "{path:?} has {} bytes, which make {expected} chunks of {size}, and it lists {}.",
            file.size,
            sha256.len()
        )));
    }
    Ok(())
}

/// The chunks that a draft lists for a file, in order.
pub fn listed_chunks(tx: &Tx, file: &DraftFile) -> Result<Vec<ListedChunk>> {
    let names: Vec<_> = file.chunks().map(|(sha256, _)| ObjectKind::Chunk.name(&sha256.0)).collect();
    let stored = bodies::stored_under(tx, &names)?.into_iter();
    let newest: BTreeMap<_, _> = stored.filter_map(|(_, written, sha256, _)| Some((sha256?, written))).collect();
    let listed = |(sha256, size): (Digest, u64)| {
        let stored = newest.get(&sha256.to_string()).map(|&written| Chunk { sha256, size, written });
        ListedChunk { sha256, size, stored }
    };
    Ok(file.chunks().map(listed).collect())
}

/// A manifest's row has the hash of its own JSON, so its metadata digest says which file it stands for.
pub fn manifest_metadata_digest(sha256: &Digest, headers: Option<HeadersDigest>) -> String {
    sha256.to_string() + &upload::legacy_metadata_digest(headers)
}

/// The number of the newest stored manifest of a file with this hash and these headers.
pub fn find_manifest(tx: &Tx, sha256: &Digest, headers: Option<HeadersDigest>) -> Result<Option<u64>> {
    let wanted = manifest_metadata_digest(sha256, headers);
    let stored = bodies::stored_under(tx, &[ObjectKind::Manifest.name(&sha256.0)])?;
    Ok(stored.into_iter().rfind(|(.., metadata_digest)| *metadata_digest == wanted).map(|(_, number, ..)| number))
}

/// The id of a draft, and a file that it lists with chunks.
fn chunked_file(tx: &Tx, draft: &str, path: &str) -> Result<(String, DraftFile)> {
    let (id, _) = confinement::draft(tx, draft)?;
    let file = content::draft_file(tx, &id, path)?.filter(|file| file.chunks.is_some());
    let absent = || Code::NotFound.because(format!("The draft lists no file {path:.200?} with chunks."));
    Ok((id, file.ok_or_else(absent)?))
}

pub async fn put_chunk<P: Platform>(
    writer: &Writer<P>,
    draft: &str,
    path: &str,
    number: usize,
    bytes: P::Blob,
) -> Result<Empty> {
    let (id, file) = chunked_file(&writer.view(), draft, path)?;
    let absent = || Code::NotFound.because(format!("{path:?} has no chunk {number}. The first is 0."));
    let (wanted, size) = file.chunks().nth(number).ok_or_else(absent)?;
    let sha256 = Digest(bytes.sha256().await?);
    if sha256 != wanted || bytes.size() != size {
        return Err(Problem::invalid(format!(
            "Chunk {number} of {path:?} does not have the draft's size and SHA-256. If the file changed, open a new draft."
        )));
    }
    let name = ObjectKind::Chunk.name(&sha256.0);
    let new = NewBody {
        name: name.clone(),
        bytes,
        sha256,
        headers: Headers::default(),
        metadata_digest: String::new(),
        detail: Detail::default(),
    };
    let key = keys::body(&name, upload::store_object(writer, new).await?);
    writer.transact(|tx| draft_files::hold(tx, &id, &[key]))?;
    Ok(Empty {})
}

/// Stores the manifest of a file whose chunks have all been uploaded, unless it has one.
pub async fn assemble<P: Platform>(writer: &Writer<P>, draft: &str, path: &str) -> Result<Empty> {
    let (id, file) = chunked_file(&writer.view(), draft, path)?;
    let (headers, digest) = stored_headers::of_file(path, &content::given_headers(&file))?.unzip();
    let name = ObjectKind::Manifest.name(&file.sha256.0);
    let _claim = writer.claim_alone(&name).await;
    let stored = find_manifest(&writer.view(), &file.sha256, digest)?;
    let number = match stored {
        Some(number) => number,
        None => {
            let chunks = writer.transact(|tx| hold_chunks(tx, &id, path, &file))?;
            let manifest = Manifest { sha256: file.sha256, size: file.size, chunks };
            verify(writer, path, &manifest).await?;
            let text = json::write(&manifest);
            let new = NewBody {
                name: name.clone(),
                bytes: Blob::copy_of(text.as_bytes()),
                sha256: Digest::of(&text),
                headers: headers.unwrap_or_default(),
                metadata_digest: manifest_metadata_digest(&file.sha256, digest),
                detail: Detail::of_manifest(&manifest),
            };
            upload::store(writer, new, &|tx| next_number(tx, &name, &manifest)).await?
        }
    };
    writer.transact(|tx| draft_files::hold(tx, &id, &[keys::body(&name, number)]))?;
    Ok(Empty {})
}

/// A file's chunks, which the draft holds from now on. It is an error if any has not been uploaded.
fn hold_chunks(tx: &Tx, id: &str, path: &str, file: &DraftFile) -> Result<Vec<Chunk>> {
    let stored = |(number, listed): (usize, ListedChunk)| {
        listed.stored.ok_or_else(|| Code::Conflict.because(format!("Upload chunk {number} of {path:?} first.")))
    };
    let chunks = listed_chunks(tx, file)?.into_iter().enumerate().map(stored).collect::<Result<Vec<_>>>()?;
    draft_files::hold(tx, id, &chunks.iter().map(Chunk::key).collect::<Vec<_>>())?;
    Ok(chunks)
}

/// The number for a new manifest. Its chunks may have been given up, or found lost, while they were being read.
fn next_number(tx: &Tx, name: &str, manifest: &Manifest) -> Result<u64> {
    for chunk in &manifest.chunks {
        if !bodies::exists(tx, &chunk.name(), chunk.written)? {
            return Err(Code::Conflict.because("A chunk of the file is no longer stored. Open a new draft."));
        }
    }
    Ok(next_revision(bodies::highest_number(tx, name)?, tx.now))
}

/// Reads the chunks back, one at a time, and checks that together they have the file's hash. Later drafts will take the
/// manifest for any file with that hash, so an editor's word for it would let one editor choose another's bytes.
async fn verify<P: Platform>(writer: &Writer<P>, path: &str, manifest: &Manifest) -> Result<()> {
    let largest = manifest.chunks.iter().map(|chunk| chunk.size).max().unwrap_or(0);
    let room = Room { bytes: largest, hold_for: upload::UPLOAD_TIMEOUT };
    let _reservation =
        writer.transit.wait_for_room(&writer.platform, room, upload::ROOM_TIMEOUT).await.ok_or_else(no_room)?;
    let chunks = stream::iter(&manifest.chunks).then(|chunk| read_back(writer, chunk));
    let found = P::Blob::sha256_of_all(chunks).await.map_err(|Fault(cause)| {
        Code::Unavailable.because(format!(
            "The chunks of {path:?} could not be read back: {cause}. Try again in a minute. If this lasts, run \
             `newsstand repair --verify --apply`, and publish again."
        ))
    })?;
    if Digest(found) != manifest.sha256 {
        return Err(Problem::invalid(format!(
            "The chunks of {path:?} do not make up a file with the draft's SHA-256. If the file changed, open a new draft."
        )));
    }
    Ok(())
}

async fn read_back<P: Platform>(writer: &Writer<P>, chunk: &Chunk) -> Result<P::Blob, Fault> {
    let key = chunk.key();
    let stored = kv::read(writer, &key).await.map_err(|problem| Fault(problem.detail))?;
    let stored = stored.ok_or_else(|| Fault(format!("KV does not have {key}")))?;
    let bytes = within(&writer.platform, MINUTE, stored.value.collect()).await?;
    (bytes.size() == chunk.size).then_some(bytes).ok_or_else(|| Fault(format!("{key} has another size")))
}
