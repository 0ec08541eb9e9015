//! Purges of the caches in front, against stand-ins that enforce the limits which Cloudflare documents.

use super::site::*;
use crate::outside::WORKERS_CACHE;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

const ZONE_ID: &str = "023e105f4ecef8ad9ca31a8372d0c353";
const PURGE_TOKEN: &str = "purge-0123456789abcdef0123456789abcdef";

/// How one kind of cache is set up and purged.
struct Target {
    edge: fn() -> Value,
    url: &'static str,
    authorization: &'static str,
    burst: f64,
    limited_status: u16,
    everything: &'static str,
    prefixes: &'static str,
    /// What a prefix has before its path.
    host: &'static str,
}

static ZONE: Target = Target {
    edge: || json!({ "site_url": SITE, "zone_id": ZONE_ID }),
    url: "https://api.cloudflare.com/client/v4/zones/023e105f4ecef8ad9ca31a8372d0c353/purge_cache",
    authorization: "Bearer purge-0123456789abcdef0123456789abcdef",
    burst: 5.0,
    limited_status: 429,
    everything: "purge_everything",
    prefixes: "prefixes",
    host: "site.test",
};

static WORKERS: Target = Target {
    edge: || json!({ "workers_cache": true }),
    url: WORKERS_CACHE,
    authorization: "",
    burst: 25.0,
    limited_status: 200,
    everything: "purgeEverything",
    prefixes: "pathPrefixes",
    host: "",
};

fn refusal(status: u16, code: u16, message: &str) -> Answer {
    Answer::new(status, json!({ "success": false, "errors": [{ "code": code, "message": message }] }))
}

/// Takes five calls a minute after its burst, and 100 items a call. A malformed call fails the test.
#[derive(Default)]
struct StandIn {
    /// When each came, its kind, and its items.
    purges: Vec<(Millis, String, Value)>,
    limited: usize,
    /// It answers every call.
    outage: Option<Answer>,
    spent: f64,
    last_call: Millis,
}

impl StandIn {
    fn answer(&mut self, target: &Target, fetch: &Fetch) -> Answer {
        assert_eq!(
            [&fetch.method, &fetch.url, fetch.header("authorization")],
            ["POST", target.url, target.authorization]
        );
        let what: serde_json::Map<_, _> = serde_json::from_str(&fetch.text).unwrap();
        assert_eq!(what.len(), 1, "{}", fetch.text);
        let (kind, items) = what.into_iter().next().unwrap();
        let is_list = ["tags", target.prefixes].contains(&&*kind) && (1..=100).contains(&items.items().len());
        assert!(is_list || (kind == target.everything && items == true), "{}", fetch.text);
        if let Some(outage) = &self.outage {
            return outage.clone();
        }
        self.spent = (self.spent - (fetch.at - self.last_call) as f64 / 12_000.0).max(0.0);
        self.last_call = fetch.at;
        if self.spent + 1.0 > target.burst {
            self.limited += 1;
            return refusal(target.limited_status, 1134, "Unable to purge, rate limit reached");
        }
        self.spent += 1.0;
        self.purges.push((fetch.at, kind, items));
        Answer::ok(json!({ "success": true, "errors": [] }))
    }
}

/// A site with a cache in front.
struct Fronted {
    site: Site,
    target: &'static Target,
    cache: Rc<RefCell<StandIn>>,
}

impl Fronted {
    fn new(target: &'static Target) -> Self {
        let site = Site::new();
        let cache = Rc::<RefCell<StandIn>>::default();
        let answering = cache.clone();
        site.set_origin(move |fetch| answering.borrow_mut().answer(target, fetch));
        site.set_secret("PURGE_TOKEN", PURGE_TOKEN);
        site.set_settings(json!({ "plan": "paid", "edge": (target.edge)() }));
        Self { site, target, cache }
    }

    /// Lets time pass until no purge is waiting.
    fn drain(&self) {
        let deadline = self.site.now() + 25 * MINUTE;
        while !self.site.read("status")["pending_purges"].items().is_empty() {
            assert!(self.site.now() < deadline, "a purge is still waiting");
            self.site.advance(15 * SECOND);
        }
    }

