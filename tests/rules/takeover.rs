//! A namespace that something other than this Writer has written to: another deployment, or wrangler.

use super::site::*;
use newsstand_model::format::table::TableSizes;

fn old_site() -> Site {
    let old = Site::new();
    old.set_settings(json!({ "routes": [{ "path": "/members/*", "private": true }] }));
    old.publish(&[("/a.txt", "a"), ("/members/s.txt", "secret")]);
    old
}

#[test]
fn a_writer_with_no_changes_of_its_own_adopts_a_site_that_arrives_later_and_can_end_its_sessions() {
    let old = old_site();
    let sessions = ["u1", "u2", "u3"].map(|subject| old.must("POST", "sessions", json!({ "subject": subject })));
    let site = Site::new();
    site.read("status");
    site.copy_kv_of(&old);
    site.must("PUT", "files/b.txt", "b");
    assert_eq!(site.served(&["/a.txt", "/members/s.txt"]), ["a", "401"]);

    assert_eq!(site.must("DELETE", "sessions?subject=u1", "")["revoked"], 1);
    site.must("DELETE", &format!("sessions/{}", sessions[1]["id"].text()), "");
    site.advance(PAST_WINDOW);
    let status = |session: Value| site.send(Request::get("/members/s.txt").bearer(session["token"].text())).status;
    assert_eq!(sessions.map(status), [401, 401, 200]);
}

#[test]
fn a_writer_with_changes_of_its_own_leaves_anothers_index_alone_until_it_is_told_to_adopt_it() {
    let site = Site::new();
    site.must("PUT", "files/own.txt", "own");
    site.advance(PAST_WINDOW);
    site.copy_kv_of(&old_site());
    let theirs = site.kv_text("index");

    site.api("PUT", "files/b.txt", "b").assert_problem(409, "conflict", "repair --adopt");
    site.api("POST", "repair", json!({ "apply": true })).assert_problem(409, "conflict", "repair --adopt");
    assert_eq!(site.kv_text("index"), theirs);
    assert_eq!(site.read("status")["healthy"], false);

    site.must("POST", "repair", json!({ "adopt": true }));
    site.must("PUT", "files/b.txt", "b");
    assert_eq!(site.served(&["/a.txt", "/members/s.txt"]), ["a", "401"]);
}

/// Adopts a site whose tables have segments, lets clean-up run, and leaves every cache empty.
fn long_after_adoption(prepare: impl FnOnce(&Site)) -> Site {
    let sizes = TableSizes { inline: 0, segment: 160 };
    let old = Site::new();
    old.world.table_sizes.set(sizes);
    prepare(&old);
    let site = old.adopted();
    site.world.table_sizes.set(sizes);
    site.read("status");
    site.advance(3 * HOUR);
    site.empty_locations();
    site.isolate_at(1)
}

#[test]
fn clean_up_spares_the_segments_of_an_adopted_table_that_a_scheduled_merge_has_edited() {
    let site = long_after_adoption(|old| {
        old.publish(&[("/a.txt", "a"), ("/c.txt", "c")]);
        let draft = old.draft(&[("/b.txt", "b")], json!({ "merge": true }));
        old.commit(&draft, json!({ "at": old.now_s() + 600 }));
        old.advance(HOUR);
    });
    assert_eq!(site.served(&["/a.txt", "/b.txt", "/c.txt"]), ["a", "b", "c"]);
    assert_eq!(site.kv_calls("put "), 0);
}

#[test]
fn clean_up_spares_the_segments_of_an_adopted_table_whose_files_have_all_expired() {
    let site = long_after_adoption(|old| {
        old.must("PUT", &format!("files/a.txt?expires={}", old.now_s() + 600), "a");
        old.advance(20 * MINUTE);
    });
    assert_eq!(site.served(&["/a.txt"]), ["404"]);
}

#[test]
fn an_edit_builds_on_a_config_that_was_written_by_hand_and_never_on_nonsense() {
    let site = Site::new();
    site.must("PUT", "config", json!({ "limit": 25 }));
    for (written, beta) in [(r#"{"limit": 99}"#, "1"), ("{not json", "2")] {
        site.advance(PAST_WINDOW);
        site.kv_put("config", written, Value::Null);
        site.advance(SECOND);
        site.must("PATCH", "flags/beta", json!({ "value": beta }));
        let flags: Value =
            site.read("flags")["flags"].items().iter().map(|flag| (flag["key"].text(), flag["json"].text())).collect();
        assert_eq!(flags, json!({ "limit": "99", "beta": beta }));
    }
}
