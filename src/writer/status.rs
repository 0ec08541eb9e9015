//! The Writer's account of itself.

use super::bodies::LOST;
use super::budget::Urgency;
use super::edge::{TARGETS, ZONE, secret_of};
use super::tx::Tx;
use crate::db::args;
use crate::error::Result;
use crate::format::{FORMAT, keys};
use crate::json;
use crate::limits::WINDOW;
use crate::ports::Millis;
use crate::usage::Counts;
use serde_json::{Value, json};

const LISTED_WRITES: u64 = 100;

impl Tx<'_> {
    pub fn status(&self, is_set: &dyn Fn(&str) -> bool) -> Result<Value> {
        let settings = self.settings()?;
        let in_seconds = |at: Millis| at.saturating_sub(self.now).div_ceil(1000);
        let pending = self.pending(LISTED_WRITES)?;
        let mut healthy = pending.iter().all(|(_, progress)| progress.failures == 0);
        let writes = pending.iter().map(|(key, progress)| {
            json!({ "key": key, "failures": progress.failures, "error": progress.error,
                    "retry_in_s": in_seconds(progress.due().unwrap_or(0)) })
        });
        let accepted = self.db.int("SELECT max(json_extract(progress, '$.accepted')) FROM outbox", &[])?;
        let flushed = pending.iter().all(|(_, progress)| progress.flushed >= progress.revision);

        let mut purges = Vec::new();
        for target in TARGETS {
            let waiting @ 1.. = self.db.int("SELECT count(*) FROM edge WHERE target = ?", args![target])? else {
                continue;
            };
            let pace = self.pace(target)?;
            healthy &= pace.failures == 0;
            purges.push(json!({ "target": target, "waiting": waiting, "failures": pace.failures, "error": pace.error,
                                "retry_in_s": in_seconds(self.edge_due(target)?.unwrap_or(0)) }));
        }

        let wanted = [
            settings.routes.any_private().then_some("SESSION_SECRET"),
            settings.edge.zone_id.as_ref().map(|_| secret_of(ZONE)),
        ];
        let wanted = wanted.into_iter().flatten().chain(settings.hooks.values().map(|hook| hook.secret.as_str()));
        let missing: Vec<_> = wanted.filter(|name| !is_set(name)).collect();
        Ok(json!({
            "format": FORMAT,
            "healthy": healthy && missing.is_empty(),
            "plan": settings.plan,
            "release": self.release()?,
            "revision": self.progress(keys::INDEX)?.revision,
            "files": self.size().map(|[files, ..]| files)?,
            "writes_left": self.writes_left(Urgency::Ordinary)?,
            "window_s": flushed.then(|| in_seconds(accepted + WINDOW)),
            "pending_writes": writes.collect::<Vec<_>>(),
            "pending_purges": purges,
            "missing_secrets": missing,
        }))
    }

    pub fn usage(&self) -> Result<Value> {
        let settings = self.settings()?;
        let held = "SELECT coalesce((SELECT sum(size) FROM bodies WHERE state != ?), 0)
                    + coalesce((SELECT sum(length(record)) FROM sessions WHERE expires > ?), 0)";
        let documents = self.size().map(|[_, live, dropped]| live + dropped)? + self.config(None)?.len() as u64;
        let counts = Counts {
            days: self.db.counts(self.now)?,
            storage_bytes: self.db.int(held, args![LOST, self.seconds()])? + documents,
            plan: settings.plan,
            cache_budget: settings.cache_budget(),
            busiest: None,
        };
        Ok(json::read(json::write(&counts))?)
    }
}
