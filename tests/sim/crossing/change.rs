//! What editors ask for, what each change does to the model, and how the Worker must or may answer it.

use crate::crossing::audience::{Audience, Routes};
use crate::crossing::drafts::{Content, Draft, Review};
use crate::crossing::files::{BRIEF, Body, File, Path, Source, Table, is_rules_file, set_file};
use crate::crossing::site::{Label, Name, Site, Version, Withhold};
use crate::crossing::tokens::{Actor, is_in_blog};
use crate::oracle::Promise;
use newsstand_model::limits::{DAY, MINUTE};
use newsstand_model::units::Millis;
use std::collections::BTreeMap;

/// A dropped asset is served for a day, and has gone a few minutes after that.
pub const DROPPED_LIFE: std::ops::Range<Millis> = DAY..DAY + 3 * MINUTE;

#[derive(Clone, Debug)]
pub enum Change {
    /// With a source, they are that source's settings, and must leave the others' files as private as they are.
    Settings {
        routes: Routes,
        source: Option<Source>,
    },
    Put {
        path: Path,
        body: Body,
    },
    Delete {
        path: Path,
    },
    /// Opens a draft that carries a project's routes, and uploads its files.
    Open {
        name: Name,
        source: Source,
        merge: bool,
        files: BTreeMap<Path, Body>,
        routes: Option<Routes>,
    },
    Preview {
        name: Name,
    },
    Commit {
        name: Name,
        options: Commit,
    },
    Discard {
        name: Name,
    },
    Rollback {
        release: Label,
        path: Option<Path>,
        force: bool,
        keep_assets: bool,
    },
    PutBrief {
        body: Body,
    },
    DeleteBrief,
    RestoreBrief {
        version: Label,
        force: bool,
    },
    Flag {
        door: Path,
    },
    TakeDown {
        pattern: &'static str,
    },
    EndTakedown {
        pattern: &'static str,
    },
    Issue(Actor),
    Revoke(Actor),
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub at: Option<Millis>,
    pub force: bool,
    pub keep_newer: bool,
    pub overwrite: bool,
    /// Whether it names the release that was newest when the draft was reviewed.
    pub if_release: bool,
    pub keep_assets: bool,
    /// Settings that go live with the release.
    pub settings: Option<Routes>,
}

/// How a change may be answered.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The statuses with which it may be refused.
    pub refusals: Vec<u16>,
    /// If it must be refused, the promise that success would break, and how.
    pub forbidden: Option<(Promise, String)>,
    /// The paths and the names of drafts that its warnings must have, if it is made.
    pub warnings: Vec<&'static str>,
}

impl Forecast {
    pub fn may_refuse(&mut self, status: u16) {
        self.refusals.push(status);
    }

    pub fn must_refuse(&mut self, status: u16, promise: Promise, reason: String) {
        self.may_refuse(status);
        self.forbidden = Some((promise, reason));
    }
}

