//! A storm: a few minutes in which a seed's editors and visitors all act at once, under its faults.

use crate::editors::Vault;
use crate::kv::LOCATIONS;
use crate::story::{Cast, Story};
use crate::weather::Outage;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use newsstand_model::limits::WINDOW;
use newsstand_model::units::Millis;

pub const STORM: Millis = 240_000;
const POSTS: [&str; 2] = ["/blog/1", "/blog/2"];

/// Editors and visitors with one interest. A seed has only some, which meet more often for that.
#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Files,
    Burst,
    Versioned,
    Site,
    /// A strict route, and a flag.
    Prices,
    Vault,
    Members,
    Posts,
    /// Personal pages, and a crawler.
    Traffic,
    /// Scheduled releases.
    Launch,
    /// Three editors on one path.
    Shared,
    Repair,
    Previews,
}

impl Story {
    /// Publishes what the workloads expect to find.
    pub async fn set_up(&self) {
        let editors = &self.editors;
        if self.cast != Cast::Plain {
            self.world.must("PUT", "settings", editors.settings(Vault::Open)).await;
        }
        for workload in &self.workloads {
            match workload {
                Workload::Files => editors.put("/a.txt").await,
                Workload::Versioned => editors.report().await,
                Workload::Prices => editors.put("/prices/p.txt").await,
                Workload::Vault => editors.put("/members/m.txt").await,
                Workload::Members => {
                    join_all(["/members/m.txt", "/members/strict/s.txt"].map(|path| editors.put(path))).await;
                }
                Workload::Posts => {
                    join_all(POSTS.map(|path| editors.post(path))).await;
                }
                // Sometimes more releases than are kept.
                Workload::Site if self.cast == Cast::Full => {
                    for _ in 0..self.world.one_of(&[1, 1, 1, 12]) {
                        editors.site().await;
                    }
                }
                _ => {}
            }
        }
        self.world.sleep(WINDOW).await;
    }

    fn schedule_outages(&self) {
        let world = &self.world;
        let anywhere = Outage::ReadsFail(world.pick(0..=LOCATIONS as u64 - 1) as usize);
        use Outage::*;
        for outage in [
            anywhere,
            WritesFail,
            QuotaSpent,
            HomeLags,
            WriterUnreachable,
            WriterUnreachable,
            LedgerUnreachable,
            OriginDown,
            PurgeApiDown,
        ] {
            if world.chance(0.3) {
                let from = world.now() + world.pick(0..=STORM);
                let until = from + world.pick(1_000..=80_000);
                world.trace(|| {
                    format!("{outage:?} in {} s, for {} s", (from - world.now()) / 1000, (until - from) / 1000)
                });
                world.weather.borrow_mut().add(outage, from, until);
            }
        }
    }

    /// Does something about `times` times over `span`: in fits and starts, so that changes overlap.
    fn repeat<'a, T>(&'a self, times: u64, span: Millis, act: impl AsyncFn() -> T + 'a) -> LocalBoxFuture<'a, ()> {
        async move {
            for _ in 0..times {
                self.world.sleep(if self.world.chance(0.3) { 0 } else { self.world.pick(0..=3 * span / times) }).await;
                act().await;
            }
        }
        .boxed_local()
    }

    pub async fn storm(&self) {
        self.schedule_outages();
        let world = &self.world;
        let editors = &self.editors;
        // Visitors outlast editors, so that they see each window end.
        let edit = STORM / 2;
        let visit = STORM;
        let mut actors = Vec::new();
        for workload in &self.workloads {
            actors.extend(match workload {
                Workload::Files => vec![
                    self.repeat(4, edit, async || editors.put("/a.txt").await),
                    self.repeat(2, edit, async || editors.put_or_delete("/b.txt").await),
                    self.repeat(25, visit, async || editors.look(world.one_of(&["/a.txt", "/a.txt", "/b.txt"])).await),
                    self.repeat(2, visit, async || editors.crowd("/a.txt").await),
                    self.repeat(6, visit, async || editors.look_from_afar("/a.txt").await),
                ],
                Workload::Burst => vec![self.repeat(1, edit, async || editors.burst().await)],
                Workload::Versioned => vec![
                    self.repeat(4, edit, async || editors.report().await),
                    self.repeat(25, visit, async || editors.look("/report").await),
                ],
                Workload::Site if self.cast != Cast::Full => vec![
                    self.repeat(4, edit, async || editors.site_by_files().await),
                    self.repeat(20, visit, async || editors.browse().await),
                ],
                Workload::Site => {
                    vec![
                        self.repeat(4, edit, async || editors.site().await),
                        self.repeat(20, visit, async || editors.browse().await),
                        self.repeat(12, visit, async || editors.read_docs().await),
                    ]
                }
                Workload::Prices => vec![
                    self.repeat(3, edit, async || editors.reprice("/prices/p.txt").await),
                    self.repeat(2, edit, async || editors.flag().await),
                    self.repeat(20, visit, async || editors.look(world.one_of(&["/prices/p.txt", "flag"])).await),
                ],
                Workload::Vault => {
                    vec![
                        self.repeat(1, edit / 2, async || editors.vault().await),
                        self.repeat(50, edit, async || editors.pry().await),
                    ]
                }
                Workload::Members => {
                    (0..3).map(|_| self.repeat(1, edit / 2, async || editors.member().await)).collect()
                }
                Workload::Posts => vec![
                    self.repeat(2, edit, async || editors.post(POSTS[0]).await),
                    self.repeat(1, edit, async || editors.post(POSTS[1]).await),
                    self.repeat(25, visit, async || editors.look_from_afar(world.one_of(&POSTS)).await),
                    self.repeat(2, visit, async || editors.crowd(POSTS[0]).await),
                ],
                Workload::Launch => vec![self.repeat(1, edit / 4, async || editors.launch().await)],
                Workload::Shared => (0..3).map(|_| self.repeat(3, 3_000, async || editors.append().await)).collect(),
                Workload::Repair => vec![self.repeat(2, edit, async || editors.repair().await)],
                Workload::Previews => vec![self.repeat(2, edit / 2, async || editors.review().await)],
                Workload::Traffic => {
                    vec![
                        self.repeat(12, visit, async || editors.be_someone().await),
                        self.repeat(45, visit, async || editors.crawl().await),
                    ]
                }
            });
        }
        join_all(actors).await;
    }
}
