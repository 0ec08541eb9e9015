//! Clean-up. A body that nothing needs is first doomed, in a transaction, after which nothing may name it.
//! It is deleted later, when no copy of the index or of a pointer anywhere can still do so.

use super::Writer;
use super::bodies::{self, DOOMED, FOREIGN, INTENDED, Located};
use super::records::PREVIOUS_LIFE;
use super::tx::{FLOOR, SWEEP, Tx};
use super::{drafts, files::EXPIRES, versioned::Name};
use crate::db::args;
use crate::error::Result;
use crate::format::index::File;
use crate::format::keys::{self, Digest};
use crate::format::settings::Plan;
use crate::limits::{DAY, FREE_WRITES, HOUR, KEPT, KV_TIMEOUT, MINUTE};
use crate::ports::{Millis, Platform, within};
use crate::usage::DELETES;
use crate::wire::Outcome;
use std::collections::BTreeSet;

/// From dooming to deleting: the window, several times over.
pub const GRACE: Millis = 10 * MINUTE;
/// An upload that nothing names yet is left alone this long.
const YOUTH: Millis = HOUR;
/// One alarm may make 1,000 KV operations.
const BATCH: u64 = 400;
/// There is one alarm, and a retry or a purge may be waiting for it.
const TURN: Millis = 3_000;

impl<P: Platform> Writer<P> {
    pub(super) async fn sweep(&self) -> Result<()> {
        let Some(expired) = self.transact(|tx| tx.begin_sweep())? else { return Ok(()) };
        let deadline = self.platform.now() + TURN;
        for (name, version, key) in expired {
            let began = self.platform.now();
            if began >= deadline {
                break;
            }
            self.db.tally(began, DELETES, 1)?;
            let deleted = within(&self.platform, KV_TIMEOUT, self.platform.kv_delete(&key)).await;
            match Outcome::of(&deleted) {
                Outcome::Landed => {
                    self.db.run("DELETE FROM bodies WHERE name = ? AND version = ?", args![name, version])?
                }
                outcome => {
                    self.db.tally(began, DELETES, -i64::from(outcome == Outcome::Refused))?;
                    return self.db.save(SWEEP, &(began + HOUR));
                }
            }
        }
        self.transact(|tx| tx.end_sweep())
    }
}

