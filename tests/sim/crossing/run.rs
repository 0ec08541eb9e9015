//! Plays a story's steps, one at a time, on the product and on the model, with visitors arriving during each.

use crate::client::Seen;
use crate::crossing::audience::{Routes, VISITORS};
use crate::crossing::audit::Event;
use crate::crossing::backend;
use crate::crossing::change::{Change, Forecast};
use crate::crossing::draw::{Action, Conditions};
use crate::crossing::editor::{Answer, Editor};
use crate::crossing::files::differences;
use crate::crossing::reports::undo_warnings;
use crate::crossing::site::{Label, Site, Withhold};
use crate::crossing::storage::draw_budget;
use crate::crossing::tokens::Actor;
use crate::crossing::visits::Visit;
use crate::kv::LONGEST_LAG;
use crate::node::Request;
use crate::oracle::{Oracle, Promise};
use crate::sql::Disk;
use crate::weather::{Odds, Outage};
use crate::world::{EPOCH, World};
use futures::future::{join, join_all};
use newsstand_model::limits::{CLOCK_SKEW, DAY, HOUR, MINUTE, WINDOW};
use newsstand_model::units::Millis;
use serde_json::json;
use std::rc::Rc;

/// Hardly any change takes longer. None begins this near to a launch or an expiry, so that their order is known.
const LONGEST_CHANGE: Millis = 25_000;
/// After a storm: the longest backoff, twice, and the window after each.
const RECOVERY: Millis = 15 * MINUTE;

#[derive(Clone, Debug)]
pub struct Step {
    pub label: Label,
    /// For its lags, faults and visitors, which thus stay the same when other steps are left out.
    pub seed: u64,
    pub action: Action,
}

/// A state that the site has had, and the time from which no location may show an earlier one.
pub struct State {
    pub site: Site,
    pub due: Millis,
}

pub struct Run {
    pub world: Rc<World>,
    pub oracle: Oracle,
    pub editor: Editor,
    pub site: Site,
    pub history: Vec<State>,
    /// Each visitor's token.
    pub sessions: Vec<Option<String>>,
    conditions: Conditions,
    /// When every write that has failed so far is sure to have landed.
    recovered: Millis,
    /// Each change that had an effect.
    pub audit: Vec<Event>,
    pub has_adopted: bool,
    /// The model cannot tell which of two fair outcomes the site has: a slow change has overlapped a launch or an
    /// expiry, or a schedule was adopted with a file that it was free to withhold.
    is_undecidable: bool,
}

fn calm() -> Odds {
    Odds { longest_lag: LONGEST_LAG, eviction: 0.03, hang_up: 0.02, work_dropped: 0.1, ..Odds::default() }
}

/// Sends visits, each after a delay of up to `span`.
async fn send(world: &Rc<World>, visits: Vec<(Visit, Request)>, span: Millis) -> Vec<(Visit, Seen)> {
    let one = async |(visit, request)| {
        world.sleep(world.pick(0..=span)).await;
        (visit, world.send(request).await)
    };
    join_all(visits.into_iter().map(one)).await
}