    /// How long after `since` each purge came that covered `item`. With no item, only a purge of everything counts.
    fn covering(&self, since: Millis, item: Option<&str>) -> Vec<Millis> {
        let covers = |kind: &str, items: &Value| {
            kind == self.target.everything || items.items().iter().any(|it| it == "site.test/" || it.as_str() == item)
        };
        let purges = &self.cache.borrow().purges;
        purges
            .iter()
            .filter(|(at, kind, items)| *at >= since && covers(kind, items))
            .map(|(at, ..)| at - since)
            .collect()
    }
}

#[test]
fn each_kind_of_change_is_purged_at_once_and_again_after_the_window() {
    for target in [&ZONE, &WORKERS] {
        let front = Fronted::new(target);
        let site = &front.site;
        let release = &site.publish(&[("/a.html", "one")])["release"];
        let commit = format!("drafts/{}/commit", site.draft(&[("/a.html", "two")], json!({})));
        let prefix = |path| Some(format!("{}{path}", target.host));
        for (change, item) in [
            (api("POST", &commit, ""), None),
            (api("POST", "rollback", json!({ "release": release })), None),
            (api("PUT", "versioned/homepage-html", "home"), None),
            (api("PUT", "settings", json!({ "plan": "paid", "edge": (target.edge)(), "html_handling": "none" })), None),
            (api("POST", "purge", json!({ "tags": ["posts"] })), Some("posts".into())),
            (api("POST", "purge", json!({ "prefixes": ["/blog/"] })), prefix("/blog/")),
            (api("POST", "purge", json!({ "paths": ["/about"] })), prefix("/about")),
        ] {
            let what = format!("{} {item:?} at {}", change.url, target.url);
            front.drain();
            site.advance(MINUTE);
            let began = site.now();
            site.must_send(change);
            assert_eq!(front.covering(began, item.as_deref()).len(), 1, "{what}: at once");
            front.drain();
            let times = front.covering(began, item.as_deref());
            assert!(times.len() == 2 && times[1] >= 90 * SECOND, "{what}: purged after {times:?} ms");
            if item.is_some() {
                assert_eq!(front.covering(began, None).len(), 0, "{what}: and no more than was asked");
            }
        }
    }
}

#[test]
fn two_hundred_publishes_in_a_minute_lose_no_purge_and_stay_within_the_limit() {
    for target in [&ZONE, &WORKERS] {
        let front = Fronted::new(target);
        for round in 0..5 {
            front.site.advance(10 * SECOND);
            for reply in
                front.site.send_together((0..40).map(|n| api("PUT", &format!("files/{round}/{n}.txt"), "news")))
            {
                assert_eq!(reply.status, 201, "{reply:?}");
            }
        }
        let last = front.site.now();
        front.drain();
        let times = front.covering(last, None);
        assert!(times.last() >= Some(&(89 * SECOND)), "purged {times:?} ms after the last");
        assert_eq!(front.cache.borrow().limited, 0);
    }
}

#[test]
fn more_tags_than_one_call_takes_are_all_purged_twice() {
    for target in [&ZONE, &WORKERS] {
        let front = Fronted::new(target);
        front.drain();
        let began = front.site.now();
        let batches = ["a", "b", "c"].map(|letter| (0..90).map(|n| format!("{letter}{n}")).collect::<Vec<_>>());
        for reply in front.site.send_together(batches.iter().map(|tags| api("POST", "purge", json!({ "tags": tags }))))
        {
            assert_eq!(reply.status, 200, "{reply:?}");
        }
        front.drain();
        for tag in batches.concat() {
            assert!(front.covering(began, Some(&tag)).last() >= Some(&(90 * SECOND)), "{tag}");
        }
    }
}

