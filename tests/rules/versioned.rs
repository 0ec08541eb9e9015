//! Versioned values: a body that is written once, and a pointer to it.

use super::site::*;
use newsstand_model::format::keys::Digest;

const HOME: &str = "versioned/homepage-html";

#[test]
fn an_empty_namespace_answers_the_home_page_with_a_404_that_says_how_to_publish() {
    let page = Site::new().get("/");
    assert_eq!((page.status, page.headers.is_html()), (404, true));
    assert_contains(&page.text.to_lowercase(), "publish");
}

#[test]
fn a_pointer_to_a_key_that_is_not_there_is_a_503_that_nobody_stores() {
    let site = Site::new();
    site.kv_put("homepage-html-version", "v7", Value::Null);
    let page = site.get("/");
    assert_eq!((page.status, page.header("cache-control")), (503, "no-store"));
}

#[test]
fn a_versioned_route_serves_any_name_which_can_be_listed_rolled_back_and_deleted() {
    const REPORT: &str = "versioned/hourly-report";
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/report", "versioned": "hourly-report" }] }));
    assert_eq!(site.get("/report").status, 404);
    site.must_send(api("PUT", REPORT, "a,b").with("content-type", "text/csv"));
    site.must_send(api("PUT", REPORT, "{}").with("content-type", "application/json"));
    assert_eq!(site.get("/report").header("content-type"), "application/json");
    assert_eq!(site.read("versioned")["versioned"], json!([{ "name": "hourly-report", "version": "v2" }]));
    let versions = &site.read(REPORT)["versions"];
    assert_eq!(versions.each("version"), json!(["v2", "v1"]));
    assert_eq!(versions.each("sha256"), json!([Digest::of("{}"), Digest::of("a,b")]));
    assert_eq!(site.api("GET", "versioned/hourly-report/v1", "").text, "a,b");

    site.must("POST", "rollback", json!({ "versioned": "hourly-report", "version": "v1" }));
    let report = site.get("/report");
    assert_eq!([&report.text, report.header("content-type")], ["a,b", "text/csv"]);
    site.api("POST", "rollback", json!({ "versioned": "hourly-report", "version": "v9" })).assert_problem(
        404,
        "not-found",
        "v9",
    );
    assert_eq!(site.must("PUT", REPORT, "c")["version"], "v3", "a number is never used twice");

    site.must("DELETE", REPORT, "");
    assert_eq!(site.get("/report").status, 404);
}

#[test]
fn a_delete_with_if_match_removes_only_the_version_that_it_names() {
    let site = Site::new();
    let delete_this_version = || api("DELETE", HOME, "").with("if-match", site.get("/").header("etag"));
    site.must("PUT", HOME, "one");
    let late = delete_this_version();
    site.must("PUT", HOME, "two");
    site.send(late).assert_problem(412, "precondition", "");
    assert_eq!(site.get("/").text, "two");
    site.must_send(delete_this_version());
    assert_eq!(site.get("/").status, 404);
}

#[test]
fn ttl_and_expires_end_the_life_of_a_value_or_a_file_even_one_held_in_memory() {
    let site = Site::new();
    site.must("PUT", &format!("{HOME}?ttl=600"), "sale");
    site.must("PUT", "files/short.txt?ttl=600", "short");
    site.must("PUT", &format!("files/long.txt?expires={}", site.now_s() + 3600), "long");
    let visitor = site.neighbour();
    for (seconds, expected) in [(500, ["sale", "short", "long"]), (200, ["404", "404", "long"]), (3000, ["404"; 3])] {
        site.advance(seconds * SECOND);
        assert_eq!(visitor.served(&["/", "/short.txt", "/long.txt"]), expected);
    }
}
