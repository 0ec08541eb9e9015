//! Checks on everything that KV was asked to do in a story: budgets were kept, every write was counted, no immutable
//! key changed, and garbage was in the end deleted.

use crate::editors::{CACHE_BUDGET, SESSIONS_BUDGET};
use crate::oracle::Promise;
use crate::outside::ORIGIN;
use crate::sql::Disk;
use crate::storm::Workload;
use crate::story::Story;
use crate::weather::Odds;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::format::table::{Segment, SegmentRef, Segments, Table};
use newsstand_model::limits::{DAY, KEPT, MINUTE};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

impl Segments for Disk {
    fn load(&self, segment: &SegmentRef) -> newsstand_model::error::Result<Segment> {
        let rows = self.exec("SELECT data FROM segments WHERE key = ?", &[segment.key.as_str().into()]).unwrap();
        Ok(Segment::from_base64(rows[0][0].as_str().unwrap())?)
    }
}

/// The keys that the kept releases and the dropped assets name.
fn named_keys(disk: &Disk) -> BTreeSet<String> {
    let sql = "SELECT json FROM tables AS t WHERE (SELECT count(*) FROM tables WHERE source = t.source AND release > t.release) <= ?
               UNION ALL SELECT json FROM documents WHERE name = 'dropped'";
    let mut named = BTreeSet::new();
    for json in disk.exec(sql, &[KEPT.into()]).unwrap().concat() {
        let Table { segments, inline, .. } = serde_json::from_str(json.as_str().unwrap()).unwrap();
        for segment in segments.iter().map(|segment| disk.load(segment).unwrap()).chain([inline]) {
            named.extend(segment.records("").map(Result::unwrap).filter_map(|(path, file)| Some(file?.key(&path))));
        }
        named.extend(segments.into_iter().map(|segment| segment.key));
    }
    named
}

impl Story {
    /// Waits until every draft has expired. KV must then hold no body that is not needed, and nothing may be pending.
    pub async fn audit_garbage(&self) {
        let world = &self.world;
        let oracle = &self.editors.oracle;
        world.sleep(9 * DAY).await;
        let status = world.must("GET", "status", "").await;
        let usage = world.must("GET", "usage", "").await;
        let is_idle = ["pending_writes", "pending_purges", "scheduled"].iter().all(|list| status[list][0].is_null());
        oracle.require(Promise::Timely, is_idle, || format!("work is still pending: {status}"));

        let kv = world.kv.borrow();
        let named = named_keys(&world.writer_disk.borrow());
        let live: Vec<_> = kv.live(world.now()).map(|(key, _)| key).collect();
        let garbage: Vec<_> =
            live.iter().filter(|key| ObjectKind::of(key).is_some() && !named.contains(**key)).collect();
        let reports = live.iter().filter(|key| key.starts_with("report-v") && **key != "report-version").count() as u64;
        oracle.require(Promise::Frugal, garbage.is_empty() && reports <= KEPT + 1, || {
            format!("KV still has {reports} reports, and {garbage:?}")
        });

        for is_cache in [false, true] {
            let own = kv.history().iter().filter(|(key, _)| key.starts_with("cache:") == is_cache);
            let made = own.flat_map(|(_, writes)| writes).filter(|write| write.value.is_some()).count() as u64;
            let causes =
                usage["days"].as_array().unwrap().iter().flat_map(|day| day["writes_by_cause"].as_object().unwrap());
            let own = causes.filter(|(cause, _)| (*cause == "cache") == is_cache).map(|(_, count)| count);
            let counted: u64 = own.filter_map(Value::as_u64).sum();
            oracle.require(Promise::Frugal, made <= counted, || {
                format!("{made} writes, {counted} counted; cache: {is_cache}")
            });
        }
    }

    /// *Frugal*, and the rules for keys, over everything that KV was asked to do.
    pub fn audit_writes(&self, odds: Odds) {
        let kv = self.world.kv.borrow();
        let oracle = &self.editors.oracle;
        let at_most = |most: usize, what: &str, wanted: &dyn Fn(&str, u64) -> bool| {
            let mut days = BTreeMap::<u64, usize>::new();
            for (key, write) in
                kv.history().iter().flat_map(|(key, writes)| writes.iter().map(move |write| (key, write)))
            {
                // Clocks differ and writes land late, so one near midnight may count toward either day.
                if wanted(key, crate::kv::revision(write)) && (2 * MINUTE..DAY - MINUTE).contains(&(write.at % DAY)) {
                    *days.entry(write.at / DAY).or_default() += 1;
                }
            }
            oracle.require(Promise::Frugal, days.values().all(|count| *count <= most), || {
                format!("{what}, by day: {days:?}")
            });
        };
        let page_key = |path: &str| keys::cache(&format!("{ORIGIN} {}{path}", crate::client::SITE), "");
        let is_one_off = |key: &str| kv.history()[key][0].value.as_ref().is_some_and(|body| body.starts_with(b"/tag/"));
        at_most(CACHE_BUDGET, "the cache's writes", &|key, _| key.starts_with("cache:"));
        at_most(CACHE_BUDGET / 10, "one page's writes", &|key, _| key == page_key("/clock"));
        at_most(SESSIONS_BUDGET, "logins", &|key, revision| key.starts_with("session:") && revision == 1);
        // A visitor who hangs up and asks again has asked twice.
        if odds.hang_up == 0.0 {
            at_most(CACHE_BUDGET / 2, "a crawl's writes", &|key, _| key.starts_with("cache:") && is_one_off(key));
        }
        let over = self.world.outside.purges_over_limit.get();
        oracle.require(
            Promise::Frugal,
            (kv.lists() == 0 || self.workloads.contains(&Workload::Repair)) && over == 0,
            || format!("{} lists, {over} purges over the limit", kv.lists()),
        );

        for (key, writes) in
            kv.history().iter().filter(|(key, _)| ObjectKind::of(key).is_some() || key.starts_with("report-v"))
        {
            // A segment's put is repeated until it is answered, with the same bytes.
            let may_repeat = |value: &_| ObjectKind::of(key) == Some(ObjectKind::Segment) && *value == writes[0].value;
            let once = key == "report-version"
                || writes.iter().skip(1).all(|write| write.value.is_none() || may_repeat(&write.value));
            oracle.require(Promise::Whole, once, || format!("{key} was written again"));
        }
    }
}
