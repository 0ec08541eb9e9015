//! The shared password: the form, the limits on guessing, and what ends its sessions.

use super::site::*;
use newsstand_http::url::escape;

const PASSWORD: &str = "crème & brûlée+1";
const BROWSER: (&str, &str) = ("accept", "text/html");
const PERIOD: Millis = 15 * MINUTE;

fn use_secret(site: &Site, secret: &str) {
    let routes = json!([{ "path": "/members/*", "require": { "login": "password" } }]);
    site.set_settings(json!({ "login": { "password": secret }, "routes": routes }));
}

fn start() -> Site {
    let site = Site::new();
    site.set_secret("SITE_PASSWORD", &format!("{PASSWORD}\n"));
    site.set_secret("NEW_PASSWORD", "another");
    use_secret(&site, "SITE_PASSWORD");
    site.publish(&[("/members/a.html", "<h1>Secret</h1>")]);
    site
}

fn form_to(password: &str, next: &str) -> Request {
    Request::new("POST", "/_newsstand/login")
        .with("content-type", "application/x-www-form-urlencoded")
        .with("cf-connecting-ip", "192.0.2.1")
        .body(format!("password={}&next={}", escape(password), escape(next)))
}

fn form(password: &str) -> Request {
    form_to(password, "/members/a")
}

fn statuses(replies: &[Reply]) -> Vec<u16> {
    replies.iter().map(|reply| reply.status).collect()
}

fn writer_calls(replies: &[Reply]) -> usize {
    replies
        .iter()
        .filter(|reply| reply.headers.get("server-timing").is_some_and(|steps| steps.contains("writer")))
        .count()
}

#[test]
fn the_password_begins_an_ordinary_session_which_a_logout_or_another_password_ends() {
    let site = start();
    let log_in = |password: &str| site.send(form(password)).cookie();
    let status = |cookie: &String| site.get_with("/members/a", &[("cookie", cookie)]).status;
    let first = log_in(PASSWORD);
    let second = log_in(&format!(" {PASSWORD}"));
    assert_eq!(site.isolate_at(1).get_with("/members/a", &[("cookie", &first)]).text, "<h1>Secret</h1>");
    let [one, two] = [&first, &second].map(|own| site.get_with("/_newsstand/session", &[("cookie", own)]).json());
    assert_eq!(one["claims"], json!({ "login": "password" }));
    assert_ne!(one["subject"], two["subject"]);

    site.send(Request::new("DELETE", "/_newsstand/session").with("cookie", &first));
    assert_eq!([&first, &second].map(status), [401, 200]);
    let by_application = site.session_cookie(json!({ "subject": "ada", "claims": { "login": "password" } }));
    use_secret(&site, "NEW_PASSWORD");
    assert_eq!([&second, &log_in("another"), &by_application].map(status), [401, 200, 200]);
}

