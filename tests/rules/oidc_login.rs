//! OpenID Connect, against a provider that misbehaves.

use super::site::*;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use newsstand_http::url::Url;
use newsstand_model::format::keys::Digest;

const ISSUER: &str = "https://id.test";
const GOOGLE: &str = "https://accounts.google.com";
const BROWSER: (&str, &str) = ("accept", "text/html");
const SECRET: &str = "s3cret: with+marks%";

fn settings(more: Value) -> Value {
    let oidc = json!({
        "issuer": ISSUER, "client_id": "site", "secret": "OIDC_SECRET", "allow": ["*@example.com"], "claims": ["groups"],
    });
    json!({ "login": { "oidc": laid_over(oidc, &more) }, "routes": [{ "path": "/members/*", "require": { "groups": "staff" } }] })
}

/// An object with these changes, in which null removes a member.
fn laid_over(object: Value, changes: &Value) -> Value {
    let mut object = if changes.is_null() { object } else { merged(object, changes.clone()) };
    object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    object
}

fn start() -> Site {
    let site = Site::new();
    site.set_secret("OIDC_SECRET", SECRET);
    site.set_settings(settings(json!({})));
    provide(&site, "", json!({}));
    site
}

/// Plays the provider. `faults` changes the ID token's `claims`, or the reply of `discovery`, `token` or `userinfo`.
fn provide(site: &Site, nonce: &str, faults: Value) {
    let claims = json!({
        "iss": ISSUER, "aud": "site", "exp": site.now_s() + 60, "nonce": nonce,
        "sub": "1", "email": "ada@example.com", "email_verified": true, "groups": ["staff"], "other": 1,
    });
    let id_token = format!("e30.{}.", BASE64.encode(laid_over(claims, &faults["claims"]).to_string()));
    let discovery = json!({
        "issuer": ISSUER,
        "authorization_endpoint": format!("{ISSUER}/auth?tenant=1"),
        "token_endpoint": format!("{ISSUER}/token"),
        "userinfo_endpoint": format!("{ISSUER}/userinfo"),
    });
    site.set_origin(move |fetch| {
        Answer::ok(match &*fetch.target {
            "/token" => laid_over(json!({ "access_token": "a", "id_token": id_token }), &faults["token"]),
            "/userinfo" => laid_over(json!({ "sub": "1" }), &faults["userinfo"]),
            _ => laid_over(discovery.clone(), &faults["discovery"]),
        })
    });
}

/// A login that has been sent to the provider.
struct Begun(Reply);

impl Begun {
    fn at(site: &Site) -> Self {
        Self(site.get("/_newsstand/login?next=/members/a"))
    }

    fn asked(&self, name: &str) -> String {
        Url::split(self.0.header("location")).unwrap().parameter(name).unwrap()
    }

    fn callback(&self, more_query: &str) -> Request {
        Request::get(&format!("/_newsstand/login/callback?code=c&state={}{more_query}", self.asked("state")))
    }

    fn finish(&self, site: &Site, more_query: &str) -> Reply {
        site.send(self.callback(more_query).with("cookie", &self.0.cookie()))
    }
}

fn session_of(reply: &Reply) -> Option<&str> {
    reply.sets_cookie("newsstand")?.split(';').next()
}

/// A whole login, of an account that has these claims.
fn log_in(site: &Site, claims: Value) -> Reply {
    let login = Begun::at(site);
    let issuer = site.read("settings")["login"]["oidc"]["issuer"].clone();
    let claims = merged(json!({ "iss": issuer }), claims);
    provide(site, &login.asked("nonce"), json!({ "claims": claims, "discovery": { "issuer": issuer } }));
    login.finish(site, "")
}

fn with_session(site: &Site, login: &Reply, path: &str) -> Reply {
    site.get_with(path, &[("cookie", session_of(login).unwrap())])
}

fn prompt_of(redirect: &Reply) -> Option<String> {
    Url::split(redirect.header("location")).unwrap().parameter("prompt")
}

