//! The editors. Each owns some subjects and changes them one at a time, while all the others change theirs.

use crate::client::{Seen, manifest, pack};
use crate::node::Request;
use crate::oracle::{Holds, Oracle, Promise};
use crate::outside::{ORIGIN, tag_of};
use crate::weather::Outage;
use crate::world::World;
use futures::future::join_all;
use newsstand_model::format::rules::RulesFile;
use newsstand_model::limits::KEPT;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::rc::Rc;

pub const CACHE_BUDGET: usize = 30;
pub const SESSIONS_BUDGET: usize = 5;
const TRIES: usize = 8;
/// Pages that every release of the site has, each with its path for its text.
pub const DOCS: [&str; 3] = ["/docs/a.txt", "/docs/m.txt", "/docs/z.txt"];

pub struct Editors {
    pub oracle: Oracle,
    pub world: Rc<World>,
    with_origin: bool,
    /// The site's releases, each with its homepage. Unanswered changes leave gaps.
    releases: RefCell<Vec<Option<(u64, String)>>>,
    /// Each version of the report, with its text.
    reports: RefCell<Vec<(String, String)>>,
    /// The lines that were added to the shared file, each with whether it was acknowledged or refused.
    pub lines: RefCell<Vec<(String, bool)>>,
}

/// The last answer to a request that was repeated until it had one.
pub struct Answer {
    pub seen: Seen,
    /// Whether a try went unanswered, and so may have had an effect.
    pub is_doubtful: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vault {
    Locked,
    Open,
}

/// A body's `Content-Language` is made from its text, so that a visitor can tell if they belong together.
pub fn language_of(text: &str) -> String {
    text.replace(' ', "-")
}

pub fn script_of(page: &str) -> String {
    format!("/app.{}.js", language_of(page))
}

impl Editors {
    pub fn new(world: Rc<World>, with_origin: bool) -> Self {
        Self {
            oracle: Oracle::new(world.clone()),
            world,
            with_origin,
            releases: RefCell::default(),
            reports: RefCell::default(),
            lines: RefCell::default(),
        }
    }

    pub fn fresh(&self, kind: &str) -> String {
        format!("{kind} {}", self.world.executor.serial())
    }

    pub fn settings(&self, vault: Vault) -> Value {
        json!({
            "origin": self.with_origin.then_some(ORIGIN),
            "budget": { "cache": CACHE_BUDGET, "sessions": SESSIONS_BUDGET },
            "edge": { "site_url": crate::client::SITE, "zone_id": "ab" },
            "hooks": { "cms": { "scheme": "bearer", "secret": "HOOK_SECRET" } },
            "routes": [
                { "path": "/*", "ttl": 20, "stale": 86_400 },
                { "path": "/blog/*", "ttl": 400_000 },
                { "path": "/report", "versioned": "report" },
                { "path": "/vault/brief", "versioned": "brief" },
                { "path": "/vault/*", "private": vault == Vault::Locked },
                { "path": "/members/*", "private": true },
                { "path": "/prices/*", "strict": true },
                { "path": "/members/strict/*", "strict": true },
            ],
        })
    }

    /// Repeats a request until it is answered.
    pub async fn insist(&self, request: Request) -> Seen {
        self.answer_to(request).await.seen
    }

    pub async fn answer_to(&self, request: Request) -> Answer {
        for attempt in 1.. {
            let seen = self.world.send(request.clone()).await;
            if seen.status == 429 && !seen.text.contains("session writes") {
                let excused = self.world.had(Outage::QuotaSpent, seen.began);
                self.oracle.require(Promise::Frugal, excused, || format!("an editor was refused a write: {seen:?}"));
            }
            if seen.status < 500 || attempt == TRIES {
                return Answer { is_doubtful: attempt > 1 || seen.status >= 500, seen };
            }
            self.world.sleep(self.world.pick(500..=6_000)).await;
        }
        unreachable!()
    }

