//! `index`: the one key that leads to every file, so that nothing calls `list()`. KV orders nothing across keys, so
//! everything that must agree is in here: the tables, the settings, the rules and the purges.

use super::file::File;
use super::guard::Guard;
use super::rules::{SourceRules, is_under};
use super::table::{Segment, SegmentRef, Table};
use super::takedown::Takedown;
use super::token::Token;
use super::{check_reader, index_v1, index_v2, is_default, purge::Mark, settings::Settings};
use crate::json;
use crate::limits::DROPPED_ASSET_LIFE;
use crate::units::{Millis, ReleaseId, Revision, Seconds};
use kv_patterns::module_cache::Record;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::media;
use newsstand_http::redirects::Redirects;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

/// The source of a draft that names none.
pub const SITE: &str = "site";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    #[serde(default)]
    pub min_reader: u32,
    pub revision: Revision,
    #[serde(default)]
    pub release: ReleaseId,
    #[serde(default, serialize_with = "without_unset_fields")]
    pub settings: Settings,
    #[serde(default)]
    pub redirects: Redirects,
    #[serde(default)]
    pub headers: HeaderRules,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_rules: Vec<SourceRules>,
    /// Oldest first.
    #[serde(default)]
    pub purges: Vec<Mark>,
    #[serde(default)]
    pub versioned: BTreeMap<String, VersionedName>,
    /// A path is served from the first layer that has it.
    #[serde(default)]
    pub layers: Vec<Layer>,
    /// Assets that releases have removed. Each is served until it expires, for the pages that are still open.
    #[serde(default, skip_serializing_if = "Table::is_empty")]
    pub dropped: Table,
    /// Soonest first. See [`Index::at`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scheduled: Vec<Scheduled>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takedowns: Vec<Takedown>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<Token>,
    /// The audit log's newest page, for a Writer that adopts this index. It is JSON text, so that no isolate parses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<String>,
    /// Some logouts are not in KV, because the sessions' budget is spent. Sessions must be checked with the Writer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred_logouts: bool,
    /// The name of the draft that this index shows. Such an index comes from the Writer, and is never in KV.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preview: Option<String>,
    /// How many scheduled releases have been applied to the index that was read.
    #[serde(skip)]
    pub edition: u32,
    /// This index with its first scheduled release applied.
    #[serde(skip)]
    pub next: OnceCell<Rc<Self>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct VersionedName {
    /// A version that was published under other private routes than this index has, and may be served anyway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<String>,
}

/// A source's table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layer {
    pub source: String,
    pub table: Table,
    /// The earliest `Last-Modified` of any file, so that a rollback does not move that date backwards.
    #[serde(default, skip_serializing_if = "is_default")]
    pub modified: Seconds,
    /// Earlier tables, newest first, to serve from where a segment or a body has not arrived.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Fallback>,
    /// The keys that the table's shared assets need. An isolate reads them ahead when a browser asks for a page.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_ahead: Vec<String>,
    /// A scheduled release has replaced this table, and only its assets are served, until this time.
    #[serde(skip)]
    pub assets_until: Option<Seconds>,
    /// A scheduled release has brought this table. An asset of it that had expired by this time counts as dropped.
    #[serde(skip)]
    pub drops_assets_at: Option<Seconds>,
}

impl Layer {
    /// Whether a file of this table, once it has expired, still hides the one that it replaced.
    pub fn hides_earlier(&self, path: &str, expired: &File) -> bool {
        self.drops_assets_at.is_some_and(|at| expired.expires > Some(at) || !media::is_asset(path))
    }
}

/// An earlier table. If both it and the live one are all inline, it lists only the files that have been replaced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fallback {
    /// `None` if they are the layer's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub segments: Option<Vec<SegmentRef>>,
    pub inline: Segment,
    /// The protection that its files were under, as far as the settings may now fall short of it.
    #[serde(default, skip_serializing_if = "Guard::is_empty")]
    pub guard: Guard,
    /// Only format 2 has this: the release that replaced it.
    #[serde(default, skip_serializing)]
    pub replaced_by: ReleaseId,
}