fn start_with_google(allow: Value) -> Site {
    let site = start();
    site.set_settings(settings(json!({ "issuer": GOOGLE, "allow": allow })));
    provide(&site, "", json!({ "discovery": { "issuer": GOOGLE } }));
    site
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, reason: &str) {
    assert_eq!((reply.status, session_of(reply)), (status, None), "{reason}: {reply:?}");
    assert_contains(reply.json()["detail"].text(), reason);
}

#[test]
fn only_a_token_for_this_site_this_login_and_an_allowed_verified_address_begins_a_session() {
    let site = start();
    let writes = site.kv_calls("put ");
    for (faults, status, reason) in [
        (json!({ "claims": { "iss": "https://other.test" } }), 502, "wrong issuer"),
        (json!({ "claims": { "aud": "other" } }), 502, "wrong audience"),
        (json!({ "claims": { "aud": ["site", "other"] } }), 502, "wrong audience"),
        (json!({ "claims": { "azp": "other" } }), 502, "wrong audience"),
        (json!({ "claims": { "exp": site.now_s() - 61 } }), 502, "wrong expiry"),
        (json!({ "claims": { "nonce": null } }), 502, "wrong nonce"),
        (json!({ "claims": { "email_verified": false } }), 403, "no verified"),
        (json!({ "claims": { "email_verified": null }, "userinfo": { "email_verified": true } }), 403, "no verified"),
        (json!({ "claims": { "email": "ada@example.com.other.test" } }), 403, "not allowed"),
        (json!({ "claims": { "groups": null }, "userinfo": { "sub": "2" } }), 502, "another user"),
        (json!({ "token": { "id_token": "nonsense" } }), 502, "no ID token"),
    ] {
        let login = Begun::at(&site);
        provide(&site, &login.asked("nonce"), faults);
        assert_refused(&login.finish(&site, ""), status, reason);
    }
    assert_refused(&Begun::at(&site).finish(&site, "&iss=https://other.test"), 502, "another issuer");
    for (answer, reason) in [
        (
            Answer::new(400, json!({ "error": "invalid_grant", "error_description": "<b>" })),
            "status 400 (invalid_grant).",
        ),
        (Answer::new(500, "<html>"), "status 500"),
        (Answer::refused(), "could not be reached"),
    ] {
        site.set_answer(answer);
        let reply = Begun::at(&site).finish(&site, "");
        assert_refused(&reply, 502, reason);
        assert_lacks(&reply.text, "<b>");
    }
    assert_eq!(site.kv_calls("put "), writes);

    let login = Begun::at(&site);
    let claims = json!({ "aud": ["site", "other"], "azp": "site", "email_verified": null, "xms_edov": true });
    provide(&site, &login.asked("nonce"), json!({ "claims": claims }));
    let reply = login.finish(&site, "");
    assert_eq!((reply.status, reply.header("location")), (303, "/members/a"));
    let form = site.fetches().into_iter().rfind(|fetch| fetch.target == "/token").unwrap().text;
    let verifier = Url { query: &form, ..Url::default() }.parameter("code_verifier").unwrap();
    assert_eq!(BASE64.encode(Digest::of(verifier).0), login.asked("code_challenge"));
    assert_eq!(site.fetches_of("/.well-known/openid-configuration"), 1);
    let session = || site.get_with("/_newsstand/session", &[("cookie", session_of(&reply).unwrap())]);
    assert_eq!(session().json()["claims"], json!({ "groups": ["staff"], "login": "oidc" }));
    site.set_settings(settings(json!({ "allow": ["bob@example.com"] })));
    assert_eq!(session().status, 401, "an address that is no longer allowed is logged out");
}

