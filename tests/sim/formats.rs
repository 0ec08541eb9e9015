//! What each format stored must open whole in every later build. `tests/fixtures/format-<N>/` is never edited:
//! a new format gets a new folder, from `record.rs`.

use crate::client::SITE;
use crate::kv::HOME;
use crate::node::Request;
use crate::weather::Outage;
use crate::world::{EPOCH, World};
use base64::{Engine, prelude::BASE64_STANDARD};
use kv_patterns::testing::Write;
use newsstand_http::path;
use newsstand_model::format::table::TableSizes;
use newsstand_model::format::{FORMAT, keys};
use newsstand_model::limits::{DAY, MINUTE, WINDOW};
use serde_json::{Value, json};
use std::{fs, path::PathBuf, rc::Rc};

/// Sizes at which a site of a few files has segments.
pub const SMALL_TABLES: TableSizes = TableSizes { inline: 200, segment: 400 };
/// When the fixtures' scheduled release goes live.
pub const LAUNCH_S: u64 = (EPOCH + DAY) / 1000;

pub fn fixture(format: u32, name: &str) -> PathBuf {
    PathBuf::from(format!("{}/tests/fixtures/format-{format}/{name}", env!("CARGO_MANIFEST_DIR")))
}

fn read(format: u32, name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(format, name)).unwrap()).unwrap()
}

pub fn long_path() -> String {
    format!("/{}.txt", "ü".repeat(300))
}

pub fn long_header() -> String {
    format!("attachment; filename=\"{}\"", "n".repeat(1100))
}

/// Loads a format's namespace, a few minutes after it was written.
async fn load_kv(world: &Rc<World>, format: u32) {
    for (key, record) in read(format, "kv.json").as_object().unwrap() {
        let binary = || BASE64_STANDARD.decode(record["base64"].as_str().unwrap()).unwrap();
        let value = record["value"].as_str().map_or_else(binary, Vec::from);
        let metadata = record["metadata"].as_str();
        let value = Some(value.into());
        let metadata = metadata.map(String::from);
        let expires_s = record["expires"].as_u64();
        world.kv.borrow_mut().apply(
            HOME,
            key,
            Write { value, metadata, expires_s, at: EPOCH, lag: Default::default() },
        );
    }
    world.sleep(5 * MINUTE).await;
}

fn load_databases(world: &World, format: u32) {
    for (disk, name) in [(world.writer_disk.borrow().clone(), "writer.sql"), (world.ledger_disk.clone(), "ledger.sql")]
    {
        disk.connection.execute_batch(&fs::read_to_string(fixture(format, name)).unwrap()).unwrap();
    }
}

fn on_each_format(story: impl AsyncFn(Rc<World>, u32) + Copy + 'static) {
    for format in 1..=FORMAT {
        println!("format {format}");
        World::run(1, async move |world| story(world, format).await);
    }
}

async fn everything_is_served(world: &Rc<World>, format: u32) {
    let held = read(format, "held.json");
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
        assert_eq!(world.text(0, request.clone()).await, expected, "{}", request.url);
    }
    for page in (0..8).filter(|_| format > 1).map(|n| format!("/docs-{n}.txt")) {
        assert_eq!(world.text(0, Request::get(&page)).await, page);
    }
    if format > 2 {
        assert_eq!(world.text(0, Request::get("/film.bin")).await, "aaaabbbbcc");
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
fn each_format_is_served_from_kv_alone() {
    on_each_format(async |world, format| {
        load_kv(&world, format).await;
        world.weather.borrow_mut().add(Outage::WriterUnreachable, 0, u64::MAX);
        everything_is_served(&world, format).await;
        assert_eq!(world.text(0, Request::get("/blog/1")).await, "404", "the purged copy is not used");
        world.sleep(2 * DAY).await;
        assert_eq!(
            [world.text(0, Request::get("/old.js")).await, world.text(0, Request::get("/download")).await],
            ["404"; 2]
        );
        assert_eq!(world.text(0, Request::get("/launch.txt")).await, if format > 1 { "launched" } else { "404" });
    });
}

#[test]
fn each_format_is_adopted_by_a_new_writer() {
    on_each_format(async |world, format| {
        load_kv(&world, format).await;
        assert_eq!(
            world.must("GET", "versioned", "").await["versioned"][1],
            json!({ "name": "report", "version": "v2" })
        );
        world.must("PUT", "files/new.txt", "new").await;
        everything_is_served(&world, format).await;
        assert_eq!(world.must("PUT", "versioned/report", "report 3").await["version"], "v3");
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "later" }));
        world.sleep(2 * DAY).await;
        assert_eq!(world.text(0, Request::get("/launch.txt")).await, if format > 1 { "launched" } else { "404" });
    });
}

#[test]
fn each_format_opens_with_its_history() {
    on_each_format(async |world, format| {
        load_databases(&world, format);
        load_kv(&world, format).await;
        let by_cause = world.must("GET", "usage", "").await["today"]["writes_by_cause"].clone();
        // Format 3's token was one more write.
        let config_writes = if format < 3 { 3 } else { 4 };
        assert_eq!([&by_cause["cache"], &by_cause["sessions"], &by_cause["config"]], [4, 3, config_writes]);
        world
            .must("POST", &format!("drafts/{}/commit", read(format, "held.json")["draft"].as_str().unwrap()), "")
            .await;
        everything_is_served(&world, format).await;
        assert!(!world.outside.purges.borrow().is_empty(), "the purges that were waiting are made");

        let earlier = world.must("GET", "config/history", "").await["configs"][1]["revision"].clone();
        for rollback in
            [json!({ "release": 1 }), json!({ "versioned": "report", "version": "v1" }), json!({ "config": earlier })]
        {
            world.must("POST", "rollback", rollback).await;
        }
        for (path, expected) in [("/", "first"), ("/report", "report 1"), ("/blog.txt", "drafted")] {
            assert_eq!(world.text(0, Request::get(path)).await, expected);
        }
        assert_eq!(world.must("GET", "config", "").await, json!({ "banner": "earlier" }));
        assert_eq!(world.must("DELETE", "sessions?subject=u1", "").await["revoked"], 1);
    });
}

