//! The Writer's account of itself.

use super::Writer;
use super::bodies::BodyState;
use super::budget::Urgency;
use super::edge::{TARGETS, ZONE, secret_of};
use super::records::MutableKey;
use super::reply::Reply;
use super::sources::LiveSource;
use super::tx::Tx;
use newsstand_flags::Config;
use newsstand_model::api::status::{Memory, PendingPurge, PendingWrite, Status};
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::login::Login;
use newsstand_model::format::routes::{Available, flag_route_warnings};
use newsstand_model::limits::{DAY, HOUR, WINDOW};
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::usage::{CONFIG, Counts, PUBLISHING, SESSIONS};
use std::cell::LazyCell;

const LISTED_WRITES: u64 = 100;
/// The name of the daily count of the writes that KV refused for its quota.
pub const QUOTA_REFUSALS: &str = "quota-refusals";

impl<P: Platform> Writer<P> {
    pub(super) fn status(&self) -> Result<Reply<Status>> {
        let status = self.view().status(&|name| self.platform.secret(name).is_some())?;
        Ok(Reply::ok(Status { memory: Memory { writer: self.platform.wasm_bytes(), ..Memory::default() }, ..status }))
    }
}

impl Tx<'_> {
    fn status(&self, is_set: &dyn Fn(&str) -> bool) -> Result<Status> {
        let settings = self.settings()?;
        let in_seconds = |at: Option<Millis>| at.unwrap_or(0).saturating_sub(self.now).div_ceil(1000);
        let pending = self.pending(LISTED_WRITES)?;
        let is_flushed = pending.iter().all(|(_, progress)| progress.flushed >= progress.revision);
        let pending_writes: Vec<_> = (pending.into_iter())
            .map(|(key, progress)| {
                let retry_in_s = in_seconds(progress.due());
                PendingWrite { key: key.name(), failures: progress.failures, error: progress.error, retry_in_s }
            })
            .collect();
        let mut pending_purges = Vec::new();
        for target in TARGETS {
            let waiting @ 1.. = self.waiting_edge_purges(target)? else { continue };
            let (pace, retry_in_s) = (self.pace(target)?, in_seconds(self.edge_due(target)?));
            pending_purges.push(PendingPurge {
                target: target.into(),
                waiting,
                failures: pace.failures,
                error: pace.error,
                retry_in_s,
            });
        }

        let wanted = [
            settings.routes.any_private().then_some("SESSION_SECRET"),
            settings.edge.zone_id.as_ref().map(|_| secret_of(ZONE)),
        ];
        let wanted = wanted.into_iter().flatten().chain(settings.hooks.values().map(|hook| hook.secret.as_str()));
        let wanted = wanted.chain(settings.login.iter().flat_map(Login::secrets));
        let missing_secrets: Vec<String> = wanted.filter(|name| !is_set(name)).map(String::from).collect();
        let mut failures =
            pending_writes.iter().map(|write| write.failures).chain(pending_purges.iter().map(|purge| purge.failures));
        let unset = |name| format!("The secret {name} is not set. Set it with `wrangler secret put {name}`.");
        Ok(Status {
            format: FORMAT,
            healthy: failures.all(|failures| failures == 0)
                && missing_secrets.is_empty()
                && !self.identity()?.is_contested,
            plan: settings.plan,
            release: self.release()?,
            revision: self.progress(&MutableKey::Index)?.revision,
            files: self.file_count()?,
            writes_left: self.writes_left(Urgency::Ordinary)?,
            window_s: is_flushed.then_some(in_seconds(Some(self.last_accepted()? + WINDOW))),
            warnings: missing_secrets.iter().map(unset).chain(self.warnings()?).collect(),
            scheduled: self.schedule()?,
            pending_writes,
            pending_purges,
            missing_secrets,
            ..Status::default()
        })
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let mut warnings: Vec<_> =
            self.refuse_foreign_index().err().map(|problem| problem.detail).into_iter().collect();
        let mut warn = |applies: bool, warning: &str| warnings.extend(applies.then(|| warning.into()));
        let spent = [PUBLISHING, SESSIONS, CONFIG]
            .map(|cause| self.db.count(self.now, cause))
            .into_iter()
            .sum::<Result<u64>>()?;
        let left = self.writes_left(Urgency::Ordinary)?.unwrap_or(u64::MAX);
        let (elapsed, remaining) = ((self.now % DAY).max(HOUR), DAY - self.now % DAY);
        warn(
            left < 2,
            "Publishing's KV writes for today are spent. Rollbacks, takedowns, purges and config still work. The count \
             starts again at 00:00 UTC.",
        );
        warn(
            (2..spent).contains(&left) && spent * remaining / elapsed > left,
            "At today's pace, publishing's KV writes will run out before 00:00 UTC. `newsstand usage` shows the causes.",
        );
        warn(
            self.db.count(self.now, QUOTA_REFUSALS)? > 0,
            "KV refused writes today because the account's quota is spent. Something else in the account may be using it.",
        );
        warn(
            left >= 2 && self.db.count(self.now, SESSIONS)? > 0 && self.session_writes_left()? == 0,
            "Today's session writes are spent, so logins are refused until 00:00 UTC. Raise budget.sessions to allow more.",
        );
        warn(
            self.webhooks_are_waiting()?,
            "Webhooks have used over half of their writes for today, so their purges wait to share one. Any other change \
             sends them at once.",
        );
        warn(
            !self.bodies_in(BodyState::Lost, 1)?.is_empty(),
            "Repair found bodies missing from KV. `newsstand repair` lists any live files that must be published again.",
        );
        warn(
            self.live_rules()?.1.has_password(),
            "_headers has a Basic-Auth line, which protects nothing here: those pages are public. Use a private route.",
        );
        Ok([warnings, self.flag_route_warnings()?].concat())
    }

    fn flag_route_warnings(&self) -> Result<Vec<String>> {
        let (text, sources) = (self.config(None)?, self.sources()?);
        let config = LazyCell::new(|| Config::parse(text.as_bytes()).unwrap_or_default());
        let has_file = |source: &LiveSource, path: &str| source.table.get(path, self).ok().flatten().is_some();
        let available = Available {
            flag: &|key| config.has(key),
            variant: &|key, variant| config.has_variant(key, variant),
            file: &|path| sources.iter().any(|source| has_file(source, path)),
            versioned: &|name| self.name(name).is_ok_and(|state| state.live.is_some()),
        };
        Ok(flag_route_warnings(self.settings()?, &available))
    }

    pub fn usage(&self) -> Result<Counts> {
        let settings = self.settings()?;
        let tables: u64 = self.sources()?.iter().map(|source| source.state.bytes).sum();
        Ok(Counts {
            days: self.db.counts(self.now)?,
            storage_bytes: self.body_bytes()? + self.session_bytes()? + tables + self.config(None)?.len() as u64,
            plan: settings.plan,
            cache_budget: settings.cache_budget(),
            ..Counts::default()
        })
    }
}
