//! The Writer never overwrites an index that it did not write or adopt. It looks at the one in KV before it writes.

use crate::store::identity::{self, Identity};
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, outbox};
use crate::sync::kv;
use crate::writer::Writer;
use kv_patterns::metadata::Fields;
use kv_patterns::module_cache::Record;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::{FORMAT, keys};
use newsstand_model::limits::{CLOCK_SKEW, KV_TIMEOUT, WINDOW};
use newsstand_model::ports::{Blob, Platform, Stored, Stream, within};
use newsstand_model::units::Revision;
use newsstand_model::usage::PUBLISHING;

/// When the Writer may take over an index that is not its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Takeover {
    /// Only if it has changed nothing since it last adopted one.
    IfSafe,
    /// A person has chosen KV's site over the Writer's.
    Forced,
}

fn contested() -> Problem {
    Code::Conflict.because(
        "KV has an index that this Worker did not write. Stop whatever else publishes to the namespace, and then run \
         `newsstand repair --adopt`. That makes KV's site a new release, and keeps this Worker's history.",
    )
}

/// Fails unless KV's index was this Writer's own a moment ago.
pub async fn confirm_own_index<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if writer.platform.now() >= writer.index_checked.get() + CLOCK_SKEW {
        let is_foreign = read_foreign_index(writer, Takeover::IfSafe).await?.is_some();
        writer.transact(|tx| set_contested(tx, is_foreign))?;
    }
    refuse_foreign_index(&writer.view())
}

/// KV's index, if it is someone else's.
pub async fn read_foreign_index<P: Platform>(writer: &Writer<P>, takeover: Takeover) -> Result<Option<Index>> {
    let began = writer.platform.now();
    let foreign = match kv::read(writer, keys::INDEX).await? {
        Some(stored) => parse_if_foreign(writer, stored, takeover).await?,
        None => None,
    };
    writer.index_checked.set(began);
    Ok(foreign)
}

async fn parse_if_foreign<P: Platform>(
    writer: &Writer<P>,
    stored: Stored<P::Stream>,
    takeover: Takeover,
) -> Result<Option<Index>> {
    let fields = Fields::parse(stored.metadata.as_deref());
    let revision = fields.get("revision").map(Revision);
    let author = fields.get::<String>("writer");
    if revision.map(|revision| is_own_index(&writer.view(), revision, author.as_deref())).transpose()? == Some(true) {
        return Ok(None);
    }
    let bytes = within(&writer.platform, KV_TIMEOUT, stored.value.collect()).await?.to_vec();
    let is_newer_format = || Fields::parse(str::from_utf8(&bytes).ok()).get("min_reader") > Some(FORMAT);
    match Index::parse(&bytes, None) {
        Ok(index) => Ok((!is_own_index(&writer.view(), index.revision, None)?).then_some(index)),
        // A value with no revision, over an index that this Writer has, is damage. Repair writes it again.
        Err(_) if revision.is_none() && outbox::get(&writer.view(), &MutableKey::Index)?.revision > Revision(0) => {
            Ok(None)
        }
        Err(_) if takeover == Takeover::Forced && !is_newer_format() => {
            writer.transact(|tx| abandon_index(tx, revision.unwrap_or_default())).map(|()| None)
        }
        Err(cause) => {
            writer.transact(|tx| identity::unread_names(tx)?.map_or(Ok(()), |_| set_contested(tx, true)))?;
            Err(Code::Unconfigured.because(format!(
                "KV has an `index` that this build cannot read ({cause}). Deploy a newer build, use another \
                     namespace, or run `newsstand repair --adopt` to write over a damaged one."
            )))
        }
    }
}

pub fn refuse_foreign_index(tx: &Tx) -> Result<()> {
    if identity::get(tx)?.is_contested { Err(contested()) } else { Ok(()) }
}

pub fn set_contested(tx: &Tx, is_contested: bool) -> Result<()> {
    if !is_contested && identity::unread_names(tx)?.is_none() {
        identity::save_unread_names(tx, &[])?;
    }
    let identity = identity::get(tx)?;
    if identity.is_contested == is_contested {
        Ok(())
    } else {
        identity::save(tx, &Identity { is_contested, ..identity })
    }
}

fn is_own_index(tx: &Tx, revision: Revision, writer: Option<&str>) -> Result<bool> {
    let identity = identity::get(tx)?;
    let progress = outbox::get(tx, &MutableKey::Index)?;
    // A read may lag, and give an index from before the one that was adopted.
    let may_lag = tx.now < identity.adopted_at + WINDOW || !progress.is_settled(tx.now);
    Ok(match writer == Some(&identity.id) {
        true => revision <= progress.revision,
        false => revision > Revision(0) && (revision == identity.adopted || (revision < identity.adopted && may_lag)),
    })
}

/// Gives up an index that cannot be read, and has this Writer's own written over it.
fn abandon_index(tx: &Tx, revision: Revision) -> Result<()> {
    identity::save(tx, &Identity { adopted: revision, adopted_at: tx.now, ..identity::get(tx)? })?;
    outbox::skip_to_revision(tx, revision)?;
    outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING).map(drop)
}
