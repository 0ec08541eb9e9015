//! Adoption. The Writer never overwrites an index that it did not write or adopt.
//!
//! Before an editor's call, and again before it writes the index, it looks at the one in KV. If that is someone else's
//! and the Writer has changed nothing since it last adopted, it takes the index over. So losing the object, or moving a
//! namespace to a new Worker, loses the history and nothing that is live. If both have made changes, a person chooses.

use crate::publish::{config, content, versioned};
use crate::recovery::{manifests, takeover};
use crate::store::bodies::BodyState;
use crate::store::identity::{self};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, outbox, segments};
use crate::sync::kv;
use crate::sync::ownership::{self, Takeover};
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::{Digest, ObjectKind};
use newsstand_model::format::table::Segment;
use newsstand_model::limits::KV_TIMEOUT;
use newsstand_model::ports::{Blob, Platform, Stream, within};

/// One invocation may make 1,000 KV operations.
const MOST_SEGMENTS: usize = 600;
const MOST_MANIFESTS: usize = 100;

/// Adopts what is in KV, if this Writer has never looked.
pub async fn adopt_once<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if identity::unread_names(&writer.view())?.is_none() {
        look_at_index(writer, Takeover::IfSafe).await?;
        config::import(writer).await?;
    }
    let unread = identity::unread_names(&writer.view())?.unwrap_or_default();
    if !unread.is_empty() {
        join_all(unread.iter().map(|name| versioned::import_pointer(writer, name)))
            .await
            .into_iter()
            .try_for_each(|read| read.map(drop))?;
        identity::save_unread_names(&writer.view(), &[])?;
    }
    Ok(())
}

/// Looks at KV's index before an editor's call. If it cannot be read the call goes on, since the flusher looks again.
pub async fn check_index<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if identity::unread_names(&writer.view())?.is_some()
        && let Err(problem) = look_at_index(writer, Takeover::IfSafe).await
    {
        writer.platform.log(&format!("could not check the index: {}", problem.detail));
    }
    adopt_once(writer).await
}

/// Reads KV's index, and adopts it if it is someone else's and `takeover` allows that. Says whether it did.
pub async fn look_at_index<P: Platform>(writer: &Writer<P>, takeover: Takeover) -> Result<bool> {
    let foreign = ownership::read_foreign_index(writer, takeover).await?;
    let forced = takeover == Takeover::Forced;
    let may_adopt = |tx: &Tx| {
        Ok::<_, Problem>(forced || outbox::get(tx, &MutableKey::Index)?.revision == identity::get(tx)?.adopted)
    };
    let is_foreign = foreign.is_some();
    let Some(index) = foreign.filter(|_| may_adopt(&writer.view()).unwrap_or(false)) else {
        return writer.transact(|tx| ownership::set_contested(tx, is_foreign)).map(|()| false);
    };
    let _claim = writer.claim_alone("adoption").await;
    // Until the adoption is complete, no change may be built on what this Writer had before.
    writer.transact(|tx| ownership::set_contested(tx, identity::get(tx)?.adopted != index.revision || forced))?;
    let index = fetch_segments(writer, index, takeover).await?;
    fetch_manifests(writer, &index, takeover).await?;
    writer.transact(|tx| match identity::get(tx)?.is_contested && may_adopt(tx)? {
        true => takeover::take_over(tx, &index, takeover).map(|()| true),
        false => Ok(false),
    })
}

/// Copies an index's segments to the database. Those copied stay, so a call that is repeated gets further. In a
/// forced takeover, a segment that KV does not have is left out of its table.
async fn fetch_segments<P: Platform>(writer: &Writer<P>, mut index: Index, takeover: Takeover) -> Result<Index> {
    let layers = index.layers.iter_mut().map(|layer| &mut layer.table);
    let tables = layers.chain(index.scheduled.iter_mut().map(|scheduled| &mut scheduled.table));
    let mut reads = 0;
    for table in tables.chain([&mut index.dropped]) {
        for listed in std::mem::take(&mut table.segments) {
            if !segments::exists(&writer.view(), &listed.key)? {
                reads += 1;
                match read_segment(writer, &listed.key).await? {
                    Some(segment) => {
                        writer.transact(|tx| segments::keep(tx, &listed.key, &segment, BodyState::Stored))?
                    }
                    None if takeover == Takeover::Forced => continue,
                    None => reads = usize::MAX,
                }
            }
            if reads > MOST_SEGMENTS {
                return Err(unfinished("segment"));
            }
            table.segments.push(listed);
        }
    }
    Ok(index)
}

/// Records the manifests of an index's files in the same way. In a forced takeover, one that KV does not have is lost.
async fn fetch_manifests<P: Platform>(writer: &Writer<P>, index: &Index, takeover: Takeover) -> Result<()> {
    let layers = index.layers.iter().map(|layer| &layer.table);
    let tables = layers.chain(index.scheduled.iter().map(|scheduled| &scheduled.table));
    let mut adopted = 0;
    for table in tables.chain([&index.dropped]) {
        let files = manifests::chunked_files(&writer.view(), table)?;
        for (path, file) in files {
            if content::is_usable(&writer.view(), &path, &file)? {
                continue;
            }
            match manifests::adopt(writer, &path, &file).await? {
                true if adopted < MOST_MANIFESTS => adopted += 1,
                false if takeover == Takeover::Forced => {
                    writer.transact(|tx| manifests::record_lost(tx, &path, &file))?
                }
                _ => return Err(unfinished("manifest")),
            }
        }
    }
    Ok(())
}

fn unfinished(kind_of_key: &str) -> Problem {
    Code::Unavailable.because(format!(
        "The site in KV is still being adopted. Try again. If a {kind_of_key} of it is lost for good, run \
         `newsstand repair --adopt`."
    ))
}

/// `None` if it is absent or damaged.
async fn read_segment<P: Platform>(writer: &Writer<P>, key: &str) -> Result<Option<Segment>> {
    let Some(stored) = kv::read(writer, key).await? else { return Ok(None) };
    let bytes = within(&writer.platform, KV_TIMEOUT, stored.value.collect()).await?;
    let is_whole = ObjectKind::Segment.names(key, &Digest(bytes.sha256().await?));
    Ok(is_whole.then(|| Segment::parse(bytes.to_vec()).ok()).flatten())
}
