//! Drafts in the model: what one would make of its source, and what newer work that would undo.

use crate::crossing::audience::Audience;
use crate::crossing::change::{Commit, Forecast};
use crate::crossing::files::{Path, Source, Table, body_at, differences, is_asset, set_file, unexpired};
use crate::crossing::site::{Name, Site, Withhold};
use crate::crossing::tokens::{Actor, is_in_blog};
use crate::oracle::Promise;
use newsstand_model::limits::MINUTE;
use newsstand_model::units::Millis;

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub source: Source,
    pub merge: bool,
    pub files: Table,
    /// The source's files when the first draft of its name was opened.
    pub base: Table,
    pub keep_newer: bool,
    /// The blog's token has scheduled it, so it leaves every path outside the blog as it is.
    pub is_confined: bool,
}

/// Whether the draft's source has had a release since an editor reviewed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Review {
    Never,
    Current,
    Outdated,
    Unsure,
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub content: Content,
    /// Its files, with the audiences that they had before the site's routes last changed, or that its own routes give.
    pub before_routes: Table,
    pub owner: Actor,
    pub opened: Millis,
    pub is_uploaded: bool,
    /// What its link shows. After it has replaced another draft, that is the other's content.
    pub shown: Option<Content>,
    pub is_previewed: bool,
    /// When it is scheduled for.
    pub at: Option<Millis>,
    /// When it was given that time.
    pub scheduled: Millis,
    pub keep_assets: bool,
    pub review: Review,
}

impl Content {
    fn over(&self, table: &Table, now: Millis) -> Table {
        let mut table = if self.merge { table.clone() } else { Table::new() };
        table.extend(&self.files);
        unexpired(&table, now)
    }

    /// The paths that it changes from its base.
    fn own_changes(&self, now: Millis) -> Vec<Path> {
        differences(&unexpired(&self.base, now), &self.over(&self.base, now))
    }

    /// The paths that have changed since its base.
    fn newer(&self, live: &Table, now: Millis) -> Vec<Path> {
        differences(&unexpired(&self.base, now), live)
    }

    /// What committing it makes of its source's table.
    fn committed_over(&self, live: &Table, now: Millis) -> Table {
        let whole = self.over(live, now);
        if !self.keep_newer {
            return whole;
        }
        let own = self.own_changes(now);
        let keeps_a_file = self.newer(live, now).iter().any(|path| live.contains_key(path) && !own.contains(path));
        let mut table = live.clone();
        for path in own {
            if whole.contains_key(path) || !(keeps_a_file && is_asset(path)) {
                set_file(&mut table, path, whole.get(path).copied());
            }
        }
        table
    }
}

impl Site {
    /// The source's table if this content were committed now.
    pub fn committed(&self, content: &Content, now: Millis) -> Table {
        content.committed_over(&self.table(content.source), now)
    }

    /// The same for a preview or a schedule, in which the live file, or none, stands in for one that is withheld.
    pub fn staged(&self, content: &Content, now: Millis, withhold: Withhold) -> Table {
        self.staged_over(&self.table(content.source), content, now, withhold)
    }

    /// The same, as it was worked out when it last followed its source. A file that has expired since changes nothing else.
    pub fn waiting(&self, content: &Content, now: Millis, withhold: Withhold) -> Table {
        match self.followed.get(content.source) {
            Some((then, live)) => unexpired(&self.staged_over(live, content, *then, withhold), now),
            None => self.staged(content, now, withhold),
        }
    }

    fn staged_over(&self, live: &Table, content: &Content, now: Millis, withhold: Withhold) -> Table {
        let mut table = content.committed_over(live, now);
        for path in differences(live, &table) {
            let is_withheld = table.get(path).is_some_and(|file| self.withholds(path, *file, withhold));
            if is_withheld || (content.is_confined && !is_in_blog(path)) {
                set_file(&mut table, path, live.get(path).copied());
            }
        }
        table
    }

    /// The paths that have changed since the draft's base, and that committing it would change again.
    pub fn undone_by(&self, content: &Content, now: Millis) -> Vec<Path> {
        let changes = differences(&self.table(content.source), &self.committed(content, now));
        content.newer(&self.table(content.source), now).into_iter().filter(|path| changes.contains(path)).collect()
    }

    /// Those of them that the draft changed too.
    pub fn conflicts(&self, content: &Content, now: Millis) -> Vec<Path> {
        let own = content.own_changes(now);
        let whole = Content { keep_newer: false, ..content.clone() };
        self.undone_by(&whole, now).into_iter().filter(|path| own.contains(path)).collect()
    }

    pub fn open(&mut self, name: Name, mut content: Content, owner: Actor, now: Millis, forecast: &mut Forecast) {
        let replaced = self.drafts.remove(name);
        if let Some(replaced) = &replaced {
            if replaced.at.is_some() {
                forecast.must_refuse(409, Promise::Kept, "it replaces a scheduled draft".into());
            }
            if replaced.content.source == content.source {
                content.base = replaced.content.base.clone();
            }
        }
        self.check_owners(content.source, &content.files, forecast);
        let before_routes = content.files.clone();
        for (path, file) in &mut content.files {
            file.audience = file.audience & self.routes.audience(path);
        }
        // A link that passes to another source shows the live site until that source's draft is previewed.
        let source = content.source;
        let nothing = Content { source, merge: true, ..Content::default() };
        let shown = replaced.and_then(|draft| draft.shown);
        let draft = Draft {
            content,
            before_routes,
            owner,
            opened: now,
            is_uploaded: true,
            shown: shown.map(|shown| if shown.source == source { shown } else { nothing }),
            is_previewed: false,
            at: None,
            scheduled: 0,
            keep_assets: true,
            review: Review::Never,
        };
        self.drafts.insert(name, draft);
    }

