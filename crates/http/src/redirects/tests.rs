use super::*;

/// The site has one file, `/file`.
fn follow_in(rules: &Redirects, url: &str, html: HtmlHandling, has_origin: bool) -> String {
    let url = if url.starts_with('/') { format!("https://site.test{url}") } else { url.into() };
    let url = Url::split(&url).unwrap();
    let path = path::normalise(url.path);
    match rules.find(url, &path, &Content { html, has_origin, is_published: &|| path == "/file" }) {
        Some(Redirect::To { status, location }) => format!("{status} {location}"),
        Some(Redirect::Rewrite { path, .. }) => format!("200 {path}"),
        Some(Redirect::Missing { status, page }) => format!("{status} {page}"),
        None => "none".into(),
    }
}

fn follow(rules: &str, url: &str) -> String {
    follow_in(&Redirects::parse(rules).unwrap(), url, HtmlHandling::default(), false)
}

#[test]
fn the_first_line_that_fits_applies() {
    let rules = "\u{feff}# moved\r\n/z\t/1 301 # why\r\n\r\n/z /2\n/a/* /3/:splat 308\n/a/b /4\nb /5\n/:any /6";
    for (url, expected) in [("/z", "301 /1"), ("/a/b", "308 /3/b"), ("/b", "302 /5"), ("/c", "302 /6"), ("/", "none")] {
        assert_eq!(follow(rules, url), expected);
    }
}

#[test]
fn the_query_is_kept_unless_the_rule_has_its_own() {
    assert_eq!(follow("/a /é#top", "/a?x=%20"), "302 /%C3%A9?x=%20#top");
    assert_eq!(follow("/a https://b.test?y=2", "/a?x=1"), "302 https://b.test/?y=2");
    assert_eq!(follow("/a/* /b%20c/:splat?y 200", "/a/100%25?x"), "200 /b c/100%");
}

#[test]
fn captured_text_stays_in_its_part_of_the_url() {
    assert_eq!(follow("/go* /:splat", "/go/other.test"), "302 /other.test");
    assert_eq!(follow("/go/* /:splat", "/go/%5Cother.test%0D%0A%3F"), "302 /%5Cother.test%0D%0A%3F");
    assert_eq!(follow("/s/:q /find?q=:q", "/s/a%26b"), "302 /find?q=a%26b");
    assert_eq!(follow("/:lang/* https://:lang.a.test/:splat", "/fr/x"), "302 https://fr.a.test/x");
    assert_eq!(follow("/* https://:splat.a.test/", "/other.test/"), "none");
}

#[test]
fn rules_that_loop_are_passed_over() {
    assert_eq!(follow("/* /index.html 200", "/app.js"), "none");
    assert_eq!(follow("/ /index.html 200", "/"), "none");
    let home = Redirects::parse("/ /index.html 200").unwrap();
    assert_eq!(follow_in(&home, "/", HtmlHandling::None, false), "200 /index.html");
    assert_eq!(follow("/%7Eann /~ann", "/~ann"), "none");
}

#[test]
fn a_bad_line_is_named() {
    let bad = ["/a", "/a /b 301 x", "/a /b 500", "/a b", "https://a.test:1/ /b", "/a https://b.test 200", "/*/* /b"];
    for line in bad.into_iter().chain([
        "/* https://a.test:splat",
        "/a https://",
        "/a https://b.test 404",
        "/a /b 301!!",
        "/a /\0",
        &"/a".repeat(1001),
    ]) {
        assert_eq!(Redirects::parse(&format!("/ok /fine\n\n{line}")).unwrap_err().line, 3, "{line}");
    }
}

#[test]
fn the_limits_are_2000_plain_rules_and_100_patterns() {
    let lines = |count, end| (0..count).map(|n| format!("/{n}{end} /to/{n}\n")).collect::<String>();
    let full = lines(2000, "") + &lines(100, "/*");
    assert_eq!(follow(&full, "/1234"), "302 /to/1234");
    assert_eq!(Redirects::parse(&(full + "/one /more")).unwrap_err().line, 2101);
    assert_eq!(follow(&(lines(100, "/*") + &lines(2000, "")), "/1234"), "302 /to/1234");
    assert_eq!(Redirects::parse(&lines(101, "/*")).unwrap_err().line, 101);
    assert_eq!(Redirects::parse(&lines(2001, "")).unwrap_err().line, 2001);
}