impl Tx<'_> {
    /// Something has changed, so there may be garbage.
    pub fn sweep_soon(&self) -> Result<()> {
        let (soon, due) = (self.now + HOUR, self.db.document::<Option<Millis>>(SWEEP)?);
        if due.is_none_or(|due| soon < due) {
            self.db.save(SWEEP, &soon)?;
        }
        self.wake_at(Some(due.unwrap_or(soon).min(soon)));
        Ok(())
    }

    /// If a sweep is due: dooms what it can, and gives what may be deleted now.
    fn begin_sweep(&self) -> Result<Option<Vec<Located>>> {
        if self.db.document::<Option<Millis>>(SWEEP)?.is_none_or(|due| self.now < due) {
            return Ok(None);
        }
        // If this sweep is cut short or has to wait, there is another.
        self.db.save(SWEEP, &(self.now + GRACE))?;
        // While a write is pending or in doubt, KV may hold an older index than the tables do.
        if self.next_flush()?.is_some() {
            return Ok(None);
        }
        self.forget()?;
        self.doom()?;
        self.located("state = ? AND touched <= ? LIMIT ?", args![DOOMED, self.now, self.deletes_left()?.min(BATCH)])
            .map(Some)
    }

    fn end_sweep(&self) -> Result<()> {
        let next = self.db.row("SELECT min(touched) FROM bodies WHERE state = ?", args![DOOMED])?;
        let due = match next.and_then(|row| row.maybe_int(0)) {
            Some(_) if self.deletes_left()? == 0 => self.now - self.now % DAY + DAY + MINUTE,
            Some(due) => due.max(self.now + MINUTE),
            None => self.now + DAY,
        };
        self.db.save(SWEEP, &due)
    }

    fn deletes_left(&self) -> Result<u64> {
        let quota = if self.settings()?.plan == Plan::Free { FREE_WRITES } else { u64::MAX };
        Ok(quota.saturating_sub(self.db.count(self.now, DELETES)?))
    }

    /// Drops the records that have had their time.
    fn forget(&self) -> Result<()> {
        let Self { db, now, .. } = *self;
        let placed = "SELECT id, row_number() OVER (PARTITION BY source ORDER BY id DESC) AS place FROM releases";
        // Undoing the later releases of a source leads to its oldest kept one, whose own changes are not needed.
        db.run(
            &format!("DELETE FROM changes WHERE release IN (SELECT id FROM ({placed}) WHERE place >= ?)"),
            args![KEPT],
        )?;
        db.run(&format!("DELETE FROM releases WHERE id IN (SELECT id FROM ({placed}) WHERE place > ?)"), args![KEPT])?;
        db.run(&format!("DELETE FROM files WHERE {EXPIRES} < ?"), args![self.seconds()])?;
        db.run("DELETE FROM drafts WHERE opened + ? < ?", args![drafts::LIFE, now])?;
        db.run("DELETE FROM manifests WHERE draft NOT IN (SELECT id FROM drafts)", &[])?;
        db.run("DELETE FROM deliveries WHERE at + ? < ?", args![DAY, now])?;
        for session in db.rows("DELETE FROM sessions WHERE expires * 1000 + ? < ? RETURNING id", args![GRACE, now])? {
            db.run("DELETE FROM outbox WHERE key = ?", args![keys::session(session.text(0))])?;
        }
        db.forget_old_counts(now)
    }

    fn doom(&self) -> Result<()> {
        let (needed, drafted) = (self.needed_keys()?, self.drafted()?);
        let sql = "SELECT name, version, sha256, state FROM bodies WHERE state NOT IN (?, ?) AND touched + ? <= ?";
        let mut floor: u64 = self.db.document(FLOOR)?;
        for row in self.db.rows(sql, args![DOOMED, FOREIGN, YOUTH, self.now])? {
            let (name, version, Some(sha256)) = (row.text(0), row.int(1), Digest::parse(row.text(2))) else { continue };
            let spared = needed.contains(&bodies::key(name, version, &sha256))
                || drafted.contains(&keys::file(name, row.text(2)));
            if spared && row.text(3) != INTENDED {
                continue;
            }
            let sql = "UPDATE bodies SET state = ?, touched = ? WHERE name = ? AND version = ?";
            self.db.run(sql, args![DOOMED, self.now + GRACE, name, version])?;
            if name.starts_with('/') {
                floor = floor.max(version);
            } else {
                let mut state = self.name(name)?;
                state.highest = state.highest.max(version);
                self.save_name(name, &state)?;
            }
        }
        self.db.save(FLOOR, &floor)
    }

    /// The keys of what is served, what stands in for it, and what can be rolled back to.
    fn needed_keys(&self) -> Result<BTreeSet<String>> {
        let mut needed = BTreeSet::new();
        let recent = |since: u64| self.now < since * 1000 + PREVIOUS_LIFE;
        for (path, file) in self.files()? {
            needed.insert(file.key(&path));
            needed.extend(file.previous.iter().filter(|_| recent(file.since)).map(|old| keys::file(&path, &old.id)));
        }
        for change in self.db.rows("SELECT path, before FROM changes WHERE before IS NOT NULL", &[])? {
            needed.insert(change.json::<File>(1)?.key(change.text(0)));
        }
        // A deleted name keeps its versions for as long as a draft would.
        let wanted = |name: &Name| name.live.is_some() || self.now < name.since * 1000 + drafts::LIFE;
        for (name, state) in self.names()?.into_iter().filter(|(_, state)| wanted(state)) {
            let sql = "SELECT 'v' || version FROM bodies WHERE name = ? AND state != ? ORDER BY version DESC LIMIT ?";
            let newest = self.db.rows(sql, args![&*name, INTENDED, KEPT])?;
            let previous = state.previous.iter().filter(|_| recent(state.since)).map(|old| old.id.as_str());
            let ids = newest.iter().map(|row| row.text(0)).chain(state.live.as_deref()).chain(previous);
            needed.extend(ids.map(|id| keys::versioned(&name, id)));
        }
        Ok(needed)
    }

    /// Each path and hash that an open draft lists, joined as a key would be.
    fn drafted(&self) -> Result<BTreeSet<String>> {
        let mut drafted = BTreeSet::new();
        for draft in self.db.rows("SELECT id FROM drafts WHERE answer IS NULL", &[])? {
            let (manifest, _) = self.manifest(draft.text(0))?;
            drafted.extend(manifest.files.iter().map(|(path, wanted)| keys::file(path, &wanted.sha256.to_string())));
        }
        Ok(drafted)
    }
}
