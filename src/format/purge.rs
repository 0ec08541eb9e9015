//! Purge marks. A purge deletes nothing: it is a mark in the index, against which every cached response is
//! checked, so it is one write however much it covers, and no lagging copy can bring a page back.

use super::is_default;
use crate::limits::{MINUTE, PAGE_LIFE};
use serde::{Deserialize, Serialize};

const MOST_MARKS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Everything,
    /// Normalised. It covers every query and variant.
    Path(String),
    Prefix(String),
    /// Lowercase.
    Tag(String),
}

impl Scope {
    pub fn covers(&self, path: &str, tags: &[String]) -> bool {
        match self {
            Self::Everything => true,
            Self::Path(purged) => purged == path,
            Self::Prefix(prefix) => path.starts_with(prefix),
            Self::Tag(tag) => tags.contains(tag),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub scope: Scope,
    /// The revision that made it, which is no earlier than the Writer's clock was.
    pub at: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft: bool,
}

/// Adds a purge. Marks that outlived every page go, and too many fold into "everything before this".
pub fn add(marks: &mut Vec<Mark>, scopes: &[Scope], at: u64, soft: bool) {
    // A hard mark replaces what it covers. A soft one cannot: that would lengthen an earlier purge's grace.
    let replaced = |mark: &Mark| !soft && (scopes.contains(&mark.scope) || scopes.contains(&Scope::Everything));
    marks.retain(|mark| !replaced(mark) && mark.at + PAGE_LIFE + MINUTE > at);
    marks.extend(scopes.iter().map(|scope| Mark { scope: scope.clone(), at, soft }));
    if marks.len() > MOST_MARKS {
        let newest_folded = marks.drain(..=marks.len() - MOST_MARKS).next_back();
        marks.insert(0, Mark { scope: Scope::Everything, at: newest_folded.map_or(at, |mark| mark.at), soft: false });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_and_replacing_lose_no_purge() {
        let (mut marks, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        let purges: Vec<_> = (1..2000).map(|at| (format!("/{}", random.u32(..900)), at, random.bool())).collect();
        for (path, at, soft) in &purges {
            add(&mut marks, &[Scope::Path(path.clone())], *at, *soft);
            assert!(marks.len() <= MOST_MARKS && marks.is_sorted_by_key(|mark| mark.at));
        }
        for (path, at, soft) in purges {
            let holds = |mark: &Mark| mark.scope.covers(&path, &[]) && mark.at >= at && (soft || !mark.soft);
            assert!(marks.iter().any(holds), "{path} at {at}");
        }
    }
}
