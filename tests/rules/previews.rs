//! Previews and scheduled releases: a draft is seen by its link's holder, or by everyone from its second, and no sooner.

use super::site::*;
use newsstand_http::url::Url;

const BROWSER: (&str, &str) = ("accept", "text/html,*/*");

fn edition(n: u32) -> [(String, String); 4] {
    [
        ("/index.html".into(), format!("<h1>edition {n}</h1>")),
        (format!("/app.{n}.js"), format!("// {n}")),
        ("/members/a.txt".into(), format!("secret {n}")),
        ("/_headers".into(), "/*\n  Cache-Control: public, max-age=3600\n".into()),
    ]
}

/// A site at edition 1, and an isolate of it that no editor uses.
fn live(settings: Value) -> (Site, Site) {
    let site = Site::new();
    site.set_settings(merged(json!({ "routes": [{ "path": "/members/*", "private": true }] }), settings));
    site.publish(&edition(1));
    site.advance(PAST_WINDOW);
    let other = site.isolate_at(1);
    (site, other)
}

/// A browser that has followed a preview's link.
struct Reviewer {
    link: String,
    cookie: String,
}

impl Reviewer {
    fn of(site: &Site, draft: &str) -> Self {
        let link = site.must("POST", &format!("drafts/{draft}/preview"), "")["url"].text().to_string();
        let url = Url::split(&link).unwrap();
        let entered = site.send(Request::get(url.path).at(url.origin));
        assert_eq!((entered.status, entered.header("location")), (303, "/"));
        Self { cookie: entered.cookie(), link }
    }

    fn of_edition(site: &Site, n: u32, name: &str) -> Self {
        Self::of(site, &site.draft(&edition(n), json!({ "name": name })))
    }

    fn url(&self) -> Url<'_> {
        Url::split(&self.link).unwrap()
    }

    fn request(&self, path: &str) -> Request {
        Request::get(path).at(self.url().origin).with("cookie", &self.cookie)
    }
}

fn shown(site: &Site, request: Request) -> u32 {
    let reply = site.send(request);
    let number = reply.text.strip_prefix("<h1>edition ").and_then(|rest| rest[..1].parse().ok());
    number.unwrap_or_else(|| panic!("{reply:?}"))
}

#[test]
fn a_preview_is_shown_labelled_and_uncached_to_the_links_holder_alone() {
    let (site, other) = live(json!({}));
    let reviewer = Reviewer::of_edition(&site, 2, "pr-12");
    for _ in 0..2 {
        let page = other.send(reviewer.request("/?a=\"b"));
        assert!(page.text.starts_with("<h1>edition 2</h1>"));
        for part in
            ["Preview of <b>pr-12</b>", "one preview at a time", "href=\"/_newsstand/preview?next=%2F%3Fa%3D%22b\""]
        {
            assert_contains(&page.text, part);
        }
        let headers = ["cache-control", "cdn-cache-control", "x-robots-tag"].map(|name| page.header(name));
        assert_eq!(headers, ["private, no-store", "no-store", "noindex"]);
        assert_eq!(other.send(reviewer.request("/app.2.js")).text, "// 2");

        let live = other.get("/");
        assert_eq!((&*live.text, live.header("cache-control")), ("<h1>edition 1</h1>", "public, max-age=3600"));
        assert_eq!(other.get_with("/app.2.js", &[("sec-fetch-site", "same-origin")]).status, 404);
    }
    assert_eq!(other.send(reviewer.request("/members/a.txt")).status, 401);

    let forged = other.get_with("/", &[("cookie", &format!("{}A", reviewer.cookie))]);
    assert_eq!((&*forged.text, forged.header("server-timing")), ("<h1>edition 1</h1>", "memory"));
    let left = other.get("/_newsstand/preview");
    assert_eq!(left.cookie(), "newsstand-preview=");
    assert_contains(left.header("set-cookie"), "Max-Age=0");
}

