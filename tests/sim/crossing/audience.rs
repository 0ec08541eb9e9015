//! Who may see what. A protection is the set of visitors that it admits, so "less protection" is a larger set.

use crate::crossing::files::Path;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::{BitAnd, BitOr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Visitor {
    Anonymous,
    /// Logged in, and in no team.
    Member,
    Board,
    Staff,
}

pub const VISITORS: [Visitor; 4] = [Visitor::Anonymous, Visitor::Member, Visitor::Board, Visitor::Staff];

impl Visitor {
    /// The claims of the visitor's session, if there is one.
    pub fn claims(self) -> Option<Value> {
        match self {
            Self::Anonymous => None,
            Self::Member => Some(json!({})),
            Self::Board => Some(json!({ "team": "board" })),
            Self::Staff => Some(json!({ "team": "staff" })),
        }
    }
}

/// A set of visitors, with a bit for each. The default is nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Audience(u8);

impl Audience {
    pub const EVERYONE: Self = Self(0b1111);
    const MEMBERS: Self = Self(0b1110);

    fn only(visitor: Visitor) -> Self {
        Self(1 << visitor as u8)
    }

    pub fn has(self, visitor: Visitor) -> bool {
        self.includes(Self::only(visitor))
    }

    pub fn includes(self, other: Self) -> bool {
        self & other == other
    }
}

impl BitAnd for Audience {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Audience {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lock {
    Private,
    /// A route that requires this visitor's team.
    Team(Visitor),
}

/// The patterns that private routes and takedowns have. Of two that overlap, the narrower sorts last.
pub const PATTERNS: [&str; 3] = ["/blog/*", "/m/*", "/m/pay.json"];

pub fn covers(pattern: &str, path: Path) -> bool {
    pattern.strip_suffix('*').map_or(pattern == path, |folder| path.starts_with(folder))
}

/// The private routes, by pattern, in the order in which the settings list them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routes(pub BTreeMap<&'static str, Lock>);

impl Routes {
    /// A later route's `require` replaces an earlier one's, and nothing turns `private` off.
    pub fn audience(&self, path: Path) -> Audience {
        let locks = self.0.iter().filter(|(pattern, _)| covers(pattern, path));
        locks.fold(Audience::EVERYONE, |audience, (_, lock)| match lock {
            Lock::Private => audience & Audience::MEMBERS,
            Lock::Team(visitor) => Audience::only(*visitor),
        })
    }

    pub fn json(&self) -> Vec<Value> {
        let route = |(pattern, lock): (&&str, &Lock)| match lock {
            Lock::Private => json!({ "path": pattern, "private": true }),
            Lock::Team(visitor) => json!({ "path": pattern, "require": visitor.claims() }),
        };
        self.0.iter().map(route).collect()
    }
}