#[test]
fn format_2_keeps_its_messages_previews_and_schedule() {
    World::run(1, async |world| {
        load_databases(&world, 2);
        load_kv(&world, 2).await;
        let newest = world.must("GET", "releases", "").await["releases"][0].clone();
        assert_eq!([&newest["message"], &newest["author"]], ["Add docs", "Ada"]);
        assert_eq!(world.must("GET", "status", "").await["scheduled"][0]["at"], LAUNCH_S);

        let link = read(2, "held.json")["preview"].as_str().unwrap()[SITE.len()..].to_owned();
        let entered = world.send_to(0, Request::get(&link)).await;
        let cookie = entered.headers.get("set-cookie").unwrap().split(';').next().unwrap();
        assert_eq!(world.text(0, Request::get("/review.txt").with("cookie", cookie)).await, "in review");
        for path in ["/review.txt", "/launch.txt"] {
            assert_eq!(world.text(0, Request::get(path)).await, "404");
        }
        world.must("POST", "drafts/pr-1/commit", "").await;
        world.sleep(DAY).await;
        assert_eq!(world.text(0, Request::get("/review.txt")).await, "in review");
        assert_eq!(world.text(0, Request::get("/launch.txt")).await, "launched");
        assert_eq!(world.must("GET", "releases", "").await["releases"][0]["source"], "launch");
    });
}

#[test]
fn format_3_keeps_its_takedown_token_audit_log_rules_and_settings() {
    for has_databases in [true, false] {
        World::run(1, async move |world| {
            if has_databases {
                load_databases(&world, 3);
            }
            load_kv(&world, 3).await;
            let held = read(3, "held.json");
            let put = |route| Request::api("PUT", route, "new").bearer(held["token"].as_str().unwrap());
            assert_eq!(world.send_to(0, put("files/guide/b.txt")).await.status, 200);
            assert_eq!(world.send_to(0, put("files/index.html")).await.status, 403);
            for (path, expected) in [("/guide/a.txt", "a"), ("/guide/b.txt", "410"), ("/guide/old", "301")] {
                assert_eq!(world.text(0, Request::get(path)).await, expected);
            }
            assert_eq!(world.text(0, Request::get("/guide/").with("accept-language", "nl")).await, "302");
            let asset = world.send_to(0, Request::get("/guide/assets/app-3f9c41d7.js")).await;
            assert_eq!(asset.headers.get("cache-control"), Some("public, max-age=31536000, immutable"));
            let backend = world.must("GET", "resolve?url=/api/a", "").await;
            assert!(backend["why"].as_str().unwrap().contains("https://api.test"), "{backend}");
            let audit = world.must("GET", "audit", "").await;
            let takedown = audit["events"].as_array().unwrap().iter().find(|event| event["action"] == "takedown");
            assert_eq!(takedown.unwrap()["message"], "Withdrawn");
        });
    }
}

/// The Writer dies after some number of SQL statements, anywhere from the migration to the first write of format 2.
/// `STRIDE=1` tries every number.
#[test]
fn the_upgrade_from_format_1_survives_a_restart_at_any_point() {
    let outlives = |statements: u64| {
        World::run(1, async move |world| {
            world.table_sizes.set(SMALL_TABLES);
            load_databases(&world, 1);
            load_kv(&world, 1).await;
            let commit = format!("drafts/{}/commit", read(1, "held.json")["draft"].as_str().unwrap());
            world.writer_disk.borrow().statements_left.set(Some(statements));
            world.send_to(0, Request::api("POST", &commit, "")).await;
            let has_outlived = world.writer_disk.borrow().statements_left.take() > Some(0);
            world.restart_writer();

            assert_eq!(world.must("POST", &commit, "").await["added"], 1, "after {statements} statements");
            world.sleep(WINDOW).await;
            world.isolates.take();
            world.weather.borrow_mut().add(Outage::WriterUnreachable, world.now(), world.now() + MINUTE);
            everything_is_served(&world, 1).await;
            assert_eq!(world.text(0, Request::get("/blog.txt")).await, "drafted");
            world.sleep(WINDOW).await;
            world.must("POST", "rollback", json!({ "release": 1 })).await;
            assert_eq!(world.text(0, Request::get("/")).await, "first", "after {statements} statements");
            has_outlived
        })
    };
    let all = (0..).step_by(crate::setting("STRIDE").unwrap_or(9) as usize).find(|statements| outlives(*statements));
    println!("the upgrade and a commit take under {all:?} statements");
    assert!(all > Some(100));
}

#[test]
fn unknown_fields_are_ignored_and_min_reader_is_refused() {
    for (added, served) in [(r#""later":[1],"#, "second"), (r#""min_reader":999,"#, "503")] {
        on_each_format(async move |world, format| {
            load_kv(&world, format).await;
            let mut index = world.kv.borrow().history()["index"][0].clone();
            index.value = Some([b"{", added.as_bytes(), &index.value.unwrap()[1..]].concat().into());
            world.kv.borrow_mut().apply(HOME, "index", index);
            assert_eq!(world.text(0, Request::get("/")).await, served);
            let put = world.send(Request::api("PUT", "files/a.txt", "a")).await;
            assert_eq!(put.is_success(), served != "503", "{put:?}");
        });
    }
}

#[test]
fn format_1_paths_and_keys_are_derived_as_they_were() {
    let names = read(1, "names.json");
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
