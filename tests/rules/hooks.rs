//! What a webhook's delivery does. Miniflare checks each scheme's signatures against its maker's library.

use super::site::*;
use newsstand_model::format::keys::Digest;

const SECRET: &str = "the secret of every hook";

fn hooked(scheme: &str) -> Site {
    let hooks = json!({ "hooks": { "cms": { "scheme": scheme, "secret": "HOOK_SECRET" } } });
    let site =
        Site::before(merged(cached_for(300), hooks), |fetch| Answer::ok("").with("surrogate-key", &fetch.target));
    site.set_secret("HOOK_SECRET", SECRET);
    site
}

/// HMAC-SHA256 as RFC 2104 has it, for a key that fits one block.
fn hmac(key: &str, text: &str) -> String {
    let padded = |pad: u8| key.bytes().chain([0; 64]).take(64).map(|byte| byte ^ pad).collect::<Vec<_>>();
    let inner = Digest::of([padded(0x36), text.into()].concat());
    hex::encode(Digest::of([padded(0x5c), inner.0.into()].concat()).0)
}

#[test]
fn two_github_events_with_the_same_body_are_both_acted_on() {
    let site = hooked("github");
    let body = "{\"title\": \"Café 你好\"}\r\n";
    let signed = api("POST", "hooks/cms", body).with("x-hub-signature-256", &format!("sha256={}", hmac(SECRET, body)));
    let mut revision = site.read("status")["revision"].number();
    for id in [&[("x-github-delivery", "d1")][..], &[("x-github-delivery", "d2")], &[], &[]] {
        assert_eq!(site.send(signed.clone().with_all(id)).status, 202);
        let before = std::mem::replace(&mut revision, site.read("status")["revision"].number());
        assert!(revision > before, "{id:?}");
        site.advance(6 * HOUR);
    }
}

#[test]
fn a_delivery_may_name_what_to_purge_and_is_soft_unless_it_says_otherwise() {
    let site = hooked("bearer");
    let deliver = |what| site.send(api("POST", "hooks/cms", json!({ "newsstand": what })).bearer(SECRET)).status;
    site.served(&["/edited", "/withdrawn", "/other"]);
    site.advance(10 * SECOND);
    assert_eq!(
        [json!({ "tags": ["/edited"] }), json!({ "tags": ["/withdrawn"], "soft": false })].map(deliver),
        [202, 202]
    );
    assert_eq!([json!({}), json!({ "tag": "a" })].map(deliver), [400, 400]);
    site.advance(PAST_WINDOW);
    site.set_answer(Answer::refused());
    assert_eq!(site.get("/edited").detail(), "origin-failed");
    assert_eq!(site.get("/withdrawn").status, 502);
    assert_eq!(site.get("/other").detail(), "memory");
}

#[test]
fn a_hook_that_was_just_added_is_found_but_unknown_ones_seldom_cost_a_call_to_the_writer() {
    let site = hooked("bearer");
    let other = site.neighbour();
    let call = |name: &str| other.send(api("POST", &format!("hooks/{name}"), "").bearer(SECRET));
    other.get("/");
    site.set_settings(json!({ "hooks": { "added": { "scheme": "bearer", "secret": "HOOK_SECRET" } } }));
    assert_eq!(call("added").status, 202);
    site.advance(PAST_WINDOW);
    let asked_writer = [0, 1, 2, 3, 4].map(|n| {
        let reply = call(&format!("guess-{n}"));
        assert_eq!(reply.status, 404);
        reply.header("server-timing").contains("writer")
    });
    assert_eq!(asked_writer, [true, false, false, false, false]);
}
