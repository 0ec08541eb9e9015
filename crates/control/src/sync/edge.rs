//! Purges of the caches in front. Each is made once KV has the change, and again after the window, because a
//! lagging location refills the cache with the old page in between. A purge stays on record until a call
//! that covers it succeeds.

use crate::store::Tx;
use crate::store::edge_purges::{self, MOST_ITEMS, Pace, TARGETS, ZONE};
use crate::sync::writes;
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::purge::Scope;
use newsstand_model::format::settings::Edge;
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, MINUTE};
use newsstand_model::ports::{Blob, Body, Outgoing, Platform, whole, within};
use serde_json::{Value, json};

/// One call, and the purges that it covers.
struct Batch {
    target: &'static str,
    url: String,
    body: Value,
    ids: Vec<u64>,
}

pub async fn purge_edges<P: Platform>(writer: &Writer<P>) -> Result<()> {
    let purge = async |target| {
        let Some(batch) = writer.transact(|tx| begin_edge_purge(tx, target))? else { return Ok(()) };
        let called = within(&writer.platform, KV_TIMEOUT, call_edge(writer, &batch)).await;
        writer.transact(|tx| end_edge_purge(tx, &batch, called))
    };
    join_all(TARGETS.map(purge)).await.into_iter().collect()
}

async fn call_edge<P: Platform>(writer: &Writer<P>, Batch { target, url, body, .. }: &Batch) -> Result<(), Fault> {
    let name = secret_of(target);
    let token = writer.platform.secret(name).ok_or_else(|| Fault(format!("the secret {name} is not set")))?;
    let authorization = format!("Bearer {}", token.trim());
    let headers = Headers::default().with("authorization", authorization).with("content-type", "application/json");
    let request = Outgoing { method: "POST".into(), url: url.clone(), headers, body: Body::text(&body.to_string()) };
    let reply =
        if *target == ZONE { writer.platform.fetch(request).await } else { writer.platform.fetch_self(request).await }?;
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

pub fn secret_of(target: &str) -> &'static str {
    if target == ZONE { "PURGE_TOKEN" } else { "ADMIN_TOKEN" }
}

fn begin_edge_purge(tx: &Tx, target: &'static str) -> Result<Option<Batch>> {
    if edge_purges::due_at(tx, target)?.is_none_or(|due| tx.now < due) {
        return Ok(None);
    }
    let edge = &tx.settings()?.edge;
    if !edge_purges::is_on(edge, target) {
        return edge_purges::forget_target(tx, target).map(|()| None);
    }
    let due = edge_purges::ready(tx, target)?;
    let mut pace = edge_purges::pace_of(tx, target)?;
    pace.calls.retain(|call| call + MINUTE > tx.now);
    pace.calls.push(tx.now);
    edge_purges::save_pace(tx, target, &pace)?;
    Ok(Some(batch(target, edge, &due)))
}

fn end_edge_purge(tx: &Tx, batch: &Batch, called: Result<(), Fault>) -> Result<()> {
    let mut pace = Pace { calls: edge_purges::pace_of(tx, batch.target)?.calls, ..Pace::default() };
    match called {
        Ok(()) => batch.ids.iter().try_for_each(|id| edge_purges::forget(tx, *id))?,
        Err(Fault(cause)) => {
            pace.failures = edge_purges::pace_of(tx, batch.target)?.failures + 1;
            pace.error = Some(cause);
            pace.retry = tx.now + writes::backoff(pace.failures + 2);
        }
    }
    edge_purges::save_pace(tx, batch.target, &pace)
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
        // A cache in front does not know which origin a page came from.
        Scope::Everything | Scope::Origin { tag: None, .. } => None,
        Scope::Tag(tag) | Scope::Origin { tag: Some(tag), .. } => Some(("tags", tag.clone())),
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
