//! The Writer's account of itself.

use crate::confinement;
use crate::publish::{files, purges};
use crate::publish::{reconfigure, waiting};
use crate::reply::Reply;
use crate::store::bodies::{self, BodyState};
use crate::store::counts::{self, QUOTA_REFUSALS};
use crate::store::edge_purges::{self, TARGETS, ZONE};
use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, configs, identity, names, outbox, releases, schedule, sessions};
use crate::sync::budget::{self, Urgency};
use crate::sync::room;
use crate::sync::{edge, index, ownership};
use crate::writer::Writer;
use newsstand_flags::Config;
use newsstand_model::api::status::{Memory, PendingPurge, PendingWrite, Status};
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::login::Login;
use newsstand_model::format::routes::{Available, flag_route_warnings};
use newsstand_model::format::token::Permission;
use newsstand_model::limits::{DAY, HOUR, WINDOW};
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::usage::{CONFIG, Counts, PUBLISHING, SESSIONS};
use std::cell::LazyCell;

const LISTED_WRITES: u64 = 100;

pub fn status<P: Platform>(writer: &Writer<P>) -> Result<Reply<Status>> {
    let status = report(&writer.view(), &|name| writer.platform.secret(name).is_some())?;
    Ok(Reply::ok(Status { memory: Memory { writer: writer.platform.wasm_bytes(), ..Memory::default() }, ..status }))
}

fn report(tx: &Tx, is_set: &dyn Fn(&str) -> bool) -> Result<Status> {
    let settings = tx.settings()?;
    let in_seconds = |at: Option<Millis>| at.unwrap_or(0).saturating_sub(tx.now).div_ceil(1000);
    let pending = outbox::pending(tx, LISTED_WRITES)?;
    let is_flushed = pending.iter().all(|(_, progress)| progress.flushed >= progress.revision);
    let pending_writes: Vec<_> = (pending.into_iter())
        .map(|(key, progress)| {
            let retry_in_s = in_seconds(progress.due());
            PendingWrite { key: key.name(), failures: progress.failures, error: progress.error, retry_in_s }
        })
        .collect();
    let mut pending_purges = Vec::new();
    for target in TARGETS {
        let waiting @ 1.. = edge_purges::waiting(tx, target)? else { continue };
        let pace = edge_purges::pace_of(tx, target)?;
        let retry_in_s = in_seconds(edge_purges::due_at(tx, target)?);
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
        settings.edge.zone_id.as_ref().map(|_| edge::secret_of(ZONE)),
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
            && !identity::get(tx)?.is_contested,
        plan: settings.plan,
        release: releases::newest(tx)?,
        revision: outbox::get(tx, &MutableKey::Index)?.revision,
        files: files::count(tx)?,
        writes_left: budget::writes_left(tx, Urgency::Ordinary)?,
        window_s: is_flushed.then_some(in_seconds(Some(outbox::last_accepted(tx)? + WINDOW))),
        warnings: missing_secrets.iter().map(unset).chain(all_warnings(tx)?).collect(),
        scheduled: schedule::all(tx)?
            .into_iter()
            .filter(|listed| may_see_files(tx) && confinement::has_source(tx, &listed.source))
            .collect(),
        token: tx.grant().cloned(),
        pending_writes,
        pending_purges,
        missing_secrets,
        ..Status::default()
    })
}

fn all_warnings(tx: &Tx) -> Result<Vec<String>> {
    let mut warnings: Vec<_> =
        ownership::refuse_foreign_index(tx).err().map(|problem| problem.detail).into_iter().collect();
    let mut warn = |applies: bool, warning: &str| warnings.extend(applies.then(|| warning.into()));
    let spent =
        [PUBLISHING, SESSIONS, CONFIG].map(|cause| counts::today(tx, cause)).into_iter().sum::<Result<u64>>()?;
    let left = budget::writes_left(tx, Urgency::Ordinary)?.unwrap_or(u64::MAX);
    let elapsed = (tx.now % DAY).max(HOUR);
    let remaining = DAY - tx.now % DAY;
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
        counts::today(tx, QUOTA_REFUSALS)? > 0,
        "KV refused writes today because the account's quota is spent. Something else in the account may be using it.",
    );
    warn(
        left >= 2 && counts::today(tx, SESSIONS)? > 0 && budget::session_writes_left(tx)? == 0,
        "Today's session writes are spent, so logins are refused until 00:00 UTC. Raise budget.sessions to allow more.",
    );
    warn(
        purges::webhooks_are_waiting(tx)?,
        "Webhooks have used over half of their writes for today, so their purges wait to share one. Any other change \
             sends them at once.",
    );
    warn(
        !bodies::in_state(tx, BodyState::Lost, 1)?.is_empty(),
        "Repair found bodies missing from KV. `newsstand repair` lists any live files that must be published again.",
    );
    warn(
        index::live_rules(tx)?.site_rules(tx)?.1.has_password(),
        "_headers has a Basic-Auth line, which protects nothing here: those pages are public. Use a private route.",
    );
    warnings.extend(room::warnings(tx)?);
    warnings.extend(route_warnings(tx)?);
    if may_see_files(tx) {
        warnings.extend(reconfigure::typo_warnings(tx)?);
    }
    warnings.extend(waiting::status_warnings(tx)?);
    Ok(warnings)
}

/// Any token may read the status, but not every token may learn the names of files and drafts from it.
fn may_see_files(tx: &Tx) -> bool {
    tx.grant().is_none_or(|grant| grant.may(Permission::Publish))
}

fn route_warnings(tx: &Tx) -> Result<Vec<String>> {
    let text = configs::get(tx, None)?;
    let sources = sources::all(tx)?;
    let config = LazyCell::new(|| Config::parse(text.as_bytes()).unwrap_or_default());
    let has_file = |source: &LiveSource, path: &str| source.table.get(path, tx).ok().flatten().is_some();
    let available = Available {
        flag: &|key| config.has(key),
        variant: &|key, variant| config.has_variant(key, variant),
        file: &|path| sources.iter().any(|source| has_file(source, path)),
        versioned: &|name| names::get(tx, name).is_ok_and(|state| state.live.is_some()),
    };
    Ok(flag_route_warnings(&*tx.settings()?, &available))
}

pub fn usage(tx: &Tx) -> Result<Counts> {
    let settings = tx.settings()?;
    let tables: u64 = sources::all(tx)?.iter().map(|source| source.state.bytes).sum();
    Ok(Counts {
        days: counts::all(tx)?,
        storage_bytes: bodies::bytes(tx)? + sessions::bytes(tx)? + tables + configs::get(tx, None)?.len() as u64,
        plan: settings.plan,
        cache_budget: settings.cache_budget(),
        ..Counts::default()
    })
}
