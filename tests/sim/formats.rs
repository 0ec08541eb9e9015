//! What each format stored must open whole in every later build. `tests/fixtures/format-<N>/` is never edited:
//! a new format gets a new folder, from `cargo test --test sim -- --ignored record`.

use crate::client::manifest;
use crate::kv::HOME;
use crate::node::Request;
use crate::outside::ORIGIN;
use crate::weather::Spell;
use crate::world::{EPOCH, World};
use kv_patterns::testing::Write;
use newsstand::format::{FORMAT, keys};
use newsstand::limits::{DAY, MINUTE};
use newsstand::web::path;
use serde_json::{Value, json};
use std::{fs, path::PathBuf, rc::Rc};

fn fixture(format: u32, name: &str) -> PathBuf {
    PathBuf::from(format!("{}/tests/fixtures/format-{format}/{name}", env!("CARGO_MANIFEST_DIR")))
}

fn read(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(1, name)).unwrap()).unwrap()
}

fn long_path() -> String {
    format!("/{}.txt", "ü".repeat(300))
}

fn long_header() -> String {
    format!("attachment; filename=\"{}\"", "n".repeat(1100))
}

#[test]
#[ignore = "writes the fixtures of a new format"]
fn record() {
    assert!(!fixture(FORMAT, "kv.json").exists(), "format {FORMAT} has its fixtures");
    World::run(1, async |world| {
        let settings = json!({
            "origin": ORIGIN,
            "edge": { "zone_id": "ab" },
            "hooks": { "cms": { "scheme": "github", "secret": "HOOK_SECRET" } },
            "routes": [
                { "path": "/*", "ttl": 3600 },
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
        let (member, former) = (login().await, login().await);
        world.must("DELETE", &format!("sessions/{}", former["id"].as_str().unwrap()), "").await;
        world.outside.posts.borrow_mut().insert("/blog/1".into(), "purged".into());
        for (path, user) in [("/still", "a"), ("/blog/1", "a"), ("/me/vary", "a"), ("/me/vary", "b")] {
            world.send_to(0, Request::get(path).with("x-user", user)).await;
            world.sleep(5_000).await;
        }
        world.must("POST", "purge", json!({ "tags": ["-blog-1"], "paths": ["/x"], "prefixes": ["/y/"] })).await;
        let draft = world.must("POST", "drafts", manifest(&[("/blog.txt".into(), "drafted".into())], "blog")).await;
        world.must("PUT", &format!("drafts/{}/files/blog.txt", draft["draft"].as_str().unwrap()), "drafted").await;

        let record = |(key, write): (&String, &Write)| {
            let value = String::from_utf8(write.value.as_deref().unwrap().into()).unwrap();
            (key.clone(), json!({ "value": value, "metadata": write.metadata, "expires": write.expires_s }))
        };
        let save = |name, text: String| fs::write(fixture(FORMAT, name), text).unwrap();
        fs::create_dir_all(fixture(FORMAT, "")).unwrap();
        save("kv.json", format!("{:#}\n", world.kv.borrow().live(world.now()).map(record).collect::<Value>()));
        let held = json!({ "member": member["token"], "former": former["token"], "draft": draft["draft"] });
        save("held.json", format!("{held:#}\n"));
        save("writer.sql", world.writer_disk.borrow().dump());
        save("ledger.sql", world.ledger_disk.dump());
    });
}

/// Loads format 1's namespace, a few minutes after it was written.
async fn load_kv(world: &Rc<World>) {
    for (key, record) in read("kv.json").as_object().unwrap() {
        let (value, metadata) = (record["value"].as_str().unwrap().as_bytes(), record["metadata"].as_str());
        let (value, metadata, expires_s) = (Some(value.into()), metadata.map(String::from), record["expires"].as_u64());
        world.kv.borrow_mut().apply(
            HOME,
            key,
            Write { value, metadata, expires_s, at: EPOCH, lag: Default::default() },
        );
    }
    world.sleep(5 * MINUTE).await;
}

async fn text(world: &Rc<World>, request: Request) -> String {
    let seen = world.send_to(0, request).await;
    if seen.status == 200 { seen.text } else { seen.status.to_string() }
}

async fn everything_is_served(world: &Rc<World>) {
    let held = read("held.json");
    let brief = |who: &str| Request::get("/members/brief").bearer(held[who].as_str().unwrap());
    for (request, expected) in [
        (Request::get("/"), "second"),
        (Request::get("/old.js"), "old"),
        (Request::get(&path::encode(&long_path())), "long"),
        (Request::get("/download"), "bytes"),
        (Request::get("/report"), "report 2"),
        (Request::get("/still"), "still"),
        (Request::get("/me/vary").with("x-user", "a"), "for a"),
        (Request::get("/me/vary").with("x-user", "b"), "for b"),
        (Request::get("/members/brief"), "401"),
        (brief("member"), "secret"),
        (brief("former"), "401"),
    ] {
        assert_eq!(text(world, request.clone()).await, expected, "{}", request.url);
    }
    assert_eq!(world.outside.fetches.get(), 0, "the origin's pages came from KV");
    for (path, name, value) in [
        ("/", "x-site", "yes"),
        ("/a", "location", "/b"),
        ("/docs/intro", "location", "/d/intro"),
        ("/download", "content-disposition", &long_header()),
    ] {
        assert_eq!(world.send_to(0, Request::get(path)).await.headers.get(name), Some(value), "{path}");
    }
    assert_eq!(world.must("POST", "ofrep/v1/evaluate/flags/banner", r#"{"context":{}}"#).await["value"], "later");
}

#[test]
fn format_1_is_served_from_kv_alone() {
    World::run(1, async |world| {
        load_kv(&world).await;
        world.weather.borrow_mut().add(Spell::WriterUnreachable, 0, u64::MAX);
        everything_is_served(&world).await;
        assert_eq!(text(&world, Request::get("/blog/1")).await, "404", "the purged copy is not used");
        world.sleep(2 * DAY).await;
        assert_eq!(
            [text(&world, Request::get("/old.js")).await, text(&world, Request::get("/download")).await],
            ["404"; 2]
        );
    });
}

#[test]
fn format_1_is_adopted_by_a_new_writer() {
    World::run(1, async |world| {
        load_kv(&world).await;
        assert_eq!(
            world.must("GET", "versioned", "").await["versioned"][1],
            json!({ "name": "report", "version": "v2" })
        );
        world.must("PUT", "files/new.txt", "new").await;
        everything_is_served(&world).await;
        assert_eq!(world.must("PUT", "versioned/report", "report 3").await["version"], "v3");
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "later" }));
    });
}

#[test]
fn format_1_databases_open_with_their_history() {
    World::run(1, async |world| {
        for (disk, name) in
            [(world.writer_disk.borrow().clone(), "writer.sql"), (world.ledger_disk.clone(), "ledger.sql")]
        {
            disk.connection.execute_batch(&fs::read_to_string(fixture(1, name)).unwrap()).unwrap();
        }
        load_kv(&world).await;
        let by_cause = world.must("GET", "usage", "").await["today"]["writes_by_cause"].clone();
        assert_eq!((&by_cause["cache"], &by_cause["sessions"], &by_cause["config"]), (&json!(4), &json!(3), &json!(3)));
        world.must("POST", &format!("drafts/{}/commit", read("held.json")["draft"].as_str().unwrap()), "").await;
        everything_is_served(&world).await;
        assert!(!world.outside.purges.borrow().is_empty(), "the purges that were waiting are made");

        let earlier = world.must("GET", "config/history", "").await["configs"][1]["revision"].clone();
        for rollback in
            [json!({ "release": 1 }), json!({ "versioned": "report", "version": "v1" }), json!({ "config": earlier })]
        {
            world.must("POST", "rollback", rollback).await;
        }
        for (path, expected) in [("/", "first"), ("/report", "report 1"), ("/blog.txt", "drafted")] {
            assert_eq!(text(&world, Request::get(path)).await, expected);
        }
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "earlier" }));
        assert_eq!(world.must("DELETE", "sessions?subject=u1", "").await["revoked"], 1);
    });
}

