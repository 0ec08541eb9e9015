//! `<name>-version`: the live version of a versioned value as plain text, so that anything can write it.

use super::{Record, keys};
use crate::limits::{KV_LAG, SKEW};
use crate::ports::{Fault, Millis};
use serde::{Deserialize, Serialize};

/// The value of a deleted name. Deleting the key instead would leave a cached miss for its next version.
pub const NONE: &str = "none";

const MOST_PREVIOUS: usize = 8;

/// A version that was live from `since` (Unix seconds), to serve where a newer one has not arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Previous {
    pub id: String,
    pub since: u64,
}

impl Previous {
    /// The fallbacks once `self` is replaced, newest first. After changes in quick succession the last version
    /// may not have arrived either, so they reach back to one that every location has had time to get.
    pub fn followed_by(self, earlier: &[Self], now: Millis) -> Vec<Self> {
        let mut all = [&[self], earlier].concat();
        let settled = all.iter().position(|version| version.since + (KV_LAG + 2 * SKEW) / 1000 <= now / 1000);
        all.truncate(settled.map_or(usize::MAX, |position| position + 1));
        if all.len() > MOST_PREVIOUS {
            all.remove(MOST_PREVIOUS / 2);
        }
        all
    }
}

/// A pointer's metadata, and its value in `version`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pointer {
    #[serde(skip)]
    pub version: Option<String>,
    pub format: u32,
    /// Zero if it was written by hand.
    pub revision: u64,
    pub previous: Vec<Previous>,
}

impl Record for Pointer {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], metadata: Option<&str>) -> Result<Self, Fault> {
        let version = match crate::json::text(value).map(str::trim) {
            Ok(NONE) => None,
            Ok(id) if keys::version_number(id).is_some() => Some(id.into()),
            _ => return Err(Fault("a pointer must hold a version such as v42".into())),
        };
        Ok(Self { version, ..metadata.and_then(|json| crate::json::read(json).ok()).unwrap_or_default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fallbacks_reach_back_to_a_version_that_has_settled_and_no_further() {
        let version = |since| Previous { id: format!("v{since}"), since };
        let mut previous = vec![version(1)];
        previous = version(100).followed_by(&previous, 1_000_000);
        assert_eq!(previous, [version(100)]);
        for second in 1000..1030 {
            previous = version(second).followed_by(&previous, (second + 1) * 1000);
        }
        assert_eq!((previous.len(), &previous[0], previous.last()), (8, &version(1029), Some(&version(100))));
    }
}
