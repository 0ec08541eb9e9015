//! Bytes that were staged or published under a private route are never served with less protection than that, unless
//! they are live when the route is relaxed, or an editor passes `force`.

use super::site::*;

const PAY: &str = "/members/pay.json";
const WITH_PAY: [(&str, &str); 2] = [("/a.txt", "drafted"), (PAY, "secret")];

fn members() -> Value {
    json!({ "routes": [{ "path": "/members/*", "private": true }] })
}

fn only(team: &str) -> Value {
    json!({ "routes": [{ "path": "/members/*", "private": true, "require": { "team": team } }] })
}

/// A draft named `launch` holds a private file that the site has since removed.
fn with_stale_draft() -> (Site, Value) {
    let site = Site::new();
    site.set_settings(members());
    let first = site.publish(&[("/a.txt", "live"), (PAY, "secret")]);
    site.draft(&WITH_PAY, json!({ "name": "launch" }));
    site.publish(&[("/a.txt", "live")]);
    (site, first["release"].clone())
}

#[test]
fn a_commit_and_a_rollback_name_the_files_and_need_force() {
    for route in ["drafts/launch/commit", "rollback"] {
        let (site, release) = with_stale_draft();
        site.set_settings(json!({}));
        let body = if route == "rollback" { json!({ "release": release }) } else { json!({}) };
        site.api("POST", route, &body).assert_problem(409, "conflict", PAY);
        assert_eq!(site.served(&[PAY]), ["404"]);
        site.must("POST", route, merged(body, json!({ "force": true })));
        assert_eq!(site.served(&[PAY]), ["secret"]);
    }
}

#[test]
fn a_preview_withholds_them_while_the_route_is_lifted() {
    let (site, _) = with_stale_draft();
    let reviewer = site.preview_cookie("launch");
    site.set_settings(json!({}));
    let status = |cookie: &str, path| site.get_with(path, &[("cookie", cookie)]).status;
    assert_eq!([status(&reviewer, PAY), status(&reviewer, "/a.txt")], [404, 200]);
    assert_contains(&site.read("status")["warnings"].to_string(), PAY);
    assert_contains(site.must("POST", "drafts/launch/preview", "")["warnings"][0].text(), PAY);

    site.set_settings(members());
    let member = format!("{reviewer}; {}", site.session_cookie(json!({})));
    assert_eq!([status(&reviewer, PAY), status(&member, PAY)], [401, 200]);
}

#[test]
fn a_schedule_goes_live_without_them() {
    let (site, _) = with_stale_draft();
    site.must("POST", "drafts/launch/commit", json!({ "at": site.now_s() + 600 }));
    site.set_settings(json!({}));
    assert_contains(&site.read("status")["warnings"].to_string(), PAY);
    for site in [site.adopted(), site] {
        site.advance(11 * MINUTE);
        assert_eq!(site.served(&["/a.txt", PAY]), ["drafted", "404"]);
        site.must("PUT", "files/b.txt", "b");
        assert_eq!(site.served(&["/a.txt", PAY]), ["drafted", "404"]);
    }
}

#[test]
fn a_file_that_is_live_when_its_route_is_lifted_becomes_public() {
    let site = Site::new();
    site.set_settings(members());
    site.publish(&[("/a.txt", "live"), (PAY, "secret")]);
    let draft = site.draft(&WITH_PAY, json!({}));
    site.set_settings(json!({}));
    assert_eq!(site.commit(&draft, "").status, 200);
    assert_eq!(site.served(&["/a.txt", PAY]), ["drafted", "secret"]);
}

#[test]
fn a_draft_carries_the_routes_that_it_was_written_for() {
    let site = Site::new();
    let plan = site.must("POST", "drafts", merged(json!({ "files": manifest(&WITH_PAY), "dry_run": true }), members()));
    assert_eq!(plan["unprotected"], json!([PAY]));
    let draft = site.draft(&WITH_PAY, members());
    for body in [json!({}), json!({ "at": site.now_s() + 600 })] {
        site.commit(&draft, body).assert_problem(409, "conflict", PAY);
    }
    assert_eq!(site.commit(&draft, json!({ "settings": members().to_string() })).status, 200);
    assert_eq!(site.served(&["/a.txt", PAY]), ["drafted", "401"]);
}

#[test]
fn a_route_that_is_lifted_during_an_upload_stops_the_commit() {
    let site = Site::new();
    site.set_settings(members());
    let draft = site.draft(&WITH_PAY, json!({}));
    site.set_settings(json!({}));
    site.commit(&draft, "").assert_problem(409, "conflict", PAY);
}

#[test]
fn one_sources_settings_cannot_expose_anothers_files() {
    let site = Site::new();
    site.set_settings(members());
    site.publish(&WITH_PAY);
    site.api("PUT", "settings?source=blog", json!({})).assert_problem(409, "conflict", "site");
    let draft = site.draft(&[("/blog/a.txt", "post")], json!({ "source": "blog" }));
    site.commit(&draft, json!({ "settings": "{}" })).assert_problem(409, "conflict", "site");
    assert_eq!(site.served(&[PAY, "/blog/a.txt"]), ["401", "404"]);
}

#[test]
fn a_removed_asset_is_not_handed_to_a_new_audience_however_often_the_routes_change() {
    let site = Site::new();
    site.set_settings(only("board"));
    site.publish(&WITH_PAY);
    let draft = site.draft(&[("/a.txt", "a")], json!({}));
    assert_eq!(site.commit(&draft, json!({ "settings": only("staff").to_string() })).status, 200);
    let staff = site.session_cookie(json!({ "claims": { "team": "staff" } }));
    for n in 0..40 {
        assert_eq!(site.get_with(PAY, &[("cookie", &staff)]).status, 404, "after {n} changes");
        site.set_settings(only(&format!("team {n}")));
        site.set_settings(only("staff"));
    }
}

#[test]
fn a_private_route_that_cannot_be_meant_is_refused() {
    let site = Site::new();
    for path in ["/members/* ", " /members/*", "/members/:page", "/members/(.*)", "/{members,staff}/*"] {
        let reply = site.api("PUT", "settings", json!({ "routes": [{ "path": path, "private": true }] }));
        assert_eq!(reply.status, 400, "{path}: {reply:?}");
    }
    let twice = r#"{"routes": [{"path": "/members/*", "private": true}], "routes": []}"#;
    site.api("PUT", "settings", twice).assert_problem(400, "invalid", "routes");
}

#[test]
fn a_private_route_that_misses_the_files_just_under_it_is_warned_of() {
    let site = Site::new();
    site.publish(&WITH_PAY);
    let saved = site.set_settings(json!({ "routes": [{ "path": "/members", "private": true }] }));
    assert_contains(&saved["warnings"].to_string(), "/members/*");
    assert_eq!(site.set_settings(members()).get("warnings"), None);
}

#[test]
fn settings_that_a_cold_isolate_could_not_read_are_not_stored() {
    let site = Site::new();
    site.must("PUT", "files/a.txt", "a");
    for depth in [30, 110, 120, 123, 200] {
        let nested = format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        let settings = format!(r#"{{"routes": [{{"path": "/x", "private": true, "require": {{"a": {nested}}}}}]}}"#);
        let status = site.api("PUT", "settings", settings).status;
        assert!([200, 400].contains(&status), "{status} at depth {depth}");
        site.advance(PAST_WINDOW);
        assert_eq!(site.isolate_at(1).served(&["/a.txt"]), ["a"], "at depth {depth}");
    }
}
