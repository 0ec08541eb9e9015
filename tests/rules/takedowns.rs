//! A takedown makes every answer whose content has its path a 410, until it is ended.

use super::site::*;

fn edition(n: u32) -> [(&'static str, String); 4] {
    [
        ("/leak.html", format!("leak {n}")),
        ("/a.txt", format!("a {n}")),
        ("/app.js", format!("// {n}")),
        ("/_redirects", "/alias /leak 200\n".into()),
    ]
}

fn take_down(site: &Site, path: &str) -> Value {
    site.must("POST", "takedowns", json!({ "path": path }))
}

#[test]
fn it_holds_for_every_spelling_and_rewrite_until_it_is_ended() {
    let site = Site::new();
    site.set_settings(
        json!({ "routes": [{ "path": "/door", "flag": "door", "variants": { "on": { "rewrite": "/leak" } } }] }),
    );
    site.must("PUT", "config", json!({ "door": "on" }));
    site.publish(&edition(1));
    assert_eq!(site.served(&["/leak", "/alias", "/door"]), ["leak 1"; 3]);

    assert_eq!(take_down(&site, "/leak.html").get("warnings"), None);
    let spellings = ["/leak", "/leak.html", "/%6ceak", "/x/../leak", "/leak?a=1", "/alias", "/door"];
    assert_eq!(site.served(&spellings), ["410"; 7]);
    let refused = site.get_with("/leak", &[("range", "bytes=0-1")]);
    refused.assert_problem(410, "gone", "taken down");
    assert_eq!(refused.header("cache-control"), "no-store");
    assert_eq!(site.served(&["/a.txt", "/leaky"]), ["a 1", "404"]);
    assert_members(
        &site.read("resolve?url=/alias"),
        json!({ "kind": "taken-down", "status": 410, "file": "/leak.html" }),
    );

    site.must("DELETE", "takedowns?path=/leak.html", "");
    assert_eq!(site.served(&["/leak", "/alias", "/door"]), ["leak 1"; 3]);
    site.api("DELETE", "takedowns?path=/leak.html", "").assert_problem(404, "not-found", "no takedown");
}

#[test]
fn it_outlasts_a_publish_a_preview_a_schedule_a_rollback_new_settings_and_an_adoption() {
    let site = Site::new();
    let first = site.publish(&edition(1));
    take_down(&site, "/leak.html");
    assert_contains(site.publish(&edition(2))["warnings"][0].text(), "410 for /leak.html");

    let draft = site.draft(&edition(3), json!({}));
    assert_contains(site.must("POST", &format!("drafts/{draft}/preview"), "")["warnings"][0].text(), "/leak.html");
    let cookie = site.preview_cookie(&draft);
    let previewed = |path| site.get_with(path, &[("cookie", &cookie)]);
    assert_eq!((previewed("/leak").status, &*previewed("/a.txt").text), (410, "a 3"));

    site.commit(&draft, json!({ "at": site.now_s() + 600 }));
    site.advance(11 * MINUTE);
    assert_eq!(site.served(&["/leak", "/a.txt"]), ["410", "a 3"]);
    site.must("POST", "rollback", json!({ "release": first["release"] }));
    site.set_settings(json!({ "not_found_handling": "404-page" }));
    assert_eq!(site.served(&["/leak", "/a.txt"]), ["410", "a 1"]);

    let heir = site.adopted();
    heir.publish(&edition(4));
    assert_eq!(heir.served(&["/leak", "/a.txt"]), ["410", "a 4"]);
    assert_eq!(heir.read("takedowns")["takedowns"].each("actor"), json!(["ADMIN_TOKEN"]));
}

#[test]
fn it_covers_a_dropped_asset_a_versioned_value_and_a_removed_page() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/report", "versioned": "report" }] }));
    site.must("PUT", "versioned/report", "report");
    site.publish(&edition(1));
    site.publish(&[("/a.txt", "a")]);
    assert_eq!(site.served(&["/app.js", "/report", "/leak"]), ["// 1", "report", "404"]);
    for path in ["/*.js", "/report", "/leak.html"] {
        take_down(&site, path);
    }
    assert_eq!(site.served(&["/app.js", "/report", "/leak", "/a.txt"]), ["410", "410", "410", "a"]);
}

#[test]
fn it_covers_the_origins_page_whether_it_is_cached_or_not() {
    let site = Site::new();
    site.set_settings(json!({ "origin": ORIGIN, "routes": [{ "path": "/*", "ttl": 3600 }] }));
    site.set_origin(|_| Answer::ok("story"));
    assert_eq!(site.served(&["/news/story"]), ["story"]);
    take_down(&site, "/news/story");
    let spellings = ["/news/story", "/news/story/", "/NEWS/Story", "/news/story.html", "/news/story;v=1"];
    assert_eq!(site.served(&spellings), ["410"; 5]);
    assert_eq!(site.served(&["/news/other"]), ["story"]);
}

#[test]
fn a_stranger_cannot_tell_that_a_private_file_is_taken_down() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/members/*", "private": true }] }));
    site.publish(&[("/members/pay.txt", "secret")]);
    take_down(&site, "/members/pay.txt");
    let member = site.session_cookie(json!({}));
    assert_eq!(site.served(&["/members/pay.txt", "/members/none.txt"]), ["401"; 2]);
    assert_eq!(site.get_with("/members/pay.txt", &[("cookie", &member)]).status, 410);
}

#[test]
fn a_browser_gets_the_sites_own_410_page_unless_that_is_taken_down_too() {
    let site = Site::new();
    site.publish(&[("/leak.html", "leak"), ("/410.html", "withdrawn")]);
    take_down(&site, "/leak.html");
    let visit = || site.get_with("/leak", &[("accept", "text/html")]);
    assert_eq!(visit().outcome(), (410, "withdrawn"));
    take_down(&site, "/410.html");
    assert_eq!(visit().status, 410);
    assert_contains(&visit().text, "This page has been taken down.");
}

#[test]
fn one_that_covers_no_file_is_warned_of_and_a_malformed_one_is_refused() {
    let site = Site::new();
    site.publish(&edition(1));
    assert_contains(take_down(&site, "/laek.html")["warnings"][0].text(), "No live file is at /laek.html");
    for path in ["leak.html", "/leak.html ", "/_newsstand/status"] {
        assert_eq!(site.api("POST", "takedowns", json!({ "path": path })).status, 400, "{path}");
    }
}
