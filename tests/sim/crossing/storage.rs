//! The two ways to run out of storage: KV takes no more, or the site's `budget.storage` is small.

use crate::client::Seen;
use crate::crossing::change::{Change, Forecast};
use crate::crossing::run::Run;
use crate::oracle::Promise;
use crate::world::World;
use newsstand_model::format::keys::ObjectKind;
use serde_json::json;
use std::rc::Rc;

/// In some seeds, a budget that a few releases fill.
pub fn draw_budget(world: &World) -> Option<usize> {
    world.chance(0.15).then(|| world.one_of(&[300, 1_000, 4_000]))
}

fn stored_bytes(world: &World, is_counted: impl Fn(&str) -> bool) -> usize {
    let kv = world.kv.borrow();
    let counted = kv.live(world.now()).filter(|(key, _)| is_counted(key));
    counted.filter_map(|(_, write)| write.value.as_ref()).map(|value| value.len()).sum()
}

impl Run {
    /// Leaves garbage in KV, and has it refuse every put for as long as it holds this much.
    pub async fn fill_kv(&self) {
        let world = &self.world;
        let noise: String = std::iter::repeat_with(|| world.random.borrow_mut().alphanumeric()).take(20_000).collect();
        let draft = world.must_draft(&[("/garbage.bin", &noise)], json!({ "source": "garbage" })).await;
        world.must("DELETE", &format!("drafts/{draft}"), "").await;
        let capacity = stored_bytes(world, |_| true);
        let weak = Rc::downgrade(world);
        let is_full = move || stored_bytes(&weak.upgrade().unwrap(), |_| true) >= capacity;
        world.kv_fault.replace(Some(Box::new(move |call| call.starts_with("put ") && is_full())));
    }

    /// Under a small budget old history may have gone. The previous release never has.
    pub fn allow_for_budget(&self, change: &Change, forecast: &mut Forecast) {
        match change {
            _ if self.editor.budget.is_none() => {}
            Change::RestoreBrief { version, .. } if self.site.versions.range(version..).count() > 2 => {
                forecast.may_refuse(404);
            }
            Change::Rollback { release, .. } if self.editor.releases[release] + 1 < self.editor.newest_release => {
                forecast.may_refuse(404);
            }
            _ => {}
        }
    }

    pub fn is_over_budget(&self, seen: &Seen) -> bool {
        self.editor.budget.is_some() && seen.status == 429 && seen.text.contains("budget.storage")
    }

    /// What has been uploaded fits the budget. An adopting Writer does not know of the old one's history.
    pub fn check_budget(&self) {
        let Some(budget) = self.editor.budget.filter(|_| !self.has_adopted) else { return };
        let is_upload = |key: &str| {
            ObjectKind::of(key).is_some_and(|kind| kind != ObjectKind::Segment)
                || (key.starts_with("brief-v") && key != "brief-version")
        };
        let stored = stored_bytes(&self.world, is_upload);
        self.oracle.require(Promise::Frugal, stored <= budget, || format!("KV has {stored} bytes, of {budget}"));
    }
}
