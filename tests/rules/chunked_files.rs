//! Files in chunks: how they are uploaded and served. `chunked_storage.rs` has what becomes of their keys.

use super::site::*;
use newsstand_http::url::Url;
use newsstand_model::format::keys::Digest;

const PATH: &str = "/film.bin";
const FILM: &str = "aaaabbbbccccdd";
const REMAKE: &str = "aaaaBBBBCCCCdd";
/// Long enough that no chunk can still be late.
const SETTLED: Millis = 6 * MINUTE;

fn settled() -> Site {
    let site = Site::new();
    site.publish_chunked(PATH, FILM);
    site.advance(SETTLED);
    site.isolate_at(1)
}

/// A reply, and the text of each chunk that was read from KV for it.
fn reading(site: &Site, request: Request) -> (Reply, Vec<String>) {
    let mut reply = None;
    let keys = site.keys_during("get", || reply = Some(site.send(request)));
    let chunks = keys.iter().filter(|key| key.starts_with("chunk:"));
    (reply.unwrap(), chunks.map(|key| site.kv_text(key).unwrap_or_default()).collect())
}

#[track_caller]
fn assert_reads(site: &Site, request: Request, outcome: (u16, &str), chunks: &[&str]) -> Reply {
    let (reply, read) = reading(site, request);
    assert_eq!(reply.outcome(), outcome, "{reply:?}");
    assert_eq!(read, chunks);
    reply
}

fn ranged(range: &str) -> Request {
    Request::get(PATH).with("range", range)
}

#[test]
fn a_file_is_its_chunks_in_order_with_its_own_headers() {
    let site = Site::new();
    let entry = merged(chunked_entry(FILM), json!({ "headers": { "content-disposition": "attachment" } }));
    let plan = site.must("POST", "drafts", json!({ "files": { PATH: entry } }));
    assert_members(&plan, json!({ "missing": [PATH], "missing_chunks": { PATH: [0, 1, 2, 3] }, "writes_needed": 6 }));
    let before = site.kv_calls("put");
    assert_eq!(site.commit(&site.fill_chunked(&plan, PATH, FILM), "").status, 200);
    assert_eq!(site.kv_calls("put") - before, 6);

    site.advance(SETTLED);
    let reply = assert_reads(&site.isolate_at(1), Request::get(PATH), (200, FILM), &["aaaa", "bbbb", "cccc", "dd"]);
    assert_eq!(reply.header("content-disposition"), "attachment");
    assert_eq!(reply.header("etag"), format!("\"v1-{}\"", Digest::of(FILM).short(12)));
    assert_eq!(site.api("GET", "files/film.bin", "").text, FILM);
    assert_members(&site.read("files")["files"][0], json!({ "size": 14, "sha256": Digest::of(FILM) }));
}

#[test]
fn every_range_gives_its_bytes_and_reads_only_the_chunks_that_it_touches() {
    let site = settled();
    let chunks = ["aaaa", "bbbb", "cccc", "dd"];
    for first in 0..FILM.len() {
        for last in first..FILM.len() {
            site.empty_locations();
            let request = ranged(&format!("bytes={first}-{last}"));
            let reply = assert_reads(&site, request, (206, &FILM[first..=last]), &chunks[first / CHUNK..=last / CHUNK]);
            assert_eq!(reply.header("content-range"), format!("bytes {first}-{last}/14"));
        }
    }
}

#[test]
fn parts_of_a_chunk_are_then_read_from_the_locations_cache() {
    let site = settled();
    assert_eq!(assert_reads(&site, ranged("bytes=5-9"), (206, "bbbcc"), &["bbbb", "cccc"]).detail(), "kv");
    assert_eq!(assert_reads(&site.neighbour(), ranged("bytes=7-10"), (206, "bccc"), &[]).detail(), "location");
}

#[test]
fn a_response_with_no_body_reads_no_chunk() {
    let site = settled();
    let head = assert_reads(&site, Request::new("HEAD", PATH).with("range", "bytes=1-2"), (200, ""), &[]);
    assert_eq!([head.header("content-length"), head.header("accept-ranges")], ["14", "bytes"]);
    assert_reads(&site, Request::get(PATH).with("if-none-match", head.header("etag")), (304, ""), &[]);
    assert_reads(&site, Request::get(PATH).with("if-modified-since", head.header("last-modified")), (304, ""), &[]);
    assert_reads(&site, Request::get(PATH).with("if-match", "\"other\""), (412, ""), &[]);
    assert_eq!(assert_reads(&site, ranged("bytes=14-"), (416, ""), &[]).header("content-range"), "bytes */14");

    assert_reads(&site, ranged("bytes=12-").with("if-range", head.header("etag")), (206, "dd"), &["dd"]);
    assert_eq!(site.send(ranged("bytes=12-").with("if-range", "\"other\"")).outcome(), (200, FILM));
}