#[test]
fn next_never_leaves_the_site_and_stays_text_in_the_form() {
    let site = start();
    for next in ["https://other.test/", "//other.test", "/\\other.test", "/\t/other.test", "/a\r\nx-added: 1", ""] {
        let reply = site.send(form_to(PASSWORD, next));
        assert_eq!((reply.status, reply.header("location")), (303, "/"), "{next:?}");
    }
    let page = site.get(&format!("/_newsstand/login?next={}", escape("/\"><b>{content}")));
    assert_contains(&page.text, r#"name="next" value="/&quot;&gt;&lt;b&gt;{content}">"#);
}

#[test]
fn a_form_from_another_origin_is_refused() {
    let site = start();
    for (headers, status) in [
        (&[("origin", "https://other.test")][..], 403),
        (&[("origin", "null")], 403),
        (&[("origin", "null"), ("sec-fetch-site", "same-site")], 403),
        (&[("origin", "null"), ("sec-fetch-site", "same-origin")], 303),
        (&[("origin", SITE)], 303),
    ] {
        let reply = site.send(form(PASSWORD).with_all(headers));
        assert_eq!((reply.status, reply.headers.has("set-cookie")), (status, status == 303), "{headers:?}");
    }
}

#[test]
fn an_address_has_ten_guesses_across_isolates_which_write_nothing_and_soon_stop_reaching_the_writer() {
    let site = start();
    let writes = site.kv_calls("put ");
    let isolates = [site.clone(), site.isolate_at(1), site.isolate_at(2)];
    let replies: Vec<_> = (0..30).map(|n| isolates[n % 3].send(form(&format!("guess {n}")))).collect();
    assert_eq!(statuses(&replies), [&[401; 10][..], &[429; 20]].concat());
    assert_eq!(writer_calls(&replies[10..]), 3, "each isolate is refused once");
    let refused = site.send(form(PASSWORD).with("accept", "text/html"));
    assert_eq!(refused.status, 429);
    assert_contains(&refused.text, r#"role="alert" id="error">There have been too many"#);
    let wait = refused.header("retry-after").parse::<u64>().unwrap() * SECOND;
    assert!((PERIOD - 2 * MINUTE..=PERIOD).contains(&wait), "{wait}");
    assert_eq!(site.kv_calls("put "), writes);

    assert_eq!(site.send(form(PASSWORD).with("cf-connecting-ip", "192.0.2.2")).status, 303);
    site.advance(PERIOD);
    assert_eq!(site.send(form(PASSWORD)).status, 303);
}

#[test]
fn guesses_from_many_addresses_are_limited_too_and_a_browser_that_has_logged_in_before_still_can() {
    let site = start();
    let login = site.send(form(PASSWORD));
    let known = login.sets_cookie("newsstand-known").unwrap().split(';').next().unwrap();
    let isolates = [site.clone(), site.isolate_at(1)];
    let guess = |n: usize| isolates[n % 2].send(form("wrong").with("cf-connecting-ip", &format!("198.51.100.{n}")));
    let replies: Vec<_> = (0..170).map(guess).collect();
    assert_eq!(statuses(&replies), [&[401; 150][..], &[429; 20]].concat());
    assert_eq!(writer_calls(&replies[150..]), 2);
    assert_eq!(site.send(form(PASSWORD).with("cookie", &format!("{known}x"))).status, 429);
    assert_eq!(site.send(form(PASSWORD).with("cookie", known)).status, 303);
}

#[test]
fn a_login_that_cannot_work_says_why() {
    let site = start();
    site.send(Request::new("POST", "/_newsstand/login").body("{}")).assert_problem(400, "invalid", "field password");
    use_secret(&site, "UNSET");
    assert_contains(site.send(form("")).json()["detail"].text(), "UNSET is not set");
    site.set_settings(json!({}));
    assert_eq!(site.send(form(PASSWORD)).status, 404);
    for (login, reason) in [
        (json!({}), "password or oidc"),
        (json!({ "password": "hunter2" }), "name of a Worker secret"),
        (json!({ "password": "ADMIN_TOKEN" }), "of its own"),
    ] {
        let reply = site.api("PUT", "settings", json!({ "login": login }));
        reply.assert_problem(400, "invalid", reason);
        assert_lacks(&reply.text, "hunter2");
    }
}

#[test]
fn a_login_leaves_a_visitor_in_their_variant_and_so_does_the_next() {
    let site = start();
    let routes = json!([{ "path": "/", "flag": "home", "variants": { "b": { "rewrite": "/b.txt" } } }]);
    site.set_settings(json!({ "login": { "password": "SITE_PASSWORD" }, "routes": routes }));
    site.publish(&[("/index.html", "a"), ("/b.txt", "b")]);
    let home = json!({
        "state": "ENABLED", "variants": { "a": "a", "b": "b" }, "defaultVariant": "a",
        "targeting": { "fractional": [["a", 50], ["b", 50]] }, "metadata": { "public": true },
    });
    site.must("PUT", "config", json!({ "flags": { "home": home } }));
    let variant = |cookie: &str| {
        let page = site.get_with("/", &[("cookie", cookie)]).text;
        let evaluation = Request::new("POST", "/_newsstand/ofrep/v1/evaluate/flags/home").with("cookie", cookie);
        assert_eq!(site.must_send(evaluation)["variant"], page);
        page
    };
    let mut drawn = String::new();
    for n in 0..20 {
        // Half of the browsers meet the split first, and half the login.
        let first = if n % 2 == 0 { site.get("/") } else { site.send(form(PASSWORD)) };
        let visitor = first.sets_cookie("newsstand-visitor").unwrap().split(';').next().unwrap();
        let own = variant(visitor);
        let later = site.send(form(PASSWORD).with("cookie", visitor));
        assert_eq!([variant(&first.cookie()), variant(&later.cookie())], [&*own, &*own]);
        drawn += &own;
    }
    assert!(drawn.contains('a') && drawn.contains('b'), "{drawn}");
}

#[test]
fn a_member_who_is_logged_in_goes_straight_on_unless_they_ask_for_the_form() {
    let site = start();
    let other = site.neighbour();
    let cookie = site.send(form(PASSWORD)).cookie();
    let visit = |query| other.get_with(&format!("/_newsstand/login?next=/members/a{query}"), &[("cookie", &cookie)]);
    assert_eq!(visit("").summary(), "303 /members/a");
    assert_contains(&visit("&again=1").text, "type=\"password\"");
    // A strict route knows of the logout before KV does, and would send the browser back at once.
    site.send(Request::new("DELETE", "/_newsstand/session").with("cookie", &cookie));
    assert_contains(&visit("").text, "type=\"password\"");
}

#[test]
fn a_form_that_is_sent_after_the_session_has_expired_links_to_the_login_and_back() {
    let site = start();
    let cookie = site.send(form(PASSWORD)).cookie();
    site.advance(DAY + SECOND);
    let send = |referer: &str| {
        let headers = [BROWSER, ("cookie", &cookie), ("referer", referer)];
        let reply = site.send(Request::new("POST", "/members/save").with_all(&headers).body("text=hello"));
        assert_eq!(reply.status, 401);
        reply.links()
    };
    let own_page = format!("{SITE}/members/a?b=1");
    assert_eq!(send(&own_page), ["/_newsstand/login?next=%2Fmembers%2Fa%3Fb%3D1", "/"]);
    assert_eq!(send("https://other.test/a"), ["/_newsstand/login?next=%2F", "/"]);
    let routes = json!([{ "path": "/members/*", "private": true }]);
    site.set_settings(json!({ "routes": routes, "login_page": "https://app.test/in?from=site" }));
    assert_eq!(send(&own_page), ["https://app.test/in?from=site&next=%2Fmembers%2Fa%3Fb%3D1", "/"]);
    site.set_settings(json!({ "routes": routes }));
    assert_eq!(send(&own_page), ["/"]);
}
