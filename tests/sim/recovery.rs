//! Namespaces that something else has written to or damaged: another Writer's index, keys written by hand, and keys that
//! are lost. Each story runs on several seeds, with KV lagging.

use crate::kv::LONGEST_LAG;
use crate::node::Request;
use crate::sql::Disk;
use crate::weather::Odds;
use crate::world::{ISOLATES, World};
use kv_patterns::testing::Write;
use newsstand_model::limits::{DAY, MINUTE, WINDOW};
use serde_json::json;
use std::rc::Rc;

fn on_seeds(story: impl AsyncFn(&Rc<World>) + Copy + 'static) {
    for seed in 0..8 {
        World::run(seed, async move |world| {
            println!("seed {seed}");
            world.draw_table_sizes();
            world.weather.borrow_mut().odds = Odds { longest_lag: LONGEST_LAG, ..Odds::default() };
            story(&world).await;
        });
    }
}

async fn publish(world: &Rc<World>, home: &str) {
    let files = [("/index.html", home), ("/a.txt", "a"), ("/m.txt", "m"), ("/members/z.txt", "secret")];
    world.must("POST", &format!("drafts/{}/commit", world.must_draft(&files, json!({})).await), "").await;
}

async fn private_site(world: &Rc<World>, home: &str) {
    world.must("PUT", "settings", json!({ "routes": [{ "path": "/members/*", "private": true }] })).await;
    publish(world, home).await;
    world.sleep(WINDOW).await;
}

/// Writes or deletes a key as wrangler would, from another location.
fn write_by_hand(world: &World, key: &str, value: Option<&[u8]>, metadata: Option<String>) {
    let write = Write {
        value: value.map(Rc::from),
        metadata,
        expires_s: None,
        at: world.now(),
        lag: vec![0, 0, 0, LONGEST_LAG],
    };
    world.kv.borrow_mut().apply(0, key, write);
}

/// Once the window has passed, every isolate must give this text or status.
async fn soon_everywhere(world: &Rc<World>, request: Request, expected: &str) {
    world.sleep(WINDOW).await;
    for slot in 0..ISOLATES {
        assert_eq!(world.text(slot, request.clone()).await, expected, "{}", request.url);
    }
}

#[test]
fn a_writer_with_no_changes_follows_another_that_is_still_publishing() {
    on_seeds(async |world| {
        world.must("GET", "status", "").await;
        for home in ["first", "second"] {
            let ours = world.replace_writer(Disk::new());
            private_site(world, home).await;
            world.replace_writer(ours);
            assert_eq!(world.must("GET", "status", "").await["files"], 4);
        }
        world.must("PUT", "files/new.txt", "new").await;
        world.must("POST", "repair", json!({ "apply": true })).await;
        world.sleep(2 * DAY).await;
        world.isolates.take();
        world.location_caches.take();
        for (path, expected) in [("/", "second"), ("/a.txt", "a"), ("/new.txt", "new"), ("/members/z.txt", "401")] {
            soon_everywhere(world, Request::get(path), expected).await;
        }
    });
}

#[test]
fn a_writer_with_changes_leaves_a_foreign_index_alone_until_it_is_told_to_adopt() {
    on_seeds(async |world| {
        private_site(world, "ours").await;
        let ours = world.replace_writer(Disk::new());
        publish(world, "theirs").await;
        world.must("PUT", "files/theirs.txt", "theirs").await;
        world.replace_writer(ours);
        let writes = world.kv.borrow().history()["index"].len();
        for (method, route, body) in [("PUT", "files/new.txt", "new"), ("POST", "repair", r#"{"apply":true}"#)] {
            let seen = world.send(Request::api(method, route, body)).await;
            assert!(seen.status == 409 && seen.text.contains("repair --adopt"), "{seen:?}");
        }
        world.sleep(2 * DAY).await;
        assert_eq!(world.kv.borrow().history()["index"].len(), writes);

        assert_eq!(world.must("POST", "repair", json!({ "adopt": true })).await["adopted"], true);
        world.must("PUT", "files/new.txt", "new").await;
        for (path, expected) in [("/", "theirs"), ("/theirs.txt", "theirs"), ("/new.txt", "new")] {
            soon_everywhere(world, Request::get(path), expected).await;
        }
        world.must("POST", "rollback", json!({ "release": 1 })).await;
        soon_everywhere(world, Request::get("/"), "ours").await;
    });
}

#[test]
fn sessions_that_a_lost_writer_began_can_be_ended() {
    on_seeds(async |world| {
        private_site(world, "home").await;
        let login = async |subject: &str| world.must("POST", "sessions", json!({ "subject": subject })).await;
        let sessions = [login("ada").await, login("ada").await, login("bob").await, login("eve").await];
        world.replace_writer(Disk::new());
        assert_eq!(
            world.must("DELETE", &format!("sessions/{}", sessions[2]["id"].as_str().unwrap()), "").await["revoked"],
            1
        );
        assert_eq!(world.must("DELETE", "sessions?subject=ada", "").await["revoked"], 2);
        for (session, expected) in sessions.iter().zip(["401", "401", "401", "secret"]) {
            soon_everywhere(world, Request::get("/members/z.txt").bearer(session["token"].as_str().unwrap()), expected)
                .await;
        }
    });
}

#[test]
fn keys_written_by_hand_are_served_and_built_upon() {
    on_seeds(async |world| {
        world.must("PUT", "config", json!({ "banner": "ours" })).await;
        world.must("PUT", "versioned/homepage-html", "ours").await;
        world.sleep(WINDOW).await;
        write_by_hand(world, "config", Some(br#"{"banner":"by hand"}"#), None);
        write_by_hand(world, "homepage-html-v2", Some(b"by hand"), None);
        write_by_hand(world, "homepage-html-version", Some(b"v2"), None);
        soon_everywhere(world, Request::get("/"), "by hand").await;
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "by hand" }));
        assert_eq!(world.must("PUT", "versioned/homepage-html", "next").await["version"], "v3");
        soon_everywhere(world, Request::get("/"), "next").await;

        write_by_hand(world, "config", Some(b"nonsense"), None);
        world.sleep(WINDOW).await;
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "by hand" }));
    });
}

#[test]
fn a_damaged_key_is_never_served_and_repair_and_a_publish_mend_it() {
    on_seeds(async |world| {
        private_site(world, "home").await;
        let live: Vec<_> =
            world.kv.borrow().live(world.now()).map(|(key, write)| (key.clone(), write.clone())).collect();
        for (key, Write { value, metadata, .. }) in live {
            let mut value = value.unwrap().to_vec();
            *value.last_mut().unwrap() ^= 1;
            let damaged = world.one_of(&[None, Some(&value[..]), Some(&value[..value.len() / 2])]);
            // Without its index, a namespace is an empty site.
            write_by_hand(world, &key, damaged.or((key == "index").then_some(b"{")), metadata);
        }
        world.sleep(MINUTE).await;
        soon_everywhere(world, Request::get("/a.txt"), "503").await;

        world.must("POST", "repair", json!({ "apply": true, "verify": true })).await;
        publish(world, "home").await;
        world.sleep(WINDOW).await;
        let found = world.must("POST", "repair", json!({ "verify": true })).await;
        assert_eq!([&found["missing"], &found["damaged"]], [&json!([]); 2], "{found}");
        world.weather.borrow_mut().add(crate::weather::Outage::WriterUnreachable, world.now(), u64::MAX);
        for (path, expected) in [("/", "home"), ("/a.txt", "a"), ("/members/z.txt", "401")] {
            soon_everywhere(world, Request::get(path), expected).await;
        }
    });
}