#[test]
fn the_stored_form_is_pinned() {
    let format_1 = r#"[{"from":"/a%20b","to":"/c","status":301},{"from":"/d/*","to":"/:splat","status":302}]"#;
    let format_2 = r#"{"sorted":"301 /c /a%20b\n","rest":[{"from":"/d/*","to":"/:splat","status":302}]}"#;
    let stored = format_2.replace("\\n", "\x7f");
    let rules = Redirects::parse("/a%20b /c 301\n/d/* /:splat").unwrap();
    assert_eq!(serde_json::to_string(&rules).unwrap(), stored);
    for form in [format_1, &stored] {
        assert_eq!(serde_json::from_str::<Redirects>(form).unwrap(), rules);
    }
    let earlier = serde_json::from_str(format_2).unwrap();
    assert_eq!(follow_in(&earlier, "/a%20b", HtmlHandling::None, false), "301 /c");
}

#[test]
fn sorted_rules_answer_as_they_would_in_the_files_order() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let path = |random: &mut fastrand::Rng| {
            let parts = ["a", "b", "é", "%C3%A9", "%20", "%25", "1:2", "file"];
            format!("/{}{}", random.choice(parts).unwrap(), random.choice(["", "", "/a", "-"]).unwrap())
        };
        let line =
            |n| format!("{} /to/{n} {}\n", path(&mut random), random.choice(["301", "200", "404", "410!"]).unwrap());
        let text: String = (0..30).map(line).collect();
        // After a pattern, rules are tried one by one.
        let [sorted, in_order] = ["", "/unused/* /\n"].map(|first| Redirects::parse(&[first, &text].concat()).unwrap());
        assert!(sorted.rest.is_empty() && in_order.sorted.is_empty());
        for _ in 0..30 {
            let url = path(&mut random);
            let [found, expected] = [&sorted, &in_order].map(|rules| follow_in(rules, &url, HtmlHandling::None, false));
            assert_eq!(found, expected, "{url} in {text}");
        }
    }
}

#[test]
fn damaged_sorted_rules_match_nothing() {
    for sorted in ["301 /b /a", "\n\n", "é\n301\n", "x /b /a\n"] {
        let rules = serde_json::from_value(serde_json::json!({ "sorted": sorted, "rest": [] })).unwrap();
        assert_eq!(follow_in(&rules, "/a", HtmlHandling::None, false), "none");
    }
}

#[test]
fn a_source_may_name_a_host() {
    let rules = "https://WWW.a.test/* https://a.test/:splat 301!\nhttp://a.test/* https://a.test/:splat 308\n\
                 https://:lang.b.test/* /:lang/:splat 200\nhttps://c.test /c\n/plain /rule";
    for (url, expected) in [
        ("https://www.a.test/x?y", "301 https://a.test/x?y"),
        ("http://www.a.test:8787/plain", "301 https://a.test/plain"),
        ("http://a.test/x", "308 https://a.test/x"),
        ("https://a.test/x", "none"),
        ("https://a.test/plain", "302 /rule"),
        ("https://fr.b.test/x", "200 /fr/x"),
        ("https://c.test/", "302 /c"),
        ("https://c.test/x", "none"),
    ] {
        assert_eq!(follow(rules, url), expected, "{url}");
    }
    assert_eq!(follow("https://:any.a.test/* https://www.a.test/:splat", "https://www.a.test/x?y"), "none");
}

#[test]
fn a_404_or_410_rule_yields_to_a_file_unless_it_is_forced() {
    let rules = "/old /gone.html 410\n/* /404.html 404";
    assert_eq!(["/old", "/x", "/file"].map(|url| follow(rules, url)), ["410 /gone.html", "404 /404.html", "none"]);
    assert_eq!(follow("/file /gone.html 410\n/file /moved", "/file"), "302 /moved");
    assert_eq!(follow("/file /gone.html 410!", "/file"), "410 /gone.html");
    assert_eq!(follow("/* /index.html 404", "/x"), "404 /index.html");
}

