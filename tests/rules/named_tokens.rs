//! Named tokens: what each permission may call, what a source and a prefix confine, and when a token stops working.

use super::secret_tokens::{call, guarded};
use super::site::*;

/// The permissions that may call a route, beside `admin`. A route that is not here is for `admin` alone.
fn permitted(method: &str, route: &str) -> &'static [&'static str] {
    let parts: Vec<_> = route.split('/').skip(1).collect();
    match (method, &parts[..]) {
        (_, ["status"]) => &["preview", "publish", "flags", "purge", "app"],
        ("GET", ["drafts", _, "files"]) | (_, ["drafts", _, "commit"]) => &["publish"],
        (_, ["drafts", ..] | ["settings", "compare"]) => &["preview", "publish"],
        (_, ["files" | "history" | "resolve" | "versioned" | "releases" | "rollback" | "takedowns", ..]) => {
            &["publish"]
        }
        (_, ["purge"]) => &["publish", "purge"],
        (_, ["flags", ..]) => &["flags"],
        (_, ["sessions" | "ofrep", ..]) => &["app"],
        _ => &[],
    }
}

#[test]
fn every_route_takes_exactly_the_permissions_that_cover_it() {
    let site = Site::new();
    for permission in ["preview", "publish", "flags", "purge", "app", "admin"] {
        let token = site.token(json!({ "name": permission, "can": [permission] }));
        for (method, route, _) in guarded() {
            let reply = call(&site, method, &route, Some(&token));
            let may = permission == "admin" || permitted(method, &route).contains(&permission);
            assert_eq!(reply.status == 403, !may, "{permission}: {method} {route}: {reply:?}");
            assert_ne!(reply.status, 401, "{permission}: {method} {route}");
        }
    }
}

/// A site with the blog's file and another source's inside `/blog`, and a token with this confinement.
fn shared_site(confinement: Value) -> (Site, String) {
    let site = Site::new();
    site.set_settings(json!({ "origin": ORIGIN }));
    site.publish(&[("/home.txt", "home"), ("/blog/legal.txt", "legal")]);
    site.publish_with(&[("/blog/a.txt", "post")], json!({ "source": "blog", "prefix": "/blog" }));
    site.draft(&[("/home.txt", "redesigned")], json!({ "name": "theirs" }));
    site.must("POST", "takedowns", json!({ "path": "/leak.txt" }));
    let token = site.token(merged(json!({ "name": "blog", "can": ["publish"] }), confinement));
    (site, token)
}

#[test]
fn a_confined_token_changes_and_reads_nothing_of_anothers() {
    for confinement in [json!({ "source": "blog", "prefix": "/blog" }), json!({ "source": "blog" })] {
        let (site, token) = shared_site(confinement.clone());
        let none = Value::Object(Default::default());
        for (method, route, body) in [
            ("GET", "files/home.txt", &none),
            ("GET", "files/blog/legal.txt", &none),
            ("GET", "files/home.txt?release=1", &none),
            ("GET", "files/home.txt?draft=theirs", &none),
            ("GET", "resolve?url=/home.txt", &none),
            ("GET", "resolve?url=/blog/legal.txt", &none),
            ("GET", "releases/1", &none),
            ("PUT", "files/blog/legal.txt", &none),
            ("PUT", "files/_headers", &none),
            ("DELETE", "files/home.txt", &none),
            ("POST", "drafts", &json!({ "files": {}, "source": "site" })),
            ("POST", "drafts", &json!({ "files": {}, "name": "theirs" })),
            ("GET", "drafts/theirs", &none),
            ("POST", "drafts/theirs/preview", &none),
            ("POST", "drafts/theirs/commit", &none),
            ("DELETE", "drafts/theirs", &none),
            ("POST", "rollback", &json!({ "release": 1 })),
            ("POST", "rollback", &json!({ "versioned": "report", "version": "v1" })),
            ("PUT", "versioned/report", &none),
            ("POST", "takedowns", &json!({ "path": "/home.txt" })),
            ("POST", "takedowns", &json!({ "path": "/blog/*" })),
            ("DELETE", "takedowns?path=/leak.txt", &none),
        ] {
            let request = if method == "GET" { api(method, route, "") } else { api(method, route, body) };
            let reply = site.send(request.bearer(&token));
            assert_eq!(reply.status, 403, "{confinement}: {method} {route}: {reply:?}");
        }
        let read = |route| site.must_send(api("GET", route, "").bearer(&token));
        assert_eq!(read("files")["files"].each("path"), json!(["/blog/a.txt"]));
        assert_eq!(read("releases")["releases"].each("source"), json!(["blog"]));
        assert_eq!([&read("drafts")["drafts"], &read("takedowns")["takedowns"]], [&json!([]); 2]);
        assert_eq!(read("resolve?url=/blog/a.txt")["file"], "/blog/a.txt");
        assert_eq!(site.served(&["/home.txt", "/blog/legal.txt"]), ["home", "legal"]);
    }
}

