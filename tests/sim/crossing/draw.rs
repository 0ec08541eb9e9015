//! Draws a story's next step. It looks at the model, so that most steps meet something that an earlier one left.

use crate::crossing::audience::{Lock, PATTERNS, Routes, Visitor};
use crate::crossing::change::{Change, Commit};
use crate::crossing::drafts::Review;
use crate::crossing::files::{BLOG_PATHS, Body, Path, SITE_PATHS, Source, TARGETS, is_rules_file};
use crate::crossing::site::{Name, Site};
use crate::crossing::tokens::{Actor, NAMED_TOKENS};
use fastrand::Rng;
use newsstand_model::limits::{DAY, HOUR, MINUTE, WINDOW};
use newsstand_model::units::Millis;
use std::collections::{BTreeMap, VecDeque};

const NAMES: [Name; 3] = ["autumn", "spring", "summer"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conditions {
    /// KV lags, isolates are evicted and visitors hang up, as they always do.
    Calm,
    /// Writes fail too, and the Writer restarts, has calls cancelled and loses answers.
    Storm,
    /// KV takes no put until clean-up has made room.
    Full,
}

#[derive(Clone, Debug)]
pub enum Action {
    Change(Actor, Change),
    /// An editor reads what a draft would change and undo.
    Review(Name),
    /// Lets time pass, until this many seconds after the epoch.
    Wait(u64),
    Weather(Conditions),
    /// The Writer is lost, and a new one adopts KV.
    Adopt,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Settings,
    Put,
    Delete,
    Publish,
    Preview,
    Schedule,
    Open,
    Review,
    Commit,
    Discard,
    Rollback,
    Brief,
    Flag,
    Takedown,
    Token,
    Wait,
    Weather,
    Adopt,
}

const WEIGHTS: [(Kind, usize); 18] = [
    (Kind::Settings, 9),
    (Kind::Put, 3),
    (Kind::Delete, 3),
    (Kind::Publish, 5),
    (Kind::Preview, 3),
    (Kind::Schedule, 4),
    (Kind::Open, 1),
    (Kind::Review, 3),
    (Kind::Commit, 5),
    (Kind::Discard, 1),
    (Kind::Rollback, 4),
    (Kind::Brief, 4),
    (Kind::Flag, 1),
    (Kind::Takedown, 2),
    (Kind::Token, 4),
    (Kind::Wait, 7),
    (Kind::Weather, 2),
    (Kind::Adopt, 1),
];

pub struct Dice {
    random: Rng,
    /// Each kind of step, as many times as its weight.
    kinds: Vec<Kind>,
    /// The rest of something that takes several steps, such as a publish.
    queued: VecDeque<Change>,
    bodies: u32,
}

impl Dice {
    /// A seed leaves some kinds of step out, so that the others meet more often.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let kept = WEIGHTS.iter().filter(|(kind, _)| matches!(kind, Kind::Settings | Kind::Wait) || random.u8(..4) > 0);
        let kinds = kept.flat_map(|(kind, weight)| vec![*kind; *weight]).collect();
        Self { random, kinds, queued: VecDeque::new(), bodies: 0 }
    }

    pub fn seed(&mut self) -> u64 {
        self.random.u64(..)
    }

    fn chance(&mut self, odds: f64) -> bool {
        self.random.f64() < odds
    }

    fn one_of<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(choices.into_iter().collect::<Vec<_>>())
    }

    pub fn next(&mut self, site: &Site, now: Millis) -> Action {
        if let Some(change) = self.queued.pop_front() {
            return Action::Change(self.actor(site, &change, now), change);
        }
        loop {
            let kind = self.kinds[self.random.usize(..self.kinds.len())];
            if let Some(action) = self.action(kind, site, now) {
                return action;
            }
        }
    }

    /// Usually one who may make the change, and now and then anyone who has ever had a token.
    fn actor(&mut self, site: &Site, change: &Change, now: Millis) -> Actor {
        let holders = site.tokens.iter().copied();
        let actors: Vec<_> = match self.random.u8(..10) {
            0 | 1 => holders.chain(site.revoked.iter().copied()).collect(),
            2 | 3 => Vec::new(),
            _ => holders.filter(|actor| site.is_in_scope(*actor, change, now)).collect(),
        };
        self.one_of(actors).unwrap_or(Actor::Admin)
    }

    /// `None` if the site has nothing that such a step could act on.
    fn action(&mut self, kind: Kind, site: &Site, now: Millis) -> Option<Action> {
        let change = match kind {
            Kind::Settings => {
                let source = self.one_of([None, None, None, Some("site"), Some("blog")])?;
                Change::Settings { routes: self.routes(site), source }
            }
            Kind::Put => Change::Put { path: self.path(site, 0.8)?, body: self.body(now) },
            Kind::Delete => Change::Delete { path: self.path(site, 0.95)? },
            Kind::Publish | Kind::Preview | Kind::Schedule | Kind::Open => self.open(kind, site, now)?,
            Kind::Commit => {
                let name = *self.one_of(site.drafts.keys())?;
                if self.chance(0.2) {
                    Change::Preview { name }
                } else {
                    let at = self.chance(0.3).then(|| self.later(now));
                    let if_release = site.drafts[name].review != Review::Never && self.chance(0.7);
                    Change::Commit { name, options: Commit { if_release, ..self.commit(at) } }
                }
            }
            Kind::Review => return self.one_of(site.drafts.keys().copied()).map(Action::Review),
            Kind::Discard => Change::Discard { name: self.one_of(site.drafts.keys())? },
            Kind::Rollback => {
                let (release, (source, _)) = self.one_of(site.releases.iter().rev().take(5))?;
                let path = self.one_of(paths_of(source)).filter(|_| self.chance(0.3));
                Change::Rollback { release: *release, path, force: self.chance(0.15), keep_assets: self.chance(0.8) }
            }
            Kind::Brief => match self.random.u8(..8) {
                0 => Change::DeleteBrief,
                1..4 => {
                    let version = *self.one_of(site.versions.keys().rev().take(4))?;
                    Change::RestoreBrief { version, force: self.chance(0.15) }
                }
                _ => Change::PutBrief { body: self.body(now) },
            },
            Kind::Flag => Change::Flag { door: self.one_of(TARGETS)? },
            Kind::Takedown => match self.one_of(&site.takedowns).filter(|_| self.chance(0.7)) {
                Some(pattern) => Change::EndTakedown { pattern },
                None => Change::TakeDown { pattern: self.one_of(TARGETS.into_iter().chain(PATTERNS))? },
            },
            Kind::Token => match self.one_of(NAMED_TOKENS.into_iter().chain([Actor::Blogger]))? {
                holder if site.tokens.contains(&holder) => Change::Revoke(holder),
                holder => Change::Issue(holder),
            },
            Kind::Wait => return Some(self.wait(site, now)),
            Kind::Weather => {
                let conditions = [Conditions::Calm, Conditions::Storm, Conditions::Storm, Conditions::Full];
                return self.one_of(conditions).map(Action::Weather);
            }
            Kind::Adopt => return Some(Action::Adopt),
        };
        Some(Action::Change(self.actor(site, &change, now), change))
    }

    /// The site's routes, with one added, changed or lifted.
    fn routes(&mut self, site: &Site) -> Routes {
        let mut routes = site.routes.clone();
        let pattern = PATTERNS[[0, 1, 1, 1, 2][self.random.usize(..5)]];
        let lock = [Lock::Private, Lock::Team(Visitor::Board), Lock::Team(Visitor::Staff)][self.random.usize(..3)];
        match routes.0.insert(pattern, lock) {
            Some(before) if before == lock || self.chance(0.4) => routes.0.remove(pattern),
            _ => None,
        };
        routes
    }

    /// With these odds, a path that has a live file or a dropped asset.
    fn path(&mut self, site: &Site, odds: f64) -> Option<Path> {
        let taken = site.live.values().flat_map(|table| table.keys()).chain(site.dropped.keys());
        match self.chance(odds) {
            true => self.one_of(taken.copied()),
            false => self.one_of(paths_of("api")),
        }
    }

    fn body(&mut self, now: Millis) -> Body {
        self.bodies += 1;
        Body { id: self.bodies, expires: self.chance(0.1).then(|| self.later(now + 2 * MINUTE)) }
    }

    /// A whole second to come, which may be less than a window ahead.
    fn later(&mut self, now: Millis) -> Millis {
        let ahead = [MINUTE, 3 * MINUTE, 10 * MINUTE, 10 * MINUTE, 2 * HOUR][self.random.usize(..5)];
        (now + ahead + self.random.u64(..20_000)) / 1000 * 1000
    }

    /// Opens a draft of the source's live files, some changed, and queues what is to be done with it.
    fn open(&mut self, kind: Kind, site: &Site, now: Millis) -> Option<Change> {
        let name = self.one_of(NAMES)?;
        if site.drafts.get(name).is_some_and(|draft| draft.at.is_some()) && self.chance(0.9) {
            return None;
        }
        let source = self.one_of(["site", "site", "blog"])?;
        let merge = self.chance(0.25);
        let mut files = BTreeMap::new();
        // Now and then it strays onto another source's paths.
        for path in paths_of(if self.chance(0.05) { "api" } else { source }) {
            let live = site.live_file(path);
            let earlier = site.drafts.values().map(|draft| &draft.content.files);
            let earlier = earlier.chain(site.releases.values().map(|(_, table)| table));
            let body = match self.random.u8(..10) {
                _ if live.is_some_and(|(owner, _)| owner != source) && self.chance(0.9) => None,
                0..2 => None,
                2..6 if live.is_some() => live.map(|(_, file)| file.body),
                6 => self.one_of(earlier.filter_map(|table| table.get(path))).map(|file| file.body),
                _ => Some(self.body(now)),
            };
            files.extend(body.filter(|body| !body.has_expired(now + 2 * MINUTE)).map(|body| (path, body)));
        }
        let routes = self.chance(0.3).then(|| self.routes(site));
        let at = (kind == Kind::Schedule).then(|| self.later(now));
        let mut options = self.commit(at);
        options.settings = routes.clone().filter(|_| at.is_none() && self.chance(0.7));
        if kind == Kind::Preview || (kind == Kind::Schedule && self.chance(0.3)) {
            self.queued.push_back(Change::Preview { name });
        }
        if matches!(kind, Kind::Publish | Kind::Schedule) {
            self.queued.push_back(Change::Commit { name, options });
        }
        Some(Change::Open { name, source, merge, files, routes })
    }

    fn commit(&mut self, at: Option<Millis>) -> Commit {
        Commit {
            at,
            force: self.chance(0.15),
            keep_newer: self.chance(0.45),
            overwrite: self.chance(0.3),
            if_release: false,
            keep_assets: self.chance(0.9),
            settings: None,
        }
    }

    /// Usually until the window has ended, or until the site next changes by itself.
    fn wait(&mut self, site: &Site, now: Millis) -> Action {
        let until = match self.random.u8(..20) {
            0..7 => site.schedule().first().map_or(now + WINDOW, |(at, _)| *at),
            7 => now + 2 * HOUR,
            8 => now + DAY + self.random.u64(..HOUR),
            9 => now + self.random.u64(..WINDOW),
            _ => now + WINDOW,
        };
        Action::Wait((until - crate::world::EPOCH).div_ceil(1000))
    }
}

fn paths_of(source: Source) -> Vec<Path> {
    match source {
        "site" => SITE_PATHS.into(),
        "blog" => BLOG_PATHS.into(),
        _ => SITE_PATHS.into_iter().chain(BLOG_PATHS.into_iter().filter(|path| !is_rules_file(path))).collect(),
    }
}
