//! Which `_redirects` and `_headers` are in force, now and after each schedule and expiry.

use crate::store::Tx;
use crate::store::bodies::{self, Detail};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::Result;
use newsstand_model::format::file::File;
use newsstand_model::format::index::{Layer, Scheduled};
use newsstand_model::format::rules::{RulesFile, SourceRules};
use newsstand_model::units::{Millis, Seconds};

/// The `_redirects` and `_headers` of one folder.
#[derive(PartialEq)]
struct Pair {
    prefix: String,
    files: [Option<File>; 2],
}

/// The rules files that some layers have at one time.
pub struct InForce {
    site: Pair,
    /// Each with its source's name.
    sources: Vec<(String, Pair)>,
}

impl Pair {
    fn find(tx: &Tx, layers: &[&Layer], prefix: &str, time: Millis) -> Result<Self> {
        let find = |kind: RulesFile| -> Result<_> {
            let path = kind.path(prefix);
            let mut hidden_source = None;
            for layer in layers {
                match layer.table.get(&path, tx)?.filter(|_| hidden_source != Some(&layer.source)) {
                    Some(file) if file.is_served(time) => return Ok(Some(file)),
                    Some(expired) if layer.hides_earlier(&path, &expired) => hidden_source = Some(&layer.source),
                    _ => {}
                }
            }
            Ok(None)
        };
        Ok(Self { prefix: prefix.into(), files: [find(RulesFile::Redirects)?, find(RulesFile::Headers)?] })
    }

    fn compiled(&self, tx: &Tx) -> Result<(Redirects, HeaderRules)> {
        let detail = |kind: RulesFile, file: &Option<File>| match file.map(|file| file.body(&kind.path(&self.prefix))) {
            Some((name, number)) => bodies::detail(tx, &name, number),
            None => Ok(Detail::default()),
        };
        let [redirects, headers] = &self.files;
        Ok((detail(RulesFile::Redirects, redirects)?.redirects, detail(RulesFile::Headers, headers)?.headers))
    }
}

impl InForce {
    pub fn at(tx: &Tx, layers: &[Layer], time: Millis) -> Result<Self> {
        let layers: Vec<_> = layers.iter().filter(|layer| layer.assets_until.is_none()).collect();
        let mut sources = Vec::new();
        for newest in &layers {
            let Some(prefix) = &newest.table.prefix else { continue };
            let own: Vec<_> = layers.iter().copied().filter(|layer| layer.source == newest.source).collect();
            let pair = Pair::find(tx, &own, prefix, time)?;
            if pair.files != [None, None] && sources.iter().all(|(source, _)| *source != newest.source) {
                sources.push((newest.source.clone(), pair));
            }
        }
        Ok(Self { site: Pair::find(tx, &layers, "", time)?, sources })
    }

    pub fn site_rules(&self, tx: &Tx) -> Result<(Redirects, HeaderRules)> {
        self.site.compiled(tx)
    }

    pub fn source_rules(&self, tx: &Tx) -> Result<Vec<SourceRules>> {
        let compile = |(source, pair): &(String, Pair)| {
            let (redirects, headers) = pair.compiled(tx)?;
            Ok(SourceRules { source: source.clone(), prefix: pair.prefix.clone(), redirects, headers })
        };
        self.sources.iter().map(compile).collect()
    }

    fn next_expiry(&self) -> Option<Seconds> {
        let pairs = self.sources.iter().map(|(_, pair)| pair).chain([&self.site]);
        pairs.flat_map(|pair| pair.files).filter_map(|file| file?.expires).min()
    }

    /// Gives each scheduled table the rules that it brings, and adds an entry wherever a rules file expires.
    pub fn timeline(mut self, tx: &Tx, mut layers: Vec<Layer>, scheduled: Vec<Scheduled>) -> Result<Vec<Scheduled>> {
        let mut waiting = scheduled.into_iter().peekable();
        let mut timeline = Vec::new();
        loop {
            let expiry = self.next_expiry();
            let expiring = || expiry.map(|at| Scheduled { at, merge: true, ..Scheduled::default() });
            let Some(mut next) = waiting.next_if(|next| expiry.is_none_or(|at| next.at <= at)).or_else(expiring) else {
                return Ok(timeline);
            };
            next.apply(&mut layers);
            let after = Self::at(tx, &layers, tx.now.max(next.at.millis()))?;
            if after.site != self.site {
                next.rules = Some(after.site_rules(tx)?);
            }
            if after.sources != self.sources {
                next.source_rules = Some(after.source_rules(tx)?);
            }
            timeline.push(next);
            self = after;
        }
    }
}