    pub fn check_draft(&self, draft: &Draft, now: Millis, forecast: &mut Forecast) {
        if !draft.is_uploaded {
            forecast.may_refuse(409);
        }
        let whole = Content { keep_newer: false, ..draft.content.clone() };
        self.check_owners(whole.source, &self.committed(&whole, now), forecast);
    }

    pub fn commit(
        &mut self,
        name: Name,
        actor: Actor,
        options: &Commit,
        now: Millis,
        forecast: &mut Forecast,
    ) -> Option<()> {
        let mut draft = self.drafts.remove(name).filter(|_| options.at.is_none_or(|at| now + MINUTE / 2 < at))?;
        draft.content.keep_newer = options.keep_newer;
        self.check_draft(&draft, now, forecast);
        self.check_review(&draft, options, now, forecast)?;
        let source = draft.content.source;
        let mut table = self.committed(&draft.content, now);
        let before = self.table(source);
        if let Some(routes) = &options.settings {
            if !options.force {
                self.check_other_sources(source, routes, forecast);
            }
            // What the release removes or replaces is never live under the new routes.
            let mut kept = before.clone();
            kept.retain(|path, _| !differences(&before, &table).contains(path));
            self.release(source, kept, now);
            self.set_routes(routes.clone(), now);
            // What it brings is live at the moment that the site's routes are relaxed, so those no longer bind it.
            for path in differences(&before, &table) {
                if table.contains_key(path) {
                    table.insert(path, draft.before_routes[path]);
                }
            }
        }
        if !options.force {
            self.check_exposure(&table, forecast);
        }
        if options.at.is_none() {
            self.release(source, table, now);
            if !options.keep_assets {
                self.withdraw(&before);
            }
            return Some(());
        }
        if options.force {
            for (path, file) in &mut draft.content.files {
                file.audience = self.routes.audience(path);
            }
            draft.before_routes.values_mut().for_each(|file| file.audience = Audience::EVERYONE);
        }
        self.follow(source, now);
        draft.content.is_confined = actor == Actor::Blogger;
        draft.shown = draft.shown.map(|_| draft.content.clone());
        draft.is_previewed = draft.shown.is_some();
        let scheduled = if draft.at == options.at { draft.scheduled } else { now };
        self.drafts.insert(name, Draft { at: options.at, scheduled, keep_assets: options.keep_assets, ..draft });
        let undone = self.undone_by_schedule(name);
        forecast.warnings.retain(|path| undone.contains(path));
        Some(())
    }

    /// A commit publishes only what was reviewed, and undoes newer work only if it is told to or says so.
    fn check_review(&self, draft: &Draft, options: &Commit, now: Millis, forecast: &mut Forecast) -> Option<()> {
        if let Some(shown) = draft.shown.as_ref().filter(|_| !options.force && !draft.is_previewed) {
            let live = self.table(shown.source);
            if differences(&shown.over(&live, now), &draft.content.over(&live, now)).is_empty() {
                forecast.may_refuse(409);
            } else {
                forecast.must_refuse(409, Promise::Kept, "its link shows another draft's files".into());
            }
        }
        match draft.review {
            _ if !options.if_release => {}
            Review::Never => return None,
            Review::Current => {}
            Review::Outdated => forecast.must_refuse(412, Promise::Kept, "there has been a release since".into()),
            Review::Unsure => forecast.may_refuse(412),
        }
        let undone = self.undone_by(&draft.content, now);
        if !options.keep_newer {
            forecast.warnings.extend(undone);
        } else if !options.overwrite && !undone.is_empty() {
            forecast.must_refuse(409, Promise::Kept, format!("both it and a later release changed {undone:?}"));
        }
        Some(())
    }

    /// The site once the schedules before this one have launched, if no file expired meanwhile.
    pub fn before_launch(&self, name: Name, withhold: Withhold) -> Self {
        let mut site = self.clone();
        for (_, earlier) in self.schedule().into_iter().take_while(|(_, other)| *other != name) {
            let content = &self.drafts[earlier].content;
            let then = site.followed[content.source].0;
            let launched = site.waiting(content, then, withhold);
            site.live.insert(content.source, launched.clone());
            site.followed.insert(content.source, (then, launched));
        }
        site
    }

    /// The paths at which this schedule will be the first to change what is live, whatever it chooses to withhold.
    pub fn undone_by_schedule(&self, name: Name) -> Vec<Path> {
        let Draft { content, at: Some(at), .. } = &self.drafts[name] else { return Vec::new() };
        let live = self.table(content.source);
        let [least, most] = [Withhold::Least, Withhold::Most].map(|withhold| {
            let site = self.before_launch(name, withhold);
            let before = site.table(content.source);
            let mut changed = differences(&unexpired(&before, *at), &site.waiting(content, *at, withhold));
            changed.retain(|path| body_at(&before, path) == body_at(&live, path));
            changed
        });
        least.into_iter().filter(|path| most.contains(path)).collect()
    }

    /// The words that a change's warnings must have: each path of it that a schedule will undo, and that one's name.
    pub fn threatened_changes(&self, before: &Self) -> Vec<&'static str> {
        let mut words = Vec::new();
        for source in self.sources_changed_since(before) {
            let changed = differences(&before.table(source), &self.table(source));
            for (_, name) in self.schedule().into_iter().filter(|(_, name)| self.drafts[name].content.source == source)
            {
                let undone = self.undone_by_schedule(name).into_iter().filter(|path| changed.contains(path));
                words.extend(undone.flat_map(|path| [name, path]));
            }
        }
        words
    }
}
