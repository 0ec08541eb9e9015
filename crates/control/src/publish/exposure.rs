//! The rule that every table passes before it can be served: bytes that were staged or published under a private route
//! get no less protection than that, unless they were live when the route was relaxed.

use crate::sample::Sample;
use crate::store::sources::LiveSource;
use crate::store::{Tx, tables};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::table::Table;
use newsstand_model::limits::KEPT;
use newsstand_model::units::ReleaseId;
use std::cell::OnceCell;

/// Decides which files of one guarded table may be served.
pub struct Gate<'a> {
    tx: &'a Tx<'a>,
    source: &'a LiveSource,
    guard: Guard,
    /// The protection that the files would be served under.
    current: Protection,
    pinned: &'a [ReleaseId],
    served_before: OnceCell<Result<Vec<(Table, Guard)>>>,
}

impl<'a> Gate<'a> {
    /// `pinned` are older releases to look in for a file that has been served, beside the source's latest.
    pub fn new(
        tx: &'a Tx<'a>,
        source: &'a LiveSource,
        guard: Guard,
        current: Protection,
        pinned: &'a [ReleaseId],
    ) -> Self {
        Self { tx, source, guard: guard.beyond(&current), current, pinned, served_before: OnceCell::new() }
    }

    /// Whether every file passes, whatever it is.
    pub fn is_open(&self) -> bool {
        self.guard.is_empty()
    }

    pub fn exposes(&self, path: &str, file: &File) -> Result<bool> {
        let is_broken = |guard: &Guard| guard.is_broken_by(&self.current, path, self.tx.unicode_forms());
        if !is_broken(&self.guard) {
            return Ok(false);
        }
        // Bytes that have been live under no more protection than they would get now are no secret from anyone new.
        for (table, guard) in self.served_before.get_or_init(|| self.kept_tables()).as_ref().map_err(Problem::clone)? {
            let is_same = |served: File| served.sha256 == file.sha256 && served.is_served(self.tx.now);
            if table.get(path, self.tx)?.is_some_and(is_same) && !is_broken(guard) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The source's tables that are or have been live, each with the protection that it was last served under.
    fn kept_tables(&self) -> Result<Vec<(Table, Guard)>> {
        let Self { tx, source, .. } = *self;
        let mut kept = vec![(source.table.clone(), Guard::of(&Protection::of(&*tx.settings()?)))];
        let own = tables::kept(tx)?
            .into_iter()
            .filter(|(release, name)| *name == source.name && *release != source.state.release);
        for (place, (release, _)) in own.enumerate() {
            if (place as u64) < KEPT || self.pinned.contains(&release) {
                kept.push((tables::get(tx, release)?.unwrap_or_default(), tables::guard(tx, release)?));
            }
        }
        Ok(kept)
    }
}

pub fn refusal(exposed: &Sample) -> Problem {
    Code::Conflict.because(format!(
        "These files were private, and the site's routes do not protect them as well now: {exposed}. Put their private \
         route in the settings first, or set force to publish them as they are."
    ))
}
