//! Uploading a pack. Every file in it is checked against its draft before anything is stored.

use crate::confinement;
use crate::publish::content;
use crate::publish::content::Content;
use crate::publish::upload::{self, NewBody};
use crate::reply::Reply;
use crate::store::bodies::Detail;
use crate::store::drafts::Draft;
use crate::store::{Tx, sources};
use crate::store::{draft_files, packs};
use crate::writer::Writer;
use newsstand_http::headers::Headers;
use newsstand_model::api::Empty;
use newsstand_model::api::drafts::PackedFile;
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::file::{File, Location, Pack};
use newsstand_model::format::keys::{Digest, ObjectKind};
use newsstand_model::format::table::Record;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::{PACK_BYTES, PACK_LIST_BYTES, UNPACKED_BYTES};
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{Seconds, Version};

/// A file of an uploaded pack, once it has been checked.
struct Member {
    path: String,
    sha256: Digest,
    size: u64,
    offset: u32,
    length: u32,
    gzip: bool,
}

impl Member {
    /// Its entry in the pack's list, which has no version or date: a draft that takes it gives it those.
    fn record(self, pack: Pack) -> Record {
        let Self { path, sha256, size, offset, length, gzip } = self;
        let location = Location::Packed { pack, offset, length, gzip };
        let version = Version(0);
        let since = Seconds(0);
        (path, Some(File { sha256, size, version, since, expires: None, headers: None, location }))
    }
}

pub async fn put_pack<P: Platform>(writer: &Writer<P>, draft: &str, upload: P::Blob) -> Result<Reply<Empty>> {
    let (listed, bytes) = split(&upload)?;
    let (id, draft) = confinement::draft(&writer.view(), draft)?;
    let mut files = Vec::<Member>::new();
    let mut offset = 0;
    let mut unpacked = 0;
    // All are looked up before the first await. Packs that arrive together would otherwise take turns, and evict
    // each other's batches of the draft's list for every file.
    let drafted = wanted_files(&writer.view(), (&id, &draft), &listed)?;
    for (PackedFile { path, length, gzip }, drafted) in listed.into_iter().zip(drafted) {
        let refuse = |reason: &str| Problem::invalid(format!("The pack's file {path:.200?} {reason}."));
        let wanted = drafted.ok_or_else(|| refuse("is not in the draft"))?;
        unpacked += wanted.size;
        if files.last().is_some_and(|last| last.path >= path) {
            return Err(refuse("is out of order. List a pack's files in byte order of their paths"));
        } else if !Pack::may_hold(&path, wanted.size, wanted.headers, draft.prefix.as_deref()) {
            return Err(refuse("is too large to pack, has headers of its own, or is a rules file. Upload it singly"));
        } else if unpacked > UNPACKED_BYTES {
            return Err(refuse("is too large to pack with those before it. Put it in another pack"));
        } else if u64::from(offset) + u64::from(length) > bytes.size() {
            return Err(refuse("runs past the end of the pack"));
        }
        let stored = bytes.slice(offset.into(), length.into());
        let own = if gzip { stored.gunzip(wanted.size).await.ok() } else { Some(stored) };
        match own.filter(|own| own.size() == wanted.size) {
            Some(own) if Digest(own.sha256().await?) == wanted.sha256 => {}
            _ => return Err(refuse("does not have the draft's size and SHA-256. If it changed, open a new draft")),
        }
        files.push(Member { path, sha256: wanted.sha256, size: wanted.size, offset, length, gzip });
        offset += length;
    }
    if u64::from(offset) != bytes.size() {
        return Err(Problem::invalid("The pack has bytes after its last file."));
    }

    let sha256 = Digest(bytes.sha256().await?);
    let name = ObjectKind::Pack.name(&sha256.0);
    let headers = Headers::default();
    let detail = Detail::default();
    // The same bytes under other paths are another pack, because each has its own list of files.
    let metadata_digest = Digest::of(json::write(
        &files.iter().map(|file| (&file.path, (file.offset, file.length, file.gzip))).collect::<Vec<_>>(),
    ))
    .short(8);
    let written =
        upload::store_object(writer, NewBody { name, bytes, sha256, headers, metadata_digest, detail }).await?;
    let pack = Pack { digest: sha256.prefix(), written, size: offset };
    let records: Vec<Record> = files.into_iter().map(|file| file.record(pack)).collect();
    writer
        .transact(|tx| packs::record(tx, &pack, &records).and_then(|()| draft_files::hold(tx, &id, &[pack.key()])))?;
    Ok(Reply::ok(Empty {}))
}

/// What each file of a pack must hold: what the draft lists, or for a merge, the live file that is being moved.
fn wanted_files(tx: &Tx, (id, draft): (&str, &Draft), listed: &[PackedFile]) -> Result<Vec<Option<Content>>> {
    let live = if draft.merge { sources::get(tx, &draft.source)?.table } else { Table::default() };
    let wanted = |PackedFile { path, .. }: &PackedFile| match content::draft_file(tx, id, path)? {
        Some(file) => content::content_of(path, &file).map(Some),
        None => Ok(live.get(path, tx)?.map(|File { sha256, size, headers, expires, .. }| Content {
            sha256,
            size,
            headers,
            expires,
        })),
    };
    listed.iter().map(wanted).collect()
}

/// An upload's list of files, and the bytes after it.
fn split<B: Blob>(upload: &B) -> Result<(Vec<PackedFile>, B)> {
    let front = upload.slice(0, upload.size().min(PACK_LIST_BYTES)).to_vec();
    let list = front.split(|byte| *byte == b'\n').next().filter(|list| list.len() < front.len()).ok_or_else(|| {
        Problem::invalid(format!(
            "A pack must begin with a line of at most {PACK_LIST_BYTES} bytes that lists its files."
        ))
    })?;
    let listed: Vec<PackedFile> = json::document(list)?;
    let start = list.len() as u64 + 1;
    if listed.is_empty() || upload.size() - start > PACK_BYTES {
        return Err(Problem::invalid(format!("A pack must hold at least one file, in at most {PACK_BYTES} bytes.")));
    }
    Ok((listed, upload.slice(start, upload.size() - start)))
}
