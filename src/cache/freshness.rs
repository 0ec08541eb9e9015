//! How a stored response may be used at a given time, from its lifetimes and the purges since it was fetched.

use super::policy::Lifetimes;
use kv_patterns::swr::{Freshness, Windows};
use newsstand_model::format::purge::{Mark, Subject};
use newsstand_model::limits::{CLOCK_SKEW, PAGE_LIFE, WINDOW};
use newsstand_model::units::Millis;

/// The purges that apply to a stored response.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Purged {
    /// The revision of the newest of them, or zero if there are none.
    pub at: u64,
    hard: bool,
    /// The end of the earliest soft purge's window. From then on, the origin must be asked first.
    deadline: Millis,
}

impl Purged {
    /// The marks after the revision `as_of` that cover a page.
    pub fn of(marks: &[Mark], as_of: u64, page: Subject) -> Self {
        let later = marks.get(marks.partition_point(|mark| mark.at <= as_of)..).unwrap_or_default();
        later.iter().filter(|mark| mark.scope.covers(page)).fold(Self::default(), |before, mark| {
            let deadline = if mark.folded { 0 } else { mark.at.saturating_add(WINDOW - 2 * CLOCK_SKEW) };
            let deadline = if before.at == 0 { deadline } else { deadline.min(before.deadline) };
            Self { at: mark.at, hard: before.hard || !mark.soft, deadline }
        })
    }
}

/// The freshness at `now` of a response whose fetch began at `began`. An expired one may still be the subject of a
/// conditional request.
pub fn of(began: Millis, lifetimes: Lifetimes, purged: Purged, now: Millis) -> Freshness {
    if purged.hard || now.saturating_sub(began) >= PAGE_LIFE {
        return Freshness::Expired;
    }
    let Lifetimes { born, fresh, while_revalidating, on_error, disconnected } = lifetimes;
    let by_age = Windows { fresh, while_revalidating, on_error, disconnected }.freshness(now.saturating_sub(born));
    match purged.at {
        0 => by_age,
        _ if now < purged.deadline => by_age.at_best(Freshness::WhileRevalidating),
        _ => by_age.at_best(Freshness::OnError),
    }
}

#[cfg(test)]
mod tests {
    use super::{Freshness::*, *};
    use crate::cache::policy::OriginPolicy;
    use crate::cache::policy::tests::{ROUTE, headers};
    use newsstand_model::format::purge::Scope;
    use newsstand_model::format::routes::Lifetime;

    const NO_ROUTE: Lifetime = Lifetime { ttl: None, stale: None };

    fn at(seconds: &[u64], text: &str, route: Lifetime, marks: &[Mark]) -> Vec<Freshness> {
        let lifetimes = OriginPolicy::of(200, &headers(text), 0, 0).lifetimes(route);
        let purged = Purged::of(marks, 0, Subject::default());
        seconds.iter().map(|second| of(0, lifetimes, purged, second * 1000)).collect()
    }

    #[test]
    fn a_route_replaces_lifetimes_but_not_no_cache() {
        let ghost = "cache-control: public, max-age=0, must-revalidate\nage: 500";
        assert_eq!(at(&[9, 29, 30], ghost, ROUTE, &[]), [Fresh, WhileRevalidating, Expired]);
        assert_eq!(at(&[0], "cache-control: no-cache", ROUTE, &[]), [Expired]);
    }

    #[test]
    fn staleness_is_allowed_by_name_and_forbidden_by_must_revalidate() {
        let text = "cache-control: s-maxage=1, stale-while-revalidate=2, stale-if-error=4";
        assert_eq!(at(&[0, 2, 4, 5], text, NO_ROUTE, &[]), [Fresh, WhileRevalidating, OnError, Expired]);
        assert_eq!(at(&[2], &format!("{text}, must-revalidate"), NO_ROUTE, &[]), [Expired]);
        assert_eq!(at(&[2], "cache-control: max-age=1", NO_ROUTE, &[]), [Disconnected]);
    }

    #[test]
    fn a_targeted_field_sets_the_lifetime() {
        for name in ["cdn-cache-control", "surrogate-control"] {
            assert_eq!(at(&[59], &format!("cache-control: no-cache\n{name}: max-age=60"), NO_ROUTE, &[]), [Fresh]);
        }
    }

    #[test]
    fn after_a_soft_purges_window_the_page_only_stands_in_for_a_failure() {
        let soft = |at| Mark { scope: Scope::Everything, at, soft: true, folded: false };
        let after = |seconds, marks: &[Mark]| at(seconds, "cache-control: s-maxage=999", NO_ROUTE, marks);
        assert_eq!(after(&[2, 91, 999], &[soft(1000)]), [WhileRevalidating, OnError, Expired]);
        assert_eq!(after(&[91], &[soft(1000), soft(90_000)]), [OnError]);
        assert_eq!(after(&[2], &[Mark { folded: true, ..soft(1000) }]), [OnError]);
        assert_eq!(after(&[2], &[Mark { soft: false, ..soft(1000) }, soft(1001)]), [Expired]);
    }
}