impl Site {
    /// Makes a change as if it were accepted. `None` if it names something that is not there, as it can once a story
    /// has been shortened.
    pub fn apply(&mut self, label: Label, actor: Actor, change: &Change, now: Millis) -> Option<Forecast> {
        let mut forecast = Forecast::default();
        self.check_token(actor, change, now, &mut forecast)?;
        match change {
            Change::Settings { routes, source } => {
                if let Some(source) = source {
                    self.check_other_sources(source, routes, &mut forecast);
                }
                self.set_routes(routes.clone(), now);
            }
            Change::Put { path, body } => {
                let default = if actor == Actor::Blogger { "blog" } else { "api" };
                let source = self.owner(path, now).unwrap_or(default);
                if is_in_blog(path) && is_rules_file(path) && !self.table("blog").contains_key(path) {
                    return None;
                }
                let mut table = self.table(source);
                table.insert(path, self.new_file(path, *body, now)?);
                self.check_owners(source, &table, &mut forecast);
                self.release(source, table, now);
            }
            Change::Delete { path } => self.delete(path, now, &mut forecast),
            Change::Open { name, source, merge, files, routes } => {
                let carried = routes.clone().unwrap_or_default();
                let file = |(path, body): (&Path, &Body)| {
                    Some((*path, File { audience: carried.audience(path), ..self.new_file(path, *body, now)? }))
                };
                let files: Table = files.iter().map(file).collect::<Option<_>>()?;
                if *source == "blog" && !merge && !files.keys().all(|path| is_in_blog(path)) {
                    forecast.must_refuse(400, Promise::Kept, "it has files outside its prefix".into());
                }
                let content = Content { source, merge: *merge, files, base: self.table(source), ..Content::default() };
                self.open(name, content, actor, now, &mut forecast);
                // The routes that it carries cover what its link still shows, too.
                for (path, file) in self.drafts.get_mut(name)?.shown.iter_mut().flat_map(|shown| &mut shown.files) {
                    file.audience = file.audience & carried.audience(path);
                }
            }
            Change::Preview { name } => {
                let draft = self.drafts.get(name)?.clone();
                self.check_draft(&draft, now, &mut forecast);
                self.drafts.insert(name, Draft { shown: Some(draft.content.clone()), is_previewed: true, ..draft });
            }
            Change::Commit { name, options } => self.commit(name, actor, options, now, &mut forecast)?,
            Change::Discard { name } => {
                let draft = self.drafts.remove(name)?;
                if draft.at.is_some() {
                    self.follow(draft.content.source, now);
                }
            }
            Change::Rollback { release, path, force, keep_assets } => {
                let (source, mut table) = self.releases.get(release)?.clone();
                let live = self.table(source);
                if let Some(path) = path {
                    let restored = table.get(path).copied();
                    table = live.clone();
                    set_file(&mut table, path, restored);
                    if restored.is_none_or(|file| file.body.has_expired(now)) {
                        // That release may have had a file there that has expired.
                        forecast.may_refuse(409);
                    }
                    if !live.contains_key(path) && restored.is_none_or(|file| file.body.has_expired(now)) {
                        forecast.may_refuse(404);
                    }
                }
                table.retain(|_, file| !file.body.has_expired(now));
                self.check_owners(source, &table, &mut forecast);
                if !force {
                    self.check_exposure(&table, &mut forecast);
                }
                self.release(source, table, now);
                if !keep_assets {
                    self.withdraw(&live);
                }
            }
            Change::PutBrief { body } => {
                let file = self.new_file(BRIEF, *body, now)?;
                self.versions.insert(label, Version { file, put_for: file.audience });
                self.brief = Some(file);
            }
            Change::DeleteBrief => {
                self.brief.take()?;
            }
            Change::RestoreBrief { version, force } => {
                let version = self.versions.get(version).filter(|kept| !kept.file.body.has_expired(now + MINUTE));
                let Version { file, put_for } = *version?;
                if !force {
                    // A version has only a digest of its private routes, so any change to them counts as relaxing.
                    if ![Audience::EVERYONE, self.routes.audience(BRIEF)].contains(&put_for) {
                        forecast.may_refuse(409);
                    }
                    self.check_exposure(&Table::from([(BRIEF, file)]), &mut forecast);
                }
                if self.brief.is_none() {
                    // Clean-up keeps no version of a name that has been deleted.
                    forecast.may_refuse(404);
                }
                self.brief = Some(file);
            }
            Change::Flag { door } => self.door = Some(door),
            Change::TakeDown { pattern } => {
                if !self.takedowns.insert(pattern) {
                    return None;
                }
            }
            Change::EndTakedown { pattern } => {
                self.takedowns.take(pattern)?;
            }
            Change::Issue(holder) => {
                self.revoked.remove(holder);
                if !self.tokens.insert(*holder) {
                    return None;
                }
            }
            Change::Revoke(holder) => {
                self.revoked.insert(self.tokens.take(holder)?);
            }
        }
        self.clear_live();
        Some(forecast)
    }

    fn new_file(&self, path: Path, body: Body, now: Millis) -> Option<File> {
        (!body.has_expired(now + MINUTE)).then(|| File { body, audience: self.routes.audience(path) })
    }

    fn delete(&mut self, path: Path, now: Millis, forecast: &mut Forecast) {
        if let Some((source, _)) = self.live_file(path) {
            let mut table = self.table(source);
            table.remove(path);
            self.release(source, table, now);
            self.dropped.remove(path);
            return;
        }
        // Withdrawing a dropped asset is a release too, of some source.
        for draft in self.drafts.values_mut().filter(|draft| draft.review == Review::Current) {
            draft.review = Review::Unsure;
        }
        let dropped = self.dropped.remove(path).filter(|dropped| !dropped.file.body.has_expired(now + MINUTE));
        let is_served = dropped
            .is_some_and(|dropped| now + MINUTE < dropped.since + DROPPED_LIFE.start && !dropped.may_be_withdrawn);
        if !is_served {
            forecast.may_refuse(404);
        }
    }

    /// A path has one source, counting what is scheduled.
    pub fn check_owners(&self, source: Source, table: &Table, forecast: &mut Forecast) {
        for path in table.keys() {
            let mut scheduled = self.drafts.values().filter(|draft| draft.at.is_some()).map(|draft| &draft.content);
            let is_live = self.live_file(path).is_some_and(|(owner, _)| owner != source);
            if is_live || scheduled.any(|content| content.source != source && content.files.contains_key(path)) {
                forecast.may_refuse(409);
            }
        }
    }

    pub fn check_exposure(&self, table: &Table, forecast: &mut Forecast) {
        for (path, file) in table {
            if self.withholds(path, *file, Withhold::Least) {
                forecast.must_refuse(409, Promise::Private, format!("it exposes {:?} at {path}", file.body));
            } else if self.withholds(path, *file, Withhold::Most) {
                forecast.may_refuse(409);
            }
        }
    }

    pub fn check_other_sources(&self, source: Source, routes: &Routes, forecast: &mut Forecast) {
        let others = self.live.iter().filter(|(other, _)| **other != source);
        for (path, file) in others.flat_map(|(_, table)| table) {
            if !file.audience.includes(routes.audience(path)) {
                forecast.must_refuse(409, Promise::Private, format!("it exposes another source's {path}"));
            }
        }
    }
}
