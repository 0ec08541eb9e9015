//! Lists a config's flags and constants for an editor. Values are given as JSON text, so that a client in
//! JavaScript shows a large or precise number as it was written.

use crate::edit::{FlagKind, FlagState, FlagSummary, VariantSummary};
use crate::json_text::{compact, get, members};
use crate::{Config, Member};

/// The members of `flags` and then the top-level constants, each in the order written.
/// `text` is a stored config, and so a valid one: any other text has no flags.
pub fn summaries(text: &str, now_s: u64) -> Vec<FlagSummary> {
    let Ok(config) = Config::parse(text.as_bytes()) else { return Vec::new() };
    let mut written = members(get(text, &["flags"]).unwrap_or_default());
    let top_level = members(get(text, &[]).unwrap_or_default());
    written.extend(top_level.into_iter().filter(|(key, _)| !super::RESERVED.contains(&key.as_str())));

    let mut summaries = Vec::new();
    for (key, json) in written {
        let flag = if let Some(Member::Flag(flag)) = config.members.get(&key) { Some(flag) } else { None };
        let variants = members(flag.and_then(|_| get(json, &["variants"])).unwrap_or_default());
        let default = flag.and_then(|flag| flag.default.clone());
        let chosen = variants.iter().find(|(name, _)| Some(name) == default.as_ref()).map(|(_, json)| *json);
        summaries.push(FlagSummary {
            key,
            kind: if flag.is_some() { FlagKind::Flag } else { FlagKind::Constant },
            state: if flag.is_none_or(|flag| flag.enabled) { FlagState::Enabled } else { FlagState::Disabled },
            expires: flag.and_then(|flag| flag.expires_s),
            expired: flag.is_some_and(|flag| flag.has_expired(now_s)),
            public: flag.is_some_and(|flag| flag.public),
            variants: variants.into_iter().map(|(name, json)| VariantSummary { name, json: compact(json) }).collect(),
            default,
            json: if flag.is_some() { chosen } else { Some(json) }.map(compact),
            targeting: flag.is_some_and(|flag| flag.targeting.is_some()),
        });
    }
    summaries
}
