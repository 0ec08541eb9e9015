//! `Language=` and `Country=` in `_redirects`, and `language` for flags.

use super::site::*;

const DUTCH: (&str, &str) = ("accept-language", "nl-BE,nl;q=0.9,en;q=0.5");
const ENGLISH: (&str, &str) = ("accept-language", "en-GB,nl;q=0.2");

#[track_caller]
fn assert_unshared(reply: &Reply) {
    assert_eq!(reply.header("cache-control"), "private, no-cache");
    assert!(!reply.headers.has("cdn-cache-control") && !reply.headers.has("cloudflare-cdn-cache-control"), "{reply:?}");
}

#[test]
fn each_reader_gets_their_own_answer_and_no_shared_cache_may_keep_any_of_them() {
    let site = Site::new();
    let rules = "/ /nl/ 301 Language=nl\n/ /anz.txt 200 Country=au,nz";
    let headers = "/*\n  Cache-Control: public, max-age=600\n  CDN-Cache-Control: max-age=600";
    site.publish(&[("/index.html", "hello"), ("/anz.txt", "g'day"), ("/_redirects", rules), ("/_headers", headers)]);
    // The second round is answered with the heads that the first has left in memory.
    for _ in 0..2 {
        for (headers, expected) in [
            (&[DUTCH][..], "301 /nl/"),
            (&[ENGLISH], "200 hello"),
            (&[], "200 hello"),
            (&[ENGLISH, ("cf-ipcountry", "NZ")], "200 g'day"),
            (&[DUTCH, ("cookie", "nf_lang=en")], "200 hello"),
            (&[ENGLISH, ("cookie", "nf_lang=nl")], "301 /nl/"),
        ] {
            let reply = site.get_with("/", headers);
            assert_eq!(reply.summary(), expected, "{headers:?}");
            assert_unshared(&reply);
        }
    }
    assert_eq!(site.get_with("/anz.txt", &[DUTCH]).header("cache-control"), "public, max-age=600");

    let usual = site.get("/");
    let moved = site.get_with("/", &[("cf-ipcountry", "AU"), ("if-modified-since", usual.header("last-modified"))]);
    assert_eq!(moved.summary(), "200 g'day");
}

#[test]
fn a_sources_own_rules_take_conditions_and_switch_with_its_schedule() {
    let site = Site::new();
    let options = json!({ "source": "blog", "prefix": "/blog" });
    site.publish_with(&[("/blog/index.html", "hello")], options.clone());
    let files = [("/blog/index.html", "hello"), ("/blog/_redirects", "/blog/ /blog/nl/ 302 Language=nl")];
    site.commit(&site.draft(&files, options), json!({ "at": site.now_s() + 600 }));
    assert_eq!(site.get_with("/blog/", &[DUTCH]).summary(), "200 hello");
    site.advance(11 * MINUTE);
    let replies = [DUTCH, ENGLISH].map(|language| site.get_with("/blog/", &[language]));
    assert_eq!(replies.each_ref().map(Reply::summary), ["302 /blog/nl/", "200 hello"]);
    replies.iter().for_each(assert_unshared);
}

#[test]
fn the_origin_cache_keeps_each_languages_page_apart_and_a_purge_of_the_address_covers_them_all() {
    let site = Site::before(cached_for(3600), |fetch| Answer::ok(&fetch.target));
    site.publish(&[("/_redirects", "/news /nl/news 200 Language=nl")]);
    let read = || [DUTCH, ENGLISH, DUTCH, ENGLISH].map(|language| site.get_with("/news", &[language]));
    assert_eq!(read().map(|reply| reply.text), ["/nl/news", "/news", "/nl/news", "/news"]);
    read().iter().for_each(assert_unshared);
    assert_eq!(site.fetches().len(), 2);
    site.must("POST", "purge", json!({ "paths": ["/news"] }));
    read();
    assert_eq!(["/news", "/nl/news"].map(|path| site.fetches_of(path)), [2, 2]);
}

#[test]
fn a_condition_opens_no_private_file() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/nl/*", "private": true }] }));
    site.publish(&[("/a.txt", "a"), ("/nl/a.txt", "geheim"), ("/_redirects", "/a.txt /nl/a.txt 200 Language=nl")]);
    assert_eq!([DUTCH, ENGLISH].map(|language| site.get_with("/a.txt", &[language]).status), [401, 200]);
}

#[test]
fn resolve_answers_for_a_reader_who_meets_no_condition_and_says_that_others_may_differ() {
    let site = Site::new();
    site.publish(&[("/index.html", "hello"), ("/_redirects", "/ /nl/ 302 Language=nl")]);
    let resolved = site.must_send(api("GET", "resolve?url=/", "").with_all(&[DUTCH]));
    assert_members(&resolved, json!({ "status": 200, "file": "/index.html" }));
    assert_contains(resolved["why"].text(), "language or country");
}

#[test]
fn a_flag_sees_the_language_without_its_region() {
    let site = Site::new();
    let targeting = json!({ "if": [{ "==": [{ "var": "language" }, "nl"] }, "nl"] });
    let variants = json!({ "en": "en", "nl": "nl" });
    let flag = json!({ "state": "ENABLED", "variants": variants, "defaultVariant": "en", "targeting": targeting });
    site.must("PUT", "config", json!({ "flags": { "home": merged(flag, json!({ "metadata": { "public": true } })) } }));
    site.set_settings(
        json!({ "routes": [{ "path": "/", "flag": "home", "variants": { "nl": { "rewrite": "/nl/" } } }] }),
    );
    site.publish(&[("/index.html", "hello"), ("/nl/index.html", "hallo")]);
    for (language, text, variant) in [(DUTCH, "hallo", "nl"), (ENGLISH, "hello", "en")] {
        let reply = site.get_with("/", &[language]);
        assert_eq!(reply.text, text);
        assert_unshared(&reply);
        let ask = Request::new("POST", "/_newsstand/ofrep/v1/evaluate/flags/home").body(json!({ "context": {} }));
        assert_eq!(site.must_send(ask.with_all(&[language]))["variant"], variant);
    }
}

#[test]
fn a_download_that_began_in_one_language_is_not_resumed_in_another() {
    let site = Site::new();
    let rules = b"/guide.pdf /nl/guide.pdf 200 Language=nl".to_vec();
    site.publish(&[("/guide.pdf", vec![1; 2 << 20]), ("/nl/guide.pdf", vec![2; 2 << 20]), ("/_redirects", rules)]);
    let begun = site.get_with("/guide.pdf", &[ENGLISH]);
    for _ in 0..2 {
        let resumed =
            site.get_with("/guide.pdf", &[DUTCH, ("range", "bytes=9-"), ("if-range", begun.header("last-modified"))]);
        assert_eq!((resumed.status, resumed.bytes.len()), (200, 2 << 20));
    }
}