#[test]
fn a_refused_purge_shows_in_status_and_is_retried_until_it_is_taken() {
    for target in [&ZONE, &WORKERS] {
        let front = Fronted::new(target);
        let site = &front.site;
        for (status, code, message) in
            [(target.limited_status, 1134, "rate limit reached"), (200, 1000, "something else")]
        {
            front.drain();
            front.cache.borrow_mut().outage = Some(refusal(status, code, message));
            site.must("POST", "purge", json!({ "tags": ["posts"] }));
            site.advance(4 * MINUTE);
            let failing = site.read("status");
            assert_eq!(failing["healthy"], false);
            assert!(failing["pending_purges"][0]["failures"].number() >= 2);
            assert_contains(failing["pending_purges"][0]["error"].text(), message);
            assert_lacks(&format!("{failing} {}", site.logs()), PURGE_TOKEN);

            front.cache.borrow_mut().outage = None;
            let mended = site.now();
            front.drain();
            assert_ne!(front.covering(mended, Some("posts")).len(), 0);
            assert_eq!(site.read("status")["healthy"], true);
        }
    }
}

#[test]
fn workers_cache_is_told_a_pages_tags_in_the_one_header_that_it_reads() {
    let headers = [("cache-control", "max-age=60"), ("cache-tag", "home"), ("surrogate-key", "posts post-1")];
    let settings = json!({ "edge": { "workers_cache": true } });
    let site = Site::before(settings, move |_| Answer::ok(json!({ "success": true })).with_all(&headers));
    assert_eq!(
        site.get("/post").headers.list("cache-tag").collect::<BTreeSet<_>>(),
        ["home", "posts", "post-1"].into()
    );
}

#[test]
fn a_zone_with_no_purge_token_is_named_in_status_and_publishing_goes_on() {
    let site = Site::new();
    site.set_settings(json!({ "plan": "paid", "edge": (ZONE.edge)() }));
    site.must("PUT", "files/a.txt", "a");
    assert_eq!(site.read("status")["missing_secrets"], json!(["PURGE_TOKEN"]));
    assert_eq!(site.fetches().len(), 0);
}

#[test]
fn a_zones_other_hostnames_keep_their_cache_unless_the_sites_own_host_is_not_known() {
    let front = Fronted::new(&ZONE);
    let distinct = || -> BTreeSet<_> {
        front.drain();
        front.cache.borrow_mut().purges.drain(..).map(|(_, kind, items)| format!("{kind} {items}")).collect()
    };
    front.site.must("POST", "purge", json!({ "everything": true }));
    assert_eq!(distinct(), [r#"prefixes ["site.test/"]"#.into()].into());
    front.site.set_settings(json!({ "plan": "paid", "edge": { "zone_id": ZONE_ID } }));
    assert_eq!(distinct(), ["purge_everything true".into()].into());
}

#[test]
fn workers_cache_whose_key_has_no_host_may_not_keep_a_response_that_is_for_one_host() {
    let site = Site::before(json!({}), |fetch| match &*fetch.url {
        WORKERS_CACHE => Answer::ok(json!({ "success": true })),
        _ => Answer::new(301, "").with("location", "/b").with("cache-control", "max-age=60"),
    });
    let kept = |path| {
        [SITE, "https://other.test", "https://site.ada.workers.dev"].map(|host| {
            site.send(Request::get(path).at(host)).headers.get("cloudflare-cdn-cache-control") != Some("no-store")
        })
    };
    site.set_settings(json!({ "origin": ORIGIN, "edge": { "workers_cache": true } }));
    site.publish(&[("/a.txt", "a")]);
    assert_eq!([kept("/a.txt"), kept("/moved")], [[true, true, true], [true, true, false]]);
    site.set_settings(json!({ "origin": ORIGIN, "edge": { "workers_cache": true, "site_url": SITE } }));
    site.must("PUT", "files/_headers", "https://:name.:account.workers.dev/*\n  X-Robots-Tag: noindex");
    assert_eq!([kept("/a.txt"), kept("/moved")], [[true, false, false], [true, false, false]]);
    site.must("PUT", "files/_redirects", "https://other.test/* https://site.test/:splat");
    assert_eq!(kept("/a.txt"), [false, false, false]);
}
