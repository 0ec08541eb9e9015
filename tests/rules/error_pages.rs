//! Errors for people: a page for a browser, and the problem's JSON for a program.

use super::site::*;

const BROWSER: (&str, &str) = ("accept", "text/html,*/*");

fn gold_only() -> Value {
    json!({ "routes": [{ "path": "/members/*", "require": { "tier": "gold" } }] })
}

fn heading(page: &str) -> &str {
    page.split_once("<h1>").unwrap().1.split_once("</h1>").unwrap().0
}

#[test]
fn each_error_is_a_short_page_then_the_sites_own_and_always_json_for_a_program() {
    let site = Site::new();
    let cookie = site.session_cookie(json!({}));
    site.publish(&[("/a.txt", "a"), ("/_headers", "/*\n  Cache-Control: public, max-age=600\n")]);
    for (status, settings, request, expected) in [
        (401, gold_only(), Request::get("/members/a"), Some(("www-authenticate", "Bearer"))),
        (403, gold_only(), Request::get("/members/a").with("cookie", &cookie), None),
        (405, json!({}), Request::new("POST", "/a.txt"), Some(("allow", "GET, HEAD"))),
        (502, json!({ "origin": ORIGIN }), Request::get("/news"), None),
    ] {
        site.set_settings(settings);
        let ask = |headers: &[(&str, &str)]| {
            let reply = site.send(request.clone().with_all(headers));
            assert_eq!(reply.status, status);
            assert_contains(reply.header("cache-control"), "no-store");
            if let Some((name, value)) = expected {
                assert_eq!(reply.header(name), value);
            }
            reply
        };
        let page = ask(&[BROWSER]);
        assert!(page.headers.is_html());
        assert_ne!(heading(&page.text), "");
        assert_contains(&page.text, &format!("error {status}"));
        let own = format!("own {status}");
        site.must("PUT", &format!("files/{status}.html"), &own);
        assert_eq!(ask(&[BROWSER, ("if-none-match", "*"), ("range", "bytes=0-1")]).text, own);
        assert_eq!(ask(&[]).json()["status"], status);
    }
}

#[test]
fn an_error_page_that_is_private_is_not_shown() {
    let site = Site::new();
    site.publish(&[("/401.html", "secret")]);
    for path in ["/*", "/401", "/401.html"] {
        site.set_settings(with_route(gold_only(), json!({ "path": path, "private": true })));
        let reply = site.get_with("/members/a", &[BROWSER]);
        assert_eq!((reply.status, heading(&reply.text)), (401, "You need to log in"), "{path}");
    }
}
