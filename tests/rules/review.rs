//! A draft is a change to a base: it says what it would undo, and can keep newer work.

use super::site::*;

const BASE: [(&str, &str); 3] = [("/about.txt", "about"), ("/old.txt", "old"), ("/price.txt", "$10")];
const DRAFT: [(&str, &str); 3] = [("/about.txt", "redesigned"), ("/new.txt", "new"), ("/price.txt", "$10")];
const PATHS: [&str; 4] = ["/about.txt", "/new.txt", "/old.txt", "/price.txt"];
const MERGED: [&str; 4] = ["redesigned", "new", "404", "$12"];

fn drafted() -> Site {
    let site = Site::new();
    site.publish(&BASE);
    site.draft(&DRAFT, json!({ "name": "launch" }));
    site
}

fn hotfix(site: &Site) -> Value {
    site.must("PUT", "files/price.txt", "$12")
}

#[test]
fn a_draft_lists_its_changes_and_what_it_would_undo_also_after_it_is_pushed_again() {
    let site = drafted();
    let release = hotfix(&site)["release"].clone();
    site.draft(&DRAFT, json!({ "name": "launch" }));
    let review = site.read("drafts/launch");
    assert_members(&review, json!({ "base": 1, "conflicts": [] }));
    assert_eq!(review["changes"].each("path"), json!(PATHS));
    assert_eq!(review["changes"].each("change"), json!(["changed", "added", "removed", "changed"]));
    assert_members(&review["undoes"][0], json!({ "path": "/price.txt", "release": release, "actor": "ADMIN_TOKEN" }));
    assert_eq!(site.api("GET", "files/new.txt?draft=launch", "").outcome(), (200, "new"));
}

#[test]
fn a_plain_commit_undoes_newer_work_and_says_so() {
    let site = drafted();
    hotfix(&site);
    assert_contains(site.commit("launch", "").json()["warnings"][0].text(), "/price.txt");
    assert_eq!(site.served(&["/price.txt"]), ["$10"]);
}

#[test]
fn keep_newer_applies_only_the_drafts_own_changes() {
    let site = drafted();
    hotfix(&site);
    assert_eq!(site.commit("launch", json!({ "keep_newer": true })).json().get("warnings"), None);
    assert_eq!(site.served(&PATHS), MERGED);
}

#[test]
fn a_conflict_is_refused_until_the_draft_may_win_it() {
    let site = drafted();
    hotfix(&site);
    site.must("PUT", "files/about.txt", "corrected");
    assert_eq!(site.read("drafts/launch")["conflicts"], json!(["/about.txt"]));
    site.commit("launch", json!({ "keep_newer": true })).assert_problem(409, "conflict", "/about.txt");
    assert_eq!(site.served(&["/about.txt"]), ["corrected"]);
    site.must("POST", "drafts/launch/commit", json!({ "keep_newer": true, "overwrite": true }));
    assert_eq!(site.served(&PATHS), MERGED);
}

#[test]
fn keeping_a_newer_page_keeps_the_assets_that_it_may_need() {
    let site = Site::new();
    site.publish(&[("/a.html", "a"), ("/app.1.js", "1")]);
    let draft = site.draft(&[("/a.html", "a"), ("/app.2.js", "2")], json!({}));
    site.must("PUT", "files/a.html", "corrected");
    site.commit(&draft, json!({ "keep_newer": true }));
    site.advance(2 * DAY);
    assert_eq!(site.served(&["/a", "/app.1.js", "/app.2.js"]), ["corrected", "1", "2"]);
}

#[test]
fn if_release_fails_on_a_release_of_the_drafts_source_alone() {
    let site = drafted();
    let release = hotfix(&site)["release"].clone();
    site.publish_with(&[("/blog/a.txt", "post")], json!({ "source": "blog" }));
    assert_eq!(site.commit("launch", json!({ "if_release": 1 })).status, 412);
    assert_eq!(site.commit("launch", json!({ "if_release": release })).status, 200);
}

