//! The numbers that are easy to mistake for one another. Each has a type of its own, and milliseconds are [`Millis`].

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::fmt;

pub use kv_patterns::Millis;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$doc])*
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(out)
            }
        }
    };
}

number! {
    /// A time, in seconds since the Unix epoch.
    #[cfg_attr(feature = "schema", schemars(rename = "Time"))]
    Seconds
}

number! {
    /// One state of a key that changes. It only grows. Zero means that the key was never written, or was written by hand.
    Revision
}

number! {
    /// The number of a release. Zero means that there is none.
    ReleaseId
}

impl Seconds {
    pub fn of(time: Millis) -> Self {
        Self(time / 1000)
    }

    pub fn millis(self) -> Millis {
        self.0.saturating_mul(1000)
    }

    pub fn has_come(self, now: Millis) -> bool {
        self <= Self::of(now)
    }
}

impl ReleaseId {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A version of a file or of a versioned value, written as "v3". Numbers may skip, and never repeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String", extend("pattern" = "^v[0-9]+$")))]
pub struct Version(pub u64);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        kv_patterns::versioned::version_number(text).map(Self)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "v{}", self.0)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'a> Deserialize<'a> for Version {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(input)?).ok_or_else(|| D::Error::custom("a version is written as \"v42\""))
    }
}
