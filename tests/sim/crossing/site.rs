//! The model: what the manual says a site is, in a few maps. It shares no code with the product.

use crate::crossing::audience::{Audience, Routes, covers};
use crate::crossing::drafts::{Draft, Review};
use crate::crossing::files::{BRIEF, File, Path, Source, Table, body_at, differences, is_asset, set_file};
use crate::crossing::tokens::Actor;
use newsstand_model::limits::DAY;
use newsstand_model::units::Millis;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// A step's number in its story. Later steps name a release or a version by the step that made it.
pub type Label = usize;
pub type Name = &'static str;

const DRAFT_LIFE: Millis = 7 * DAY;

/// An asset that a release removed.
#[derive(Clone, Copy, Debug)]
pub struct Dropped {
    pub file: File,
    pub since: Millis,
    /// Its routes have been relaxed since, so it may have been withdrawn for good.
    pub may_be_withdrawn: bool,
}

/// A version of the versioned value.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub file: File,
    /// Whom its routes admitted when it was put.
    pub put_for: Audience,
}

/// The promise leaves a choice for bytes that were once public and have been private since.
#[derive(Clone, Copy, PartialEq)]
pub enum Withhold {
    /// Only what would reach a visitor for whom it was never cleared.
    Least,
    /// All that has had more protection than it would have now.
    Most,
}

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub routes: Routes,
    pub live: BTreeMap<Source, Table>,
    pub dropped: BTreeMap<Path, Dropped>,
    pub drafts: BTreeMap<Name, Draft>,
    /// When each source's schedules last followed it, and its table then.
    pub followed: BTreeMap<Source, (Millis, Table)>,
    pub releases: BTreeMap<Label, (Source, Table)>,
    pub brief: Option<File>,
    pub versions: BTreeMap<Label, Version>,
    /// Where the flag sends the door.
    pub door: Option<Path>,
    /// The patterns that are taken down.
    pub takedowns: BTreeSet<&'static str>,
    pub tokens: BTreeSet<Actor>,
    pub revoked: BTreeSet<Actor>,
    /// For each body's id, everyone whom its routes have admitted while it was live.
    pub cleared: BTreeMap<u32, Audience>,
}

impl Site {
    pub fn table(&self, source: Source) -> Table {
        self.live.get(source).cloned().unwrap_or_default()
    }

    pub fn live_file(&self, path: Path) -> Option<(Source, File)> {
        self.live.iter().find_map(|(source, table)| Some((*source, *table.get(path)?)))
    }

    /// The source that has a path, live or else in a schedule. A file that has expired holds no path.
    pub fn owner(&self, path: Path, now: Millis) -> Option<Source> {
        let mut scheduled = self.schedule().into_iter().map(|(_, name)| &self.drafts[name].content);
        let scheduled =
            scheduled.find(|content| content.files.get(path).is_some_and(|file| !file.body.has_expired(now)));
        self.live_file(path).map(|(source, _)| source).or(scheduled.map(|content| content.source))
    }

    /// The scheduled drafts, soonest first. Of two at one second, the one that was scheduled first launches first.
    pub fn schedule(&self) -> Vec<(Millis, Name)> {
        let mut schedule: Vec<_> = self.drafts.iter().filter_map(|(name, draft)| Some((draft.at?, *name))).collect();
        schedule.sort_by_key(|(at, name)| (*at, self.drafts[name].scheduled));
        schedule
    }

    /// Everyone who may be shown this file.
    pub fn clearance(&self, file: File) -> Audience {
        file.audience | self.cleared.get(&file.body.id).copied().unwrap_or_default()
    }

    pub fn withholds(&self, path: Path, file: File, withhold: Withhold) -> bool {
        let allowed = if withhold == Withhold::Least { self.clearance(file) } else { file.audience };
        !allowed.includes(self.routes.audience(path))
    }

    pub fn set_routes(&mut self, routes: Routes, now: Millis) {
        if routes == self.routes {
            return;
        }
        for draft in self.drafts.values_mut() {
            draft.before_routes = draft.content.files.clone();
        }
        let drafts = self.drafts.values_mut().flat_map(|draft| draft.shown.iter_mut().chain([&mut draft.content]));
        let releases = self.releases.values_mut().map(|(_, table)| table);
        for (path, file) in drafts.map(|content| &mut content.files).chain(releases).flatten() {
            file.audience = file.audience & routes.audience(path);
        }
        for (path, Dropped { file, may_be_withdrawn, .. }) in &mut self.dropped {
            *may_be_withdrawn |= !file.audience.includes(routes.audience(path));
            file.audience = file.audience & routes.audience(path);
        }
        for Version { file, .. } in self.versions.values_mut() {
            file.audience = file.audience & routes.audience(BRIEF);
        }
        self.routes = routes;
        self.clear_live();
        self.follow_all(now);
    }

    /// A source's schedules are worked out again after each change to it, to its schedules or to the routes.
    pub fn follow(&mut self, source: Source, now: Millis) {
        self.followed.insert(source, (now, self.table(source)));
    }

    fn follow_all(&mut self, now: Millis) {
        for source in ["site", "blog"] {
            self.follow(source, now);
        }
    }

    /// What is live is cleared for whomever its routes admit.
    pub fn clear_live(&mut self) {
        let files = self.live.values_mut().flatten().map(|(path, file)| (*path, file));
        for (path, file) in files.chain(self.brief.as_mut().map(|file| (BRIEF, file))) {
            file.audience = self.routes.audience(path);
            let cleared = self.cleared.entry(file.body.id).or_default();
            *cleared = *cleared | file.audience;
        }
    }