#[test]
fn a_callback_works_only_in_the_browser_that_began_the_login_and_only_for_a_while() {
    let site = start();
    let other = Begun::at(&site);
    let own = Begun::at(&site);
    provide(&site, &own.asked("nonce"), json!({}));
    let [other_cookie, own_cookie] = [&other, &own].map(|login| login.0.cookie());
    let renamed = format!("{}={}", own_cookie.split_once('=').unwrap().0, other_cookie.split_once('=').unwrap().1);
    assert_eq!(site.send(own.callback("")).status, 401);
    for cookie in [&other_cookie, &renamed, &format!("{own_cookie}x")] {
        assert_eq!(site.send(own.callback("").with("cookie", cookie)).status, 401);
    }
    assert_eq!(site.fetches_of("/token"), 0);
    let done = site.send(own.callback("").with("cookie", &format!("{other_cookie}; {own_cookie}")));
    assert_eq!(done.status, 303);
    let back = site.send(own.callback("").with("cookie", session_of(&done).unwrap()));
    assert_eq!(back.header("location"), "/", "Back leads on");
    site.advance(15 * MINUTE);
    let late = site.send(other.callback("").with("cookie", &other_cookie).with("accept", "text/html"));
    assert_eq!(late.status, 401);
    assert_contains(&late.text, "has expired");
    assert_contains(&late.text, "Log in with id.test");
}

#[test]
fn a_provider_that_hangs_or_whose_discovery_is_wrong_gets_a_clear_error() {
    let site = start();
    for (discovery, reason) in [
        (json!({ "issuer": "https://other.test" }), "another issuer"),
        (json!({ "authorization_endpoint": "http://other.test/" }), "no https authorization_endpoint"),
    ] {
        provide(&site, "", json!({ "discovery": discovery }));
        assert_refused(&Begun::at(&site).0, 502, reason);
    }
    site.advance(HOUR);
    site.set_answer(Answer::ok("{}").after(MINUTE));
    assert_refused(&Begun::at(&site).0, 504, "no answer in 10 s");
    provide(&site, "", json!({}));
    let login = Begun::at(&site);
    site.set_answer(Answer::ok("{}").body_after(MINUTE));
    assert_eq!(login.finish(&site, "").status, 504);
    assert_lacks(&site.logs(), SECRET);
}

#[test]
fn settings_that_would_admit_too_many_or_send_the_secret_unencrypted_are_refused() {
    let site = Site::new();
    for (field, value) in [
        ("allow", Value::Null),
        ("allow", json!([])),
        ("allow", json!(["*example.com"])),
        ("issuer", json!("http://other.test")),
        ("secret", json!("ADMIN_TOKEN")),
    ] {
        site.api("PUT", "settings", settings(json!({ field: value }))).assert_problem(400, "invalid", field);
    }
}

#[test]
fn after_a_logout_the_provider_is_not_visited_without_a_click_and_must_ask() {
    let site = start();
    assert_eq!(prompt_of(&Begun::at(&site).0), None);
    let member = log_in(&site, json!({}));
    let logout = Request::new("DELETE", "/_newsstand/session");
    let mark = "newsstand-logged-out=1; Path=/_newsstand/login; Max-Age=31536000; HttpOnly; SameSite=Lax; Secure";
    // The provider may remember a member whose session here has expired already.
    for (request, status) in [(logout.clone().with("cookie", session_of(&member).unwrap()), 200), (logout.clone(), 401)]
    {
        let reply = site.send(request);
        assert_eq!((reply.status, reply.sets_cookie("newsstand-logged-out")), (status, Some(mark)));
    }

    let marked = [BROWSER, ("sec-fetch-dest", "document"), ("cookie", "newsstand-logged-out=1")];
    let page = site.get_with("/_newsstand/login?next=/members/a", &marked);
    assert_eq!(page.status, 200);
    assert_contains(&page.text, "You are logged out.");
    assert_contains(&page.text, "%2Fa\">Log in with id.test</a>");
    assert_eq!(page.links(), ["/_newsstand/login?with=oidc&again=1&next=%2Fmembers%2Fa"]);
    // A site's own login page links to the provider without `again`.
    let login = Begun(site.get_with("/_newsstand/login?with=oidc", &marked));
    assert_eq!(prompt_of(&login.0).as_deref(), Some("login"));

    let finish = |claims| {
        provide(&site, &login.asked("nonce"), json!({ "claims": claims }));
        site.send(login.callback("").with("cookie", &format!("{}; newsstand-logged-out=1", login.0.cookie())))
    };
    assert_eq!(finish(json!({ "email": "eve@other.test" })).sets_cookie("newsstand-logged-out"), None);
    assert_contains(finish(json!({})).sets_cookie("newsstand-logged-out").unwrap(), "Max-Age=0");

    site.set_settings(json!({}));
    assert_eq!(site.send(logout).sets_cookie("newsstand-logged-out"), None, "a site with no provider needs no mark");
}

