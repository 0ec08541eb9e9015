//! Scheduled releases. One appears at its second by each location's clock, with or without the Writer, and no byte of it
//! is served earlier.

use crate::client::Seen;
use crate::editors::{Editors, language_of};
use crate::kv::HOME;
use crate::node::Request;
use crate::oracle::Promise;
use crate::weather::Outage;
use crate::world::{ISOLATES, World};
use futures::future::{join, join_all};
use newsstand_model::limits::{CLOCK_SKEW, MINUTE};
use newsstand_model::units::Millis;
use serde_json::json;
use std::cell::Cell;

const PAGE: &str = "/launch/page.txt";

/// What the editor knows of a schedule, with the revision of the index that says so.
#[derive(Clone, Copy)]
enum State {
    Scheduled(u64),
    Cancelled(u64),
    Unknown,
}

struct Launch<'a> {
    editors: &'a Editors,
    text: String,
    at: Millis,
    state: Cell<State>,
}

fn script_of(text: &str) -> String {
    format!("/launch/{}.js", language_of(text))
}

fn files(text: &str) -> Vec<(String, String)> {
    let others = ["a", "m", "z"].map(|name| (format!("/launch/{name}.txt"), name.to_owned()));
    [(PAGE.into(), text.into()), (script_of(text), text.into())].into_iter().chain(others).collect()
}

impl Editors {
    /// Schedules a release, perhaps cancels it or publishes before it, and watches it come.
    pub async fn launch(&self) -> Option<()> {
        let world = &self.world;
        let text = self.fresh("launch");
        let draft = self.open_draft(&files(&text), "launch", 0.3).await?;
        let at_s = world.now() / 1000 + world.one_of(&[20, 120, 240, 240]);
        let seen = self.insist(Request::api("POST", &format!("drafts/{draft}/commit"), json!({ "at": at_s }))).await;
        let state =
            if seen.is_success() { State::Scheduled(self.oracle.revision_of("index", &seen)) } else { State::Unknown };
        let launch = Launch { editors: self, text, at: at_s * 1000, state: state.into() };
        if world.chance(0.6) {
            for outage in [Outage::WriterUnreachable, Outage::AlarmLate] {
                world.weather.borrow_mut().add(outage, launch.at - 10_000, launch.at + MINUTE);
            }
        }
        join(launch.interfere(&draft), join_all((0..ISOLATES).map(|slot| launch.watch(slot)))).await;
        Some(())
    }
}

impl Launch<'_> {
    async fn interfere(&self, draft: &str) {
        let Editors { world, oracle, .. } = self.editors;
        world.sleep(world.pick(0..=self.at.saturating_sub(world.now()))).await;
        match world.pick(0..=3) {
            0 => {
                self.state.set(State::Unknown);
                let seen = self.editors.insist(Request::api("DELETE", &format!("drafts/{draft}"), "")).await;
                if seen.is_success() {
                    self.state.set(State::Cancelled(oracle.revision_of("index", &seen)));
                }
            }
            1 | 2 => {
                let interim = files(&self.editors.fresh("interim"));
                let Some(commit) = self.editors.draft(&interim, "launch").await else { return };
                // A publish that is committed after the launch replaces it.
                let before = self.state.replace(State::Unknown);
                self.editors.insist(commit).await;
                if world.clock(HOME) < self.at {
                    self.state.set(before);
                }
            }
            _ => {}
        }
    }

    /// Looks from one isolate: some time before, a millisecond before, on the second, and afterwards.
    async fn watch(&self, slot: usize) {
        let world = &self.editors.world;
        let before = self.at - world.pick(CLOCK_SKEW..=20_000);
        let after = self.at + world.pick(0..=2 * MINUTE);
        let look = async |time: Millis| {
            world.sleep(time.saturating_sub(world.clock(slot / 2))).await;
            let clock = world.clock(slot / 2);
            let script = Request::get(&script_of(&self.text));
            let request =
                if world.chance(0.7) { Request::get(PAGE) } else { script.with("sec-fetch-site", "same-origin") };
            self.judge(clock, &world.send_to(slot, request).await);
        };
        join_all([before, self.at - 1, self.at, after].map(look)).await;
    }

    /// `clock` is the location's, when the request began.
    fn judge(&self, clock: Millis, seen: &Seen) {
        let Editors { world, oracle, .. } = self.editors;
        let Self { text, at, .. } = self;
        let is_shown = seen.text == *text;
        // Once the Writer's own clock has reached the time, it may tell a location whose clock is behind.
        let is_time = clock >= *at || (world.clock(HOME) >= *at && !world.has(Outage::AlarmLate));
        oracle.require(Promise::Private, !is_shown || is_time, || format!("{text} was served before {at}: {seen:?}"));
        match self.state.get() {
            State::Scheduled(revision) if clock >= *at && oracle.is_due("index", revision, seen) => {
                oracle.require(Promise::Timely, is_shown, || format!("{text} was due at {at}: {seen:?}"));
            }
            State::Cancelled(revision) if oracle.is_due("index", revision, seen) => {
                oracle.require(Promise::Timely, !is_shown, || format!("{text} was cancelled: {seen:?}"));
            }
            _ => {}
        }
    }
}

#[test]
fn recording_a_scheduled_merge_writes_no_segment_that_could_be_late() {
    World::run(0, async |world| {
        let paths: Vec<_> = (0..3000).map(|n| format!("/docs/page-{n}.txt")).collect();
        let pages = |text, count| paths.iter().take(count).map(|path| (path.as_str(), text)).collect::<Vec<_>>();
        world.must("PUT", "settings", json!({ "plan": "paid" })).await;
        world.must_publish(&pages("old", 3000)).await;
        let draft = world.must_draft(&pages("new", 800), json!({ "merge": true })).await;
        world.must("POST", &format!("drafts/{draft}/commit"), json!({ "at": world.now() / 1000 + 300 })).await;

        let segments = || world.kv.borrow().history().keys().filter(|key| key.starts_with("segment:")).count();
        let before = segments();
        world.sleep(10 * MINUTE).await;
        assert_eq!(world.must("GET", "releases", "").await["releases"][0]["changed"], 800);
        assert!(before > 0);
        assert_eq!(segments(), before);
        assert_eq!(world.text(0, Request::get(&paths[799])).await, "new");
    });
}
