//! An isolate keeps the heads of responses. A page that is asked for many times is still right for each request.

use super::site::*;
use crate::client::pack;
use flate2::read::GzDecoder;
use std::io::read_to_string;

/// Asks for `path` until its head is kept, if it may be.
fn warm(site: &Site, path: &str, headers: &[(&str, &str)]) {
    for _ in 0..3 {
        assert_eq!(site.get_with(path, headers).status, 200);
    }
}

#[test]
fn encodings_conditions_ranges_and_methods_are_each_answered_for_themselves() {
    let site = Site::new();
    let page = "<p>A page that compresses well. ".repeat(50);
    let files = [("/a.txt".to_string(), page.clone())];
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&files) }));
    site.must_send(pack(opened["draft"].text(), &files, || true).bearer("ADMIN_TOKEN"));
    assert_eq!(site.commit(opened["draft"].text(), "").status, 200);
    let gzip = [("accept-encoding", "gzip")];

    warm(&site, "/a.txt", &gzip);
    let plain = site.get("/a.txt");
    assert_eq!((plain.headers.get("content-encoding"), &plain.text), (None, &page));
    warm(&site, "/a.txt", &[]);
    let encoded = site.get_with("/a.txt", &gzip);
    assert_eq!(encoded.header("content-encoding"), "gzip");
    assert_eq!(read_to_string(GzDecoder::new(&*encoded.bytes)).unwrap(), page);
    for (name, value, status) in [
        ("if-none-match", plain.header("etag"), 304),
        ("if-modified-since", plain.header("last-modified"), 304),
        ("if-match", "\"other\"", 412),
        ("if-unmodified-since", "Thu, 01 Jan 1970 00:00:00 GMT", 412),
        ("range", "bytes=0-2", 206),
    ] {
        assert_eq!(site.get_with("/a.txt", &[(name, value)]).status, status, "{name}");
        assert_eq!(site.get("/a.txt").status, 200);
    }
    // A client that reads by ranges asks HEAD for the length, and a browser lets it send no other `Accept-Encoding`.
    let head = site.send(Request::new("HEAD", "/a.txt").with_all(&gzip));
    assert_eq!((head.header("content-length"), head.header("etag")), (&*page.len().to_string(), plain.header("etag")));
    assert_eq!(head.headers.get("content-encoding"), None);
    assert_eq!(site.send(Request::new("POST", "/a.txt")).status, 405);
}

#[test]
fn a_change_an_expiry_and_a_preview_are_seen_at_once() {
    let site = Site::new();
    site.publish(&[("/a.txt", "old")]);
    warm(&site, "/a.txt", &[]);
    site.must("PUT", "files/a.txt", "new");
    let changed = site.get("/a.txt");
    assert_eq!((&*changed.text, changed.header("newsstand-version")), ("new", "v2"));
    warm(&site, "/a.txt", &[]);
    site.must("PUT", "files/_headers", "/*\n  X-Rule: new\n");
    warm(&site, "/a.txt", &[]);
    assert_eq!(site.get("/a.txt").header("x-rule"), "new");

    let link = site.must("POST", &format!("drafts/{}/preview", site.draft(&[("/a.txt", "draft")], json!({}))), "");
    let cookie = site.get(link["url"].text().strip_prefix(SITE).unwrap()).cookie();
    warm(&site, "/a.txt", &[]);
    assert_eq!(site.get_with("/a.txt", &[("cookie", &cookie)]).text, "draft");
    warm(&site, "/a.txt", &[("cookie", &cookie)]);
    let live = site.get("/a.txt");
    assert_eq!((&*live.text, live.headers.get("x-robots-tag")), ("new", None));

    site.must("PUT", &format!("files/offer.txt?expires={}", site.now_s() + 8), "offer");
    warm(&site, "/offer.txt", &[]);
    site.advance(8 * SECOND);
    assert_eq!(site.get("/offer.txt").status, 404);
}

#[test]
fn one_file_has_the_headers_of_each_host_and_path_that_leads_to_it() {
    let site = Site::new();
    let rules = "/alias\n  X-Rule: alias\nhttps://other.test/*\n  X-Rule: other\n";
    site.publish(&[("/a.txt", "a"), ("/_redirects", "/alias /a.txt 200\n"), ("/_headers", rules)]);
    for _ in 0..3 {
        assert_eq!(site.get("/a.txt").headers.get("x-rule"), None);
        assert_eq!(site.get("/alias").header("x-rule"), "alias");
        assert_eq!(site.send(Request::get("/a.txt").at("https://other.test")).header("x-rule"), "other");
    }
}