#[test]
fn unknown_fields_are_ignored_and_min_reader_is_refused() {
    for (added, served) in [(r#""later":[1],"#, "second"), (r#""min_reader":999,"#, "503")] {
        World::run(1, async move |world| {
            load_kv(&world).await;
            let mut index = world.kv.borrow().history()["index"][0].clone();
            index.value = Some([b"{", added.as_bytes(), &index.value.unwrap()[1..]].concat().into());
            world.kv.borrow_mut().apply(HOME, "index", index);
            assert_eq!(text(&world, Request::get("/")).await, served);
            let put = world.send(Request::api("PUT", "files/a.txt", "a")).await;
            assert_eq!(put.is_success(), served != "503", "{put:?}");
        });
    }
}

#[test]
fn format_1_paths_and_keys_are_derived_as_they_were() {
    let names = read("names.json");
    for (spelt, normal) in names["paths"].as_object().unwrap() {
        assert_eq!(path::normalise(spelt), normal.as_str().unwrap());
    }
    let sha256 = keys::Digest::of("test");
    let derived = json!({
        "file": keys::legacy_file("/a b/ü.txt", 3, &sha256),
        "long file": keys::legacy_file(&long_path(), 3, &sha256),
        "versioned": keys::versioned("homepage-html", "v42"),
        "pointer": keys::pointer("homepage-html"),
        "cache": keys::cache("https://origin.test https://site.test/a?b=1", ""),
        "session": keys::session("00ff"),
    });
    assert_eq!(derived, names["keys"]);
}
