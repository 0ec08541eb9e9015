//! Privacy travels with the bytes: a table that is not live carries the private routes that its files were under, and
//! none of them may be served with less protection than that.

use super::is_default;
use super::routes::{Demand, Routes, file_aliases};
use super::settings::Settings;
use crate::json;
use newsstand_http::html::HtmlHandling;
use serde::{Deserialize, Serialize};

/// A guard shares a SQL row with its table.
const GUARD_BYTES: usize = 256 << 10;

/// Gives a path in Unicode's composed form, then in its decomposed form.
pub type UnicodeForms = fn(&str) -> [String; 2];

/// The settings that decide who may see a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Protection {
    routes: Routes,
    html_handling: HtmlHandling,
}

impl Protection {
    pub fn new(routes: &Routes, html_handling: HtmlHandling) -> Self {
        Self { routes: routes.private_only(), html_handling }
    }

    pub fn of(settings: &Settings) -> Self {
        Self::new(&settings.routes, settings.html_handling)
    }

    fn demands(&self, path: &str, unicode_forms: UnicodeForms) -> Vec<Demand<'_>> {
        let forms = (!path.is_ascii()).then(|| unicode_forms(path));
        let names: Vec<_> = forms.iter().flatten().map(String::as_str).chain([path]).collect();
        self.routes.demands(&names, || names.iter().flat_map(|name| file_aliases(name, self.html_handling)).collect())
    }

    /// Whether `other` would show the file at `path` to someone whom this protection refuses.
    pub fn is_stricter_than(&self, other: &Self, path: &str, unicode_forms: UnicodeForms) -> bool {
        let own = self.demands(path, unicode_forms);
        if own.is_empty() {
            return false;
        }
        let others = other.demands(path, unicode_forms);
        let is_required = |(claim, value)| others.iter().flatten().any(|claims| claims.get(claim) == Some(value));
        others.is_empty() || !own.into_iter().flatten().flatten().all(is_required)
    }
}

/// Every protection that a table's files have been under. It forgets none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guard {
    protections: Vec<Protection>,
    /// There were too many to keep, so every file counts as having been under a stricter one than any other.
    #[serde(skip_serializing_if = "is_default")]
    overflowed: bool,
}

impl Guard {
    pub fn of(protection: &Protection) -> Self {
        let mut guard = Self::default();
        guard.add(protection);
        guard
    }

    /// Whether its files have only ever been public.
    pub fn is_empty(&self) -> bool {
        self.protections.is_empty() && !self.overflowed
    }

    pub fn add(&mut self, protection: &Protection) {
        if protection.routes.any_private() && !self.overflowed && !self.protections.contains(protection) {
            self.protections.push(protection.clone());
            if json::write(&self.protections).len() > GUARD_BYTES {
                *self = Self { protections: Vec::new(), overflowed: true };
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.overflowed |= other.overflowed;
        for protection in &other.protections {
            self.add(protection);
        }
    }

    /// The part of it that `current` may fall short of.
    pub fn beyond(mut self, current: &Protection) -> Self {
        self.protections.retain(|protection| protection != current);
        self
    }

    /// Whether serving the file at `path` under `current` would give it less protection than it has had.
    pub fn is_broken_by(&self, current: &Protection, path: &str, unicode_forms: UnicodeForms) -> bool {
        self.overflowed || self.protections.iter().any(|earlier| earlier.is_stricter_than(current, path, unicode_forms))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn protection(routes: &str) -> Protection {
        Protection::new(&json::read(routes).unwrap(), HtmlHandling::default())
    }

    fn requiring(claims: &str) -> Protection {
        protection(&format!(r#"[{{"path": "/m/*", "require": {claims}}}]"#))
    }

    fn is_broken(guard: &Guard, current: &Protection, path: &str) -> bool {
        guard.is_broken_by(current, path, |path| [path.into(), path.into()])
    }

    #[test]
    fn only_a_wider_audience_breaks_a_guard() {
        let guard = Guard::of(&requiring(r#"{"team": "board"}"#));
        let later = [
            requiring(r#"{"team": "board"}"#),
            requiring(r#"{"team": "board", "tier": 1}"#),
            requiring(r#"{"team": "staff"}"#),
            requiring("{}"),
            protection("[]"),
        ];
        assert_eq!(later.each_ref().map(|later| is_broken(&guard, later, "/m/a")), [false, false, true, true, true]);
        assert!(!later.iter().any(|later| is_broken(&guard, later, "/open")));
    }

    #[test]
    fn a_page_is_guarded_by_a_route_on_its_address() {
        let guard = Guard::of(&protection(r#"[{"path": "/pay", "private": true, "ttl": 5}]"#));
        assert!(is_broken(&guard, &protection("[]"), "/pay.html"));
        assert!(guard.beyond(&protection(r#"[{"path": "/pay", "private": true}]"#)).is_empty());
    }

    #[test]
    fn a_guard_that_outgrows_its_room_forgets_nothing() {
        let mut guard = Guard::of(&requiring(r#"{"team": "board"}"#));
        for n in 0..30 {
            guard.add(&protection(&format!(r#"[{{"path": "/{n}{}", "private": true}}]"#, "x".repeat(10_000))));
        }
        assert!(json::write(&guard).len() < GUARD_BYTES);
        assert!(is_broken(&guard, &requiring(r#"{"team": "staff"}"#), "/m/a"));
    }
}