#[test]
fn a_flag_that_changes_the_status_gets_the_whole_file_and_one_that_does_not_gets_a_range() {
    let site = settled();
    let route = |path, variant| json!({ "path": path, "flag": "on", "variants": { "true": variant } });
    let routes =
        [route("/closed", json!({ "rewrite": PATH, "status": 503 })), route("/open", json!({ "rewrite": PATH }))];
    site.set_settings(json!({ "routes": routes }));
    site.must("PUT", "config", json!({ "on": true }));
    assert_eq!(site.get_with("/closed", &[("range", "bytes=12-")]).outcome(), (503, FILM));
    assert_reads(&site, Request::get("/open").with("range", "bytes=12-"), (206, "dd"), &["dd"]);
}

#[test]
fn a_new_draft_lacks_only_the_chunks_that_no_upload_has_stored() {
    let site = Site::new();
    let stopped = site.open_chunked(PATH, FILM, json!({}));
    let stopped = stopped["draft"].text();
    site.must("PUT", &format!("drafts/{stopped}/chunks/2{PATH}"), "cccc");
    site.api("POST", &format!("drafts/{stopped}/assemble{PATH}"), "").assert_problem(409, "conflict", "chunk 0 of");
    site.commit(stopped, "").assert_problem(409, "conflict", "Upload the missing files");

    let missing = |path, text| site.open_chunked(path, text, json!({ "dry_run": true }))["missing_chunks"].clone();
    assert_eq!(missing(PATH, FILM), json!({ PATH: [0, 1, 3] }));
    site.publish_chunked(PATH, FILM);
    assert_eq!(site.kv_calls("put chunk:"), 4);
    assert_eq!(missing(PATH, REMAKE), json!({ PATH: [1, 2] }));
    assert_eq!(missing("/moved.bin", FILM), Value::Null);
    assert_eq!(missing(PATH, "zzzzaaaazzzzzzzz"), json!({ PATH: [0] }));
    site.publish_chunked(PATH, "zzzzaaaazzzzzzzz");
    assert_eq!(site.get(PATH).text, "zzzzaaaazzzzzzzz");
}

#[test]
fn a_chunk_must_have_its_own_hash_and_the_chunks_together_the_files() {
    let site = Site::new();
    let forged = merged(chunked_entry(REMAKE), json!({ "sha256": Digest::of(FILM) }));
    let plan = site.must("POST", "drafts", json!({ "files": { PATH: forged } }));
    let draft = plan["draft"].text();
    let put = |number: usize, text: &str| site.api("PUT", &format!("drafts/{draft}/chunks/{number}{PATH}"), text);
    put(1, "bbbb").assert_problem(400, "invalid", "Chunk 1 of");
    put(4, "dd").assert_problem(404, "not-found", "no chunk 4");
    site.api("PUT", &format!("drafts/{draft}/chunks/0/other.bin"), "aaaa").assert_problem(404, "not-found", "no file");
    assert_eq!(site.kv_calls("put chunk:"), 0);

    for (number, text) in ["aaaa", "BBBB", "CCCC", "dd"].into_iter().enumerate() {
        assert_eq!(put(number, text).status, 200);
    }
    site.api("POST", &format!("drafts/{draft}/assemble{PATH}"), "").assert_problem(400, "invalid", "do not make up");
    site.publish_chunked(PATH, FILM);
    assert_eq!(site.get(PATH).text, FILM);
}

#[test]
fn a_list_of_chunks_that_cannot_be_right_is_refused() {
    let site = Site::new();
    let open = |path: &str, size: u64, chunks: Option<(u64, usize)>| {
        let chunks = chunks.map(|(size, count)| json!({ "size": size, "sha256": vec![Digest::of(""); count] }));
        let file = json!({ "sha256": Digest::of(""), "size": size, "chunks": chunks });
        site.api("POST", "drafts", json!({ "files": { path: file }, "dry_run": true }))
    };
    site.set_settings(json!({ "plan": "paid" }));
    assert_eq!(open(PATH, 1 << 30, Some((8 << 20, 128))).status, 200);
    open(PATH, (1 << 30) + 1, Some((8 << 20, 129))).assert_problem(413, "too-large", "1 GiB");
    open(PATH, (25 << 20) + 1, None).assert_problem(413, "too-large", "List its chunks");
    open(PATH, 9, Some((4, 2))).assert_problem(400, "invalid", "make 3 chunks of 4, and it lists 2");
    for (size, chunks) in [(257, (1, 257)), (0, (4, 0)), (4, (0, 1)), (26 << 20, (26 << 20, 1))] {
        open(PATH, size, Some(chunks)).assert_problem(400, "invalid", "1 to 256 chunks");
    }
    open("/_headers", 4, Some((4, 1))).assert_problem(400, "invalid", "holds rules");
}

