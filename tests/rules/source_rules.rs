//! A source under a prefix has its own `_redirects` and `_headers`, which reach no other source's paths and no private file.

use super::site::*;

const HEADERS: (&str, &str) = ("/blog/_headers", "/*\n  X-Team: blog\n  Access-Control-Allow-Origin: *\n");

fn blog() -> Value {
    json!({ "source": "blog", "prefix": "/blog" })
}

fn with_redirects(redirects: &str) -> [(&str, &str); 5] {
    [
        ("/blog/a.txt", "post"),
        ("/blog/missing.html", "no such post"),
        ("/blog/members/s.txt", "secret"),
        ("/blog/_redirects", redirects),
        HEADERS,
    ]
}

/// A site that has a file and a versioned value in the blog's folder, and a third source in a folder under it.
fn shared_site(redirects: &str) -> Site {
    let site = Site::new();
    let routes = json!([{ "path": "/blog/members/*", "private": true }, { "path": "/blog/live", "versioned": "live" }]);
    site.set_settings(json!({ "routes": routes }));
    site.must("PUT", "versioned/live", "live");
    site.publish(&[
        ("/home.txt", "home"),
        ("/blog/legal.html", "legal"),
        ("/_headers", "/*\n  X-Site: yes\n"),
        (
            "/_redirects",
            "https://www.site.test/* https://site.test/:splat 301\n/blog/old /home.txt 302\n/start / 301\n",
        ),
    ]);
    site.publish_with(&[("/blog/jobs/a.txt", "job")], json!({ "source": "jobs", "prefix": "/blog/jobs" }));
    site.publish_with(&with_redirects(redirects), blog());
    site
}

fn summaries<const N: usize>(site: &Site, paths: [&str; N]) -> [String; N] {
    paths.map(|path| site.get(path).summary())
}

#[test]
fn they_apply_under_the_prefix_ahead_of_the_sites_and_are_not_served() {
    let site = shared_site("/blog/old /blog/a.txt 301\n/blog/latest /blog/a.txt 200\n/blog/* /blog/missing.html 404\n");
    assert_eq!(
        summaries(&site, ["/blog/old", "/blog/latest", "/blog/typo", "/blog/_redirects", "/blog/_headers", "/start"]),
        ["301 /blog/a.txt", "200 post", "404 no such post", "404 no such post", "404 no such post", "301 /"]
    );
    let post = site.get("/blog/a.txt");
    assert_eq!([post.header("x-site"), post.header("x-team")], ["yes", "blog"]);
    let moved = site.send(Request::get("/blog/old").at("https://www.site.test"));
    assert_eq!(moved.summary(), "301 https://site.test/blog/old");
}

#[test]
fn a_redirect_for_everything_takes_only_the_sources_own_public_paths() {
    let site = shared_site("/* https://elsewhere.test/ 302\n");
    let member = site.session_cookie(json!({}));
    assert_eq!(summaries(&site, ["/blog", "/blog/a.txt"]), ["302 https://elsewhere.test/"; 2]);
    assert_eq!(
        site.served(&["/home.txt", "/blogger", "/blog/legal", "/blog/live", "/blog/jobs/a.txt", "/blog/jobs/none"]),
        ["home", "404", "legal", "live", "job", "404"]
    );
    assert_eq!(site.get_with("/blog/members/s.txt", &[("cookie", &member)]).outcome(), (200, "secret"));
}

#[test]
fn a_rewrite_serves_only_the_sources_own_public_files() {
    let targets =
        ["/home.txt", "/blog/../home.txt", "/blog/legal", "/blog/live", "/blog/jobs/a.txt", "/blog/members/s.txt"];
    for status in [200, 404] {
        let rules: String = targets.iter().enumerate().map(|(n, to)| format!("/blog/{n} {to} {status}\n")).collect();
        let site = shared_site(&rules);
        let member = site.session_cookie(json!({}));
        for (n, target) in targets.iter().enumerate() {
            let reply = site.get_with(&format!("/blog/{n}"), &[("cookie", &member)]);
            assert_eq!(reply.outcome(), (404, "Not found\n"), "{target}");
        }
    }
}

#[test]
fn headers_and_preflights_are_for_the_sources_own_public_files() {
    let site = shared_site("");
    let member = site.session_cookie(json!({}));
    let paths = ["/blog/a.txt", "/home.txt", "/blog/legal", "/blog/live", "/blog/jobs/a.txt", "/blog/members/s.txt"];
    for path in paths {
        let is_own = path == "/blog/a.txt";
        for _ in 0..2 {
            let reply = site.get_with(path, &[("cookie", &member)]);
            assert_eq!((reply.status, reply.headers.has("x-team")), (200, is_own), "{path}");
        }
        let preflight = site.send(Request::new("OPTIONS", path).with("access-control-request-method", "GET"));
        assert_eq!(preflight.headers.has("access-control-allow-origin"), is_own, "{path}");
    }
}

#[test]
fn they_switch_with_the_sources_table_and_survive_an_adoption() {
    let site = shared_site("/blog/go /blog/one 302\n");
    let first = site.read("status")["release"].clone();
    let draft = site.draft(&with_redirects("/blog/go /blog/two 302\n"), blog());
    let cookie = site.preview_cookie(&draft);
    assert_eq!(site.get_with("/blog/go", &[("cookie", &cookie)]).summary(), "302 /blog/two");

    site.commit(&draft, json!({ "at": site.now_s() + 600 }));
    assert_eq!(summaries(&site, ["/blog/go"]), ["302 /blog/one"]);
    site.advance(11 * MINUTE);
    assert_eq!(summaries(&site, ["/blog/go"]), ["302 /blog/two"]);
    site.must("POST", "rollback", json!({ "release": first }));
    assert_eq!(summaries(&site, ["/blog/go"]), ["302 /blog/one"]);

    let heir = site.adopted();
    heir.must("PUT", "files/new.txt", "new");
    assert_eq!(summaries(&heir, ["/blog/go"]), ["302 /blog/one"]);
    assert_eq!(heir.get("/blog/a.txt").header("x-team"), "blog");
    heir.must("DELETE", "files/blog/_redirects", "");
    assert_eq!(heir.served(&["/blog/go"]), ["404"]);
}

#[test]
fn rules_that_are_put_with_a_ttl_end_with_it() {
    let site = Site::new();
    site.publish_with(&[("/blog/a.txt", "post")], blog());
    site.must("PUT", "files/_redirects?ttl=600", "/sale /offers 302\n");
    site.must("PUT", "files/blog/_redirects?ttl=1200", "/blog/sale /offers 302\n");
    for expected in [["302", "302"], ["404", "302"], ["404", "404"]] {
        assert_eq!(site.served(&["/sale", "/blog/sale"]), expected);
        site.advance(10 * MINUTE + SECOND);
    }
}
