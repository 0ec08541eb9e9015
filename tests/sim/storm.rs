//! A storm: a few minutes in which a seed's editors and visitors all act at once, under its faults.

use crate::kv::LOCATIONS;
use crate::story::{Cast, Story};
use crate::weather::Spell;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use newsstand::limits::WINDOW;
use newsstand::ports::Millis;

pub const STORM: Millis = 240_000;
const POSTS: [&str; 2] = ["/blog/1", "/blog/2"];

/// Editors and visitors with one interest. A seed has only some, which meet more often for that.
#[derive(Clone, Copy, PartialEq)]
pub enum Troupe {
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
}

impl Story {
    /// Publishes what the troupes expect to find.
    pub async fn set_up(&self) {
        let editors = &self.editors;
        if self.cast != Cast::Plain {
            self.world.must("PUT", "settings", editors.settings(false)).await;
        }
        for troupe in &self.troupes {
            match troupe {
                Troupe::Files => editors.put("/a.txt").await,
                Troupe::Versioned => editors.report().await,
                Troupe::Prices => editors.put("/prices/p.txt").await,
                Troupe::Vault => editors.put("/members/m.txt").await,
                Troupe::Members => {
                    drop(join_all(["/members/m.txt", "/members/strict/s.txt"].map(|path| editors.put(path))).await)
                }
                Troupe::Posts => drop(join_all(POSTS.map(|path| editors.post(path))).await),
                // Sometimes more releases than are kept.
                Troupe::Site if self.cast == Cast::Full => {
                    for _ in 0..self.world.one_of(&[1, 1, 1, 12]) {
                        editors.site().await;
                    }
                }
                _ => {}
            }
        }
        self.world.sleep(WINDOW).await;
    }

    fn cast_spells(&self) {
        let world = &self.world;
        let anywhere = Spell::ReadsFail(world.pick(0..=LOCATIONS as u64 - 1) as usize);
        use Spell::*;
        for spell in [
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
                    format!("{spell:?} in {} s, for {} s", (from - world.now()) / 1000, (until - from) / 1000)
                });
                world.weather.borrow_mut().add(spell, from, until);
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
        self.cast_spells();
        let (world, e) = (&self.world, &self.editors);
        // Visitors outlast editors, so that they see each window end.
        let (edit, visit) = (STORM / 2, STORM);
        let mut actors = Vec::new();
        for troupe in &self.troupes {
            actors.extend(match troupe {
                Troupe::Files => vec![
                    self.repeat(4, edit, async || e.put("/a.txt").await),
                    self.repeat(2, edit, async || e.put_or_delete("/b.txt").await),
                    self.repeat(25, visit, async || e.look(world.one_of(&["/a.txt", "/a.txt", "/b.txt"])).await),
                    self.repeat(2, visit, async || e.crowd("/a.txt").await),
                    self.repeat(6, visit, async || e.look_from_afar("/a.txt").await),
                ],
                Troupe::Burst => vec![self.repeat(1, edit, async || e.burst().await)],
                Troupe::Versioned => vec![
                    self.repeat(4, edit, async || e.report().await),
                    self.repeat(25, visit, async || e.look("/report").await),
                ],
                Troupe::Site if self.cast != Cast::Full => vec![
                    self.repeat(4, edit, async || e.site_by_files().await),
                    self.repeat(20, visit, async || e.browse().await),
                ],
                Troupe::Site => {
                    vec![
                        self.repeat(4, edit, async || e.site().await),
                        self.repeat(20, visit, async || e.browse().await),
                        self.repeat(12, visit, async || e.read_docs().await),
                    ]
                }
                Troupe::Prices => vec![
                    self.repeat(3, edit, async || e.reprice("/prices/p.txt").await),
                    self.repeat(2, edit, async || e.flag().await),
                    self.repeat(20, visit, async || e.look(world.one_of(&["/prices/p.txt", "flag"])).await),
                ],
                Troupe::Vault => {
                    vec![
                        self.repeat(1, edit / 2, async || e.vault().await),
                        self.repeat(50, edit, async || e.pry().await),
                    ]
                }
                Troupe::Members => (0..3).map(|_| self.repeat(1, edit / 2, async || e.member().await)).collect(),
                Troupe::Posts => vec![
                    self.repeat(2, edit, async || e.post(POSTS[0]).await),
                    self.repeat(1, edit, async || e.post(POSTS[1]).await),
                    self.repeat(25, visit, async || e.look_from_afar(world.one_of(&POSTS)).await),
                    self.repeat(2, visit, async || e.crowd(POSTS[0]).await),
                ],
                Troupe::Launch => vec![self.repeat(1, edit / 4, async || e.launch().await)],
                Troupe::Shared => (0..3).map(|_| self.repeat(3, 3_000, async || e.append().await)).collect(),
                Troupe::Repair => vec![self.repeat(2, edit, async || e.repair().await)],
                Troupe::Traffic => {
                    vec![
                        self.repeat(12, visit, async || e.be_someone().await),
                        self.repeat(45, visit, async || e.crawl().await),
                    ]
                }
            });
        }
        join_all(actors).await;
    }
}
