//! Where two features meet. The simulator's crossing workload finds such stories, and these are the shortest of each kind.

use super::site::*;
use crate::weather::Outage;

fn members() -> Value {
    json!({ "routes": [{ "path": "/members/*", "private": true }] })
}

fn previewed(site: &Site, cookie: &str, path: &str) -> String {
    let reply = site.get_with(path, &[("cookie", cookie)]);
    if reply.status == 200 { reply.text } else { reply.status.to_string() }
}

/// `first` adds /sale.txt in an hour. `second` changes /a.txt an hour after that, and keeps newer work.
fn with_two_schedules() -> Site {
    let site = Site::new();
    site.publish(&[("/a.txt", "live")]);
    site.draft(&[("/a.txt", "live"), ("/sale.txt", "embargoed")], json!({ "name": "first" }));
    site.draft(&[("/a.txt", "second")], json!({ "name": "second" }));
    site.must("POST", "drafts/first/commit", json!({ "at": site.now_s() + 3_600 }));
    site.must("POST", "drafts/second/commit", json!({ "at": site.now_s() + 7_200, "keep_newer": true }));
    site
}

#[test]
fn the_preview_of_a_schedule_shows_nothing_of_an_earlier_schedule() {
    let site = with_two_schedules();
    let reviewer = site.preview_cookie("second");
    assert_eq!(["/a.txt", "/sale.txt"].map(|path| previewed(&site, &reviewer, path)), ["second", "404"]);
    site.advance(HOUR + MINUTE);
    assert_eq!(["/a.txt", "/sale.txt"].map(|path| previewed(&site, &reviewer, path)), ["second", "embargoed"]);
}

#[test]
fn an_adopted_schedule_keeps_an_earlier_ones_files_only_if_that_one_launches() {
    for (is_discarded, sale) in [(false, "embargoed"), (true, "404")] {
        let site = with_two_schedules().adopted();
        site.read("status");
        if is_discarded {
            site.must("DELETE", "drafts/first", "");
        }
        site.advance(3 * HOUR);
        assert_eq!(site.served(&["/a.txt", "/sale.txt"]), ["second", sale]);
    }
}

#[test]
fn the_file_that_stands_in_for_a_withheld_one_follows_the_live_site() {
    let site = Site::new();
    site.set_settings(members());
    site.publish(&[("/members/pay.txt", "first")]);
    site.draft(&[("/members/pay.txt", "secret")], json!({ "name": "launch" }));
    let reviewer = site.preview_cookie("launch");
    site.set_settings(json!({}));
    assert_eq!(previewed(&site, &reviewer, "/members/pay.txt"), "first");
    site.must("DELETE", "files/members/pay.txt", "");
    assert_eq!(previewed(&site, &reviewer, "/members/pay.txt"), "404");
}

/// `launch` goes live in an hour. It withholds /members/pay.txt, whose private route has been lifted.
fn with_a_withholding_schedule() -> Site {
    let site = Site::new();
    site.set_settings(members());
    site.draft(&[("/members/pay.txt", "secret")], json!({ "name": "launch" }));
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 3_600 }));
    site.set_settings(json!({}));
    site
}

#[test]
fn settings_that_let_a_schedule_serve_a_withheld_file_warn_of_the_work_that_it_will_undo() {
    let site = with_a_withholding_schedule();
    assert_eq!(site.must("PUT", "files/members/pay.txt", "newer").get("warnings"), None);
    assert_contains(&site.set_settings(members())["warnings"].to_string(), "will undo newer work on /members/pay.txt");
}

#[test]
fn a_commit_with_settings_warns_of_what_a_schedule_will_undo_under_those_settings() {
    let site = with_a_withholding_schedule();
    site.publish(&[("/members/pay.txt", "newer")]);
    let removal = site.draft(&[("/a.txt", "a")], json!({}));
    let committed = site.commit(&removal, json!({ "settings": members().to_string() })).json();
    assert_contains(&committed["warnings"].to_string(), "will undo newer work on /a.txt, /members/pay.txt");
}

#[test]
fn a_commit_whose_file_and_settings_each_call_for_a_warning_gives_it_once() {
    let site = with_a_withholding_schedule();
    let newer = site.draft(&[("/members/pay.txt", "newer")], json!({}));
    let committed = site.commit(&newer, json!({ "settings": members().to_string() })).json();
    assert_eq!(committed["warnings"].to_string().matches("will undo newer work on /members/pay.txt").count(), 1);
}

#[test]
fn a_link_that_passes_to_another_sources_draft_shows_neither_until_that_is_previewed() {
    let site = Site::new();
    site.draft(&[("/a.txt", "site")], json!({ "name": "launch" }));
    let reviewer = site.preview_cookie("launch");
    site.draft(&[("/post.txt", "blog")], json!({ "name": "launch", "source": "blog" }));
    assert_eq!(["/a.txt", "/post.txt"].map(|path| previewed(&site, &reviewer, path)), ["404", "404"]);
    site.commit("launch", "").assert_problem(409, "conflict", "Preview it again");

    site.must("POST", "drafts/launch/preview", "");
    assert_eq!(previewed(&site, &reviewer, "/post.txt"), "blog");
    assert_eq!(site.commit("launch", "").status, 200);
}

