//! What a visitor would notice of a difference between two tables.

use newsstand_model::api::releases::ChangeKind;
use newsstand_model::format::table::Difference;
use newsstand_model::units::Millis;

/// What a visitor would notice of a difference at `now`. An expired file counts as absent.
pub fn change_kind(Difference { before, after, .. }: &Difference, now: Millis) -> Option<ChangeKind> {
    match [before, after].map(|file| file.filter(|file| file.is_served(now))) {
        [None, Some(_)] => Some(ChangeKind::Added),
        [Some(_), None] => Some(ChangeKind::Removed),
        [Some(before), Some(after)] if before.differs_from(&after) => Some(ChangeKind::Changed),
        _ => None,
    }
}