/// A table that goes live by each isolate's own clock. One with no source only ends a rules file that expires.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scheduled {
    pub at: Seconds,
    pub source: String,
    pub table: Table,
    /// Whether the table is laid over the source's files, instead of replacing them.
    pub merge: bool,
    /// The site's rules from then on, if they change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<(Redirects, HeaderRules)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_rules: Option<Vec<SourceRules>>,
    /// Whether the assets that it removes go at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withdraws_assets: bool,
    /// These are for a Writer that adopts the schedule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_newer: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub actor: Option<String>,
}

impl Index {
    /// The index as it stands at `now`, with every scheduled release that is due applied.
    pub fn at(mut self: Rc<Self>, now: Millis) -> Rc<Self> {
        while self.scheduled.first().is_some_and(|scheduled| scheduled.at.has_come(now)) {
            self = self.next.get_or_init(|| Rc::new(self.with_first_scheduled())).clone();
        }
        self
    }

    pub fn with_first_scheduled(&self) -> Self {
        let mut next = Self { edition: self.edition + 1, ..self.clone() };
        if let Some(scheduled) = next.scheduled.drain(..1).next() {
            scheduled.apply(&mut next.layers);
            if let Some(rules) = scheduled.rules {
                (next.redirects, next.headers) = rules;
            }
            if let Some(rules) = scheduled.source_rules {
                next.source_rules = rules;
            }
        }
        next
    }

    /// The rules of the sources that have the longest prefix that this path is under.
    pub fn source_rules_at<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a SourceRules> {
        let is_nested = move |rules: &SourceRules| {
            let live = self.layers.iter().filter(|layer| layer.assets_until.is_none());
            let mut prefixes = live.filter_map(|layer| layer.table.prefix.as_deref());
            prefixes.any(|prefix| prefix.len() > rules.prefix.len() && is_under(path, prefix))
        };
        self.source_rules.iter().filter(move |rules| is_under(path, &rules.prefix) && !is_nested(rules))
    }

    pub fn has_files(&self) -> bool {
        self.layers.iter().any(|layer| !layer.table.is_empty())
    }
}

impl Scheduled {
    pub fn apply(&self, layers: &mut Vec<Layer>) {
        let is_own = |layer: &Layer| layer.source == self.source && layer.assets_until.is_none();
        // The table was live until now, so its files need no guard.
        let fallback = |Layer { table, .. }: &Layer| Fallback {
            segments: Some(table.segments.clone()),
            inline: table.inline.clone(),
            ..Fallback::default()
        };
        let fallbacks = layers.iter().filter(|layer| is_own(layer)).map(fallback).collect();
        let assets_life = if self.withdraws_assets { 0 } else { DROPPED_ASSET_LIFE };
        for layer in layers.iter_mut().filter(|layer| is_own(layer) && !self.merge) {
            layer.assets_until = Some(Seconds::of(self.at.millis() + assets_life));
        }
        let source = self.source.clone();
        let table = self.table.clone();
        let drops_assets_at = Some(match self.at {
            _ if self.withdraws_assets => Seconds(0),
            // A preview shows what a commit would do now, so whatever has expired did so before its release.
            Seconds(0) => Seconds(u64::MAX),
            at => at,
        });
        layers.insert(0, Layer { source, table, modified: self.at, fallbacks, drops_assets_at, ..Layer::default() });
    }
}

/// A route sets few of its fields, and each new isolate would have to parse a null for all the others.
fn without_unset_fields<S: Serializer>(settings: &Settings, out: S) -> Result<S::Ok, S::Error> {
    let mut settings = serde_json::to_value(settings).map_err(serde::ser::Error::custom)?;
    let routes = settings.get_mut("routes").and_then(Value::as_array_mut).into_iter().flatten();
    for route in routes.filter_map(Value::as_object_mut) {
        route.retain(|_, value| !value.is_null());
    }
    settings.serialize(out)
}

/// Whether a time is ahead by less than a century. A ttl, or a time in milliseconds, is not.
pub fn is_expiry(expires: Seconds, now: Millis) -> bool {
    (1..100 * 365 * 86_400).contains(&expires.0.saturating_sub(now / 1000))
}

impl Record for Index {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], _: Option<&str>) -> kv_patterns::Result<Self> {
        let mut index: Self = json::read(value)?;
        check_reader(index.min_reader)?;
        match index.format {
            1 => (index.layers, index.dropped) = index_v1::tables(value)?,
            2 => index_v2::apply_lifted(&mut index, value)?,
            _ => {}
        }
        Ok(index)
    }
}
