//! Records the fixtures of a new format: `cargo test --test sim -- --ignored record`.

use crate::client::{chunk_uploads, chunked_entry, manifest};
use crate::formats::{LAUNCH_S, SMALL_TABLES, fixture, long_header, long_path};
use crate::node::Request;
use crate::outside::ORIGIN;
use crate::world::World;
use base64::{Engine, prelude::BASE64_STANDARD};
use kv_patterns::testing::Write;
use newsstand_model::format::FORMAT;
use serde_json::{Value, json};
use std::fs;

#[test]
#[ignore = "writes the fixtures of a new format"]
fn record() {
    assert!(!fixture(FORMAT, "kv.json").exists(), "format {FORMAT} has its fixtures");
    World::run(1, async |world| {
        world.table_sizes.set(SMALL_TABLES);
        let settings = json!({
            "origin": ORIGIN,
            "immutable_assets": true,
            "edge": { "zone_id": "ab" },
            "hooks": { "cms": { "scheme": "github", "secret": "HOOK_SECRET" } },
            "routes": [
                { "path": "/*", "ttl": 3600 },
                { "path": "/api/*", "origin": "https://api.test", "bypass": true },
                { "path": "/report", "versioned": "report" },
                { "path": "/members/brief", "versioned": "brief" },
                { "path": "/members/*", "private": true, "require": { "tier": "gold" } },
            ],
        });
        world.must("PUT", "settings", settings).await;
        world.must_publish(&[("/index.html", "first"), ("/old.js", "old")]).await;
        let rules = [("/_headers", "/*\n  X-Site: yes\n"), ("/_redirects", "/a /b 301\n/docs/* /d/:splat\n")];
        world.must_publish(&[("/index.html", "second"), (&long_path(), "long"), rules[0], rules[1]]).await;
        let download = Request::api("PUT", "files/download?ttl=86400", "bytes");
        world.send(download.with("content-disposition", &long_header())).await;
        for (name, text) in [("report", "report 1"), ("report", "report 2"), ("brief", "secret"), ("gone", "gone")] {
            world.must("PUT", &format!("versioned/{name}"), text).await;
        }
        world.must("DELETE", "versioned/gone", "").await;
        for banner in ["earlier", "later"] {
            world.must("PUT", "config", json!({ "banner": banner })).await;
        }
        let login =
            async || world.must("POST", "sessions", json!({ "subject": "u1", "claims": { "tier": "gold" } })).await;
        let member = login().await;
        let former = login().await;
        world.must("DELETE", &format!("sessions/{}", former["id"].as_str().unwrap()), "").await;
        world.outside.posts.borrow_mut().insert("/blog/1".into(), "purged".into());
        for (path, user) in [("/still", "a"), ("/blog/1", "a"), ("/me/vary", "a"), ("/me/vary", "b")] {
            world.send_to(0, Request::get(path).with("x-user", user)).await;
            world.sleep(5_000).await;
        }
        world.must("POST", "purge", json!({ "tags": ["-blog-1"], "paths": ["/x"], "prefixes": ["/y/"] })).await;
        let draft = world.must("POST", "drafts", manifest(&[("/blog.txt".into(), "drafted".into())], "blog")).await;
        world.must("PUT", &format!("drafts/{}/files/blog.txt", draft["draft"].as_str().unwrap()), "drafted").await;

        let pages: Vec<_> = (0..8).map(|n| format!("/docs-{n}.txt")).collect();
        let pages: Vec<_> = pages.iter().map(|path| (path.as_str(), path.as_str())).collect();
        let docs = world.must_draft(&pages, json!({ "source": "docs", "message": "Add docs", "author": "Ada" })).await;
        world.must("POST", &format!("drafts/{docs}/commit"), "").await;
        let launch = world.must_draft(&[("/launch.txt", "launched")], json!({ "source": "launch" })).await;
        world.must("POST", &format!("drafts/{launch}/commit"), json!({ "at": LAUNCH_S })).await;
        world.must_draft(&[("/review.txt", "in review")], json!({ "source": "review", "name": "pr-1" })).await;
        let preview = world.must("POST", "drafts/pr-1/preview", "").await;

        let film = json!({ "source": "film", "files": { "/film.bin": chunked_entry("aaaabbbbcc") } });
        let film = world.must("POST", "drafts", film).await;
        for request in chunk_uploads(&film, "/film.bin", "aaaabbbbcc") {
            assert!(world.send_to(0, request).await.is_success());
        }
        world.must("POST", &format!("drafts/{}/commit", film["draft"].as_str().unwrap()), "").await;

        let guide = [("/guide/a.txt", "a"), ("/guide/b.txt", "b"), ("/guide/assets/app-3f9c41d7.js", "")];
        let guide = world
            .must_draft(&guide, json!({ "source": "guide", "prefix": "/guide", "shared_assets": [guide[2].0] }))
            .await;
        world.must("POST", &format!("drafts/{guide}/commit"), "").await;
        world
            .must("PUT", "files/guide/_redirects", "/guide/old /guide/a.txt 301\n/guide/ /nl/ 302 Language=nl\n")
            .await;
        world.must("POST", "takedowns", json!({ "path": "/guide/b.txt", "message": "Withdrawn" })).await;
        let token = world.must("POST", "tokens", json!({ "name": "ci", "can": ["publish"], "source": "guide" })).await;

        let record = |(key, write): (&String, &Write)| {
            let value = write.value.as_deref().unwrap();
            let (field, value) = match str::from_utf8(value) {
                Ok(text) => ("value", text.into()),
                Err(_) => ("base64", BASE64_STANDARD.encode(value)),
            };
            (key.clone(), json!({ field: value, "metadata": write.metadata, "expires": write.expires_s }))
        };
        let save = |name, text: String| fs::write(fixture(FORMAT, name), text).unwrap();
        fs::create_dir_all(fixture(FORMAT, "")).unwrap();
        save("kv.json", format!("{:#}\n", world.kv.borrow().live(world.now()).map(record).collect::<Value>()));
        let held = json!({ "member": member["token"], "former": former["token"], "draft": draft["draft"], "preview": preview["url"], "token": token["token"] });
        save("held.json", format!("{held:#}\n"));
        save("writer.sql", world.writer_disk.borrow().dump());
        save("ledger.sql", world.ledger_disk.dump());
    });
}
