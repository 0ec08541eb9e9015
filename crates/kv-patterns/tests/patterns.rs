//! Each pattern, over a KV that lags, caches misses and fails.

use futures::future::join_all;
use kv_patterns::index_key::IndexKey;
use kv_patterns::module_cache::{Json, Key, ModuleCache};
use kv_patterns::swr::{Lifetime, Swr};
use kv_patterns::testing::Simulation;
use kv_patterns::versioned::Versioned;
use kv_patterns::{Clock, Error, KvWrite, WINDOW, metadata};
use std::{cell::Cell, rc::Rc};

static LIMIT: Key<Json<u32>> = Key::fixed("limit");

#[test]
fn a_body_that_was_read_too_early_is_found_within_the_window() {
    Simulation::run(async |simulation| {
        let editor = simulation.location(0);
        let visitor = simulation.location(1);
        let isolate = Versioned::default();
        simulation.set_lag(|key, _| if key == "page-version" { 0 } else { 30_000 });
        Versioned::default().publish(&editor, "page", b"first", &[]).await.unwrap();
        assert!(isolate.read(&visitor, "page").await.is_err(), "it exists, so it is not reported as absent");
        simulation.sleep(WINDOW).await;
        assert_eq!(isolate.read(&visitor, "page").await.unwrap().unwrap().content.body, b"first");
        assert!(isolate.read(&visitor, "other").await.unwrap().is_none());
    });
}

#[test]
fn a_stale_pointer_and_its_body_are_read_in_one_round_trip() {
    Simulation::run(async |simulation| {
        let runtime = simulation.location(0);
        let isolate = Versioned::default();
        isolate.publish(&runtime, "page", b"text", &[]).await.unwrap();
        simulation.sleep(WINDOW).await;
        let began = runtime.now();
        let reads = simulation.kv().reads();
        isolate.read(&runtime, "page").await.unwrap();
        assert_eq!((runtime.now() - began, simulation.kv().reads() - reads), (20, 2));
    });
}

#[test]
fn a_crowd_shares_one_read_and_the_last_good_copy_outlasts_an_outage() {
    Simulation::run(async |simulation| {
        let runtime = simulation.location(0);
        let cache = ModuleCache::default();
        runtime.put("limit", b"25", "null").await.unwrap();
        join_all((0..50).map(|_| cache.get(&runtime, &LIMIT))).await;
        assert_eq!(simulation.kv().reads(), 1);
        simulation.set_failing(true);
        simulation.sleep(10 * WINDOW).await;
        assert_eq!(cache.get(&runtime, &LIMIT).await.unwrap().0, 25);
        assert!(ModuleCache::default().get(&runtime, &LIMIT).await.is_err());
    });
}

#[test]
fn an_index_is_written_only_when_it_changes() {
    Simulation::run(async |simulation| {
        let runtime = simulation.location(0);
        let index = IndexKey::new(Key::<Json<Vec<u8>>>::fixed("index"));
        for value in [1, 1, 2] {
            index.update(&runtime, |list| *list = vec![value]).await.unwrap();
            simulation.sleep(1_000).await;
        }
        assert_eq!(simulation.kv().history()["index"].len(), 2);
    });
}

