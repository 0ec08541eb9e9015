//! What an isolate keeps: it is stale only for a bounded time, and it is the last good copy.

use super::site::*;

/// Follows one key from memory to a refresh behind a response, to one that is waited for, and through faults.
fn assert_kept(key: &str, put: fn(&Site, &str) -> Value, get: fn(&Site) -> String) {
    let site = Site::new();
    let visitor = site.neighbour();
    put(&site, "one");
    assert_eq!(get(&visitor), "one");

    put(&site, "two");
    assert_eq!(get(&site), "two", "the isolate that took a change has it at once");
    assert_eq!(site.keys_during("get", || assert_eq!(get(&visitor), "one")).len(), 0);

    site.advance(15 * SECOND);
    let reads = site.keys_during("get", || {
        assert_eq!(get(&visitor), "one", "from 15 s the refresh runs in the background");
        assert_eq!(get(&visitor), "two");
    });
    assert_eq!(reads.iter().filter(|read| *read == key).count(), 1);

    put(&site, "three");
    site.advance(25 * SECOND);
    assert_eq!(get(&visitor), "three", "from 25 s the request waits for it");

    site.advance(10 * MINUTE);
    site.fail_kv(|call| call.starts_with("get "));
    assert_eq!(get(&visitor), "three", "the last good copy outlasts a failing KV");
    site.mend_kv();
    site.advance(10 * MINUTE);
    site.kv_put(key, "{nonsense", Value::Null);
    assert_eq!(get(&visitor), "three", "and nonsense in KV");
}

#[test]
fn the_config_is_kept() {
    assert_kept(
        "config",
        |site, text| site.must("PUT", "config", json!({ "motto": text })),
        |site| site.must("POST", "ofrep/v1/evaluate/flags/motto", json!({ "context": {} }))["value"].text().into(),
    );
}

#[test]
fn a_pointer_is_kept() {
    assert_kept(
        "homepage-html-version",
        |site, text| site.must("PUT", "versioned/homepage-html", text),
        |site| site.get("/").text,
    );
}

#[test]
fn an_isolate_never_goes_back_to_an_older_index_and_with_no_good_copy_answers_503() {
    let site = Site::new();
    let warm = site.neighbour();
    site.must("PUT", "files/a.txt", "old");
    let old_value = site.kv_text("index").unwrap();
    let old_metadata = site.kv_metadata("index");
    site.must("PUT", "files/a.txt", "new");
    assert_eq!(warm.get("/a.txt").text, "new");

    site.advance(MINUTE);
    site.kv_put("index", old_value, old_metadata);
    assert_eq!(warm.get("/a.txt").text, "new");

    site.kv_put("index", "{nonsense", Value::Null);
    let refusal = site.neighbour().get("/a.txt");
    refusal.assert_problem(503, "unavailable", "");
    assert_eq!(refusal.header("cache-control"), "no-store");
}
