//! Logging in and out: the link, the cookie, the limits, and what each costs in KV.

use super::site::*;
use std::collections::BTreeSet;

fn members() -> Site {
    let site = Site::new();
    let routes = json!([{ "path": "/members/*", "private": true }, { "path": "/members/vault/*", "strict": true }]);
    site.set_settings(json!({ "routes": routes }));
    site.publish(&[
        ("/members/a.txt", "secret"),
        ("/members/vault/b.txt", "secret"),
        ("/members/index.html", "Members"),
    ]);
    site.advance(PAST_WINDOW);
    site
}

fn login_with(site: &Site, more: Value) -> Value {
    site.must("POST", "sessions", merged(json!({ "subject": "ada", "ttl": 3600 }), more))
}

fn login(site: &Site) -> Value {
    login_with(site, json!({}))
}

fn read_with(site: &Site, token: &str) -> u16 {
    site.send(Request::get("/members/a.txt").bearer(token)).status
}

fn read(site: &Site, session: &Value) -> u16 {
    read_with(site, session["token"].text())
}

fn link(session: &Value) -> Request {
    Request::get(session["login_url"].text().trim_start_matches(SITE))
}

fn link_to(session: &Value, next: &str) -> Request {
    let link = link(session);
    Request { url: format!("{}&next={}", link.url, encoded(next)), ..link }
}