#[test]
fn someone_with_the_wrong_account_is_offered_another() {
    let site = start();
    let login = Begun::at(&site);
    provide(&site, &login.asked("nonce"), json!({ "claims": { "email": "eve@other.test" } }));
    let refused = site.send(login.callback("").with("cookie", &login.0.cookie()).with_all(&[BROWSER]));
    assert_eq!(refused.status, 403);
    assert_eq!(prompt_of(&site.get(&refused.links()[0])).as_deref(), Some("login"));

    let guest = log_in(&site, json!({ "groups": ["guests"] }));
    let headers = [BROWSER, ("cookie", session_of(&guest).unwrap())];
    let forbidden = site.get_with("/members/a?b=1", &headers);
    assert_eq!(forbidden.status, 403);
    assert_eq!(forbidden.links(), ["/_newsstand/login?again=1&next=%2Fmembers%2Fa%3Fb%3D1", "/"]);
    assert_eq!(prompt_of(&site.get_with(&forbidden.links()[0], &headers)).as_deref(), Some("login"));

    let google = start_with_google(json!(["*@example.com"]));
    assert_eq!(prompt_of(&google.get("/_newsstand/login?again=1")).as_deref(), Some("select_account"));
}

#[test]
fn at_google_a_wildcard_admits_only_the_accounts_that_the_organisation_manages() {
    let allow = json!(["*@Example.com", "*@example.org", "ada@partner.test", "team.*@gmail.com", "root@*"]);
    let site = start_with_google(allow);
    for (email, hd, is_admitted) in [
        ("ada@example.com", Some("Example.com"), true),
        ("ada@example.org", Some("example.com"), true),
        ("ada@example.com", None, false),
        ("ada@example.com", Some(""), false),
        ("ada@example.com", Some("other.test"), false),
        ("ada@partner.test", None, true),
        ("team.ada@gmail.com", None, true),
        ("root@anywhere.test", None, true),
    ] {
        let reply = log_in(&site, json!({ "email": email, "hd": hd }));
        if is_admitted {
            assert_eq!(with_session(&site, &reply, "/_newsstand/session").json()["subject"], email);
        } else {
            assert_refused(&reply, 403, "is not a Google account that this site's organisation manages");
        }
    }

    let accounts = [json!(null), json!("partner.test")];
    let logins = accounts.map(|hd| log_in(&site, json!({ "email": "ada@partner.test", "hd": hd })));
    site.set_settings(settings(json!({ "issuer": GOOGLE, "allow": ["*@partner.test"] })));
    let statuses = logins.map(|login| with_session(&site, &login, "/_newsstand/session").status);
    assert_eq!(statuses, [401, 200], "a personal account is logged out once only a wildcard covers it");
}

#[test]
fn trust_email_admits_an_address_that_is_not_marked_as_verified_for_as_long_as_it_is_set() {
    let site = start();
    site.set_settings(settings(json!({ "trust_email": true })));
    let logins = [json!(null), json!(false), json!(true)].map(|mark| log_in(&site, json!({ "email_verified": mark })));
    let statuses = || logins.each_ref().map(|login| with_session(&site, login, "/_newsstand/session").status);
    assert_eq!(statuses(), [200, 200, 200]);
    assert_eq!(site.fetches_of("/userinfo"), 0);
    assert_refused(&log_in(&site, json!({ "email": "eve@other.test", "email_verified": null })), 403, "not allowed");
    assert_refused(&log_in(&site, json!({ "email": null })), 403, "no verified");
    site.set_settings(settings(json!({ "trust_email": false })));
    assert_eq!(statuses(), [401, 401, 200]);
}