/// Files that each differ from another in just one of the things that decide a head.
fn site_of_near_twins(not_found_handling: &str) -> (Site, Vec<&'static str>) {
    let site = Site::new();
    let routes = json!([{ "path": "/routed/*", "headers": { "x-route": "1" } }]);
    site.set_settings(json!({ "routes": routes, "immutable_assets": true, "not_found_handling": not_found_handling }));
    let rules = "/ruled/*\n  X-Rule: 1\n/named/:name\n  X-Name: :name\n/tagged/*\n  ETag: \"same\"\n/untagged/*\n  ! ETag\n\
                 https://other.test/*\n  X-Host: other\n/static/*\n  Cache-Control: max-age=600\n";
    let mut paths = Vec::from_iter(
        "/a.txt /b.txt /c.css /routed/a.txt /ruled/a.txt /named/a.txt /named/b.txt /tagged/a.txt /tagged/b.txt \
         /untagged/a.txt /untagged/b.txt /assets/app-Bx3kQ9fz.js /assets/app.js /index.html /404.html /static/a.html \
         /en.txt /nl.txt /second-version.txt /gzip.txt"
            .split_whitespace(),
    );
    site.publish(&[("/second-version.txt", "first")]);
    let files = Vec::from_iter(paths.iter().map(|path| (*path, *path)).chain([("/_headers", rules)]));
    let mut listed = manifest(&files);
    for language in ["en", "nl"] {
        listed[format!("/{language}.txt")]["headers"] = json!({ "content-language": language });
    }
    site.must("POST", "drafts", json!({ "name": "site", "files": listed }));
    site.must_send(pack("site", &[("/gzip.txt".into(), "/gzip.txt".into())], || true).bearer("ADMIN_TOKEN"));
    for (path, text) in files.iter().filter(|(path, _)| *path != "/gzip.txt") {
        site.must("PUT", &format!("drafts/site/files{path}"), text);
    }
    site.must("POST", "drafts/site/commit", "");
    let commits = ["blog", "shop"].map(|team| {
        let rules = format!("/{team}/ruled.txt\n  X-Team: {team}\n");
        let files = [("a.txt", "a"), ("ruled.txt", "b"), ("_headers", &rules)];
        let files = files.map(|(name, text)| (format!("/{team}/{name}"), text));
        let draft = site.draft(&files, json!({ "source": team, "prefix": format!("/{team}") }));
        api("POST", &format!("drafts/{draft}/commit"), "")
    });
    // Files are alike only if they have one date.
    assert!(site.send_together(commits).iter().all(|reply| reply.status == 200));
    site.advance(MINUTE);
    site.must("PUT", "files/later.txt", "later");
    site.advance(PAST_WINDOW);
    paths.extend(["/blog/a.txt", "/blog/ruled.txt", "/shop/a.txt", "/shop/ruled.txt", "/later.txt"]);
    paths.extend(["/", "/404", "/missing", "/static/a", "/static/missing"]);
    (site, paths)
}

#[test]
fn files_that_share_a_head_have_the_headers_that_a_new_isolate_gives_each() {
    let headers_of = |reply: Reply| {
        let mut headers = reply.headers.clone();
        headers.remove(&["server-timing", "cache-status"]);
        headers.0.sort();
        (reply.status, headers)
    };
    let mut random = fastrand::Rng::with_seed(1);
    for handling in ["404-page", "single-page-application"] {
        let (site, paths) = site_of_near_twins(handling);
        let requests = paths.iter().flat_map(|path| [Request::get(path), Request::get(path).at("https://other.test")]);
        let mut cases = Vec::from_iter(requests.map(|it| (it.clone(), headers_of(site.neighbour().send(it)))));
        for _ in 0..4 {
            random.shuffle(&mut cases);
            for (request, expected) in &cases {
                assert_eq!(&headers_of(site.send(request.clone())), expected, "{}", request.url);
            }
        }
    }
}

#[test]
fn a_private_page_and_a_flags_variant_reach_nobody_else() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [
        { "path": "/members/*", "private": true },
        { "path": "/", "flag": "home", "variants": { "b": { "rewrite": "/home-b" } } },
    ] }));
    let targeting = json!({ "if": [{ "starts_with": [{ "var": "targetingKey" }, "b"] }, "b", "a"] });
    let home = json!({ "state": "ENABLED", "variants": { "a": "a", "b": "b" }, "defaultVariant": "a", "targeting": targeting });
    site.must("PUT", "config", json!({ "flags": { "home": home } }));
    site.publish(&[("/index.html", "a"), ("/home-b.html", "b"), ("/members/a.txt", "secret")]);
    let member = format!("Bearer {}", site.must("POST", "sessions", json!({ "subject": "reader" }))["token"].text());
    site.advance(PAST_WINDOW);

    warm(&site, "/members/a.txt", &[("authorization", &member)]);
    assert_eq!(site.get("/members/a.txt").status, 401);
    let [a, b] = ["a", "b"].map(|letter| format!("newsstand-visitor={}", letter.repeat(32)));
    warm(&site, "/", &[("cookie", &a)]);
    let other = site.get_with("/", &[("cookie", &b)]);
    assert_eq!((&*other.text, other.header("newsstand-variant")), ("b", "home=b"));
    warm(&site, "/", &[]);
    assert_ne!(site.get("/").cookie(), site.get("/").cookie(), "each newcomer has an id of their own");
}