fn own_logout(session: &Value) -> Request {
    api("DELETE", "session", "").bearer(session["token"].text())
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

#[test]
fn a_login_is_one_write_holds_no_token_in_kv_and_ends_on_time() {
    let site = members();
    let other = site.neighbour();
    let writes = site.kv_calls("put ");
    let session = login_with(&site, json!({ "claims": { "tier": "gold" } }));
    let token = session["token"].text();
    site.send(link(&session));
    for duration in [0, PAST_WINDOW, 50 * MINUTE] {
        site.advance(duration);
        assert_eq!(read(&other, &session), 200);
    }
    let own = site.must_send(api("GET", "session", "").bearer(token));
    assert_members(&own, json!({ "subject": "ada", "claims": { "tier": "gold" }, "expires": session["expires"] }));
    assert_eq!(site.kv_calls("put "), writes + 1);

    let key = &site.kv_keys("session:")[0];
    assert!(site.kv_entry(key).unwrap().expires_s.is_some(), "the key expires");
    assert_lacks(&format!("{key} {} {}", site.kv_metadata(key), site.kv_json(key)), token);
    site.advance(10 * MINUTE);
    assert_eq!(read(&site, &session), 401);
}

#[test]
fn a_token_that_is_altered_or_expired_costs_no_read() {
    let site = members();
    let session = login(&site);
    let token = session["token"].text();
    let reads = site.kv_calls("get session:");
    let altered = token
        .char_indices()
        .map(|(n, letter)| format!("{}{}{}", &token[..n], if letter == 'A' { 'Q' } else { 'A' }, &token[n + 1..]));
    for wrong in altered.chain([token[..token.len() - 1].into(), format!("{token}A"), ".".into(), "x".repeat(8000)]) {
        assert_eq!(read_with(&site, &wrong), 401, "{wrong}");
    }
    site.advance(HOUR + SECOND);
    assert_eq!(read(&site, &session), 401);
    assert_eq!(site.kv_calls("get session:"), reads);
}

#[test]
fn a_signed_token_that_kv_does_not_show_is_trusted_for_the_window_and_then_only_if_the_writer_knows_it() {
    let site = members();
    let elsewhere = Site::new();
    elsewhere.advance(site.now() - elsewhere.now());
    let sessions = [login(&site), login(&elsewhere)];
    site.kv_delete(&site.kv_keys("session:")[0]);
    assert_eq!(sessions.each_ref().map(|session| read(&site, session)), [200, 200]);
    site.advance(PAST_WINDOW);
    assert_eq!(sessions.each_ref().map(|session| read(&site, session)), [200, 401]);
}

#[test]
fn the_link_works_once_for_two_minutes_and_is_not_itself_a_token() {
    let site = members();
    let other = site.neighbour();
    let [raced, late] = [login(&site), login(&site)];
    assert_lacks(raced["login_url"].text(), raced["token"].text());
    assert_eq!(read_with(&site, raced["login_url"].text().split_once("code=").unwrap().1), 401);
    let replies = [&site, &site, &other, &other].map(|isolate| isolate.start(link(&raced))).map(Pending::wait);
    let outcomes = sorted(replies.iter().map(|reply| (reply.status, reply.headers.has("set-cookie"))));
    assert_eq!(outcomes, [(303, true), (401, false), (401, false), (401, false)]);
    site.advance(121 * SECOND);
    assert_eq!(site.send(link(&late)).status, 401);
}

#[test]
fn a_browser_with_a_used_or_expired_link_goes_to_the_login_page_or_straight_on_if_it_is_logged_in() {
    let site = members();
    let [used, late] = [login(&site), login(&site)];
    let cookie = site.send(link(&used)).cookie();
    let landings = |session| {
        [&[][..], &[("cookie", &*cookie)]].map(|headers| {
            let reply = site.send(link_to(session, "/members/").with("accept", "text/html").with_all(headers));
            format!(
                "{} {}",
                reply.status,
                reply.headers.get("location").unwrap_or_else(|| reply.header("content-type"))
            )
        })
    };
    assert_eq!(landings(&used), ["401 text/html; charset=utf-8", "303 /members/"]);
    site.set_settings(json!({ "login_page": "/login" }));
    site.advance(121 * SECOND);
    assert_eq!(landings(&late), ["303 /login?next=%2Fmembers%2F", "303 /members/"]);
}

#[test]
fn a_link_that_is_no_good_says_why() {
    for (settings, has_form) in [(json!({}), false), (json!({ "login": { "password": "SITE_PASSWORD" } }), true)] {
        let site = Site::new();
        site.set_settings(settings);
        let session = login(&site);
        site.send(link(&session));
        for (wait, reason) in [(0, "This login link has been used."), (121 * SECOND, "is not valid, or has expired.")] {
            site.advance(wait);
            let page = site.send(link_to(&session, "/members/").with("accept", "text/html"));
            assert_eq!((page.status, page.text.contains(r#"name="next" value="/members/""#)), (401, has_form));
            assert_contains(&page.text, reason);
        }
    }
}

#[test]
fn repeats_of_a_login_link_or_a_logout_cost_each_isolate_one_call_to_the_writer() {
    let site = Site::new();
    let other = site.neighbour();
    let session = login(&site);
    let repeat = |request: Request| {
        let before = site.world.writer_calls.get();
        let replies = [&site, &other, &site, &other].map(|isolate| isolate.send_together(vec![request.clone(); 10]));
        assert_eq!(site.world.writer_calls.get() - before, 2);
        replies.concat()
    };
    let statuses = sorted(repeat(link(&session)).iter().map(|reply| reply.status));
    assert_eq!(statuses, [&[303][..], &[401; 39]].concat());
    let revoked = sorted(repeat(own_logout(&session)).iter().map(|reply| reply.json()["revoked"].number()));
    assert_eq!(revoked, [&[0; 39][..], &[1]].concat());
}

#[test]
fn the_cookie_is_http_only_and_same_site_ends_with_the_session_and_is_secure_off_localhost() {
    let site = Site::new();
    for (origin, more) in [
        ("http://site.test", &["Secure"][..]),
        ("http://localhost.site.test", &["Secure"]),
        ("http://localhost:8787", &[]),
        ("http://127.0.0.1:8787", &[]),
    ] {
        let reply = site.send(link_to(&login(&site), "/").at(origin));
        assert!(reply.cookie().starts_with("newsstand="));
        let attributes: BTreeSet<_> = reply.header("set-cookie").split("; ").skip(1).collect();
        let expected = [&["HttpOnly", "SameSite=Lax", "Path=/", "Max-Age=3600"], more].concat();
        assert_eq!(attributes, expected.into_iter().collect(), "{origin}");
        assert_contains(reply.header("cache-control"), "no-store");
        let cookies = format!("theme=dark; {}; a=b", reply.cookie());
        assert_eq!(site.get_with("/_newsstand/session", &[("cookie", &cookies)]).json()["subject"], "ada");
    }
}

#[test]
fn next_stays_within_the_site() {
    let site = Site::new();
    assert_eq!(site.send(link(&login(&site))).summary(), "303 /");
    for (next, location) in [
        ("/members/a?b=c%20d&e", "/members/a?b=c%20d&e"),
        ("/café", "/caf%C3%A9"),
        // A browser reads this as the path //other.test of the same site.
        ("/.//other.test", "/.//other.test"),
        ("https://other.test/", "/"),
        ("//other.test", "/"),
        ("/\\other.test", "/"),
        ("\\\\other.test", "/"),
        ("/\t/other.test", "/"),
        (" //other.test", "/"),
        ("javascript:1", "/"),
        ("/a\r\nx-added: 1", "/"),
    ] {
        let reply = site.send(link_to(&login(&site), next));
        assert_eq!(
            (reply.status, reply.header("location"), reply.headers.get("x-added")),
            (303, location, None),
            "{next:?}"
        );
    }
}

#[test]
fn a_logout_holds_at_once_here_and_on_strict_routes_and_everywhere_within_the_window() {
    let site = members();
    let other = site.neighbour();
    let logouts: [fn(&Value) -> Request; 3] = [
        |session| api("DELETE", &format!("sessions/{}", session["id"].text()), ""),
        |_| api("DELETE", "sessions?subject=ada", ""),
        own_logout,
    ];
    for logout in logouts {
        let session = login(&site);
        let how = logout(&session).url;
        assert_eq!([read(&site, &session), read(&other, &session)], [200, 200]);
        assert_eq!(site.must_send(logout(&session))["revoked"], 1, "{how}");
        let strict = Request::get("/members/vault/b.txt").bearer(session["token"].text());
        assert_eq!([read(&site, &session), other.send(strict).status], [401, 401], "{how}");
        assert_eq!(other.send(link(&session)).status, 401, "{how}: its link is dead too");
        site.advance(PAST_WINDOW);
        assert_eq!([read(&site, &session), read(&other, &session)], [401, 401], "{how}");
    }
}

#[test]
fn a_logout_by_subject_ends_all_of_that_subjects_sessions_and_no_others() {
    let site = members();
    let subject = "ada+1@example.com & 'co'";
    let theirs = || login_with(&site, json!({ "subject": subject }));
    let [first, second, another] = [theirs(), theirs(), login(&site)];
    let revoke = || site.must("DELETE", &format!("sessions?subject={}", encoded(subject)), "")["revoked"].number();
    assert_eq!([revoke(), revoke()], [2, 0]);
    assert_eq!([first, second, another, theirs()].map(|session| read(&site, &session)), [401, 401, 200, 200]);
    assert_eq!(site.api("DELETE", "sessions", "").status, 400);
}

#[test]
fn logins_stop_at_their_budget_and_say_so_while_logouts_and_publishing_go_on() {
    let site = Site::new();
    site.set_settings(json!({ "budget": { "sessions": 5 } }));
    let mut refused = site.send_together(vec![api("POST", "sessions", json!({ "subject": "ada", "ttl": 600 })); 8]);
    refused.retain(|reply| reply.status == 429);
    assert_eq!(refused.len(), 3);
    assert_contains(refused[0].json()["detail"].text(), "budget");
    assert!(refused[0].header("retry-after").parse::<u64>().unwrap() > 86_400 - 600);
    assert_eq!(site.must("DELETE", "sessions?subject=ada", "")["revoked"], 5);
    site.must("PUT", "files/a.txt", "a");
    site.advance(DAY);
    login(&site);
}

#[test]
fn a_login_past_a_limit_is_refused_by_the_fields_name_and_writes_nothing() {
    let site = Site::new();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
    let padded = |bytes: usize| json!({ "a": "x".repeat(bytes - r#"{"a":""}"#.len()) });
    for (field, value) in [
        ("subject", json!("")),
        ("subject", json!("x".repeat(257))),
        ("ttl", json!(0)),
        ("ttl", json!(90 * 86_400 + 1)),
        ("claims", padded(2049)),
        ("claims", nested(5)),
        ("claim", json!({})),
    ] {
        let session = merged(json!({ "subject": "ada", "ttl": 600 }), json!({ field: value }));
        site.api("POST", "sessions", session).assert_problem(400, "invalid", field);
    }
    assert_eq!(site.kv_calls("put "), 0);
    login_with(&site, json!({ "claims": nested(4) }));
    let largest = login_with(&site, json!({ "subject": "\"".repeat(256), "ttl": 90 * 86_400, "claims": padded(2048) }));
    assert!(site.send(link(&largest)).header("set-cookie").len() <= 4096, "the largest fits a cookie");
}

#[test]
fn with_no_session_secret_a_login_is_refused_by_that_name() {
    let site = Site::new();
    site.set_secret("SESSION_SECRET", "");
    site.api("POST", "sessions", json!({ "subject": "ada", "ttl": 600 })).assert_problem(
        503,
        "unconfigured",
        "SESSION_SECRET",
    );
}
