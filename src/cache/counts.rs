//! The origin cache's part of the usage report: what became of each request, and which names cost it hits.

use super::request::OriginRequest;
use crate::isolate::context::Context;
use newsstand_http::cache_status::{Bypass, How, Provenance};
use newsstand_http::headers::cookies;
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::usage;

/// Counts a request. `provenance` is absent if it failed.
pub fn record<P: Platform>(cx: &Context<P>, to: &OriginRequest, request: &P::Request, provenance: Option<Provenance>) {
    let count_names = |kind: &str, pairs: &mut dyn Iterator<Item = &str>| {
        for name in pairs.filter_map(reportable_name).take(4) {
            cx.count(|| [kind, name].concat());
        }
    };
    match provenance {
        Some(Provenance::Passed(reason)) => {
            cx.count(|| [usage::BYPASS, reason.name()].concat());
            // The cookies in `bypass_cookies` are meant to bypass, so there is nothing to advise about them.
            if reason == Bypass::Cookie && to.index.settings.bypass_cookies.is_none() {
                let field = request.header("cookie").unwrap_or_default();
                let bypassing = cookies(&field).filter(|(name, _)| to.is_bypassed_by(name));
                count_names(usage::COOKIE, &mut bypassing.map(|(_, pair)| pair));
            }
        }
        Some(Provenance::Cached { how: How::Memory | How::Location | How::Kv, ttl: 1.., .. }) => {
            cx.count(|| usage::HITS.into());
        }
        Some(Provenance::Cached { how: How::Memory | How::Location | How::Kv | How::OriginFailed, .. }) => {
            cx.count(|| usage::STALE.into());
        }
        _ => {
            cx.count(|| usage::MISSES.into());
            count_names(usage::PARAMETER, &mut to.kept_parameters());
        }
    }
}

/// The name in `name=value`, if it looks like one. Text with no `=` may be a bare value, so it is never reported.
fn reportable_name(pair: &str) -> Option<&str> {
    let (name, value) = pair.split_once('=')?;
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    // A bare base64 value ends with `=`.
    (plain && (1..=64).contains(&name.len()) && !value.trim_matches('=').is_empty()).then_some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_is_never_taken_for_a_name() {
        let pairs = ["chat_widget=secret", "secret", "c2VjcmV0IQ==", "=secret", "<b>=1"];
        assert_eq!(pairs.map(super::reportable_name), [Some("chat_widget"), None, None, None, None]);
    }
}
