//! One seed's story: storms in which everyone acts at once under faults, each followed by a calm in which
//! nothing may be found missing, and by hours or days for clean-up to work in.

use crate::editors::Editors;
use crate::kv::LONGEST_LAG;
use crate::seeds::{Outcome, Trace};
use crate::sql::Disk;
use crate::storm::{STORM, Workload};
use crate::weather::{Odds, Outage};
use crate::world::World;
use futures::future::join_all;
use newsstand_model::limits::{DAY, HOUR, MINUTE, WINDOW};
use newsstand_model::units::Millis;
use std::rc::Rc;

const STORMS: usize = 2;
/// The longest backoff, twice, and the window after each.
const CALM: Millis = 15 * MINUTE;

#[derive(Clone, Copy, PartialEq)]
pub enum Cast {
    /// newsstand, with every feature.
    Full,
    /// newsstand, with only what the plain recipe can do too.
    Basic,
    Plain,
}

pub fn tell(seed: u64, cast: Cast, trace: Trace) -> Outcome {
    World::run(seed, async move |world| {
        world.plain.set(cast == Cast::Plain);
        world.tracing.set(trace == Trace::On);
        world.draw_table_sizes();
        world.sleep(world.pick(0..=DAY)).await;
        use Workload::*;
        let mut workloads = vec![Files, Burst, Versioned, Site];
        if cast == Cast::Full {
            workloads.extend([Prices, Vault, Members, Posts, Traffic, Launch, Shared, Repair, Previews]);
            world.random.borrow_mut().shuffle(&mut workloads);
            workloads.truncate(4);
        }
        let with_origin = workloads.contains(&Posts) || workloads.contains(&Traffic);
        let story = Story { editors: Editors::new(world.clone(), with_origin), world, cast, workloads };
        story.run().await;
        story.editors.oracle.outcome()
    })
}

pub struct Story {
    pub world: Rc<World>,
    pub editors: Editors,
    pub cast: Cast,
    pub workloads: Vec<Workload>,
}

impl Story {
    async fn run(&self) {
        let world = &self.world;
        let editors = &self.editors;
        let full = self.cast == Cast::Full;
        let mut odds = Odds::draw(&mut world.random.borrow_mut());
        if !full {
            // The plain recipe has no timeouts, and is compared only on a KV that keeps to its minute.
            odds.hang = 0.0;
            odds.longest_lag = LONGEST_LAG;
        }
        world.trace(|| format!("{odds:?} {:?}", world.table_sizes.get()));
        self.set_up().await;
        world.window.set(WINDOW + odds.longest_lag - LONGEST_LAG);
        for _ in 0..STORMS {
            // A draft that stays open through the clean-up to come.
            let open_draft =
                if full && self.workloads.contains(&Workload::Site) { editors.draft_site().await } else { None };
            self.wait().await;
            let open_tab = editors.look("/").await;
            if let Some((page, commit)) = open_draft.filter(|_| world.chance(0.5)) {
                editors.release(page, commit).await;
            }
            world.weather.borrow_mut().odds = odds;
            self.storm().await;
            world.weather.borrow_mut().odds = Odds { longest_lag: LONGEST_LAG, ..Odds::default() };
            world.sleep(CALM).await;
            if let Some(page) = open_tab {
                editors.follow(&page).await;
            }
            self.audit().await;
        }
        if full {
            self.audit_garbage().await;
            self.audit_writes(odds);
            // The object is lost, and a new one must carry on from KV.
            world.replace_writer(Disk::new());
            editors.put("/a.txt").await;
            world.sleep(CALM).await;
            self.audit().await;
        }
    }

    /// Lets time pass: often until just before the Writer's alarm, so that clean-up runs into the storm.
    async fn wait(&self) {
        for _ in 0..self.world.pick(1..=2) {
            let alarm = self.world.writer_disk.borrow().alarm.get().unwrap_or(0).saturating_sub(self.world.now());
            let until_alarm = alarm.saturating_sub(self.world.pick(0..=STORM));
            self.world.sleep(self.world.one_of(&[until_alarm, until_alarm, 2 * HOUR, 30 * HOUR])).await;
        }
    }

    /// *Kept*: with the Writer out of reach, cold isolates and the cache in front have every change.
    async fn audit(&self) {
        let world = &self.world;
        let editors = &self.editors;
        editors.oracle.calm.set(true);
        world.isolates.take();
        editors.look("/prices/p.txt").await;
        world.weather.borrow_mut().add(Outage::WriterUnreachable, world.now(), world.now() + MINUTE);
        let open =
            |subject: &String| !["session ", "/members/", "/prices/"].iter().any(|start| subject.starts_with(start));
        let subjects: Vec<_> = editors.oracle.subjects().into_iter().filter(open).collect();
        join_all(subjects.iter().map(|subject| editors.look(subject))).await;
        editors.audit_lines().await;
        let in_front = world.outside.front.borrow().clone();
        for path in in_front.keys() {
            editors.look_from_afar(path).await;
        }
        world.sleep(MINUTE + 1_000).await;
        editors.oracle.calm.set(false);
    }
}
