//! Format 2's list of the private routes that had been lifted. It is read, and never written.

use super::guard::Protection;
use super::index::Index;
use super::table::{Segment, Table};
use crate::error::Fault;
use crate::limits::DROPPED_ASSET_LIFE;
use crate::units::{ReleaseId, Seconds};
use serde::Deserialize;

/// Private routes that a change of settings removed or changed.
#[derive(Deserialize)]
pub struct Lifted {
    #[serde(flatten)]
    pub protection: Protection,
    pub at: Seconds,
    /// The newest release at the time.
    pub release: ReleaseId,
}

impl Lifted {
    /// Whether an asset that expires then had been dropped by the time of the change.
    pub fn came_after_drop(&self, expires: Option<Seconds>) -> bool {
        expires.is_none_or(|expires| expires.millis() <= self.at.millis() + DROPPED_ASSET_LIFE)
    }
}

/// Gives each fallback its guard, and leaves out the dropped assets that may have been private.
pub(super) fn apply_lifted(index: &mut Index, value: &[u8]) -> Result<(), Fault> {
    #[derive(Deserialize)]
    struct Listed {
        #[serde(default)]
        lifted: Vec<Lifted>,
    }
    let current = Protection::of(&index.settings);
    for lifted in crate::json::read::<Listed>(value)?.lifted {
        for fallback in index.layers.iter_mut().flat_map(|layer| &mut layer.fallbacks) {
            if lifted.release >= fallback.replaced_by {
                fallback.guard.add(&lifted.protection);
            }
        }
        // Neither segments nor Unicode's forms of a path are at hand here, so what depends on them is left out.
        let may_be_private = |path: &str| {
            !path.is_ascii() || lifted.protection.is_stricter_than(&current, path, |path| [path.into(), path.into()])
        };
        let mut records = index.dropped.inline.records("").collect::<Result<Vec<_>, _>>()?;
        records.retain(|(path, file)| {
            file.is_some_and(|file| !(lifted.came_after_drop(file.expires) && may_be_private(path)))
        });
        index.dropped = Table { inline: Segment::encode(&records), ..Table::default() };
    }
    Ok(())
}