#[test]
fn a_change_that_a_schedule_will_undo_is_warned_of() {
    let site = drafted();
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 600 }));
    for reply in [hotfix(&site), site.publish(&[BASE[0], ("/price.txt", "$14")]), site.read("status")] {
        assert_contains(&reply["warnings"].to_string(), "The draft launch goes live on");
    }
    assert_contains(&site.must("DELETE", "files/about.txt", "")["warnings"].to_string(), "/about.txt");
}

#[test]
fn a_schedule_with_keep_newer_follows_later_releases_even_while_the_writer_sleeps_or_after_an_adoption() {
    let site = drafted();
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 3600, "keep_newer": true }));
    for site in [site.adopted(), site] {
        assert_eq!(hotfix(&site).get("warnings"), None);
        site.advance(PAST_WINDOW);
        site.fail_kv(|call| call.starts_with("put"));
        site.advance(HOUR);
        assert_eq!(site.isolate_at(1).served(&PATHS), MERGED);
    }
}

#[test]
fn an_adopted_schedule_keeps_its_name_and_can_be_moved() {
    let site = drafted();
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 3600 }));
    let heir = site.adopted();
    assert_eq!(heir.read("drafts")["drafts"].each("name"), json!(["launch"]));
    heir.must("POST", "drafts/launch/commit", json!({ "at": heir.now_s() + 600 }));
    heir.advance(11 * MINUTE);
    assert_eq!(heir.served(&PATHS), ["redesigned", "new", "404", "$10"]);
    heir.commit("launch", json!({ "at": heir.now_s() + 600 }));
    assert_eq!(heir.read("drafts")["drafts"], json!([]));
}

#[test]
fn a_draft_is_not_committed_while_its_link_shows_other_files() {
    let site = drafted();
    let cookie = site.preview_cookie("launch");
    site.draft(&[("/about.txt", "unreviewed")], json!({ "name": "launch" }));
    assert_eq!(site.get_with("/about.txt", &[("cookie", &cookie)]).text, "redesigned");
    site.commit("launch", "").assert_problem(409, "conflict", "preview");
    site.preview_cookie("launch");
    assert_eq!(site.commit("launch", "").status, 200);
}

#[test]
fn a_part_that_is_refused_leaves_nothing_in_its_draft() {
    let site = Site::new();
    site.publish_with(&[("/m.txt", "m")], json!({ "source": "other" }));
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&[("/a.txt", "a")]), "more": true }));
    let parts = format!("drafts/{}/parts", opened["draft"].text());
    let part = |first| json!({ "files": manifest(&[(first, "x"), ("/z.txt", "z")]) });
    site.api("POST", &parts, part("/m.txt")).assert_problem(409, "conflict", "/m.txt");
    assert_eq!(site.must("POST", &parts, part("/n.txt"))["missing"], json!(["/n.txt", "/z.txt"]));
}

#[test]
fn an_asset_that_a_schedule_removes_goes_a_day_after_the_launch() {
    let site = Site::new();
    site.publish(&[("/a.txt", "1"), ("/app.js", "old")]);
    let draft = site.draft(&[("/a.txt", "2")], json!({}));
    site.commit(&draft, json!({ "at": site.now_s() + 600 }));
    // This Writer first runs, and records the release, half a day after the launch.
    let heir = site.adopted();
    heir.advance(12 * HOUR);
    heir.must("PUT", "files/b.txt", "b");
    assert_eq!(heir.served(&["/app.js"]), ["old"]);
    heir.advance(12 * HOUR + 10 * MINUTE);
    assert_eq!(heir.served(&["/app.js"]), ["404"]);
}

#[test]
fn a_pages_history_reaches_the_version_before_its_last_change() {
    let site = Site::new();
    for n in 0..12 {
        site.publish(&[("/a.txt", "good"), ("/b.txt", &*n.to_string())]);
    }
    site.publish(&[("/a.txt", "broken"), ("/b.txt", "last")]);
    site.advance(2 * HOUR);
    let before = site.read("history/a.txt")["before"].clone();
    site.must("POST", "rollback", json!({ "release": before["release"], "paths": ["/a.txt"] }));
    assert_eq!(site.served(&["/a.txt", "/b.txt"]), ["good", "last"]);
}
