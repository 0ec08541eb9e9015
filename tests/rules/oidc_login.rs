//! OpenID Connect, against a provider that misbehaves.

use super::site::*;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use newsstand_http::url::Url;
use newsstand_model::format::keys::Digest;

const ISSUER: &str = "https://id.test";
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
    let mut set = reply.headers.0.iter().filter(|(name, _)| name == "set-cookie");
    set.find(|(_, value)| value.starts_with("newsstand="))?.1.split(';').next()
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
        (json!({ "claims": { "groups": ["x".repeat(3000)] } }), 400, "claims must be at most"),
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