impl Run {
    pub async fn begin(world: Rc<World>) -> Self {
        world.draw_table_sizes();
        backend::start(&world);
        world.sleep(world.pick(0..=DAY)).await;
        let editor = Editor::new(world.clone(), draw_budget(&world));
        world.must("PUT", "settings", editor.settings(&Routes::default())).await;
        let mut sessions = Vec::new();
        for visitor in VISITORS {
            let Some(claims) = visitor.claims() else {
                sessions.push(None);
                continue;
            };
            let login = json!({ "subject": format!("{visitor:?}"), "claims": claims, "ttl": 90 * DAY / 1000 });
            sessions.push(world.must("POST", "sessions", login).await["token"].as_str().map(String::from));
        }
        world.sleep(WINDOW).await;
        world.weather.borrow_mut().odds = calm();
        Self {
            oracle: Oracle::new(world.clone()),
            editor,
            world,
            site: Site::default(),
            history: vec![State { site: Site::default(), due: 0 }],
            sessions,
            conditions: Conditions::Calm,
            recovered: 0,
            audit: Vec::new(),
            has_adopted: false,
            is_undecidable: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_undecidable || !self.oracle.violations.borrow().is_empty()
    }

    pub async fn play(&mut self, step: &Step) {
        self.world.random.borrow_mut().seed(step.seed);
        self.world.trace(|| format!("STEP {}: {:?}", step.label, step.action));
        match &step.action {
            Action::Change(actor, change) => self.change(step.label, *actor, change).await,
            Action::Review(name) => self.review(name).await,
            Action::Wait(until_s) => self.wait(step.label, EPOCH + until_s * 1000).await,
            Action::Weather(conditions) => self.change_weather(step.label, *conditions).await,
            Action::Adopt => self.adopt(step.label).await,
        }
        self.check_budget();
        if self.is_over() {
            return;
        }
        // Without the Writer, a location whose KV lags has to fall back on what it has.
        if self.world.chance(0.2) {
            let now = self.world.now();
            self.world.weather.borrow_mut().add(Outage::WriterUnreachable, now, now + 3_000);
            self.look(self.draw_visits(6), 2_000).await;
            self.world.sleep((now + 3_001).saturating_sub(self.world.now())).await;
        }
        self.look(self.draw_visits(4), 2_000).await;
        self.wait(step.label, self.world.now()).await;
    }

    /// Lets every schedule launch and every fault pass, and then checks each path without the Writer's help.
    pub async fn end(&mut self, label: Label) {
        self.look(self.tour(), 0).await;
        if let Some((at, _)) = self.site.schedule().pop() {
            self.wait(label, at).await;
        }
        self.settle(label).await;
        self.compare_audit().await;
        self.try_tokens().await;
        self.world.isolates.take();
        self.look(self.tour(), 0).await;
    }

    async fn look(&self, visits: Vec<(Visit, Request)>, span: Millis) {
        let began = self.world.now();
        let responses = send(&self.world, visits, span).await;
        self.judge(&responses, began..self.world.now());
    }

    fn record(&mut self) {
        let due = match self.conditions {
            Conditions::Calm => self.recovered.max(self.world.now() + WINDOW),
            Conditions::Storm | Conditions::Full => Millis::MAX,
        };
        self.history.push(State { site: self.site.clone(), due });
    }

    async fn change(&mut self, label: Label, actor: Actor, change: &Change) {
        let began = self.world.now();
        let mut changed = self.site.clone();
        let Some(mut forecast) = changed.apply(label, actor, change, began) else { return };
        self.allow_for_budget(change, &mut forecast);
        if actor == Actor::Blogger {
            changed.check_confinement(&self.site, &mut forecast);
        }
        forecast.warnings.extend(changed.threatened_changes(&self.site));
        let visits = send(&self.world, self.draw_visits(2), 1_500);
        let (answer, responses) = join(self.editor.ask(actor, change), visits).await;
        let before = self.site.clone();
        let soon = self.world.now() + CLOCK_SKEW + 2_000;
        if [&before, &changed].iter().filter_map(|site| site.next_event()).any(|event| event <= soon)
            || before.has_draft_expiry(began..=self.world.now() + CLOCK_SKEW)
        {
            self.is_undecidable = true;
            return;
        }
        if self.was_made(change, &forecast, &answer) {
            self.site = changed;
            self.audit.extend(Event::of(actor, change, &before, &self.site));
            if answer.seen.status == 202 {
                self.recovered = self.world.now() + RECOVERY;
            }
            if answer.seen.is_success() {
                self.follow_up(label, actor, change, &answer.seen).await;
            }
            self.record();
        }
        self.judge(&responses, began..self.world.now());
        if matches!(
            change,
            Change::Put { .. } | Change::Delete { .. } | Change::Commit { .. } | Change::Rollback { .. }
        ) {
            self.compare_files(label, &before, None).await;
        }
    }

    /// Holds an answer to its forecast, and says whether the change was made.
    fn was_made(&self, change: &Change, forecast: &Forecast, Answer { seen, is_repeat }: &Answer) -> bool {
        let complaint = |reason: &str| format!("{change:?} got {} {}, but {reason}", seen.status, seen.text);
        if *is_repeat {
            let is_fair = self.conditions != Conditions::Calm || self.world.now() < self.recovered;
            self.oracle.require(Promise::Kept, is_fair, || complaint("its first try failed in calm weather"));
        }
        let removes = matches!(
            change,
            Change::Delete { .. }
                | Change::Discard { .. }
                | Change::DeleteBrief
                | Change::EndTakedown { .. }
                | Change::Revoke(_)
        ) || (matches!(change, Change::Rollback { .. })
            && seen.text.contains("Neither that release nor the live one"));
        let is_made = seen.is_success() || (*is_repeat && removes && seen.status == 404);
        match &forecast.forbidden {
            Some((promise, reason)) if is_made => self.oracle.require(*promise, false, || complaint(reason)),
            _ if is_made && *is_repeat => {}
            _ if is_made => {
                let warnings = undo_warnings(&seen.json());
                let is_warned = forecast.warnings.iter().all(|word| warnings.contains(word));
                self.oracle.require(Promise::Kept, is_warned, || {
                    complaint(&format!("it must warn of {:?}", forecast.warnings))
                });
            }
            _ => {
                let is_fair = forecast.refusals.contains(&seen.status) || self.is_for_lack_of_room(seen);
                self.oracle.require(Promise::Kept, is_fair, || complaint("nothing stands in its way"));
            }
        }
        is_made
    }

    fn is_for_lack_of_room(&self, seen: &Seen) -> bool {
        self.is_over_budget(seen) || (self.conditions == Conditions::Full && matches!(seen.status, 429 | 503))
    }

    async fn follow_up(&mut self, label: Label, actor: Actor, change: &Change, seen: &Seen) {
        let Err(failed) = self.editor.follow_up(label, actor, change, seen).await else { return };
        let complaint = || format!("after {change:?} came {} {}", failed.status, failed.text);
        self.oracle.require(Promise::Kept, self.is_for_lack_of_room(&failed), complaint);
        if let Change::Open { name, .. } = change {
            self.site.drafts.get_mut(name).unwrap().is_uploaded = false;
        }
    }

    /// Waits until a time, and then until no launch or expiry is near. Visitors come as each launch does.
    async fn wait(&mut self, label: Label, until: Millis) {
        let world = self.world.clone();
        while let Some(event) = self.site.next_event().filter(|event| *event < until.max(world.now()) + LONGEST_CHANGE)
        {
            let launches = self.site.schedule().first().is_some_and(|(at, _)| *at == event);
            if launches && world.chance(0.5) {
                for outage in [Outage::WriterUnreachable, Outage::AlarmLate] {
                    world.weather.borrow_mut().add(outage, world.now().max(event - 10_000), event + 2_500);
                }
            }
            world.sleep(event.saturating_sub(world.now())).await;
            self.look(if launches { self.tour() } else { Vec::new() }, 0).await;
            world.sleep((event + 2_501).saturating_sub(world.now())).await;
            // The next may be so near that the Writer could see it while it is asked.
            let mut now = world.now();
            while let Some(next) = self.site.at(now, Withhold::Least).next_event().filter(|next| *next < now + 6_000) {
                now = next + 2_501;
            }
            world.sleep(now - world.now()).await;

            let before = self.site.clone();
            self.site = before.at(now, Withhold::Least);
            if before.schedule() != self.site.schedule() {
                self.compare_files(label, &before, Some(before.at(now, Withhold::Most))).await;
                self.record();
            }
        }
        world.sleep(until.saturating_sub(world.now())).await;
    }

    async fn change_weather(&mut self, label: Label, conditions: Conditions) {
        let world = self.world.clone();
        world.weather.borrow_mut().odds = calm();
        match std::mem::replace(&mut self.conditions, Conditions::Calm) {
            Conditions::Calm => {}
            Conditions::Storm => {
                self.recovered = world.now() + RECOVERY;
                self.record();
            }
            Conditions::Full => {
                // Nobody makes room. Clean-up has to, and then everything that was pending must land.
                self.recovered = world.now() + 2 * HOUR;
                self.record();
                self.wait(label, self.recovered).await;
                self.look(self.tour(), 0).await;
                world.kv_fault.take();
            }
        }
        match conditions {
            Conditions::Calm => {}
            Conditions::Storm => {
                let faults = Odds { write_fails: 0.25, restart: 0.04, answer_lost: 0.1, cancel: 0.05, ..calm() };
                world.weather.borrow_mut().odds = faults;
            }
            // The garbage that fills KV would not fit a small budget.
            Conditions::Full if self.editor.budget.is_some() => return,
            Conditions::Full => self.fill_kv().await,
        }
        self.conditions = conditions;
    }

    /// Waits in calm weather until every location must have every change.
    async fn settle(&mut self, label: Label) {
        self.change_weather(label, Conditions::Calm).await;
        while let Some(due) = self.history.last().map(|state| state.due).filter(|due| self.world.now() < *due) {
            self.wait(label, due).await;
        }
    }

    async fn adopt(&mut self, label: Label) {
        self.settle(label).await;
        self.compare_audit().await;
        self.lose_latest_events();
        self.has_adopted = true;
        self.world.replace_writer(Disk::new());
        let [least, most] = [Withhold::Least, Withhold::Most].map(|it| self.site.adopted(self.world.now(), it));
        let mut pairs = least.drafts.values().zip(most.drafts.values());
        self.is_undecidable =
            pairs.any(|(one, other)| !differences(&one.content.files, &other.content.files).is_empty());
        self.site = least;
        self.editor.previews.clear();
        self.editor.releases.clear();
        self.record();
        self.compare_files(label, &self.site.clone(), None).await;
        self.note_adopted_release(label).await;
    }
}
