//! Single files: their puts, their headers, and RFC 9110's conditions and ranges.

use super::site::*;

#[test]
fn puts_that_arrive_together_all_reach_the_index_and_share_its_writes() {
    let site = Site::new();
    let paths: Vec<_> = (0..30).map(|n| format!("/page-{n}.txt")).collect();
    for reply in site.send_together(paths.iter().map(|path| api("PUT", &format!("files{path}"), path))) {
        assert_eq!(reply.status, 201, "{reply:?}");
    }
    assert!(site.kv_calls("put index") <= 2, "{} writes of the index", site.kv_calls("put index"));
    let visitor = site.neighbour();
    for path in paths {
        assert_eq!(visitor.get(&path).text, path);
    }
}

#[test]
fn if_match_and_if_none_match_guard_a_change() {
    let site = Site::new();
    let put = |text| api("PUT", "files/a.txt", text);
    site.must_send(put("one").with("if-none-match", "*"));
    site.send(put("two").with("if-none-match", "*")).assert_problem(412, "precondition", "");

    let read = site.get("/a.txt");
    let unchanged = [("if-match", read.header("etag"))];
    let edits = site.send_together(["mine", "yours"].map(|text| put(text).with_all(&unchanged)));
    assert_eq!([edits[0].status, edits[1].status], [200, 412]);
    site.send(api("DELETE", "files/a.txt", "").with_all(&unchanged)).assert_problem(412, "precondition", "");
    assert_eq!(site.get("/a.txt").text, "mine");
}

#[test]
fn with_no_type_or_curls_default_one_the_extension_decides() {
    let site = Site::new();
    let form = [("content-type", "application/x-www-form-urlencoded")];
    for (name, headers, expected) in [
        ("a.css", &form[..], "text/css; charset=utf-8"),
        ("b.PNG", &[], "image/png"),
        ("c.mjs", &[], "text/javascript; charset=utf-8"),
        ("d.wasm", &[], "application/wasm"),
        ("e.unheard-of", &form, "application/octet-stream"),
        ("f.css", &[("content-type", "text/plain")], "text/plain"),
    ] {
        site.must_send(api("PUT", &format!("files/{name}"), "x").with_all(headers));
        let file = site.get(&format!("/{name}"));
        assert_eq!(file.header("content-type"), expected, "{name}");
        assert_contains(file.header("cache-control"), "max-age");
    }
}

#[test]
fn a_change_of_headers_alone_is_a_new_version() {
    let site = Site::new();
    for (kind, version) in [("text/plain", "v1"), ("text/csv", "v2")] {
        site.must_send(api("PUT", "files/a", "same").with("content-type", kind));
        let file = site.get("/a");
        assert_eq!([file.header("content-type"), file.header("newsstand-version")], [kind, version]);
    }
}

#[test]
fn conditions_and_ranges_answer_alike_from_kv_and_from_memory() {
    const PAST: &str = "Mon, 01 Jan 2001 00:00:00 GMT";
    const FUTURE: &str = "Fri, 01 Jan 2100 00:00:00 GMT";
    let site = Site::new();
    let bytes: Vec<_> = (0..1000).map(|n| n as u8).collect();
    site.publish(&[("/a.bin", &bytes)]);
    let file = site.get("/a.bin");
    let etag = file.header("etag");
    let weak = format!("W/{etag}");
    let list = format!("\"other\", {weak}");
    // A case is the request's headers, then the status, the part of the file that is the body, and Content-Range.
    for (conditions, status, part, content_range) in [
        (&[("if-none-match", etag)][..], 304, Some(0..0), None),
        (&[("if-none-match", &list)], 304, Some(0..0), None),
        (&[("if-none-match", "*")], 304, Some(0..0), None),
        (&[("if-none-match", "\"x\""), ("if-modified-since", FUTURE)], 200, Some(0..1000), None),
        (&[("if-modified-since", file.header("last-modified"))], 304, Some(0..0), None),
        (&[("if-modified-since", PAST)], 200, Some(0..1000), None),
        (&[("if-modified-since", "yesterday")], 200, Some(0..1000), None),
        (&[("if-match", etag)], 200, Some(0..1000), None),
        (&[("if-match", &weak)], 412, None, None),
        (&[("if-unmodified-since", PAST)], 412, None, None),
        (&[("range", "bytes=10-19")], 206, Some(10..20), Some("bytes 10-19/1000")),
        (&[("range", "bytes=990-")], 206, Some(990..1000), Some("bytes 990-999/1000")),
        (&[("range", "bytes=-5")], 206, Some(995..1000), Some("bytes 995-999/1000")),
        (&[("range", "bytes=998-5000")], 206, Some(998..1000), Some("bytes 998-999/1000")),
        (&[("range", "bytes=1000-")], 416, None, Some("bytes */1000")),
        (&[("range", "pages=1-2")], 200, Some(0..1000), None),
        (&[("range", "bytes=0-0"), ("if-range", etag)], 206, Some(0..1), Some("bytes 0-0/1000")),
        (&[("range", "bytes=0-0"), ("if-range", "\"old\"")], 200, Some(0..1000), None),
        (&[("range", "bytes=0-0"), ("if-none-match", etag)], 304, Some(0..0), None),
    ] {
        site.empty_locations();
        let visitor = site.neighbour();
        for state in ["cold", "warm"] {
            let reply = visitor.get_with("/a.bin", conditions);
            assert_eq!(
                (reply.status, reply.headers.get("content-range")),
                (status, content_range),
                "{state} {conditions:?}"
            );
            if let Some(part) = part.clone() {
                assert_eq!(reply.bytes, bytes[part], "{state} {conditions:?}");
                assert_eq!([reply.header("etag"), reply.header("cache-control")], [etag, file.header("cache-control")]);
            }
            visitor.get("/a.bin");
        }
    }
}
