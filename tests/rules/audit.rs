//! The audit log says which token made each change, and holds no secret and no content.

use super::site::*;

fn all_events(site: &Site) -> Vec<Value> {
    let mut events = Vec::new();
    let mut page = site.read("audit");
    loop {
        events.extend_from_slice(page["events"].items());
        let Some(cursor) = page["cursor"].as_str() else { return events };
        page = site.read(&format!("audit?cursor={cursor}"));
    }
}

#[test]
fn each_change_is_one_event_with_its_actor_and_a_refusal_is_none() {
    let site = Site::new();
    let token = site.token(json!({ "name": "lead", "can": ["admin"] }));
    let calls = [
        ("PUT", "settings", json!({ "origin": ORIGIN })),
        ("PUT", "files/a.txt?message=First", json!("the content")),
        ("DELETE", "files/a.txt", json!({})),
        ("POST", "rollback", json!({ "release": 1 })),
        ("PUT", "versioned/report", json!("the content")),
        ("PUT", "config", json!({ "banner": "off" })),
        ("PATCH", "flags/banner", json!({ "value": "\"on\"" })),
        ("POST", "purge", json!({ "paths": ["/x"] })),
        ("POST", "takedowns", json!({ "path": "/a.txt" })),
        ("DELETE", "takedowns?path=/a.txt", json!({})),
        ("DELETE", "tokens/lead", json!({})),
    ];
    for (n, (method, route, body)) in calls.iter().enumerate() {
        site.must_send(api(method, route, body).bearer(&token));
        assert_eq!(site.api("DELETE", "files/none.txt", "").status, 404);
        let events = all_events(&site);
        assert_eq!((events.len(), events[0]["actor"].text()), (n + 2, "lead"), "{method} {route}");
    }
    let events = all_events(&site);
    assert_members(&events[9], json!({ "action": "put", "target": "/a.txt", "message": "First" }));
    assert_members(&events[11], json!({ "actor": "ADMIN_TOKEN", "action": "token-create", "target": "lead" }));
    let text = json!(events).to_string();
    assert_lacks(&text, "the content");
    assert_lacks(&text, &token);
}

#[test]
fn a_releases_actor_is_whoever_committed_or_scheduled_it() {
    let site = Site::new();
    let token = site.token(json!({ "name": "editor", "can": ["publish"] }));
    for (text, body) in [("now", json!({})), ("later", json!({ "at": site.now_s() + 600 }))] {
        let draft = site.draft(&[("/a.txt", text)], json!({}));
        site.must_send(api("POST", &format!("drafts/{draft}/commit"), body).bearer(&token));
    }
    site.advance(11 * MINUTE);
    assert_eq!(site.read("releases")["releases"].each("actor"), json!(["editor", "editor"]));
}

#[test]
fn every_page_of_it_survives_an_adoption_and_ends_after_90_days() {
    let site = Site::new();
    let paths: Vec<_> = (0..150).map(|n| format!("/{n}.txt")).collect();
    for path in &paths {
        site.must("PUT", &format!("files{path}"), "x");
    }
    let heir = site.adopted();
    heir.must("PUT", "files/last.txt", "x");
    let puts = all_events(&heir).into_iter().rev().filter(|event| event["action"] == "put");
    let targets: Vec<_> = puts.map(|event| event["target"].text().to_owned()).collect();
    assert_eq!(targets, [paths, vec!["/last.txt".into()]].concat());
    heir.advance(91 * DAY);
    assert_eq!(all_events(&heir), Vec::<Value>::new());
}

#[test]
fn earlier_settings_can_be_read_and_restored_by_an_admin_alone() {
    let site = Site::new();
    let first = json!({ "html_handling": "none" });
    site.set_settings(first.clone());
    site.set_settings(json!({}));
    let revision = site.read("settings/history")["settings"][1]["revision"].clone();
    assert_eq!(site.read(&format!("settings/{revision}")), first);
    let restore = api("POST", "rollback", json!({ "settings": revision }));
    assert_eq!(site.send(restore.clone().bearer("PUBLISH_TOKEN")).status, 403);
    site.must_send(restore);
    assert_eq!(site.read("settings"), first);
}