#[test]
fn a_tokens_source_and_prefix_are_its_drafts_defaults_and_confine_its_purges() {
    let (site, token) = shared_site(json!({ "source": "blog", "prefix": "/blog" }));
    let send = |route: &str, body: Value| site.send(api("POST", route, body).bearer(&token));
    assert_eq!(send("drafts", json!({ "files": manifest(&[("/blogger.txt", "x")]) })).status, 403);
    assert_eq!(send("drafts", json!({ "files": {} })).json()["removed"], json!(["/blog/a.txt"]));
    assert_eq!(send("purge", json!({ "paths": ["/blog/feed"] })).status, 200);
    for purge in [json!({ "paths": ["/feed"] }), json!({ "prefixes": ["/blog"] }), json!({ "everything": true })] {
        send("purge", purge).assert_problem(403, "forbidden", "/blog/");
    }
}

#[test]
fn a_preview_token_has_only_the_drafts_that_it_opened() {
    let (site, _) = shared_site(json!({}));
    let token = site.token(json!({ "name": "pull-requests", "can": ["preview"] }));
    let status = |method, route, body: Value| site.send(api(method, route, body).bearer(&token)).status;
    assert_eq!(status("POST", "drafts", json!({ "files": {}, "name": "mine" })), 201);
    assert_eq!(status("POST", "drafts", json!({ "files": {}, "name": "theirs" })), 403);
    assert_eq!(
        ["drafts/mine/preview", "drafts/theirs/preview"].map(|route| status("POST", route, json!({}))),
        [200, 403]
    );
    assert_eq!(["drafts/mine", "drafts/theirs"].map(|route| status("DELETE", route, json!({}))), [200, 403]);
}

#[test]
fn a_token_works_at_once_changes_nothing_once_revoked_and_reads_nothing_after_the_window() {
    let site = Site::new();
    site.publish(&[("/a.txt", "a")]);
    let far = site.isolate_at(1);
    far.get("/a.txt");
    site.set_lag(30 * SECOND);
    let token = site.token(json!({ "name": "ci", "can": ["publish"] }));
    assert_eq!(far.send(api("PUT", "files/b.txt", "b").bearer(&token)).status, 201);
    site.must("DELETE", "tokens/ci", "");
    assert_eq!(far.send(api("PUT", "files/c.txt", "c").bearer(&token)).status, 401);
    site.advance(PAST_WINDOW);
    assert_eq!(far.send(api("GET", "resolve?url=/a.txt", "").bearer(&token)).status, 401);
}

#[test]
fn a_token_expires() {
    let site = Site::new();
    let token = site.token(json!({ "name": "ci", "can": ["publish"], "expires": site.now_s() + 600 }));
    let status = || site.send(api("GET", "status", "").bearer(&token)).status;
    assert_eq!(status(), 200);
    site.advance(10 * MINUTE);
    assert_eq!(status(), 401);
}

#[test]
fn only_a_hash_is_stored_and_it_survives_an_adoption() {
    let site = Site::new();
    site.publish(&[("/a.txt", "a")]);
    let token = site.token(json!({ "name": "lead", "can": ["admin"] }));
    for stored in [site.kv_text("index").unwrap(), site.world.writer_disk.borrow().dump(), site.logs()] {
        assert_lacks(&stored, &token);
    }
    assert_lacks(&site.read("tokens").to_string(), &token);
    for first_call in [api("PUT", "files/b.txt", "b"), api("POST", "repair", json!({ "adopt": true }))] {
        let heir = site.adopted();
        heir.must_send(first_call.bearer(&token));
        assert_eq!(heir.read("tokens")["tokens"].each("name"), json!(["lead"]));
    }
}

#[test]
fn junk_costs_no_request_to_the_writer() {
    let site = Site::new();
    let token = site.token(json!({ "name": "ci", "can": ["publish"] }));
    let calls = site.world.writer_calls.get();
    for junk in ["junk", &token[..token.len() - 1], &token.replacen("nst_", "nst_0", 1)] {
        assert_eq!(site.send(api("GET", "status", "").bearer(junk)).status, 401);
    }
    assert_eq!(site.world.writer_calls.get(), calls);
}
