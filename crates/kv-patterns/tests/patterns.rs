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
        let (editor, visitor, isolate) = (simulation.location(0), simulation.location(1), Versioned::default());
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
        let (runtime, isolate) = (simulation.location(0), Versioned::default());
        isolate.publish(&runtime, "page", b"text", &[]).await.unwrap();
        simulation.sleep(WINDOW).await;
        let (began, reads) = (runtime.now(), simulation.kv().reads());
        isolate.read(&runtime, "page").await.unwrap();
        assert_eq!((runtime.now() - began, simulation.kv().reads() - reads), (20, 2));
    });
}

#[test]
fn a_crowd_shares_one_read_and_the_last_good_copy_outlasts_an_outage() {
    Simulation::run(async |simulation| {
        let (runtime, cache) = (simulation.location(0), ModuleCache::default());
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
        let (runtime, index) = (simulation.location(0), IndexKey::new(Key::<Json<Vec<u8>>>::fixed("index")));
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
        let (runtime, long) = (simulation.location(0), "n".repeat(2000));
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
        let (lifetime, cache, computed) =
            (Lifetime { fresh: 10_000, stale: 600_000 }, Swr::default(), Rc::new(Cell::new(0)));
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