#[test]
fn only_a_catch_all_404_rule_yields_to_the_origin() {
    let rules = Redirects::parse("/old/* /gone.html 410\n/* /404.html 404").unwrap();
    let follow = |url| follow_in(&rules, url, HtmlHandling::default(), true);
    assert_eq!(["/old/a", "/x"].map(follow), ["410 /gone.html", "none"]);
}

#[test]
fn a_condition_that_cannot_be_honoured_is_refused_by_name() {
    for (line, expected) in [
        ("/admin/* /admin/:splat 200! Role=admin", "private route"),
        ("/admin/* 200! Role=admin", "private route"),
        ("/ /back 302 Cookie=seen", "a cookie"),
        ("/ /anz 302 Country=au, nz", "no spaces"),
        ("/ /uk 302 Country=uk", "Country=gb"),
        ("/ /nl 302 Language=dutch", "language tags"),
        ("/ /nl 302 Language=", "language tags"),
        ("/ /nl 302 Language=nl language=fr", "twice"),
        ("/store id=:id /blog/:id 301", "query"),
    ] {
        let reason = Redirects::parse(line).unwrap_err().reason;
        assert!(reason.contains(expected), "{line}: {reason}");
    }
    assert_eq!(follow("/a?b=c /d?e=f", "/a"), "302 /d?e=f");
}

#[test]
fn a_destination_cannot_multiply_the_path() {
    let to = format!("/{}", ":splat".repeat(300));
    assert!(Redirects::parse(&format!("/* {to}")).unwrap_err().reason.contains("20 uses"));
    let stored = serde_json::from_value(serde_json::json!([{ "from": "/*", "to": to, "status": 302 }])).unwrap();
    let follow = |length| follow_in(&stored, &format!("/{}", "x".repeat(length)), HtmlHandling::default(), false);
    assert_eq!((follow(1), follow(4000)), (format!("302 /{}", "x".repeat(300)), "none".into()));
}

#[test]
fn a_rule_with_conditions_applies_in_its_place_to_the_readers_who_meet_them_all() {
    let text =
        "/z /last\n/ /be 302 Language=nl,fr Country=BE\n/ /nl/index.html 200 language=nl\n/ /anz Country=au,nz\n/ /en";
    let stored = serde_json::to_string(&Redirects::parse(text).unwrap()).unwrap();
    let rules: Redirects = serde_json::from_str(&stored).unwrap();
    let content = Content { html: HtmlHandling::default(), has_origin: false, is_published: &|| false };
    let url = Url::split("https://site.test/").unwrap();
    let find = |tag, country| match rules.find_for(url, "/", &content, &mut |asked, _| asked.are_met(tag, country)) {
        Some(Redirect::To { location: to, .. } | Redirect::Rewrite { path: to, .. }) => to,
        other => panic!("{other:?}"),
    };
    assert_eq!(find(Some("fr-BE"), Some("BE")), "/be");
    assert_eq!(find(Some("nl"), None), "/nl/index.html");
    assert_eq!(find(None, Some("NZ")), "/anz");
    assert_eq!(find(Some("de"), Some("BE")), "/en");
    assert_eq!(follow(text, "/"), "302 /en");
    assert_eq!(rules.find_for(url, "/other", &content, &mut |_, _| panic!("no rule matches")), None);
}

#[test]
fn a_proxy_rule_is_refused_with_the_route_to_write() {
    let refusal = |line| Redirects::parse(line).unwrap_err().reason;
    assert_eq!(
        refusal("/api/* https://api.test/api/:splat 200!"),
        "A 200 rule cannot proxy to another server. Add a route to the settings instead: \
         {\"path\": \"/api/*\", \"origin\": \"https://api.test\", \"bypass\": true}"
    );
    let moved = refusal("/api/* https://api.test/v1/:splat 200");
    assert!(moved.contains("\"/v1/*\"") && moved.ends_with("keep this rule as: /api/* /v1/:splat 200"), "{moved}");
}
