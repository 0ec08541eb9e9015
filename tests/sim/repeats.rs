//! A request that went unanswered is safe to repeat, and one that only resembles it is not taken for a repeat.

use crate::client::manifest;
use crate::node::Request;
use crate::world::World;
use serde_json::json;

#[test]
fn a_part_can_be_repeated_but_not_changed() {
    World::run(1, async |world| {
        let draft = world.must("POST", "drafts", json!({ "files": {}, "more": true })).await["draft"].clone();
        let route = format!("drafts/{}/parts", draft.as_str().unwrap());
        let part = |text: &str| json!({ "files": manifest(&[("/a".into(), text.into())], "")["files"], "more": true });
        let last = json!({ "files": {} });
        for (body, status) in [(part("a"), 200), (part("a"), 200), (part("b"), 400), (last.clone(), 200), (last, 200)] {
            assert_eq!(world.send(Request::api("POST", &route, &body)).await.status, status, "{body}");
        }
    });
}

#[test]
fn a_commit_can_be_repeated_by_name_until_the_name_is_used_again() {
    World::run(1, async |world| {
        world.must_draft(&[("/a", "a")], json!({ "name": "pr-1" })).await;
        let first = world.must("POST", "drafts/pr-1/commit", "").await;
        assert_eq!(world.must("POST", "drafts/pr-1/commit", "").await, first);
        world.must_draft(&[("/a", "b")], json!({ "name": "pr-1" })).await;
        world.must("DELETE", "drafts/pr-1", "").await;
        assert_eq!(world.send(Request::api("POST", "drafts/pr-1/commit", "")).await.status, 404);
    });
}

#[test]
fn repair_refuses_a_cursor_without_verify() {
    World::run(1, async |world| {
        assert_eq!(world.send(Request::api("POST", "repair", json!({ "cursor": "a-v1" }))).await.status, 400);
    });
}