    /// Makes a table live. The assets that it removes stay for a day.
    pub fn release(&mut self, source: Source, table: Table, now: Millis) {
        let before = self.table(source);
        for path in differences(&before, &table) {
            for draft in self.drafts.values_mut().filter(|draft| draft.content.source == source) {
                if draft.review != Review::Never {
                    draft.review = Review::Outdated;
                }
            }
            if table.contains_key(path) {
                self.dropped.remove(path);
            } else if is_asset(path) {
                self.dropped.insert(path, Dropped { file: before[path], since: now, may_be_withdrawn: false });
            }
        }
        let is_change = !differences(&before, &table).is_empty();
        self.live.insert(source, table);
        self.clear_live();
        if is_change {
            self.follow(source, now);
        }
    }

    /// Ends the day of the dropped assets that this table had.
    pub fn withdraw(&mut self, table: &Table) {
        self.dropped.retain(|path, _| !table.contains_key(path));
    }

    /// The next time at which the site changes by itself.
    pub fn next_event(&self) -> Option<Millis> {
        let files = self.live.values().flat_map(Table::values).chain(&self.brief);
        let drafts = self.drafts.values().map(|draft| draft.at.unwrap_or(draft.opened + DRAFT_LIFE));
        files.filter_map(|file| file.body.expires).chain(drafts).min()
    }

    /// Whether a file that a draft has, or is compared with, expires within these times.
    pub fn has_draft_expiry(&self, times: RangeInclusive<Millis>) -> bool {
        let contents = self.drafts.values().flat_map(|draft| draft.shown.iter().chain([&draft.content]));
        let mut files = contents.flat_map(|content| content.files.values().chain(content.base.values()));
        files.any(|file| file.body.expires.is_some_and(|expires| times.contains(&expires)))
    }

    /// The site at a later time, if nobody changes it.
    pub fn at(&self, time: Millis, withhold: Withhold) -> Self {
        let mut site = self.clone();
        while let Some(now) = site.next_event().filter(|event| *event <= time) {
            for table in site.live.values_mut() {
                table.retain(|_, file| !file.body.has_expired(now));
            }
            site.brief.take_if(|file| file.body.has_expired(now));
            site.drafts.retain(|_, draft| draft.at.is_some() || now < draft.opened + DRAFT_LIFE);
            for (_, name) in site.schedule().into_iter().filter(|(at, _)| *at <= now) {
                let Draft { content, keep_assets, .. } = site.drafts.remove(name).unwrap();
                let before = site.table(content.source);
                let then = site.followed[content.source].0;
                site.release(content.source, site.waiting(&content, now, withhold), now);
                if withhold == Withhold::Most {
                    // The next schedule was worked out beforehand, and stays so until the Writer has recorded this one.
                    site.follow(content.source, then);
                }
                if !keep_assets {
                    site.withdraw(&before);
                }
            }
        }
        site
    }

    pub fn is_taken_down(&self, path: Path) -> bool {
        self.takedowns.iter().any(|pattern| covers(pattern, path))
    }

    /// The sources whose live tables differ from another site's.
    pub fn sources_changed_since(&self, earlier: &Self) -> Vec<Source> {
        let changed = |source: &Source| !differences(&self.table(source), &earlier.table(source)).is_empty();
        self.live.keys().copied().filter(changed).collect()
    }

    pub fn has_visible_change_since(&self, earlier: &Self) -> bool {
        !self.sources_changed_since(earlier).is_empty()
            || self.schedule() != earlier.schedule()
            || self.brief.map(|file| file.body) != earlier.brief.map(|file| file.body)
            || self.routes != earlier.routes
            || self.door != earlier.door
            || self.takedowns != earlier.takedowns
            || self.tokens != earlier.tokens
    }

    /// What a new Writer knows: the live site, and what each schedule would change in it. It has no history, no other
    /// draft, and no file that was withheld.
    pub fn adopted(&self, now: Millis, withhold: Withhold) -> Self {
        let mut site =
            Self { releases: BTreeMap::new(), versions: BTreeMap::new(), drafts: BTreeMap::new(), ..self.clone() };
        for (_, name) in self.schedule() {
            let mut draft =
                Draft { owner: Actor::Admin, shown: None, review: Review::Never, ..self.drafts[name].clone() };
            let content = &mut draft.content;
            let live = self.table(content.source);
            let later = self.before_launch(name, withhold);
            let before = later.table(content.source);
            let launched = later.waiting(content, now, withhold);
            if content.merge {
                content.files.retain(|path, file| {
                    body_at(&launched, path) == Some(file.body).filter(|body| !body.has_expired(now))
                });
            } else {
                content.files = launched;
            }
            if content.keep_newer && !content.merge {
                for path in differences(&live, &before) {
                    if body_at(&content.files, path) == body_at(&before, path) {
                        set_file(&mut content.files, path, live.get(path).copied());
                    }
                }
            }
            for (path, file) in &mut content.files {
                file.audience = self.routes.audience(path);
            }
            content.base = live;
            content.is_confined = false;
            draft.before_routes = content.files.clone();
            draft.before_routes.values_mut().for_each(|file| file.audience = Audience::EVERYONE);
            site.drafts.insert(name, draft);
        }
        site.follow_all(now);
        site
    }
}
