//! The settings and the config: how they are edited, and how flags are evaluated over OFREP.

use super::site::*;

fn flag(more: Value) -> Value {
    merged(json!({ "state": "ENABLED", "variants": { "on": true, "off": false }, "defaultVariant": "on" }), more)
}

fn only_for(rule: Value) -> Value {
    flag(json!({ "defaultVariant": "off", "targeting": { "if": [rule, "on"] } }))
}

/// A request with no token. `key` is empty for all flags.
fn evaluation(key: &str, context: Value) -> Request {
    Request::new("POST", &format!("/_newsstand/ofrep/v1/evaluate/flags{key}")).body(json!({ "context": context }))
}

fn evaluate(site: &Site, key: &str, context: Value) -> Reply {
    site.send(evaluation(key, context).bearer("ADMIN_TOKEN"))
}

fn site_with_flags() -> Site {
    let site = Site::new();
    assert_eq!(evaluate(&site, "", json!({})).json(), json!({ "flags": [] }));
    let public = |flag| merged(flag, json!({ "metadata": { "public": true } }));
    let flags = json!({
        "beta": public(only_for(json!({ "$ref": "testers" }))),
        "gold": public(only_for(json!({ "==": [{ "var": "tier" }, "gold"] }))),
        "retired": public(flag(json!({ "state": "DISABLED" }))),
        "é hidden": flag(json!({})),
        "limit": 25,
    });
    site.must(
        "PUT",
        "config",
        json!({ "$evaluators": { "testers": { "in": [{ "var": "targetingKey" }, ["ann"]] } }, "flags": flags }),
    );
    site
}

#[test]
fn with_no_token_only_public_flags_exist_and_a_wrong_token_is_refused() {
    let site = site_with_flags();
    assert_eq!(site.must_send(evaluation("", json!({})))["flags"].each("key"), json!(["beta", "gold", "retired"]));
    assert_eq!(site.send(evaluation("/limit", json!({}))).status, 404);
    assert_eq!(site.send(evaluation("/beta", json!({})).bearer("wrong")).status, 401);
}

#[test]
fn a_bulk_answer_is_304_until_it_would_differ() {
    let site = site_with_flags();
    let of = |user: &str| evaluation("", json!({ "targetingKey": user })).bearer("ADMIN_TOKEN");
    let known = site.send(of("bob"));
    assert_eq!(site.send(of("eve").with("if-none-match", known.header("etag"))).outcome(), (304, ""));
    assert_eq!(site.send(of("ann").with("if-none-match", known.header("etag"))).status, 200);
}

#[test]
fn a_session_overrides_what_the_request_claims() {
    let site = site_with_flags();
    let cookie = site.session_cookie(json!({ "subject": "ann", "claims": { "tier": "tin" } }));
    let answer =
        site.must_send(evaluation("", json!({ "targetingKey": "bob", "tier": "gold" })).with("cookie", &cookie));
    assert_eq!(answer["flags"].each("value"), json!([true, false, null]));
    assert_eq!(answer["flags"][2].get("value"), None);
}

#[test]
fn a_context_past_its_limits_is_refused() {
    let site = site_with_flags();
    let deep = evaluate(&site, "/beta", json!({ "a": (1..70).fold(json!([]), |inner, _| json!([inner])) }));
    assert_eq!((deep.status, deep.json()["errorCode"].text()), (400, "INVALID_CONTEXT"));
    assert_eq!(evaluate(&site, "/beta", json!({ "a": "x".repeat(17_000) })).status, 413);
}

#[test]
fn a_flag_turns_itself_off() {
    let site = Site::new();
    let expires = site.now_s() + 3;
    let until = |expires: u64| flag(json!({ "metadata": { "expires": expires } }));
    site.must("PUT", "config", json!({ "flags": { "brief": until(expires), "lasting": until(expires + 3600) } }));
    site.sleep(expires * SECOND - site.now() - 100);
    assert_eq!(evaluate(&site, "/brief", json!({})).json()["value"], true);
    site.sleep(100);
    assert_eq!(evaluate(&site, "/brief", json!({})).json()["reason"], "DISABLED");
    assert_eq!(evaluate(&site, "/lasting", json!({})).json()["value"], true);
}

#[test]
fn a_bad_config_is_refused_with_the_reason_and_the_live_one_stays() {
    let site = Site::new();
    site.must("PUT", "config", "\u{FEFF}{\r\n\t\"limit\": 1\r\n}");
    let beta = |flag: Value| json!({ "flags": { "beta": flag } });
    let circular =
        merged(beta(only_for(json!({ "$ref": "a" }))), json!({ "$evaluators": { "a": { "!": { "$ref": "a" } } } }));
    for (config, status, causes) in [
        (beta(flag(json!({ "defaultVariant": "of" }))).to_string(), 400, &["\"beta\"", "\"of\""][..]),
        (beta(only_for(json!({ "matches": [] }))).to_string(), 400, &["\"beta\"", "\"matches\""]),
        (circular.to_string(), 400, &["\"beta\"", "itself"]),
        ("{\n\"limit\": 2,\n}".into(), 400, &["line 3"]),
        (json!({ "limit": "x".repeat(256 * 1024) }).to_string(), 413, &["limit"]),
    ] {
        let reply = site.api("PUT", "config", config);
        assert_eq!(reply.status, status);
        for cause in causes {
            assert_contains(reply.json()["detail"].text(), cause);
        }
    }
    assert_eq!(evaluate(&site, "/limit", json!({})).json()["value"], 1);
}

#[test]
fn of_two_edits_to_the_same_config_one_is_told_to_start_again_and_an_earlier_config_can_be_restored() {
    let site = Site::new();
    let limit = || evaluate(&site, "/limit", json!({})).json()["value"].number();
    let first = site.must("PUT", "config", json!({ "limit": 1 }))["revision"].number();
    let read = site.api("GET", "config", "");
    let edits =
        [2, 3].map(|limit| api("PUT", "config", json!({ "limit": limit })).with("if-match", read.header("etag")));
    let replies = site.send_together(edits);
    assert_eq!(([replies[0].status, replies[1].status], limit()), ([200, 412], 2));

    let second = replies[0].json()["revision"].number();
    assert_eq!(site.read("config/history")["configs"].each("revision"), json!([second, first]));
    assert_eq!(site.read(&format!("config/{first}")), json!({ "limit": 1 }));
    assert!(site.must("POST", "rollback", json!({ "config": first }))["revision"].number() > second);
    assert_eq!(limit(), 1);
    assert_eq!(site.api("POST", "rollback", json!({ "config": 1 })).status, 404);
}

#[test]
fn settings_and_config_read_back_as_they_were_put_and_if_match_stops_a_lost_edit() {
    let site = Site::new();
    for (route, document) in
        [("settings", json!({ "plan": "paid" })), ("config", json!({ "limit": 3, "hosts": ["a"] }))]
    {
        let empty = site.api("GET", route, "");
        assert_eq!(empty.json(), json!({}));
        let unchanged = [("if-match", empty.header("etag"))];
        site.must_send(api("PUT", route, &document).with_all(&unchanged));
        site.send(api("PUT", route, json!({})).with_all(&unchanged)).assert_problem(412, "precondition", "");
        assert_eq!(site.read(route), document);
    }
}

#[test]
fn settings_and_config_saved_with_a_bom_crlf_and_tabs_are_taken() {
    let site = Site::new();
    for route in ["settings", "config"] {
        site.must("PUT", route, "\u{FEFF}{\r\n\t\"plan\": \"paid\"\r\n}\r\n\r\n");
        assert_eq!(site.read(route), json!({ "plan": "paid" }));
    }
}