#[test]
fn every_page_of_a_preview_has_the_bar() {
    let (site, other) = live(json!({ "origin": ORIGIN, "login": { "password": "PASSWORD" } }));
    site.set_answer(Answer::ok("<p>The origin's").with("cache-control", "no-store"));
    let large = "<p>A long page. ".repeat(100_000);
    let reviewer =
        Reviewer::of(&site, &site.draft(&[("/large.html", &*large), ("/a.html", "a")], json!({ "name": "pr" })));
    let page = |request: Request, status| {
        let reply = other.send(request.with(BROWSER.0, BROWSER.1));
        assert_eq!((reply.status, reply.header("x-robots-tag")), (status, "noindex"));
        assert!(reply.text.contains("Preview of <b>pr</b>"), "{reply:?}");
        reply
    };
    assert!(page(reviewer.request("/large"), 200).text.starts_with(&large));
    page(reviewer.request("/large").with("range", "bytes=0-9"), 200);
    page(reviewer.request("/a").with("if-modified-since", "Fri, 01 Jan 2100 00:00:00 GMT"), 200);
    page(reviewer.request("/news"), 200);
    site.set_answer(Answer::refused());
    page(reviewer.request("/down"), 502);
    site.must("PUT", "files/502.html", "The site's own");
    site.advance(PAST_WINDOW);
    other.get("/");
    assert!(page(reviewer.request("/down"), 502).text.starts_with("The site's own"));
}

#[test]
fn a_strict_flag_route_follows_the_newest_config_in_a_preview_too() {
    let route =
        json!({ "path": "/", "strict": true, "flag": "closed", "variants": { "true": { "redirect": "/closed" } } });
    let (site, other) = live(json!({ "routes": [route] }));
    site.must("PUT", "config", json!({ "flags": { "closed": false } }));
    let reviewer = Reviewer::of(&site, &site.draft(&edition(2), json!({})));
    assert_eq!(shown(&other, reviewer.request("/")), 2);
    site.must("PUT", "config", json!({ "flags": { "closed": true } }));
    assert_eq!(other.send(reviewer.request("/")).header("location"), "/closed");
}

#[test]
fn a_name_keeps_its_link_and_the_link_ends_with_its_draft() {
    let (site, other) = live(json!({}));
    let reviewer = Reviewer::of_edition(&site, 2, "pr-12");
    assert_eq!(shown(&other, reviewer.request("/")), 2);
    assert_eq!(Reviewer::of_edition(&site, 3, "pr-12").link, reviewer.link);
    assert_eq!(shown(&other, reviewer.request("/")), 3);

    site.must("DELETE", "drafts/pr-12", "");
    let ended = other.send(reviewer.request("/"));
    assert_eq!((&*ended.text, &*ended.cookie()), ("<h1>edition 1</h1>", "newsstand-preview="));
    assert_eq!(other.get(reviewer.url().path).status, 404);
}

#[test]
fn an_ended_preview_says_so_once_and_then_costs_the_writer_nothing() {
    let (site, other) = live(json!({}));
    let reviewer = Reviewer::of_edition(&site, 2, "pr-12");
    site.must("DELETE", "drafts/pr-12", "");
    let asset = other.send(reviewer.request("/app.1.js").with("sec-fetch-dest", "script"));
    assert_contains(asset.header("server-timing"), "writer");
    let moved = other.send(reviewer.request("/index.html").with_all(&[BROWSER]));
    assert_eq!((asset.status, moved.status), (200, 307));
    assert!(!asset.headers.has("set-cookie") && !moved.headers.has("set-cookie"), "no page has said why yet");

    for (path, status) in [("/", 200), ("/members/a.txt", 401)] {
        let page = other.send(reviewer.request(path).with_all(&[BROWSER]));
        assert_eq!((page.status, &*page.cookie()), (status, "newsstand-preview="));
        assert_contains(&page.text, "The preview has ended");
    }
    assert_eq!(other.send(reviewer.request("/")).header("server-timing"), "memory");
}

