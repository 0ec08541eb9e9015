//! Limits wrong guesses at the shared password.
//!
//! The Writer has one limiter for the whole site, and each isolate has another in front of it, so an attempt that is
//! sure to be refused costs no request to the Writer. Both are in memory alone.

use crate::limits::MINUTE;
use crate::units::Millis;
use crate::wire::{Attempt, Lockout};
use std::collections::BTreeMap;
use std::net::IpAddr;

/// The counts start again this long after the first wrong guess.
const PERIOD: Millis = 15 * MINUTE;
/// Wrong guesses in a period by one address, or one known browser.
const EACH: u64 = 10;
/// After this many by all addresses together, an address has only one.
const SUSPICIOUS: u64 = 50;
/// After this many, only known browsers may try.
const OVERALL: u64 = 150;

#[derive(Default)]
pub struct GuessLimiter {
    ends: Millis,
    overall: u64,
    /// Only sources that were let through are here, so the limits bound its size.
    wrong: BTreeMap<String, u64>,
}

impl GuessLimiter {
    /// Refuses an attempt, or lets it through and counts it if it is wrong.
    pub fn admit(&mut self, attempt: &Attempt, now: Millis) -> Result<(), Lockout> {
        if now >= self.ends {
            *self = Self::default();
        }
        let allowed = match self.overall {
            _ if attempt.known => EACH,
            ..SUSPICIOUS => EACH,
            SUSPICIOUS..OVERALL => 1,
            OVERALL.. => 0,
        };
        if self.wrong.get(&attempt.source).copied().unwrap_or(0) >= allowed {
            return Err(Lockout { until: self.ends, overall: allowed == 0 });
        }
        if attempt.wrong {
            if self.wrong.is_empty() {
                self.ends = now + PERIOD;
            }
            *self.wrong.entry(attempt.source.clone()).or_default() += 1;
            self.overall += u64::from(!attempt.known);
        }
        Ok(())
    }

    /// Makes an isolate's limiter refuse what the Writer's has refused, for as long.
    pub fn remember(&mut self, attempt: &Attempt, lockout: Lockout) {
        self.ends = lockout.until;
        self.wrong.insert(attempt.source.clone(), EACH);
        if lockout.overall {
            self.overall = OVERALL;
        }
    }
}

/// What counts as one address. An IPv6 subscriber has a whole /64 to choose from.
pub fn network(address: &str) -> String {
    match address.parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => hex::encode(address.octets()),
        Ok(IpAddr::V6(address)) => hex::encode(((address.to_bits() >> 64) as u64).to_be_bytes()),
        Err(_) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempt(source: impl ToString, wrong: bool) -> Attempt {
        Attempt { source: source.to_string(), known: false, wrong }
    }

    #[test]
    fn an_address_has_ten_wrong_guesses_in_a_period_and_right_ones_are_free() {
        let mut limiter = GuessLimiter::default();
        assert!((0..99).all(|_| limiter.admit(&attempt("a", false), 5).is_ok()));
        assert!((0..10).all(|_| limiter.admit(&attempt("a", true), 5).is_ok()));
        assert_eq!(limiter.admit(&attempt("a", false), PERIOD), Err(Lockout { until: PERIOD + 5, overall: false }));
        assert_eq!(limiter.admit(&attempt("b", false), PERIOD), Ok(()));
        assert_eq!(limiter.admit(&attempt("a", false), PERIOD + 5), Ok(()));
    }

    #[test]
    fn many_addresses_get_one_guess_each_and_then_only_known_browsers_may_try() {
        let mut limiter = GuessLimiter::default();
        let admitted: Vec<_> =
            (0..1000).map(|n| (0..20).filter(|_| limiter.admit(&attempt(n, true), 0).is_ok()).count()).collect();
        assert_eq!(admitted, [vec![10; 5], vec![1; 100], vec![0; 895]].concat());
        assert_eq!(limiter.wrong.len(), 105);
        assert_eq!(limiter.admit(&attempt("new", false), 0), Err(Lockout { until: PERIOD, overall: true }));
        let known = Attempt { known: true, ..attempt("browser", true) };
        assert_eq!((0..20).filter(|_| limiter.admit(&known, 0).is_ok()).count(), 10);
    }

    #[test]
    fn a_remembered_lockout_ends_when_the_writers_does() {
        let mut limiter = GuessLimiter::default();
        limiter.remember(&attempt("a", true), Lockout { until: 50, overall: true });
        assert!(limiter.admit(&attempt("b", false), 49).is_err());
        assert!(limiter.admit(&attempt("a", false), 50).is_ok());
    }

    #[test]
    fn an_ipv6_network_is_one_address() {
        assert_eq!(network("2001:db8::1"), network("2001:db8:0:0:ffff::2"));
        assert_ne!(network("2001:db8::1"), network("2001:db8:0:1::1"));
        assert_eq!(network("::ffff:192.0.2.1"), network("192.0.2.1"));
    }
}
