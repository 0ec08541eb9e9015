//! Purges of the caches in front. Each is made once KV has the change, and again after the window, because a
//! lagging location refills the cache with the old page in between. A purge stays on record until a call
//! that covers it succeeds.

use super::Writer;
use super::outbox::backoff;
use super::tx::Tx;
use crate::db::{Json, args};
use futures::future::join_all;
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::purge::Scope;
use newsstand_model::format::settings::Edge;
use newsstand_model::json;
use newsstand_model::limits::{CLOCK_SKEW, KV_TIMEOUT, MINUTE, WINDOW};
use newsstand_model::ports::{Blob, Body, Outgoing, Platform, whole, within};
use newsstand_model::units::{Millis, Revision};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const ZONE: &str = "zone";
const WORKERS_CACHE: &str = "workers_cache";
pub const TARGETS: [&str; 2] = [ZONE, WORKERS_CACHE];

/// Both take five calls a minute, of a hundred items each.
const CALLS_A_MINUTE: usize = 5;
const MOST_ITEMS: usize = 100;

/// How calls to one target are going.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// When the last few calls began, oldest first.
    calls: Vec<Millis>,
    retry: Millis,
    pub failures: u32,
    pub error: Option<String>,
}

impl Pace {
    /// A quiet target is called at once. A busy one's calls are spread out, so that no purge waits a minute.
    fn not_before(&self) -> Millis {
        let Some(last) = self.calls.last() else { return self.retry };
        let recent: Vec<_> = self.calls.iter().filter(|call| *call + MINUTE > *last).collect();
        let allowed =
            recent.first().filter(|_| recent.len() >= CALLS_A_MINUTE).map_or(0, |first| *first + MINUTE + CLOCK_SKEW);
        self.retry.max(allowed).max(last + 500 * (1 << recent.len().min(CALLS_A_MINUTE)))
    }
}

/// One call, and the purges that it covers.
struct Batch {
    target: &'static str,
    url: String,
    body: Value,
    ids: Vec<u64>,
}

impl<P: Platform> Writer<P> {
    pub(super) async fn purge_edges(&self) -> Result<()> {
        let purge = async |target| {
            let Some(batch) = self.transact(|tx| tx.begin_edge_purge(target))? else { return Ok(()) };
            let called = within(&self.platform, KV_TIMEOUT, self.call_edge(&batch)).await;
            self.transact(|tx| tx.end_edge_purge(&batch, called))
        };
        join_all(TARGETS.map(purge)).await.into_iter().collect()
    }

    async fn call_edge(&self, Batch { target, url, body, .. }: &Batch) -> Result<(), Fault> {
        let name = secret_of(target);
        let token = self.platform.secret(name).ok_or_else(|| Fault(format!("the secret {name} is not set")))?;
        let authorization = format!("Bearer {}", token.trim());
        let headers = Headers::default().with("authorization", authorization).with("content-type", "application/json");
        let request =
            Outgoing { method: "POST".into(), url: url.clone(), headers, body: Body::text(&body.to_string()) };
        let reply =
            if *target == ZONE { self.platform.fetch(request).await } else { self.platform.fetch_self(request).await }?;
        let said = match reply.body {
            Some(stream) => json::read(whole(stream, 64 << 10).await?.to_vec()).unwrap_or(Value::Null),
            None => Value::Null,
        };
        if reply.status == 200 && (*target != ZONE || said.get("success") == Some(&Value::Bool(true))) {
            return Ok(());
        }
        let reason = said.get("errors").or(said.get("detail")).unwrap_or(&said).to_string();
        Err(Fault(format!("status {}: {:.300}", reply.status, reason.replace(token.trim(), name))))
    }
}

pub fn secret_of(target: &str) -> &'static str {
    if target == ZONE { "PURGE_TOKEN" } else { "ADMIN_TOKEN" }
}

fn is_on(edge: &Edge, target: &str) -> bool {
    if target == ZONE { edge.zone_id.is_some() } else { edge.workers_cache }
}