    /// Makes a change that gives `subject` a value, and is carried by the KV key `key`.
    pub async fn change(&self, subject: &str, value: Option<&str>, key: &str, request: Request) -> Option<Seen> {
        self.oracle.begin(subject, value);
        let Answer { seen, is_doubtful } = self.answer_to(request).await;
        if seen.is_success() {
            let holds = if self.world.plain.get() { Holds::InWindow } else { Holds::InIsolate };
            self.oracle.acknowledged(subject, key, &seen, holds);
        } else if !is_doubtful {
            self.oracle.refused(subject);
        }
        seen.is_success().then_some(seen)
    }

    fn upload(route: &str, text: &str) -> Request {
        Request::api("PUT", route, text).with("content-language", &language_of(text))
    }

    pub async fn put(&self, path: &str) {
        let text = self.fresh(if path.starts_with("/members/") { "secret" } else { "text" });
        self.change(path, Some(&text), "index", Self::upload(&format!("files{path}"), &text)).await;
    }

    pub async fn put_or_delete(&self, path: &str) {
        if self.world.chance(0.6) {
            return self.put(path).await;
        }
        self.change(path, None, "index", Request::api("DELETE", &format!("files{path}"), "")).await;
    }

    /// Many new files at the same instant.
    pub async fn burst(&self) {
        let paths: Vec<_> = (0..6).map(|_| format!("/burst/{}.txt", self.world.executor.serial())).collect();
        join_all(paths.iter().map(|path| self.put(path))).await;
    }

    pub async fn report(&self) {
        let key = if self.world.plain.get() { "/report-version" } else { "report-version" };
        let earlier = self.reports.borrow().iter().rev().nth(1).cloned();
        if let Some((version, text)) = earlier.filter(|_| self.world.chance(0.2)) {
            let request = Request::api("POST", "rollback", json!({ "versioned": "report", "version": version }));
            self.change("/report", Some(&text), key, request).await;
            return;
        }
        let text = self.fresh("report");
        let seen = self.change("/report", Some(&text), key, Self::upload("versioned/report", &text)).await;
        if let Some(version) = seen.and_then(|seen| seen.json()["version"].as_str().map(String::from)) {
            self.reports.borrow_mut().push((version, text));
        }
    }

    /// Opens a draft and uploads what it asks for, singly or in packs. Gives its id.
    pub async fn open_draft(&self, files: &[(String, String)], source: &str, merge_odds: f64) -> Option<String> {
        let mut request = manifest(files, source);
        request["merge"] = self.world.chance(merge_odds).into();
        let opened = self.insist(Request::api("POST", "drafts", request)).await;
        let opened = opened.is_success().then(|| opened.json())?;
        let draft = opened["draft"].as_str().unwrap();
        let packed = self.world.one_of(&[0.0, 0.7, 1.0]);
        let is_in = |list: &str, path: &String| opened[list].as_array().unwrap().contains(&json!(path));
        let wanted = files.iter().filter(|(path, _)| is_in("missing", path) || is_in("movable", path)).cloned();
        let (mut in_packs, single): (Vec<_>, Vec<_>) =
            wanted.partition(|(path, _)| RulesFile::at(path, None).is_none() && self.world.chance(packed));
        in_packs.sort();
        let packs =
            in_packs.chunks(self.world.one_of(&[2, 10])).map(|files| pack(draft, files, || self.world.chance(0.5)));
        let single =
            single.iter().map(|(path, text)| Request::api("PUT", &format!("drafts/{draft}/files{path}"), text));
        let uploads = join_all(packs.chain(single).map(|request| self.insist(request))).await;
        uploads.iter().all(Seen::is_success).then(|| draft.into())
    }

    /// The same, but gives the request that would commit it.
    pub async fn draft(&self, files: &[(String, String)], source: &str) -> Option<Request> {
        let draft = self.open_draft(files, source, 0.0).await?;
        Some(Request::api("POST", &format!("drafts/{draft}/commit"), ""))
    }

    /// A draft of a new homepage and the script that it needs.
    pub async fn draft_site(&self) -> Option<(String, Request)> {
        let page = self.fresh("page");
        let files = [
            ("/index.html".into(), page.clone()),
            (script_of(&page), "script".into()),
            ("/_redirects".into(), "/peek /members/m.txt 200".into()),
        ];
        let others =
            (0..self.world.pick(0..=4)).map(|n| (format!("/docs/n{n}.txt"), self.world.pick(0..=2).to_string()));
        let files: Vec<_> =
            files.into_iter().chain(DOCS.map(|path| (path.into(), path.into()))).chain(others).collect();
        Some((page, self.draft(&files, "site").await?))
    }

