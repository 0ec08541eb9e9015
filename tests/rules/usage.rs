//! `GET usage`, held against the calls that KV really saw.

use super::site::*;

fn with_no_cache_budget(settings: Value) -> Site {
    Site::before(merged(settings, json!({ "budget": { "cache": 0 } })), |_| Answer::ok("page"))
}

#[test]
fn writes_deletes_and_lists_are_exact_split_by_cause_and_kept_by_day() {
    let site = Site::before(cached_for(60), |fetch| Answer::ok(&fetch.target));
    let causes: [(_, &dyn Fn() -> Value); 4] = [
        ("publishing", &|| site.publish(&[("/a.txt", "a"), ("/b.txt", "b")])),
        ("cache", &|| site.served(&["/x", "/y"]).into()),
        ("sessions", &|| site.must("POST", "sessions", json!({ "subject": "ada", "ttl": 600 }))),
        ("config", &|| site.must("PUT", "config", json!({ "banner": true }))),
    ];
    for (cause, act) in causes {
        let mut expected = site.read("usage")["today"]["writes_by_cause"].take();
        let writes = site.kv_calls("put ");
        act();
        site.advance(5 * SECOND);
        let spent = (site.kv_calls("put ") - writes) as u64;
        assert!(spent > 0, "{cause}");
        expected[cause] = (expected[cause].number() + spent).into();
        assert_eq!(site.read("usage")["today"]["writes_by_cause"], expected);
    }
    site.must("POST", "repair", json!({}));
    let usage = site.read("usage");
    let today = &usage["today"];
    let [writes, deletes, lists] = ["put ", "delete ", "list "].map(|call| site.kv_calls(call));
    assert_members(today, json!({ "date": "2027-01-01", "writes": writes, "deletes": deletes, "lists": lists }));
    assert!(lists > 0 && usage["storage_bytes"].number() >= 2);

    site.advance(DAY);
    let next = site.read("usage");
    assert_members(&next["today"], json!({ "date": "2027-01-02", "writes": 0 }));
    assert!(next["days"].each("writes").items().ends_with(&[json!(writes), json!(0)]), "{next}");
    site.advance(31 * DAY);
    assert!(site.read("usage")["days"].items().iter().all(|day| day["date"].text() > "2027-01-01"));
}

#[test]
fn reads_are_estimated_and_counting_them_writes_nothing_to_kv() {
    let site = with_no_cache_budget(json!({}));
    let writes = site.kv_calls("put ");
    for n in 0..1500 {
        site.get(&format!("/page/{n}"));
    }
    let reads = site.kv_calls("get ") as u64;
    let usage = site.read("usage");
    let estimate = usage["today"]["reads"].number();
    assert!(reads >= 1500 && usage["reads_estimated"] == true);
    assert!(estimate > reads / 4 && estimate < reads * 3, "{estimate} estimated of {reads}");
    let ratio = estimate as f64 / usage["today"]["writes"].number() as f64;
    assert!((usage["reads_per_write"].as_f64().unwrap() - ratio).abs() < 0.1);
    assert_eq!(site.kv_calls("put "), writes);
}

#[test]
fn a_pace_that_will_spend_the_days_writes_is_forecast_with_its_cause() {
    let site = Site::new();
    assert_members(&site.read("usage")["runs_out"], json!({ "writes": null }));
    site.advance(59 * MINUTE);
    for n in 0..100 {
        site.must("POST", "sessions", json!({ "subject": format!("user-{n}"), "ttl": 600 }));
    }
    let usage = site.read("usage");
    // A hundred writes in the day's first hour leave nine more hours.
    assert_eq!(((usage["runs_out"]["writes"].number() - site.now_s()) as f64 / 3600.0).round(), 9.0);
    assert_contains(&usage["advice"].to_string().to_lowercase(), "login");
}

#[test]
fn a_page_that_changes_on_every_render_is_named() {
    let site = Site::before(cached_for(60), counting(&[]));
    for _ in 0..35 {
        site.get("/clock");
        site.advance(61 * SECOND);
    }
    assert_contains(&site.read("usage")["advice"].to_string(), "/clock");
}

#[test]
fn the_origin_caches_outcomes_are_estimated_and_the_costliest_cookie_and_parameter_are_named() {
    let site = with_no_cache_budget(cached_for(60));
    for n in 0..700 {
        site.get("/page");
        site.get_with("/page", &[("cookie", "_ga=1; chat=secret-value")]);
        site.get(&format!("/page?click=secret-{n}"));
    }
    let usage = site.read("usage");
    let outcomes = &usage["today"]["origin_cache"];
    // Each is 700, which is about 22 samples.
    for outcome in ["hits", "misses", "bypasses"] {
        assert!((96..1700).contains(&outcomes[outcome].number()), "{outcomes}");
    }
    assert_eq!(outcomes["bypasses_by_reason"], json!({ "cookie": outcomes["bypasses"] }));
    for named in ["cookie chat ", "parameter click "] {
        assert_contains(&usage["advice"].to_string(), named);
    }
    for hidden in ["secret-", "_ga"] {
        assert_lacks(&usage.to_string(), hidden);
    }
}

#[test]
fn the_ledgers_requests_and_rows_are_counted_with_the_writers() {
    let site = Site::before(cached_for(60), |fetch| Answer::ok(&fetch.target));
    let objects = || site.read("usage")["today"]["durable_objects"].take();
    let before = objects();
    for n in 0..20 {
        site.get(&format!("/page/{n}"));
    }
    let after = objects();
    // Each page is one request to offer it, and one to report its write.
    for name in ["requests", "rows_read", "rows_written"] {
        assert!(after[name].number() >= before[name].number() + 40, "{name}: {before} then {after}");
    }
}

#[test]
fn requests_are_counted_by_status_and_missing_paths_are_named_without_their_query() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/members/*", "private": true }] }));
    site.publish(&[("/a.txt", "a")]);
    for _ in 0..700 {
        site.served(&["/a.txt", "/ty%20p%C3%B3?token=hush", "/members/", "/_newsstand/hush"]);
    }
    let usage = site.read("usage");
    let today = &usage["today"];
    let [served, refused, missing] = ["200", "401", "404"].map(|status| today["statuses"][status].number());
    assert!((300..1200).contains(&served) && (300..1200).contains(&refused), "{today}");
    assert!((800..2100).contains(&missing), "{today}");
    assert_eq!(
        (today["requests"].number(), usage["quota"]["requests"].number()),
        (served + refused + missing, 100_000)
    );
    assert_eq!(today["not_found"].each("path"), json!(["/ty%20p%C3%B3"]));
    assert_lacks(&usage.to_string(), "hush");
}

#[test]
fn a_scanner_does_not_hide_a_link_that_breaks_later_and_a_past_day_keeps_its_top_paths() {
    let site = Site::new();
    let visit = |paths: Vec<String>| site.send_together(paths.iter().map(|path| Request::get(path)));
    visit((0..9000).map(|n| format!("/scan/{n}")).collect());
    visit(vec!["/broken".into(); 500]);
    let today = site.read("usage")["today"].take();
    assert_eq!((today["not_found"][0]["path"].text(), today["not_found"].items().len()), ("/broken", 20));
    site.advance(DAY);
    assert_eq!(site.read("usage")["days"][28]["not_found"], today["not_found"]);
}
