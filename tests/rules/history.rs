//! Who changed what, and the rollbacks that restore part of a release or are refused.

use super::site::*;

fn files(text: &str) -> Vec<(String, &str)> {
    (0..60).map(|n| (format!("/{n}.txt"), text)).collect()
}

#[test]
fn a_files_history_names_its_releases_and_the_file_can_go_back_alone() {
    let site = Site::new();
    let release = site.publish(&files("old"))["release"].number();
    let reworded =
        site.publish_with(&files("new"), json!({ "message": "Reword", "author": "docs-bot" }))["release"].number();
    assert_eq!(site.read(&format!("releases/{reworded}"))["changes"].items().len(), 60);
    let history = &site.read("history/1.txt")["history"];
    assert_eq!(history.items().len(), 2);
    assert_members(
        &history[0],
        json!({ "change": "changed", "version": "v2", "message": "Reword", "author": "docs-bot" }),
    );
    assert_members(&history[1], json!({ "change": "added", "version": "v1", "message": null, "author": null }));
    assert_eq!(site.api("GET", &format!("files/1.txt?release={release}"), "").text, "old");

    site.api("POST", "rollback", json!({ "release": release, "if_release": release })).assert_problem(
        412,
        "precondition",
        "",
    );
    site.must("POST", "rollback", json!({ "release": release, "if_release": reworded, "paths": ["/1.txt"] }));
    assert_eq!(site.served(&["/1.txt", "/2.txt"]), ["old", "new"]);
}

#[test]
fn a_file_that_is_older_than_the_kept_releases_is_not_said_to_have_been_added_by_one() {
    let site = Site::new();
    site.publish(&files("old"));
    for n in 0..11 {
        site.must("PUT", &format!("files/later-{n}.txt"), "later");
    }
    let history = &site.read("history/1.txt")["history"];
    assert!(history.items().iter().all(|change| change["release"] == 1), "{history}");
}

#[test]
fn a_rollback_keeps_the_assets_that_it_removes_unless_it_is_told_to_withdraw_them() {
    for (options, status) in [(json!({}), 200), (json!({ "keep_assets": false }), 404)] {
        let site = Site::new();
        let first = site.publish(&[("/a.txt", "a")]);
        site.publish(&[("/a.txt", "a"), ("/photo.png", "photo")]);
        site.must("POST", "rollback", merged(json!({ "release": first["release"] }), options));
        assert_eq!(site.get("/photo.png").status, status);
    }
}

#[test]
fn a_rollback_makes_a_file_that_was_only_ever_private_public_only_by_force() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/members/*", "private": true }] }));
    let release = site.publish(&[("/members/old.txt", "secret")])["release"].number();
    site.publish(&[("/b.txt", "b")]);
    site.set_settings(json!({}));
    let refusal = site.api("POST", "rollback", json!({ "release": release }));
    refusal.assert_problem(409, "conflict", "members/old.txt");
    assert_contains(&refusal.text, "force");
    assert_eq!(site.get("/members/old.txt").status, 404);
    site.must("POST", "rollback", json!({ "release": release, "force": true }));
    assert_eq!(site.get("/members/old.txt").text, "secret");
}

#[test]
fn a_change_with_an_unknown_query_parameter_is_refused_by_name() {
    let site = Site::new();
    let refusal = site.api("PUT", "files/offer.txt?tll=5", "offer");
    refusal.assert_problem(400, "invalid", "\"tll\"");
    assert_contains(&refusal.text, "ttl");
    assert_eq!(site.get("/offer.txt").status, 404);
}

#[test]
fn of_puts_that_race_to_create_a_file_one_wins_and_only_one_is_stored() {
    let site = Site::new();
    let mut replies =
        site.send_together((0..10).map(|n| api("PUT", "files/lock.txt", n.to_string()).with("if-none-match", "*")));
    replies.retain(|reply| reply.status != 412);
    assert_eq!(replies.iter().map(|reply| reply.status).collect::<Vec<_>>(), [201]);
    assert_eq!(site.kv_keys("blob:").len(), 1);
}

#[test]
fn a_rollback_to_the_oldest_kept_release_can_be_repeated_after_clean_up() {
    let site = Site::new();
    let oldest = site.publish(&[("/a.txt", "first")])["release"].clone();
    for n in 1..10 {
        site.publish(&[("/a.txt", n.to_string())]);
    }
    site.advance(50 * MINUTE);
    let made = site.must("POST", "rollback", json!({ "release": oldest }));
    site.advance(20 * MINUTE);
    assert_eq!(site.must("POST", "rollback", json!({ "release": oldest })), made);
    site.advance(2 * DAY);
    site.api("POST", "rollback", json!({ "release": oldest })).assert_problem(404, "not-found", "The last 10");
}