    /// Commits or rolls back. Either is within what is kept, so only a fault may stop it.
    pub async fn release(&self, page: String, request: Request) {
        self.oracle.begin("/", Some(&page));
        let seen = self.insist(request).await;
        self.oracle
            .require(Promise::Kept, !matches!(seen.status, 400..429), || format!("{page} was not released: {seen:?}"));
        if seen.is_success() {
            self.oracle.acknowledged("/", "index", &seen, Holds::InIsolate);
        }
        let made = seen.is_success().then(|| seen.json()["release"].as_u64().unwrap());
        // A rollback that changes nothing answers with the current release, which may be another source's.
        let is_own = |release: &u64| {
            let sql = "SELECT 1 FROM releases WHERE id = ? AND source = 'site'";
            !self.world.writer_disk.borrow().exec(sql, &[json!(release)]).unwrap().is_empty()
        };
        self.releases.borrow_mut().push(made.filter(is_own).map(|release| (release, page)));
    }

    pub async fn site(&self) {
        let kept: Vec<_> = self.releases.borrow().iter().rev().take(KEPT as usize).flatten().cloned().collect();
        if !kept.is_empty() && self.world.chance(0.3) {
            let (release, page) = self.world.one_of(&[kept.last().unwrap(), &kept[kept.len() / 2]]).clone();
            self.release(page, Request::api("POST", "rollback", json!({ "release": release }))).await;
        } else if let Some((page, commit)) =
            self.draft_site().await.filter(|_| kept.is_empty() || self.world.chance(0.9))
        {
            self.release(page, commit).await;
        }
    }

    /// The same site, one file at a time, which is all that the plain recipe has.
    pub async fn site_by_files(&self) {
        let page = self.fresh("page");
        if self.insist(Request::api("PUT", &format!("files{}", script_of(&page)), "script")).await.is_success() {
            self.change("/", Some(&page), "index", Request::api("PUT", "files/index.html", &page)).await;
        }
    }

    /// Locks the vault, puts secrets in it, replaces them, and unlocks it, as fast as it is answered.
    pub async fn vault(&self) -> Option<()> {
        let done = async |request| self.insist(request).await.is_success().then_some(());
        done(Request::api("PUT", "settings", self.settings(Vault::Locked))).await?;
        for kind in ["secret", "text"] {
            let text = self.fresh(kind);
            done(Request::api("PUT", "versioned/brief", &text)).await?;
            let files = [("/vault/page.txt".into(), text.clone()), (format!("/vault/{kind}.json"), text)];
            done(self.draft(&files, "vault").await?).await?;
            self.world.sleep(self.world.one_of(&[0, 20_000])).await;
        }
        done(Request::api("PUT", "settings", self.settings(Vault::Open))).await
    }

    pub async fn flag(&self) {
        let text = self.fresh("flag");
        self.change("flag", Some(&text), "config", Request::api("PUT", "config", json!({ "banner": text }))).await;
    }

    /// Edits a post at the origin, and purges it.
    pub async fn post(&self, path: &str) {
        let text = self.fresh("post");
        self.oracle.begin(path, Some(&text));
        self.world.outside.posts.borrow_mut().insert(path.into(), text);
        let soft = self.world.chance(0.3);
        let purge = match self.world.pick(0..=6) {
            0 => json!({ "everything": true, "soft": soft }),
            1 | 2 => json!({ "prefixes": ["/blog/"], "soft": soft }),
            3 | 4 => json!({ "tags": [tag_of(path)], "soft": soft }),
            _ => json!({ "paths": [path], "soft": soft }),
        };
        let request = match self.world.chance(0.3) {
            true => Request::api("POST", "hooks/cms", json!({ "newsstand": purge })).bearer("HOOK_SECRET"),
            false => Request::api("POST", "purge", purge),
        };
        let seen = self.insist(request).await;
        if seen.is_success() {
            self.oracle.acknowledged(path, "index", &seen, if soft { Holds::InWindow } else { Holds::InIsolate });
        }
    }
}
