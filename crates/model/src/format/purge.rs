//! Purge marks. A purge deletes nothing: it is a mark in the index, against which every cached response is
//! checked, so it is one write however much it covers, and no lagging copy can bring a page back.

use super::is_default;
use crate::limits::{MINUTE, PAGE_LIFE, WINDOW};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The most paths, prefixes and tags that one purge may name.
pub const MAX_SCOPES: usize = 1_000;
/// Past either of these limits, older marks are folded together.
const MAX_MARKS: usize = 2 * MAX_SCOPES + 100;
const MAX_NAME_BYTES: usize = 256 << 10;

/// The pages that a purge covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Everything,
    /// A normalised path. It covers every query and variant.
    Path(String),
    Prefix(String),
    /// A tag, in lowercase.
    Tag(String),
    /// The pages of one origin: all of them, or those with a tag.
    Origin {
        origin: String,
        tag: Option<String>,
    },
}

/// A cached page, as a purge sees it.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub origin: &'a str,
    pub path: &'a str,
    /// Sorted.
    pub tags: &'a [String],
}

impl Scope {
    pub fn covers(&self, Subject { origin, path, tags }: Subject) -> bool {
        match self {
            Self::Everything => true,
            Self::Path(purged) => purged == path,
            Self::Prefix(prefix) => path.starts_with(prefix),
            Self::Tag(tag) => tags.binary_search(tag).is_ok(),
            Self::Origin { origin: purged, tag } => {
                purged == origin && tag.as_ref().is_none_or(|tag| tags.binary_search(tag).is_ok())
            }
        }
    }

    pub fn is_by_tag(&self) -> bool {
        matches!(self, Self::Tag(_) | Self::Origin { tag: Some(_), .. })
    }

    fn name(&self) -> &str {
        match self {
            Self::Everything => "",
            Self::Path(name) | Self::Prefix(name) | Self::Tag(name) => name,
            Self::Origin { tag, .. } => tag.as_deref().unwrap_or_default(),
        }
    }

    /// The narrowest scope that covers both.
    fn union(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Path(a) | Self::Prefix(a), Self::Path(b) | Self::Prefix(b)) => {
                Self::Prefix(a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect())
            }
            (Self::Origin { origin, .. }, Self::Origin { origin: other, .. }) if origin == other => {
                Self::Origin { origin: origin.clone(), tag: None }
            }
            _ => Self::Everything,
        }
    }
}

/// One purge of one scope. It applies to every response that was fetched before it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub scope: Scope,
    /// The revision that made it, which is no earlier than the Writer's clock was.
    pub at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft: bool,
    /// Whether it stands for earlier marks too. Their windows may be over, so its pages are revalidated before use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folded: bool,
}

/// Adds a purge to `marks`, which stay in order of revision. No earlier purge is lost or made softer.
pub fn add(marks: &mut Vec<Mark>, scopes: &[Scope], at: u64, soft: bool) {
    let mut added = BTreeSet::new();
    let unique = scopes.iter().filter(|scope| added.insert(*scope));
    marks.extend(unique.map(|scope| Mark { scope: scope.clone(), at, soft, folded: false }));
    drop_redundant(marks, at);
    // Soft marks go first, because a wider soft mark only costs revalidations.
    for soft in [true, false] {
        fold(marks, soft, at);
    }
}

/// Drops each mark that has outlived every page, or that a later mark makes unnecessary.
fn drop_redundant(marks: &mut Vec<Mark>, now: u64) {
    // A soft mark within its window replaces nothing: that would let a page be served that was purged long ago.
    let mut later = [BTreeSet::new(), BTreeSet::new()];
    marks.reverse();
    marks.retain(|mark| {
        let [hard, settled] = &mut later;
        let covers = |scopes: &BTreeSet<Scope>| scopes.contains(&mark.scope) || scopes.contains(&Scope::Everything);
        if mark.at + PAGE_LIFE + MINUTE <= now || covers(hard) || (mark.soft && covers(settled)) {
            return false;
        }
        if !mark.soft {
            hard.insert(mark.scope.clone());
        } else if mark.folded || mark.at + WINDOW <= now {
            settled.insert(mark.scope.clone());
        }
        true
    });
    marks.reverse();
}