/// These, among 80 more with names as long as Microsoft's.
fn among_many_groups(own: &[&str]) -> Vec<String> {
    (0..80).map(|n| format!("{n:036}")).chain(own.iter().map(|name| name.to_string())).collect()
}

#[test]
fn claims_that_do_not_fit_are_cut_down_to_what_routes_and_flags_name() {
    let site = start();
    site.set_settings(settings(json!({ "claims": ["groups", "name", "picture"] })));
    site.publish(&[("/members/a.txt", "secret")]);
    let flag = |state, condition| {
        json!({ "state": state, "variants": { "on": true, "off": false }, "defaultVariant": "off",
                "targeting": { "if": [condition, "on", "off"] }, "metadata": { "public": true } })
    };
    let any_group = |test| json!({ "some": [{ "var": "groups" }, test] });
    let flags = json!({
        "beta": flag("ENABLED", json!({ "in": ["testers", { "var": "groups" }] })),
        "later": flag("DISABLED", any_group(json!({ "in": [{ "var": "" }, ["pilots", "absent"]] }))),
        "tools": flag("ENABLED", any_group(json!({ "starts_with": [{ "var": "" }, "eng-"] }))),
        "admin": flag("ENABLED", any_group(json!({ "ends_with": [{ "var": "" }, "-leads"] }))),
        "unrelated": flag("ENABLED", json!({ "==": [{ "var": "team" }, "sales"] })),
    });
    site.must("PUT", "config", json!({ "flags": flags }));
    let claims_of = |login: &Reply| with_session(&site, login, "/_newsstand/session").json()["claims"].clone();

    let own = ["staff", "testers", "pilots", "eng-web", "ops-leads", "sales"];
    let few = log_in(&site, json!({ "groups": own, "name": "Ada", "picture": "a" }));
    assert_eq!(claims_of(&few), json!({ "groups": own, "name": "Ada", "picture": "a", "login": "oidc" }));

    let many = log_in(&site, json!({ "groups": among_many_groups(&own), "name": "Ada", "picture": "a".repeat(2500) }));
    assert_eq!(claims_of(&many), json!({ "groups": own[..5], "name": "Ada", "login": "oidc" }));
    assert_eq!(with_session(&site, &many, "/members/a.txt").text, "secret");
    let beta = Request::new("POST", "/_newsstand/ofrep/v1/evaluate/flags/beta");
    assert_eq!(site.must_send(beta.with("cookie", session_of(&many).unwrap()))["value"], true);

    let outsider = log_in(&site, json!({ "groups": among_many_groups(&[]) }));
    assert_eq!(with_session(&site, &outsider, "/members/a.txt").status, 403);
    let named: Vec<_> = (0..80).map(|n| format!("eng-{n:036}")).collect();
    assert_refused(&log_in(&site, json!({ "groups": named })), 400, "claims must be at most 2048 bytes");
}

#[test]
fn a_list_is_never_cut_down_to_one_that_a_route_requires_whole() {
    let site = start();
    let mut settings = settings(json!({}));
    settings["routes"].as_array_mut().unwrap().push(json!({ "path": "/solo/*", "require": { "groups": ["staff"] } }));
    site.set_settings(settings);
    assert_refused(&log_in(&site, json!({ "groups": among_many_groups(&["staff"]) })), 400, "claims must be at most");
}

#[test]
fn the_fragment_comes_back_from_the_provider_unless_it_is_too_long_for_the_cookie() {
    let site = start();
    let page = site.get_with("/_newsstand/login?next=/members/a", &[("sec-fetch-dest", "document")]);
    assert_contains(&page.text, "%2Fa\" data-follow>");
    assert_eq!(page.links(), ["/_newsstand/login?with=oidc&next=%2Fmembers%2Fa"]);
    for (fragment, landing) in [("part".into(), "/members/a#part"), ("x".repeat(2048), "/members/a")] {
        let login = Begun(site.get(&format!("{}%23{fragment}", page.links()[0])));
        provide(&site, &login.asked("nonce"), json!({}));
        assert_eq!(login.finish(&site, "").header("location"), landing);
    }
}
