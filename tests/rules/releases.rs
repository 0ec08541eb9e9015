//! Releases through the API: many files behind one pointer.

use super::site::*;

/// The body of `POST drafts/<draft>/packs`: the list, and then the bytes.
fn pack(list: Value, bytes: impl Payload) -> Vec<u8> {
    [list.bytes(), "\n".into(), bytes.bytes()].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_draft_asks_only_for_what_changed_and_goes_live_whole_at_its_commit() {
    let site = Site::new();
    site.publish(&[("/same.txt", "same"), ("/edit.txt", "old"), ("/drop.txt", "drop")]);
    let writes = site.kv_calls("put ");
    let files = manifest(&[("/same.txt", "same"), ("/edit.txt", "new"), ("/add.txt", "add")]);
    let opened = site.must("POST", "drafts", json!({ "files": files }));
    assert_members(&opened, json!({ "added": ["/add.txt"], "changed": ["/edit.txt"], "removed": ["/drop.txt"] }));
    assert_members(&opened, json!({ "missing": ["/add.txt", "/edit.txt"], "writes_needed": 3 }));
    let draft = opened["draft"].text();
    let file = |name| format!("drafts/{draft}/files/{name}");
    site.must("PUT", &file("edit.txt"), "new");
    site.commit(draft, "").assert_problem(409, "conflict", "add.txt");
    site.api("PUT", &file("add.txt"), "bad").assert_problem(400, "invalid", "SHA-256");
    site.api("PUT", &file("other.txt"), "add").assert_problem(404, "not-found", "other.txt");
    site.must("PUT", &file("add.txt"), "add");
    let paths = ["/same.txt", "/edit.txt", "/add.txt", "/drop.txt"];
    assert_eq!(site.served(&paths), ["same", "old", "404", "drop"]);

    let commit = site.commit(draft, "").json();
    assert_members(&commit, json!({ "added": 1, "changed": 1, "removed": 1 }));
    assert_eq!(site.served(&paths), ["same", "new", "add", "404"]);
    assert_eq!(site.kv_calls("put "), writes + 3);
    assert_eq!(site.commit(draft, "").json()["release"], commit["release"].number(), "a commit is safe to repeat");
}

#[test]
fn a_dry_run_or_a_publish_that_changes_nothing_writes_nothing_and_an_abandoned_upload_is_not_repeated() {
    let site = Site::new();
    let release = site.publish(&[("/a.txt", "a")])["release"].number();
    let writes = site.kv_calls("put ");
    assert_eq!(site.publish(&[("/a.txt", "a")])["release"], release);
    let dry = site.api("POST", "drafts", json!({ "files": manifest(&[("/b.txt", "b")]), "dry_run": true }));
    assert_eq!(dry.status, 200);
    assert_members(&dry.json(), json!({ "draft": null, "missing": ["/b.txt"], "removed": ["/a.txt"] }));
    assert_eq!(site.kv_calls("put "), writes);

    site.draft(&[("/b.txt", "b")], json!({}));
    let again = site.must("POST", "drafts", json!({ "files": manifest(&[("/b.txt", "b"), ("/c.txt", "c")]) }));
    assert_eq!(again["missing"], json!(["/c.txt"]));
}

#[test]
fn a_draft_touches_only_its_own_source_and_a_clash_is_a_409() {
    let site = Site::new();
    site.publish(&[("/site.txt", "site")]);
    site.publish_with(&[("/docs.txt", "docs")], json!({ "source": "docs" }));
    site.must("PUT", "files/cms.txt", "cms");
    site.publish_with(&[("/more.txt", "more")], json!({ "source": "docs", "merge": true }));
    site.publish(&[("/next.txt", "next")]);
    let paths = ["/site.txt", "/next.txt", "/docs.txt", "/more.txt", "/cms.txt"];
    assert_eq!(site.served(&paths), ["404", "next", "docs", "more", "cms"]);

    site.api("POST", "drafts", json!({ "files": manifest(&[("/docs.txt", "x")]) }))
        .assert_problem(409, "conflict", "docs.txt");
    let late = site.draft(&[("/raced.txt", "site")], json!({}));
    site.must("PUT", "files/raced.txt", "cms");
    site.commit(&late, "").assert_problem(409, "conflict", "raced.txt");
    assert_eq!(site.served(&["/raced.txt", "/next.txt"]), ["cms", "next"]);
}

#[test]
fn a_rollback_is_a_new_release_that_restores_one_source_with_no_upload_even_after_a_restart() {
    let site = Site::new();
    let first = site.publish(&[("/a.txt", "one"), ("/gone.txt", "back")]);
    site.publish(&[("/a.txt", "two"), ("/new.txt", "new")]);
    site.must("PUT", "files/cms.txt", "cms");
    site.advance(SECOND);
    site.world.restart_writer();
    let site = site.neighbour();

    let mut rolled_back = Value::Null;
    let writes =
        site.keys_during("put", || rolled_back = site.must("POST", "rollback", json!({ "release": first["release"] })));
    assert_eq!(writes, ["index"]);
    assert_eq!(site.served(&["/a.txt", "/gone.txt", "/new.txt", "/cms.txt"]), ["one", "back", "404", "cms"]);
    let releases = &site.read("releases")["releases"];
    assert_eq!(releases.each("kind"), json!(["rollback", "put", "publish", "publish"]));
    assert_members(
        &releases[0],
        json!({ "release": rolled_back["release"], "source": "site", "added": 1, "changed": 1, "removed": 1 }),
    );
}

#[test]
fn dropped_assets_stay_for_a_day_but_dropped_pages_and_files_deleted_by_name_do_not() {
    let site = Site::new();
    site.publish(&[
        ("/old.js", "js"),
        ("/old.css", "css"),
        ("/old.pdf", "pdf"),
        ("/old.html", "page"),
        ("/leak.json", "{}"),
    ]);
    site.publish(&[("/new.js", "new")]);
    site.must("DELETE", "files/leak.json", "");
    assert_eq!(site.read("files")["files"].each("path"), json!(["/new.js"]));

    let paths = ["/old.js", "/old.css", "/old.pdf", "/old", "/leak.json"];
    let visitor = site.neighbour();
    site.advance(23 * HOUR);
    assert_eq!(visitor.served(&paths), ["js", "css", "404", "404", "404"]);
    site.advance(2 * HOUR);
    assert_eq!(visitor.served(&paths), ["404"; 5]);
}

#[test]
fn an_isolate_with_an_old_index_finds_a_new_asset_that_one_of_the_sites_pages_asks_for() {
    let site = Site::new();
    let lagging = site.neighbour();
    site.publish(&[("/app-1.js", "one")]);
    lagging.get("/app-1.js");
    site.publish(&[("/app-2.js", "two")]);
    assert_eq!(lagging.get("/app-2.js").status, 404);
    assert_eq!(lagging.get_with("/app-2.js", &[("sec-fetch-site", "same-origin")]).text, "two");
}

#[test]
fn one_request_of_a_draft_takes_25_000_files_and_no_more() {
    let site = Site::new();
    site.set_settings(json!({ "plan": "paid" }));
    let files = |count| manifest(&(0..count).map(|n| (format!("/page-{n}.html"), "x")).collect::<Vec<_>>());
    site.api("POST", "drafts", json!({ "files": files(25_001) })).assert_problem(413, "too-large", "25000");
    assert_eq!(
        site.must("POST", "drafts", json!({ "files": files(25_000), "dry_run": true }))["missing"].items().len(),
        25_000
    );
}

#[test]
fn files_are_listed_a_thousand_at_a_time() {
    let site = Site::new();
    site.set_settings(json!({ "plan": "paid" }));
    let mut files: Vec<_> = (0..1001).map(|n| (format!("/{n} & é.txt"), "x")).collect();
    site.publish(&files);
    let first = site.read("files");
    let second = site.read(&format!("files?cursor={}", encoded(first["cursor"].text())));
    assert_eq!(first["files"].items().len(), 1000);
    assert_members(&second, json!({ "cursor": null }));
    files.sort();
    let listed = [first, second].map(|page| page["files"].each("path").items().to_vec()).concat();
    assert_eq!(listed, files.into_iter().map(|(path, _)| path).collect::<Vec<_>>());
}

#[test]
fn a_pack_that_does_not_match_its_draft_is_a_400_that_stores_nothing() {
    let site = Site::new();
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&[("/a", "aaa"), ("/b", "bbb")]) }));
    let draft = opened["draft"].text();
    let route = format!("drafts/{draft}/packs");
    let plain = |path: &str, length: usize| json!({ "path": path, "length": length });
    let zipped = |path: &str, length: usize| json!({ "path": path, "length": length, "gzip": true });
    let too_long = gzip(&[0; 10_000]);
    for (body, cause) in [
        (pack(json!([plain("/a", 3)]), "abc"), "size and SHA-256"),
        (pack(json!([plain("/a", 4)]), "aaaa"), "size and SHA-256"),
        (pack(json!([zipped("/a", 3)]), "aaa"), "size and SHA-256"),
        (pack(json!([zipped("/a", too_long.len())]), &too_long), "size and SHA-256"),
        (pack(json!([plain("/a", 4)]), "aaa"), "past the end"),
        (pack(json!([plain("/a", 3)]), "aaa!"), "after its last file"),
        (pack(json!([plain("/b", 3), plain("/a", 3)]), "bbbaaa"), "out of order"),
        (pack(json!([plain("/c", 3)]), "aaa"), "not in the draft"),
        (pack(json!([]), ""), "at least one file"),
        ("aaa".into(), "must begin with a line"),
    ] {
        site.api("POST", &route, body).assert_problem(400, "invalid", cause);
    }
    assert_eq!(site.kv_calls("put "), 0);
    site.commit(draft, "").assert_problem(409, "conflict", "missing files first: 2");

    let first = gzip(b"aaa");
    site.must("POST", &route, pack(json!([zipped("/a", first.len()), plain("/b", 3)]), [&first[..], b"bbb"].concat()));
    assert_eq!(site.commit(draft, "").status, 200);
    assert_eq!(site.served(&["/a", "/b"]), ["aaa", "bbb"]);
}

#[test]
fn a_drafts_list_can_come_in_parts_in_path_order() {
    let site = Site::new();
    site.publish(&[("/a", "a"), ("/b", "b"), ("/z", "z")]);
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&[("/a", "a"), ("/c", "c")]), "more": true }));
    let draft = opened["draft"].text();
    assert_members(&opened, json!({ "missing": ["/c"], "removed": ["/b"], "commit_writes": null }));
    site.commit(draft, "").assert_problem(409, "conflict", "");
    let parts = format!("drafts/{draft}/parts");
    site.api("POST", &parts, json!({ "files": manifest(&[("/b", "b")]) })).assert_problem(400, "invalid", "after");

    let last = site.must("POST", &parts, json!({ "files": manifest(&[("/d", "d")]) }));
    assert_members(&last, json!({ "missing": ["/d"], "removed": ["/z"], "commit_writes": 1 }));
    let list = json!([{ "path": "/c", "length": 1 }, { "path": "/d", "length": 1 }]);
    site.must("POST", &format!("drafts/{draft}/packs"), pack(list, "cd"));
    assert_eq!(site.commit(draft, "").status, 200);
    assert_eq!(site.read("files")["files"].each("path"), json!(["/a", "/c", "/d"]));
}
