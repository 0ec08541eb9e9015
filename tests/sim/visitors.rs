//! The visitors, and what each has a right to expect.

use crate::client::Seen;
use crate::editors::{DOCS, Editors, language_of, script_of};
use crate::node::Request;
use crate::oracle::{Holds, Promise};
use crate::weather::Outage;
use futures::future::{join, join_all};
use newsstand_model::limits::WINDOW;
use serde_json::json;
use std::cell::Cell;

/// Ways to ask for what is, or was, private.
const PRYING: [&str; 10] = [
    "/members/m.txt",
    "/%6Dembers//m.txt",
    "/open/..%2Fmembers/m.txt",
    "/peek",
    "/members/feed",
    "/vault/page.txt",
    "/vault/page.txt",
    "/vault/secret.json",
    "/vault/brief",
    "/vault/brief",
];

/// Visitors look at what the editors' oracle knows.
impl Editors {
    pub async fn look(&self, subject: &str) -> Option<String> {
        let request = match subject {
            "flag" => Request::api("POST", "ofrep/v1/evaluate/flags/banner", r#"{"context":{}}"#),
            path => Request::get(path),
        };
        let seen = self.world.send(request).await;
        self.judge(subject, &seen)
    }

    /// Gives the text, if there was one.
    fn judge(&self, subject: &str, seen: &Seen) -> Option<String> {
        let oracle = &self.oracle;
        let is_strict = subject.starts_with("/prices/") && !self.world.plain.get();
        let holds = if is_strict { Holds::Everywhere } else { Holds::InIsolate };
        let from_origin = subject.starts_with("/blog/");
        let value = match seen.status {
            200 if subject == "flag" => seen.json()["value"].as_str().map(String::from),
            200 => Some(seen.text.clone()),
            404 => None,
            _ => {
                let excused = oracle.may_be_unavailable(seen)
                    || (is_strict && !oracle.had_writer(seen))
                    || (!oracle.must_exist(subject, seen) && !oracle.calm.get())
                    || (from_origin && self.world.had(Outage::OriginDown, seen.began - 5_000));
                oracle.require(Promise::Whole, excused, || format!("{subject} was not served: {seen:?}"));
                return None;
            }
        };
        if let Some(text) = value.as_deref().filter(|text| text.starts_with("text") || text.starts_with("report")) {
            let matching = seen.headers.get("content-language") == Some(&language_of(text));
            oracle.require(Promise::Whole, matching, || format!("{subject} had another version's headers: {seen:?}"));
        }
        oracle.shown(subject, value.as_deref(), seen, holds);
        value
    }

    /// Several requests for one thing, in one isolate, at the same instant.
    pub async fn crowd(&self, path: &str) {
        let slot = self.world.any_isolate();
        for seen in join_all((0..4).map(|_| self.world.send_to(slot, Request::get(path)))).await {
            self.judge(path, &seen);
        }
    }

    /// Changes a strict page and looks at once, in an isolate that is already busy checking it.
    pub async fn reprice(&self, path: &str) {
        let slot = self.world.any_isolate();
        let look = async || self.judge(path, &self.world.send_to(slot, Request::get(path)).await);
        let changed = Cell::new(false);
        let editor = async {
            self.put(path).await;
            changed.set(true);
            look().await
        };
        let shopper = async {
            for _ in (0..12).take_while(|_| !changed.get()) {
                look().await;
            }
        };
        join(editor, shopper).await;
    }

    /// Asks for a page's script, at any location.
    pub async fn follow(&self, page: &str) {
        let seen = self.world.send(Request::get(&script_of(page)).with("sec-fetch-site", "same-origin")).await;
        let excused = !self.oracle.could_read(&seen) || !self.oracle.had_writer(&seen);
        self.oracle
            .require(Promise::Linked, seen.status == 200 || excused, || format!("{page} lost its script: {seen:?}"));
    }

    /// Asks for a page that every release has, in a table whose segments and packs keep changing.
    pub async fn read_docs(&self) {
        let path = self.world.one_of(&DOCS);
        let seen = self.world.send(Request::get(path)).await;
        let is_whole = match seen.status {
            503 => self.oracle.may_be_unavailable(&seen),
            // A last good copy of the index may be from before the first release.
            404 => !self.oracle.could_read(&seen),
            _ => seen.text == path,
        };
        self.oracle.require(Promise::Whole, is_whole, || format!("{path} was not served: {seen:?}"));
    }

    pub async fn browse(&self) {
        // A last good copy can be of any age, and its page's assets are only kept for a day.
        let seen = self.world.send(Request::get("/")).await;
        if let Some(page) = self.judge("/", &seen).filter(|_| self.oracle.could_read(&seen)) {
            self.world.sleep(self.world.one_of(&[0, 0, 2_000])).await;
            self.follow(&page).await;
        }
    }

    /// Looks through the cache in front, which keeps whatever it is allowed to until it is purged.
    pub async fn look_from_afar(&self, path: &str) {
        let outside = &self.world.outside;
        let purges = outside.purges.borrow().len();
        let cached = outside.front.borrow().get(path).cloned();
        let seen = self.world.send(Request::get(path)).await;
        if let Some(text) = cached.filter(|_| self.oracle.calm.get()) {
            self.oracle.shown(path, Some(&text), &seen, Holds::InIsolate);
        }
        // The last purge comes a window after the change, which is too soon if KV takes longer than a minute.
        let is_on_time = self.oracle.could_read(&seen) && self.world.window.get() == WINDOW;
        let keepable = seen.headers.get("cache-control") != Some("no-store") && is_on_time;
        if let Some(text) = self.judge(path, &seen).filter(|_| keepable && purges == outside.purges.borrow().len()) {
            outside.front.borrow_mut().entry(path.into()).or_insert(text);
        }
    }

    pub async fn pry(&self) {
        let seen = self.world.send(Request::get(self.world.one_of(&PRYING))).await;
        self.oracle
            .require(Promise::Private, !seen.text.starts_with("secret"), || format!("a secret got out: {seen:?}"));
    }

    /// Asks for a page that the origin makes for each visitor.
    pub async fn be_someone(&self) {
        let path = self.world.one_of(&["/me/cookie", "/me/vary", "/me/set", "/me/private"]);
        let user = self.world.one_of(&["a=1", "b=1", "anyone"]);
        let header = if path == "/me/cookie" { "cookie" } else { "x-user" };
        let request = if user == "anyone" { Request::get(path) } else { Request::get(path).with(header, user) };
        let seen = self.world.send(request).await;
        let public_copy = self.oracle.stood_in_for_origin(&seen) && seen.text == "for anyone";
        let own = seen.status != 200 || seen.text == format!("for {user}") || public_copy;
        self.oracle.require(Promise::Private, own, || format!("{user} got another's {path}: {seen:?}"));
    }

    pub async fn crawl(&self) {
        let number = self.world.executor.serial();
        let slot = self.world.any_isolate();
        // More popular pages than the budget has room for.
        for _ in 0..self.world.one_of(&[0, 0, 0, 2]) {
            self.world.send_to(slot, Request::get(&format!("/hot/{number}"))).await;
        }
        let one_off = format!("/tag/{number}");
        self.world.send(Request::get(self.world.one_of(&[&one_off, &one_off, "/still", "/clock"]))).await;
    }

    /// Logs in, reads, logs out and tries again.
    pub async fn member(&self) -> Option<()> {
        let name = self.fresh("member");
        let login = self.insist(Request::api("POST", "sessions", json!({ "subject": name, "ttl": 3600 }))).await;
        let login = login.is_success().then(|| login.json())?;
        let id = login["id"].as_str()?;
        let token = login["token"].as_str()?;
        let subject = format!("session {id}");
        let key = format!("session:{id}");
        // The subject is the refusal: absent while logged in, there once logged out.
        let read = async || {
            let path = self.world.one_of(&["/members/m.txt", "/members/strict/s.txt"]);
            let seen = self.world.send(Request::get(path).bearer(token)).await;
            let holds = if path.contains("strict") { Holds::Everywhere } else { Holds::InIsolate };
            if seen.status == 503 {
                let excused = !self.oracle.could_read(&seen) || !self.oracle.had_writer(&seen);
                return self.oracle.require(Promise::Whole, excused, || format!("a member was kept out: {seen:?}"));
            }
            self.oracle.shown(&subject, (seen.status != 200).then_some("logged out"), &seen, holds);
        };
        read().await;
        self.world.sleep(self.world.one_of(&[0, 100_000])).await;
        read().await;
        let logout = match self.world.pick(0..=2) {
            0 => Request::api("DELETE", &format!("sessions/{id}"), ""),
            1 => Request::api("DELETE", &format!("sessions?subject={}", name.replace(' ', "+")), ""),
            _ => Request::api("DELETE", "session", "").bearer(token),
        };
        self.change(&subject, Some("logged out"), &key, logout).await;
        for pause in [0, 0, 0, WINDOW - 20_000, 20_000, 0] {
            self.world.sleep(pause).await;
            read().await;
        }
        Some(())
    }
}