/// While `marks` is over a limit, merges its oldest soft marks, or its oldest hard ones, into one that covers them
/// all. The marks made `now` are left alone.
fn fold(marks: &mut Vec<Mark>, soft: bool, now: u64) {
    let mut count = marks.len();
    let mut bytes = marks.iter().map(|mark| mark.scope.name().len()).sum::<usize>();
    let mut merged: Option<Mark> = None;
    marks.retain(|mark| {
        if mark.soft != soft || mark.at == now || (count <= MAX_MARKS && bytes <= MAX_NAME_BYTES) {
            return true;
        }
        let mut scope = mark.scope.clone();
        if let Some(earlier) = &merged {
            scope = scope.union(&earlier.scope);
            count -= 1;
            bytes = bytes + scope.name().len() - earlier.scope.name().len() - mark.scope.name().len();
        }
        merged = Some(Mark { scope, at: mark.at, soft, folded: soft && (mark.folded || merged.is_some()) });
        false
    });
    if let Some(merged) = merged {
        marks.insert(marks.partition_point(|mark| mark.at < merged.at), merged);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(folder: &str, count: usize) -> Vec<Scope> {
        (0..count).map(|n| Scope::Path(format!("/{folder}/{n}"))).collect()
    }

    fn reach<'a>(marks: &'a [Mark], path: &str) -> Vec<&'a Mark> {
        marks.iter().filter(|mark| mark.scope.covers(Subject { path, ..Subject::default() })).collect()
    }

    #[test]
    fn folding_and_replacing_lose_no_purge_and_reopen_no_window() {
        let mut marks = Vec::new();
        let mut purges = Vec::new();
        let mut random = fastrand::Rng::with_seed(1);
        let mut at = 0;
        for _ in 0..40 {
            at += random.u64(1..WINDOW / 2);
            let soft = random.bool();
            let count = random.usize(1..400);
            let scopes: Vec<_> = (0..count).map(|_| Scope::Path(format!("/{}", random.u32(..9000)))).collect();
            add(&mut marks, &scopes, at, soft);
            purges.extend(scopes.into_iter().step_by(20).map(|scope| (scope, at, soft)));
            assert!(marks.len() <= MAX_MARKS && marks.is_sorted_by_key(|mark| mark.at));
        }
        assert!(marks.iter().any(|mark| mark.folded));
        for (scope, purged_at, soft) in purges {
            let no_later = |mark: &Mark| mark.folded || mark.at == purged_at || mark.at + WINDOW <= at;
            let holds = |mark: &&Mark| mark.at >= purged_at && (!mark.soft || (soft && no_later(mark)));
            assert!(reach(&marks, scope.name()).iter().any(holds), "{scope:?} at {purged_at}");
        }
    }

    #[test]
    fn two_of_the_largest_purges_reach_no_other_page() {
        let mut marks = Vec::new();
        add(&mut marks, &paths("a", MAX_SCOPES), 1, true);
        add(&mut marks, &paths("b", MAX_SCOPES), 2, false);
        assert_eq!((marks.len(), reach(&marks, "/a/other").len()), (2 * MAX_SCOPES, 0));
    }

    #[test]
    fn soft_marks_fold_into_a_soft_prefix_and_hard_ones_stay_exact() {
        let mut marks = Vec::new();
        add(&mut marks, &paths("withdrawn", 5), 1, false);
        for (at, folder) in (2..).zip(["blog/a", "blog/b", "blog/c", "blog/d"]) {
            add(&mut marks, &paths(folder, MAX_SCOPES), at, true);
        }
        assert_eq!(marks.iter().filter(|mark| !mark.soft).count(), 5);
        assert_eq!(reach(&marks, "/about").len() + reach(&marks, "/withdrawn/other").len(), 0);
        let folded = Mark { scope: Scope::Prefix("/blog/".into()), at: 3, soft: true, folded: true };
        assert_eq!(reach(&marks, "/blog/a/1"), [&folded]);
    }

    #[test]
    fn long_names_are_folded_by_their_size() {
        let mut marks = Vec::new();
        for at in 1..6 {
            add(&mut marks, &paths(&format!("{at}{}", "x".repeat(1000)), 100), at, true);
        }
        assert!(marks.iter().map(|mark| mark.scope.name().len()).sum::<usize>() <= MAX_NAME_BYTES);
    }

    #[test]
    fn a_repeated_soft_purge_does_not_pile_up() {
        let mut marks = Vec::new();
        (1..100).for_each(|n| add(&mut marks, &[Scope::Tag("home".into())], n * WINDOW, true));
        assert_eq!(marks.iter().map(|mark| mark.at / WINDOW).collect::<Vec<_>>(), [98, 99]);
    }
}
