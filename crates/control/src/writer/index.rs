//! Renders the index from the Writer's tables.

use super::commit::TABLES_BYTES;
use super::records::MutableKey;
use super::sources::LiveSource;
use super::tx::Tx;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::index::{Fallback, HEADERS_FILE, Index, Layer, REDIRECTS_FILE, Scheduled, VersionedName};
use newsstand_model::format::table::{Segment, Table, diff};
use newsstand_model::json;
use newsstand_model::limits::HOUR;
use newsstand_model::units::{Millis, ReleaseId, Seconds};

/// How long the index goes on listing earlier versions. KV needs a minute, and this is for a bad day.
pub const FALLBACK_LIFE: Millis = HOUR;

/// A list of earlier releases that is this long may have had some taken from its middle, by `Previous::followed_by`.
const FULL_PREVIOUS: usize = 8;

/// The name and number of the bodies of `_redirects` and `_headers`.
type RuleBodies = [Option<(String, u64)>; 2];

impl Tx<'_> {
    pub fn render_index(&self) -> Result<Index> {
        self.index_with(self.scheduled_tables()?)
    }

    /// The index of a preview: the live one, with the draft's table as a scheduled release that is due. Once the draft
    /// has gone, it is the live one.
    pub fn render_preview(&self, link: &str) -> Result<Index> {
        let (mut scheduled, mut preview) = (self.scheduled_tables()?, None);
        if let Some((id, draft)) = self.previewed_draft(link)? {
            scheduled.splice(..0, self.staged(&id)?.map(|staged| staged.at(Seconds(0))));
            preview = Some(draft.name.unwrap_or(id));
        }
        Ok(Index { preview, revision: self.newest_revision()?, ..self.index_with(scheduled)? })
    }

    fn index_with(&self, mut scheduled: Vec<Scheduled>) -> Result<Index> {
        let mut room = TABLES_BYTES / 4;
        let layers = self.sources()?.into_iter().map(|source| self.layer(source, &mut room));
        let mut layers = layers.collect::<Result<Vec<_>>>()?;
        layers.retain(|layer| !layer.table.is_empty() || scheduled.iter().any(|later| later.source == layer.source));

        let (mut later, mut bodies) = (layers.clone(), self.rule_bodies(&layers)?);
        let (redirects, headers) = self.rules(&bodies)?;
        for scheduled in &mut scheduled {
            scheduled.apply(&mut later);
            let before = std::mem::replace(&mut bodies, self.rule_bodies(&later)?);
            scheduled.rules = (bodies != before).then(|| self.rules(&bodies)).transpose()?;
        }
        let names = self.names()?.into_iter().filter(|(_, name)| name.live.is_some());
        let mut lifted = self.lifted_routes()?;
        lifted.retain(|lifted| lifted.is_recent(self.now));
        Ok(Index {
            format: FORMAT,
            min_reader: FORMAT,
            revision: self.progress(&MutableKey::Index)?.revision,
            release: self.release()?,
            settings: self.settings()?.clone(),
            redirects,
            headers,
            purges: self.purge_marks()?,
            versioned: names.map(|(key, name)| (key, VersionedName { cleared: name.cleared })).collect(),
            layers,
            dropped: self.dropped()?,
            scheduled,
            lifted,
            deferred_logouts: self.has_deferred_logouts()?,
            ..Index::default()
        })
    }

    /// A source's layer. Its fallbacks take what `room` is left, the oldest first, since that one has surely arrived.
    fn layer(&self, LiveSource { name, state, table }: LiveSource, room: &mut u64) -> Result<Layer> {
        let mut fallbacks = Vec::new();
        let recent = state.previous.iter().filter(|_| self.now < state.since.millis() + FALLBACK_LIFE);
        let successors: Vec<_> = [state.release].into_iter().chain(state.previous.iter().map(|old| old.id)).collect();
        for (old, successor) in recent.zip(&successors).collect::<Vec<_>>().into_iter().rev() {
            // Some releases may be left out of the list, so the one after it may be earlier than its successor there.
            let replaced_by = if state.previous.len() < FULL_PREVIOUS { *successor } else { old.id.next() };
            let Some(fallback) = self.table(old.id)?.map(|old| self.fallback(old, &table, replaced_by)).transpose()?
            else {
                continue;
            };
            let is_useful = fallback.segments.is_some() || !fallback.inline.is_empty() || !table.segments.is_empty();
            if let Some(left) = room.checked_sub(json::write(&fallback).len() as u64).filter(|_| is_useful) {
                *room = left;
                fallbacks.insert(0, fallback);
            }
        }
        Ok(Layer { source: name, table, modified: state.modified, fallbacks, assets_until: None })
    }

    fn fallback(&self, old: Table, live: &Table, replaced_by: ReleaseId) -> Result<Fallback> {
        if !old.segments.is_empty() || !live.segments.is_empty() {
            let segments = (old.segments != live.segments).then_some(old.segments);
            return Ok(Fallback { segments, inline: old.inline, replaced_by });
        }
        // An inline table cannot be late, and only its bodies can. So only the files that it replaced are needed.
        let mut replaced = Vec::new();
        for difference in diff(&old, live, "", self) {
            let difference = difference?;
            replaced.extend(difference.after.and(difference.before).map(|before| (difference.path, Some(before))));
        }
        let inline = if replaced.is_empty() { Segment::default() } else { Segment::encode(&replaced) };
        Ok(Fallback { segments: None, inline, replaced_by })
    }

    /// The rules that are in force now.
    pub fn live_rules(&self) -> Result<(Redirects, HeaderRules)> {
        let layers: Vec<_> =
            self.sources()?.into_iter().map(|source| Layer { table: source.table, ..Layer::default() }).collect();
        self.rules(&self.rule_bodies(&layers)?)
    }

    fn rule_bodies(&self, layers: &[Layer]) -> Result<RuleBodies> {
        let find = |path| -> Result<_> {
            for layer in layers.iter().filter(|layer| layer.assets_until.is_none()) {
                if let Some(file) = layer.table.get(path, self)?.filter(|file| file.is_served(self.now)) {
                    return Ok(Some(file.body(path)));
                }
            }
            Ok(None)
        };
        Ok([find(REDIRECTS_FILE)?, find(HEADERS_FILE)?])
    }

    fn rules(&self, [redirects, headers]: &RuleBodies) -> Result<(Redirects, HeaderRules)> {
        let detail =
            |body: &Option<(String, u64)>| body.as_ref().map(|(name, number)| self.detail(name, *number)).transpose();
        Ok((detail(redirects)?.unwrap_or_default().redirects, detail(headers)?.unwrap_or_default().headers))
    }
}