#[test]
fn headers_survive_being_too_long_or_beside_a_field_of_the_wrong_type() {
    Simulation::run(async |simulation| {
        let runtime = simulation.location(0);
        let long = "n".repeat(2000);
        metadata::put(&runtime, "long", b"body", &[("link", &long)]).await.unwrap();
        let content = metadata::get(&runtime, "long", 30).await.unwrap().unwrap();
        assert_eq!((content.headers, content.body), (vec![("link".into(), long)], b"body".to_vec()));

        runtime.put("odd", b"{}", r#"{"contentType":"application/json","size":"2","headers":7}"#).await.unwrap();
        let headers = metadata::get(&runtime, "odd", 30).await.unwrap().unwrap().headers;
        assert_eq!(headers, [("content-type".into(), "application/json".into())]);

        runtime.put("short", b"bo", r#"{"size":4}"#).await.unwrap();
        assert!(metadata::get(&runtime, "short", 30).await.is_err());
    });
}

#[test]
fn a_value_is_computed_once_for_a_crowd_and_written_only_on_change() {
    Simulation::run(async |simulation| {
        let lifetime = Lifetime { fresh: 10_000, stale: 600_000 };
        let cache = Swr::default();
        let computed = Rc::new(Cell::new(0));
        let get = async |cache: &Swr, location, result: Result<&'static str, Error>| {
            let computed = computed.clone();
            let compute = move || async move {
                computed.update(|count| count + 1);
                result.map(Vec::from)
            };
            cache.get(&simulation.location(location), "news", lifetime, compute).await.unwrap().to_vec()
        };
        join_all((0..20).map(|_| get(&cache, 0, Ok("same")))).await;
        simulation.sleep(1_000).await;
        assert_eq!((get(&Swr::default(), 1, Ok("other")).await, computed.get()), (b"same".to_vec(), 1));

        for result in [Ok("same"), Err(Error::new("down")), Ok("same"), Ok("changed")] {
            simulation.sleep(20_000).await;
            assert_eq!(get(&cache, 0, result).await, b"same");
        }
        simulation.sleep(1_000).await;
        assert_eq!((computed.get(), simulation.kv().history()["news"].len()), (5, 2));
    });
}

#[test]
fn an_unchanged_value_is_renewed_so_that_a_new_isolate_outlasts_a_source_that_is_down() {
    Simulation::run(async |simulation| {
        let lifetime = Lifetime { fresh: 10_000, stale: 590_000 };
        let cache = Swr::default();
        for _ in 0..120 {
            cache.get(&simulation.location(0), "news", lifetime, || async { Ok(b"same".into()) }).await.unwrap();
            simulation.sleep(15_000).await;
        }
        assert_eq!(simulation.kv().history()["news"].len(), 6, "half an hour has six half-lives");
        let down = || async { Err(Error::new("down")) };
        assert_eq!(*Swr::default().get(&simulation.location(1), "news", lifetime, down).await.unwrap(), *b"same");
    });
}

#[test]
fn a_write_that_failed_is_made_at_the_next_refresh() {
    Simulation::run(async |simulation| {
        let lifetime = Lifetime { fresh: 10_000, stale: 3_600_000 };
        let cache = Swr::default();
        let runtime = simulation.location(0);
        cache.get(&runtime, "news", lifetime, || async { Ok(b"same".into()) }).await.unwrap();
        simulation.set_failing(true);
        simulation.sleep(15_000).await;
        simulation.set_failing(false);
        assert!(!simulation.kv().history().contains_key("news"));
        cache.get(&runtime, "news", lifetime, || async { Ok(b"same".into()) }).await.unwrap();
        simulation.sleep(1_000).await;
        assert_eq!(simulation.kv().history()["news"].len(), 1);
    });
}

#[test]
fn an_expired_value_stands_in_for_a_failure_only_for_as_long_as_was_asked() {
    Simulation::run(async |simulation| {
        let lifetime = Lifetime { fresh: 10_000, stale: 10_000 };
        let runtime = simulation.location(0);
        Swr::default().get(&runtime, "news", lifetime, || async { Ok(b"old".into()) }).await.unwrap();
        let get = async |cache: Swr| cache.get(&runtime, "news", lifetime, || async { Err(Error::new("down")) }).await;
        simulation.sleep(60_000).await;
        assert_eq!(get(Swr::default()).await, Err(Error::new("down")));
        assert_eq!(*get(Swr::default().stale_on_error(100_000)).await.unwrap(), *b"old");
        simulation.sleep(60_000).await;
        assert_eq!(get(Swr::default().stale_on_error(100_000)).await, Err(Error::new("down")));
    });
}

#[test]
fn concurrent_updates_of_an_index_all_land_although_the_writer_cannot_read_its_own_writes() {
    Simulation::run(async |simulation| {
        let new_index = || IndexKey::new(Key::<Json<Vec<u8>>>::fixed("index"));
        let index = new_index();
        simulation.set_lag(|_, _| 60_000);
        // Each location sees only half of the writes.
        let update = async |n: u8| index.update(&simulation.location(usize::from(n % 2)), |list| list.push(n)).await;
        assert_eq!(join_all((0..40).map(update)).await, vec![Ok(()); 40]);
        simulation.sleep(WINDOW).await;
        let mut listed = new_index().get(&simulation.location(2)).await.unwrap().0.clone();
        listed.sort();
        assert_eq!(listed, Vec::from_iter(0..40));
    });
}

#[test]
fn an_update_that_fails_is_not_kept_and_holds_up_no_other() {
    Simulation::run(async |simulation| {
        let index = IndexKey::new(Key::<Json<Vec<u8>>>::fixed("index"));
        let runtime = simulation.location(0);
        index.update(&runtime, |list| list.push(1)).await.unwrap();
        simulation.set_failing(true);
        assert!(index.update(&runtime, |list| list.push(2)).await.is_err());
        simulation.set_failing(false);
        let began = runtime.now();
        index.update(&runtime, |list| list.push(3)).await.unwrap();
        assert_eq!(runtime.now() - began, 1_020);
        assert_eq!(index.get(&runtime).await.unwrap().0, [1, 3]);
    });
}

#[test]
fn concurrent_publishes_get_versions_of_their_own() {
    Simulation::run(async |simulation| {
        let pages = Versioned::default();
        let runtime = simulation.location(0);
        let bodies = [b"a", b"b", b"c"];
        let versions = join_all(bodies.map(|body| pages.publish(&runtime, "page", body, &[]))).await;
        for (version, body) in versions.into_iter().zip(bodies) {
            let stored = metadata::get(&runtime, &format!("page-{}", version.unwrap()), 30).await.unwrap();
            assert_eq!(stored.unwrap().body, body);
        }
        assert_eq!(simulation.kv().history()["page-version"].len(), 3);
    });
}