#[test]
fn entering_and_leaving_keep_the_page_and_stay_on_the_site() {
    let (site, _) = live(json!({}));
    let reviewer = Reviewer::of_edition(&site, 2, "pr-12");
    for path in [reviewer.url().path, "/_newsstand/preview"] {
        let to = |query: &str, referer: &str| {
            site.get_with(&format!("{path}{query}"), &[("referer", referer)]).header("location").to_string()
        };
        assert_eq!(to("?next=%2Fcaf%C3%A9%3Fa%3D1%23b", ""), "/caf%C3%A9?a=1#b");
        assert_eq!(to("", &format!("{SITE}/pricing?plan=2")), "/pricing?plan=2");
        for next in ["//other.test", "https://other.test/", "/%5Cother.test", "/%0D%0Aa:b"] {
            assert_eq!(to(&format!("?next={next}"), ""), "/");
        }
        for referer in ["https://other.test/a", &format!("{SITE}/_newsstand/"), &format!("{SITE}//other.test")] {
            assert_eq!(to("", referer), "/");
        }
    }
}

#[test]
fn with_preview_url_a_preview_is_served_on_that_host_only() {
    let (site, _) = live(json!({ "preview_url": "https://preview.example.com" }));
    let reviewer = Reviewer::of(&site, &site.draft(&edition(2), json!({})));
    assert_eq!(reviewer.url().origin, "https://preview.example.com");
    assert_eq!(shown(&site, reviewer.request("/")), 2);
    assert_eq!(shown(&site, Request::get("/").with("cookie", &reviewer.cookie)), 1);
}

#[test]
fn with_a_wildcard_each_preview_has_its_own_host_which_is_never_indexed() {
    let (site, other) = live(json!({ "preview_url": "https://*-preview.site.test", "edge": { "site_url": SITE } }));
    let first = Reviewer::of_edition(&site, 2, "pr-1");
    let second = Reviewer::of_edition(&site, 3, "pr-2");
    assert_eq!([first.url().host, second.url().host], ["pr-1-preview.site.test", "pr-2-preview.site.test"]);
    assert_eq!([shown(&other, first.request("/")), shown(&other, second.request("/"))], [2, 3]);
    assert_lacks(&other.send(first.request("/")).text, "one preview at a time");
    assert_eq!(shown(&other, second.request("/").with("cookie", &first.cookie)), 1);
    assert_eq!(other.send(Request::get(first.url().path).at(second.url().origin)).status, 404);

    for _ in 0..3 {
        for (path, status) in [("/", 200), ("/index.html", 307), ("/missing", 404), ("/members/a.txt", 401)] {
            let stranger = other.send(Request::get(path).at(first.url().origin));
            assert_eq!((stranger.status, stranger.header("x-robots-tag")), (status, "noindex"));
            assert_eq!(other.get(path).headers.get("x-robots-tag"), None);
        }
    }
    assert_eq!(other.send(Request::get("/").at(first.url().origin)).header("cloudflare-cdn-cache-control"), "no-store");
    assert_eq!(other.send(first.request("/_newsstand/preview?next=/a")).header("location"), format!("{SITE}/a"));
}

#[test]
fn a_scheduled_release_appears_at_its_time_although_kv_takes_no_write_then() {
    let (site, other) = live(json!({}));
    let at = site.now_s() + 10 * DAY / SECOND;
    let draft = site.draft(&edition(2), json!({}));
    for wrong in [at * 1000, at - 11 * DAY / SECOND] {
        site.commit(&draft, json!({ "at": wrong })).assert_problem(400, "invalid", "");
    }
    assert_eq!(site.commit(&draft, json!({ "at": at })).status, 200);
    assert_eq!(site.read("status")["scheduled"], json!([{ "draft": draft, "name": null, "source": "site", "at": at }]));

    site.advance(at * SECOND - MINUTE - site.now());
    site.fail_kv(|call| call.starts_with("put"));
    assert_eq!((shown(&other, Request::get("/")), other.get("/app.2.js").status), (1, 404));
    site.sleep(at * SECOND - site.now());
    assert_eq!((shown(&other, Request::get("/")), &*other.get("/app.1.js").text), (2, "// 1"));
}

#[test]
fn a_schedule_that_is_cancelled_never_appears() {
    let (site, other) = live(json!({}));
    let draft = site.draft(&edition(2), json!({}));
    assert_eq!(site.commit(&draft, json!({ "at": site.now_s() + 3600 })).status, 200);
    site.must("DELETE", &format!("drafts/{draft}"), "");
    site.advance(2 * HOUR);
    assert_eq!([shown(&site, Request::get("/")), shown(&other, Request::get("/"))], [1, 1]);
}