impl Tx<'_> {
    /// Records the purges that must follow `key` to KV.
    pub fn purge_in_front(&self, key: &str, revision: Revision, scopes: &[Scope]) -> Result<()> {
        self.purge_caches(&self.settings()?.edge, key, revision, scopes)
    }

    pub fn purge_caches(&self, edge: &Edge, key: &str, revision: Revision, scopes: &[Scope]) -> Result<()> {
        let scopes = if scopes.len() > MOST_ITEMS { &[Scope::Everything] } else { scopes };
        for target in TARGETS.into_iter().filter(|target| is_on(edge, target)) {
            for scope in scopes {
                let sql = "INSERT INTO edge (target, scope, key, revision) VALUES (?, ?, ?, ?)";
                self.db.run(sql, args![target, json::write(scope), key, revision])?;
            }
        }
        Ok(())
    }

    /// Starts the purges that were waiting for KV to accept this revision.
    pub fn start_edge_purges(&self, key: &str, revision: Revision) -> Result<()> {
        const WAITING: &str = "FROM edge WHERE due IS NULL AND key = ?2 AND revision <= ?3";
        for due in [self.now, self.now + WINDOW + CLOCK_SKEW] {
            let columns = "target, scope, key, revision";
            let sql = format!("INSERT INTO edge ({columns}, due) SELECT DISTINCT target, scope, key, ?3, ?1 {WAITING}");
            self.db.run(&sql, args![due, key, revision])?;
        }
        self.db.run(&format!("DELETE {WAITING}"), args![0_u64, key, revision])?;
        self.wake_at(self.next_edge_purge()?);
        Ok(())
    }

    pub fn waiting_edge_purges(&self, target: &str) -> Result<u64> {
        Ok(self.db.one("SELECT count(*) FROM edge WHERE target = ?", args![target])?.unwrap_or(0))
    }

    pub fn pace(&self, target: &str) -> Result<Pace> {
        self.db.document(target)
    }

    /// When a target's next call is due, if any purge of it has started.
    pub fn edge_due(&self, target: &str) -> Result<Option<Millis>> {
        let due = self.db.one::<Option<Millis>>("SELECT min(due) FROM edge WHERE target = ?", args![target])?.flatten();
        due.map(|due| Ok(due.max(self.pace(target)?.not_before()))).transpose()
    }

    pub fn next_edge_purge(&self) -> Result<Option<Millis>> {
        Ok([self.edge_due(ZONE)?, self.edge_due(WORKERS_CACHE)?].into_iter().flatten().min())
    }

    fn begin_edge_purge(&self, target: &'static str) -> Result<Option<Batch>> {
        if self.edge_due(target)?.is_none_or(|due| self.now < due) {
            return Ok(None);
        }
        let edge = &self.settings()?.edge;
        if !is_on(edge, target) {
            return self.db.run("DELETE FROM edge WHERE target = ?", args![target]).map(|()| None);
        }
        let rows = self
            .db
            .all("SELECT id, scope FROM edge WHERE target = ? AND due <= ? ORDER BY due", args![target, self.now])?;
        let due = rows.into_iter().map(|(id, Json(scope))| (id, scope)).collect::<Vec<_>>();
        let mut pace = self.pace(target)?;
        pace.calls.retain(|call| call + MINUTE > self.now);
        pace.calls.push(self.now);
        self.db.save(target, &pace)?;
        Ok(Some(batch(target, edge, &due)))
    }

    fn end_edge_purge(&self, batch: &Batch, called: Result<(), Fault>) -> Result<()> {
        let mut pace = Pace { calls: self.pace(batch.target)?.calls, ..Pace::default() };
        match called {
            Ok(()) => batch.ids.iter().try_for_each(|id| self.db.run("DELETE FROM edge WHERE id = ?", args![id]))?,
            Err(Fault(cause)) => {
                (pace.failures, pace.error) = (self.pace(batch.target)?.failures + 1, Some(cause));
                pace.retry = self.now + backoff(pace.failures + 2);
            }
        }
        self.db.save(batch.target, &pace)
    }
}

/// A call takes one kind of item, so it covers the oldest purge and all of its kind. Too many become everything.
fn batch(target: &'static str, edge: &Edge, due: &[(u64, Scope)]) -> Batch {
    let site = edge.site_url.as_deref().and_then(Url::split);
    let (url, everything, prefixes, host) = match target {
        ZONE => {
            let zone = edge.zone_id.as_deref().unwrap_or_default();
            let url = format!("https://api.cloudflare.com/client/v4/zones/{zone}/purge_cache");
            (url, "purge_everything", "prefixes", site.map(|site| site.host))
        }
        _ => {
            let url = format!("{}{}/edge/purge", site.map_or("https://newsstand", |site| site.origin), path::API);
            (url, "purgeEverything", "pathPrefixes", Some(""))
        }
    };
    // A zone may hold other hostnames, so "everything" there is the site's root, if the site's host is known.
    let root = site.filter(|_| target == ZONE).map(|site| [site.host, "/"].concat());
    // A path is sent as a prefix, which is the only way to cover all its queries. So `/a` also purges `/about`.
    let item = |scope: &Scope| match scope {
        Scope::Everything => None,
        Scope::Tag(tag) => Some(("tags", tag.clone())),
        Scope::Path(path) | Scope::Prefix(path) => Some((prefixes, [host?, &path::encode(path)].concat())),
    };
    let items: Option<Vec<_>> = due.iter().map(|(id, scope)| Some((*id, item(scope)?))).collect();
    if let Some(items @ [(_, (kind, _)), ..]) = items.as_deref() {
        let (ids, mut values): (_, Vec<_>) =
            items.iter().filter(|(_, (other, _))| other == kind).map(|(id, (_, value))| (*id, value.clone())).unzip();
        values.sort();
        values.dedup();
        if values.len() <= MOST_ITEMS {
            return Batch { target, url, body: json!({ *kind: values }), ids };
        }
    }
    let body = root.map_or_else(|| json!({ everything: true }), |root| json!({ prefixes: [root] }));
    Batch { target, url, body, ids: due.iter().map(|(id, _)| *id).collect() }
}