#[test]
fn a_file_of_a_scheduled_merge_that_expires_does_not_uncover_the_one_that_it_replaced() {
    let site = Site::new();
    site.publish(&[("/offer.txt", "old"), ("/_redirects", "/go /old 302")]);
    let files = [("/offer.txt", "new"), ("/_redirects", "/go /new 302")];
    let mut listed = manifest(&files);
    for (path, _) in files {
        listed[path]["expires"] = json!(site.now_s() + 1_200);
    }
    let draft = site.draft(&files, json!({ "merge": true, "files": listed }));
    site.must("POST", &format!("drafts/{draft}/commit"), json!({ "at": site.now_s() + 600 }));
    site.world.weather.borrow_mut().add(Outage::AlarmLate, site.now(), site.now() + HOUR);

    let answers = || ["/offer.txt", "/go"].map(|path| site.isolate_at(1).start(Request::get(path)).wait());
    site.sleep(15 * MINUTE);
    let [offer, go] = answers();
    assert_eq!([&offer.text, go.header("location")], ["new", "/new"]);
    site.sleep(10 * MINUTE);
    assert_eq!(answers().map(|reply| reply.status), [404, 404]);
}

/// Opens the draft `launch`, whose /app.js expires in twenty minutes.
fn draft_expiring_asset(site: &Site) {
    let files = [("/app.js", "new")];
    let mut listed = manifest(&files);
    listed["/app.js"]["expires"] = json!(site.now_s() + 1_200);
    site.draft(&files, json!({ "name": "launch", "files": listed }));
}

#[test]
fn an_asset_that_a_schedule_replaced_stays_gone_if_the_new_one_expires_before_the_release_is_recorded() {
    let site = Site::new();
    site.publish(&[("/app.js", "old")]);
    draft_expiring_asset(&site);
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 600 }));
    site.world.weather.borrow_mut().add(Outage::AlarmLate, site.now(), site.now() + HOUR);
    site.advance(2 * HOUR);
    assert_eq!(site.isolate_at(1).served(&["/app.js"]), ["404"]);
}

#[test]
fn a_drafts_file_that_expires_before_it_is_ever_live_leaves_a_dropped_asset_its_day() {
    let site = Site::new();
    site.publish(&[("/app.js", "old"), ("/a.txt", "a")]);
    site.publish(&[("/a.txt", "a")]);
    draft_expiring_asset(&site);
    let reviewer = site.preview_cookie("launch");
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 3_600, "keep_assets": false }));
    site.advance(30 * MINUTE);
    assert_eq!(previewed(&site, &reviewer, "/app.js"), "old");

    site.world.weather.borrow_mut().add(Outage::AlarmLate, site.now(), site.now() + 2 * HOUR);
    site.sleep(HOUR);
    assert_eq!(site.isolate_at(1).start(Request::get("/app.js")).wait().text, "old");
}

#[test]
fn a_draft_keeps_a_file_from_an_adopted_pack_after_a_newer_release_replaces_it() {
    let old = Site::new();
    let files = [("/a.txt".to_owned(), "packed".to_owned())];
    let draft = old.must("POST", "drafts", json!({ "files": manifest(&files) }));
    old.must_send(crate::client::pack(draft["draft"].text(), &files, || false));
    old.commit(draft["draft"].text(), "");

    let site = old.adopted();
    site.draft(&[("/a.txt", "packed"), ("/b.txt", "new")], json!({ "name": "launch" }));
    site.must("PUT", "files/a.txt", "hotfix");
    site.must("POST", "drafts/launch/commit", "");
    assert_eq!(site.served(&["/a.txt", "/b.txt"]), ["packed", "new"]);
}

#[test]
fn a_versioned_value_is_refused_if_its_route_is_lifted_while_it_is_on_its_way() {
    let site = Site::new();
    let brief = json!({ "path": "/members/brief", "versioned": "brief" });
    site.set_settings(json!({ "routes": [brief, members()["routes"][0]] }));
    site.advance(PAST_WINDOW);
    let put = site.start(api("PUT", "versioned/brief", "secret"));
    // The settings take as long to be saved as the put takes from here to its body's write.
    site.world.executor.run_until(|| site.kv_calls("get brief-version") > 0);
    assert_eq!(site.start(api("PUT", "settings", json!({ "routes": [brief] }))).wait().status, 200);
    put.wait().assert_problem(409, "conflict", "on its way");
    site.advance(PAST_WINDOW);
    assert_eq!(site.served(&["/members/brief"]), ["404"]);
}

#[test]
fn a_put_after_an_adoption_writes_over_no_version_that_was_rolled_back_from() {
    let old = Site::new();
    for text in ["first", "second", "third"] {
        old.must("PUT", "versioned/brief", text);
    }
    for version in ["v2", "v1"] {
        old.advance(2 * HOUR);
        old.must("POST", "rollback", json!({ "versioned": "brief", "version": version }));
    }
    let site = old.adopted();
    assert_eq!(site.must("PUT", "versioned/brief", "fourth")["version"], "v4");
    assert_eq!(["brief-v2", "brief-v3"].map(|key| site.kv_text(key).unwrap()), ["second", "third"]);
}

#[test]
fn a_write_that_fails_has_clean_up_delete_garbage_that_is_not_an_hour_old() {
    for (route, key) in [("settings", "index"), ("config", "config")] {
        let site = Site::new();
        site.must("PUT", "files/a.txt", "a");
        site.advance(30 * MINUTE);
        let draft = site.draft(&[("/garbage.txt", "garbage")], json!({}));
        site.must("DELETE", &format!("drafts/{draft}"), "");
        let world = std::rc::Rc::downgrade(&site.world);
        site.fail_kv(move |call| {
            let has_room = world.upgrade().unwrap().kv_calls.borrow().iter().any(|call| call.starts_with("delete"));
            call.starts_with("put") && !has_room
        });
        assert_eq!(site.api("PUT", route, members()).status, 202);
        site.advance(HOUR);
        assert_contains(&site.kv_text(key).unwrap_or_default(), "/members/*");
    }
}