/// A site whose file has just been replaced, and the key of a chunk in the middle of the new version.
fn just_replaced() -> (Site, String) {
    let site = settled();
    site.publish_chunked(PATH, REMAKE);
    let key = site.chunk_key("CCCC");
    (site.isolate_at(2), key)
}

#[test]
fn a_late_chunk_is_read_through_the_writer() {
    let site = settled();
    site.set_lag(30 * SECOND);
    site.publish_chunked(PATH, REMAKE);
    assert_eq!(site.get(PATH).outcome(), (200, REMAKE));
    let part = site.send(ranged("bytes=9-12"));
    assert_eq!((part.outcome(), part.detail()), ((206, "CCCd"), "writer"));
}

#[test]
fn where_a_new_chunk_cannot_be_read_the_previous_version_is_served() {
    let (site, key) = just_replaced();
    site.fail_kv(move |call| call.ends_with(&key));
    let whole = site.get(PATH);
    assert_eq!((whole.outcome(), whole.header("cache-control")), ((200, FILM), "no-store"));
    assert_eq!(site.send(ranged("bytes=6-9")).outcome(), (206, "bbcc"));
    // A download that resumes never gets the other version's bytes.
    let begun = site.send(ranged("bytes=0-7"));
    assert_eq!(begun.outcome(), (206, "aaaaBBBB"));
    assert_eq!(site.send(ranged("bytes=8-").with("if-range", begun.header("etag"))).outcome(), (200, FILM));
    site.mend_kv();
    assert_eq!(site.get(PATH).text, REMAKE);
}

#[test]
fn with_no_previous_version_it_is_a_503() {
    let site = Site::new();
    site.publish_chunked(PATH, FILM);
    let key = site.chunk_key("dd");
    site.fail_kv(move |call| call.ends_with(&key));
    site.isolate_at(1).get(PATH).assert_problem(503, "unavailable", "cannot be read here yet");
}

#[test]
fn a_download_that_has_begun_waits_a_minute_for_a_chunk_and_then_breaks_off() {
    let (site, key) = just_replaced();
    site.advance(2 * HOUR);
    site.fail_kv(move |call| call.ends_with(&key));
    let waiting = site.start(Request::get(PATH));
    site.sleep(50 * SECOND);
    assert!(!waiting.is_done());
    site.mend_kv();
    assert_eq!(waiting.wait().text, REMAKE);

    site.kv_delete(&site.chunk_key("CCCC"));
    assert_eq!(site.get(PATH).text, "aaaaBBBB");
    assert_contains(&site.logs(), "a download broke off");
}

#[test]
fn a_private_file_needs_a_session_for_any_part_and_stays_private_in_a_rollback() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/film*", "private": true }] }));
    let release = site.publish_chunked(PATH, FILM)["release"].clone();
    let member = site.send(ranged("bytes=3-4").with("cookie", &site.session_cookie(json!({}))));
    assert_eq!((member.outcome(), member.header("cache-control")), ((206, "ab"), "private, no-store"));
    let (stranger, read) = reading(&site, ranged("bytes=3-4"));
    assert_eq!((stranger.status, read.len()), (401, 0));

    site.publish(&[("/a.txt", "a")]);
    site.set_settings(json!({}));
    site.api("POST", "rollback", json!({ "release": release })).assert_problem(409, "conflict", PATH);
}

fn preview_cookie(site: &Site, draft: &str) -> String {
    let preview = site.must("POST", &format!("drafts/{draft}/preview"), "");
    site.get(Url::split(preview["url"].text()).unwrap().path).cookie()
}

#[test]
fn a_preview_serves_ranges_and_a_schedule_goes_live_at_its_second() {
    let site = settled();
    let draft = site.chunked_draft(PATH, REMAKE, json!({}));
    let cookie = preview_cookie(&site, &draft);
    site.advance(SETTLED);
    assert_reads(&site, ranged("bytes=8-11").with("cookie", &cookie), (206, "CCCC"), &["CCCC"]);
    assert_eq!(site.api("GET", &format!("files{PATH}?draft={draft}"), "").text, REMAKE);

    let at = site.now_s() + 3 * 86_400;
    assert_eq!(site.commit(&draft, json!({ "at": at })).status, 200);
    site.advance(at * SECOND - site.now() - SECOND);
    assert_eq!(site.get(PATH).text, FILM);
    site.advance(SECOND);
    assert_eq!(site.get(PATH).text, REMAKE);
}

#[test]
fn a_previewed_page_in_chunks_gets_its_bar() {
    let site = Site::new();
    let cookie = preview_cookie(&site, &site.chunked_draft("/index.html", FILM, json!({})));
    let page = site.get_with("/", &[("cookie", &cookie), ("range", "bytes=1-2")]);
    assert_eq!((page.status, page.text.split_once("\n<aside").map(|(own, _)| own)), (200, Some(FILM)));
}
