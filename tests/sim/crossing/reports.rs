//! What the Writer says of the site must be what the model says: its files, and a draft's review.

use crate::crossing::drafts::{Content, Review};
use crate::crossing::files::{Path, Source, differences, set_file};
use crate::crossing::run::Run;
use crate::crossing::site::{Label, Name, Site, Withhold};
use crate::crossing::tokens::{Actor, is_in_blog};
use crate::node::Request;
use crate::oracle::Promise;
use newsstand_model::format::keys::Digest;
use newsstand_model::limits::CLOCK_SKEW;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A release is kept at least until the site has had this many more.
const SURELY_KEPT: u64 = 8;

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}"))
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().filter_map(|item| item[field].as_str()).collect()
}

/// A reply's warnings of work that is undone, as one text. Its other warnings may name the same paths.
pub fn undo_warnings(reply: &Value) -> String {
    let warnings = reply["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    warnings.filter(|warning| warning.contains("will undo") || warning.contains("undid")).collect()
}

/// The source and the hash that `GET files` must give for a path.
fn listing(site: &Site, source: Source, path: Path) -> Option<Value> {
    let file = site.live.get(source)?.get(path)?;
    Some(json!([source, Digest::of(file.body.text(path))]))
}

impl Run {
    pub async fn read(&self, route: &str) -> Value {
        let seen = self.editor.call_without_faults(Request::api("GET", route, "")).await;
        assert_eq!(seen.status, 200, "GET {route}: {}", seen.text);
        seen.json()
    }

    /// Compares the lists of files, and notes the release if there has been one since `before`. Where a launch had a
    /// choice, `other` has the other outcome, and the model follows the Writer.
    pub async fn compare_files(&mut self, label: Label, before: &Site, other: Option<Site>) {
        let list = self.read("files").await;
        let row = |file: &Value| (file["path"].as_str().unwrap().to_owned(), json!([file["source"], file["sha256"]]));
        let found: BTreeMap<_, _> = items(&list["files"]).iter().map(row).collect();
        if let Some(other) = other {
            self.follow_launch(&other, &found);
        }
        let live = self.site.live.iter().flat_map(|(source, table)| table.keys().map(|path| (*source, *path)));
        let expected: Vec<_> = live.map(|(source, path)| (path, listing(&self.site, source, path))).collect();
        let wrong: Vec<_> = expected.iter().filter(|(path, row)| found.get(*path) != row.as_ref()).collect();
        let is_equal = wrong.is_empty() && items(&list["files"]).len() == expected.len();
        self.oracle.require(Promise::Kept, is_equal, || {
            let wrong: Vec<_> = wrong.iter().map(|(path, _)| path).collect();
            format!("GET files has {:?}, and differs at {wrong:?} from {:?}", found.keys(), self.site.live)
        });

        let release = list["release"].as_u64().unwrap();
        if let [source] = self.site.sources_changed_since(before)[..]
            && release == self.editor.newest_release + 1
        {
            self.note_release(label, source, release);
        }
        self.site.releases.retain(|label, _| self.editor.releases[label] + SURELY_KEPT >= release);
        self.editor.newest_release = release;
    }

    fn follow_launch(&mut self, other: &Site, found: &BTreeMap<String, Value>) {
        for source in other.sources_changed_since(&self.site) {
            for draft in self.site.drafts.values_mut().filter(|draft| draft.review != Review::Never) {
                draft.review = Review::Unsure;
            }
            for path in differences(&self.site.table(source), &other.table(source)) {
                if listing(&self.site, source, path).as_ref() != found.get(path) {
                    set_file(self.site.live.entry(source).or_default(), path, other.table(source).get(path).copied());
                    self.site.dropped.extend(other.dropped.get(path).map(|dropped| (path, *dropped)));
                    self.site.follow(source, self.world.now());
                }
            }
        }
    }

    fn note_release(&mut self, label: Label, source: Source, release: u64) {
        self.site.releases.insert(label, (source, self.site.table(source)));
        self.editor.releases.insert(label, release);
    }

    /// After an adoption each source has a release of what was live, and one of them can be rolled back to.
    pub async fn note_adopted_release(&mut self, label: Label) {
        let list = self.read("releases").await;
        if let Some(release) = items(&list["releases"]).iter().find(|release| release["source"] == "site") {
            self.note_release(label, "site", release["release"].as_u64().unwrap());
        }
    }

    /// A draft must say what it changes and undoes, and `status` must say so too if it is scheduled.
    pub async fn review(&mut self, name: Name) {
        let Some(draft) = self.site.drafts.get(name).filter(|draft| draft.is_uploaded) else { return };
        let began = self.world.now();
        let review = self.read(&format!("drafts/{name}")).await;
        let now = self.world.now();
        // A review is of the whole draft, however it is scheduled.
        let content = &Content { keep_newer: false, is_confined: false, ..draft.content.clone() };
        let table = self.site.committed(content, now);
        // The Writer's clock may be ahead, and then a file has expired for it already.
        let is_clear = !self.site.has_draft_expiry(began..=now + CLOCK_SKEW);
        if is_clear && differences(&table, &self.site.staged(content, now, Withhold::Most)).is_empty() {
            let mut undone = self.site.undone_by(content, now);
            let conflicts: Vec<_> = items(&review["conflicts"]).iter().filter_map(Value::as_str).collect();
            let found = [each(&review["changes"], "path"), each(&review["undoes"], "path"), conflicts];
            let changes = differences(&self.site.table(content.source), &table);
            let mut conflicts = self.site.conflicts(content, now);
            conflicts.retain(|path| undone.contains(path));
            let expected = [changes, undone.clone(), conflicts];
            self.oracle.require(Promise::Kept, found == expected, || {
                format!("the changes, undoes and conflicts of {name} are {found:?}, and not {expected:?}")
            });
            let by_schedule = self.site.undone_by_schedule(name);
            undone.retain(|path| by_schedule.contains(path));
            if !undone.is_empty() {
                let warnings = undo_warnings(&self.read("status").await);
                let is_warned = warnings.contains(name) && undone.iter().all(|path| warnings.contains(path));
                self.oracle.require(Promise::Kept, is_warned, || format!("{name} undoes {undone:?}: {warnings}"));
            }
        }
        self.editor.reviews.insert(name, review["release"].clone());
        self.site.drafts.get_mut(name).unwrap().review = Review::Current;
    }

    /// Once the window has passed, a revoked token reads nothing. A confined one lists only its own files.
    pub async fn try_tokens(&self) {
        for actor in &self.site.revoked {
            let seen = self.world.send(self.editor.signed(*actor, Request::api("GET", "status", ""))).await;
            self.oracle.require(Promise::Private, seen.status == 401, || format!("{actor:?} is revoked: {seen:?}"));
        }
        if self.site.tokens.contains(&Actor::Blogger) {
            let seen = self.world.send(self.editor.signed(Actor::Blogger, Request::api("GET", "files", ""))).await;
            let own: Vec<_> = self.site.table("blog").into_keys().filter(|path| is_in_blog(path)).collect();
            let is_own = seen.status == 200 && each(&seen.json()["files"], "path") == own;
            self.oracle.require(Promise::Private, is_own, || format!("the blog has {own:?}: {seen:?}"));
        }
    }
}
