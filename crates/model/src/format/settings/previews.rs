//! The `preview_url` setting: one host for all previews, or with a `*`, a host for each.

use super::{Settings, is_origin};
use crate::format::keys::Digest;
use newsstand_http::pattern::glob;
use newsstand_http::url::Url;

/// The longest label that DNS allows.
const LABEL_BYTES: usize = 63;
/// What may stand beside the `*` in its label. The rest is room for a draft's name.
const FIXED_BYTES: usize = 40;

impl Settings {
    /// The scheme and host at which a draft is previewed, if previews are not on the site's own. `draft` is its name, or
    /// its id if it has none.
    pub fn preview_origin(&self, draft: &str) -> Option<String> {
        let url = self.preview_pattern()?;
        let room = LABEL_BYTES.saturating_sub(first_label(url.host).len().saturating_sub(1));
        Some(url.origin.replacen('*', &host_label(draft, room), 1))
    }

    /// Whether a browser can have several previews open, each with a cookie of its own.
    pub fn has_host_for_each_preview(&self) -> bool {
        self.preview_url.as_ref().is_some_and(|url| url.contains('*'))
    }

    /// Whether a host is for previews. The site's own address never is, whatever the pattern.
    pub fn is_preview_host(&self, hostname: &str) -> bool {
        let Some(pattern) = self.preview_pattern() else { return false };
        let site = self.edge.site_url.as_deref().and_then(Url::split);
        let pattern = pattern.hostname().to_ascii_lowercase();
        let hostname = hostname.to_ascii_lowercase();
        glob(&pattern, &hostname)
            && pattern.split('.').count() == hostname.split('.').count()
            && site.is_none_or(|site| !site.hostname().eq_ignore_ascii_case(&hostname))
    }

    fn preview_pattern(&self) -> Option<Url<'_>> {
        Url::split(self.preview_url.as_deref()?)
    }

    pub(super) fn check_preview_url(&self) -> Result<(), String> {
        let Some(url) = &self.preview_url else { return Ok(()) };
        if !is_origin(&url.replace('*', "a")) {
            return Err("preview_url must be a scheme and a host alone, such as https://*-preview.example.com.".into());
        }
        let host = Url::split(url).unwrap_or_default().host;
        let label = first_label(host);
        let is_plain = host.matches('*').count() == 1
            && label.contains('*')
            && label.len() <= FIXED_BYTES + 1
            && !label.contains([':', '[', ']'])
            && label.len() + 1 < host.len();
        if host.contains('*') && !is_plain {
            return Err(format!(
                "preview_url may have one *, in its first label, beside at most {FIXED_BYTES} other characters. Write it \
                 as in https://*-preview.example.com."
            ));
        }
        Ok(())
    }

    pub(super) fn preview_url_warning(&self) -> Option<String> {
        let pattern = self.preview_pattern().filter(|url| first_label(url.host) == "*")?;
        self.edge.site_url.is_none().then(|| {
            format!(
                "Every host that {} matches is hidden from search engines. If the site's own is one, set edge.site_url.",
                pattern.host
            )
        })
    }
}

fn first_label(host: &str) -> &str {
    host.split('.').next().unwrap_or_default()
}

/// A name as part of a host's label. One that has to be changed gains a hash, so that no two drafts share a host.
fn host_label(name: &str, room: usize) -> String {
    let plain = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let plain = plain.trim_matches('-');
    // A browser would read a label that begins with `xn--` as Punycode.
    if plain == name && name.len() <= room && !name.starts_with("xn--") {
        return name.into();
    }
    let hash = Digest::of(name).short(4);
    let words: Vec<_> = plain.split('-').filter(|word| !word.is_empty()).collect();
    let stem: String = words.join("-").chars().take(room.saturating_sub(hash.len() + 1)).collect();
    format!("{}-{hash}", stem.trim_end_matches('-')).trim_start_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use std::collections::BTreeSet;

    fn settings(url: &str) -> crate::error::Result<Settings> {
        let document = json!({ "preview_url": url, "edge": { "site_url": "https://www.example.com" } });
        Settings::from_document(document.to_string().as_bytes())
    }

    #[test]
    fn every_name_gets_a_valid_host_of_its_own() {
        let settings = settings("https://*-preview.example.com:8443/").unwrap();
        assert_eq!(settings.preview_origin("pr-1").unwrap(), "https://pr-1-preview.example.com:8443");
        let names = ["pr-1", "PR-1", "pr.1", "pr_1", "-pr-1", "...", "_", "xn--a", &"a".repeat(99), &"a".repeat(100)];
        let origins = BTreeSet::from(names.map(|name| settings.preview_origin(name).unwrap()));
        assert_eq!(origins.len(), names.len());
        for origin in origins {
            let hostname = Url::split(&origin).unwrap().hostname();
            let label = first_label(hostname);
            assert!(label.len() <= 63 && !label.starts_with('-') && !label.starts_with("xn--"), "{origin}");
            assert!(label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')), "{origin}");
            assert!(settings.is_preview_host(hostname), "{origin}");
        }
    }

    #[test]
    fn the_star_stands_for_one_label_and_never_for_the_sites_own() {
        let settings = settings("https://*.Example.com").unwrap();
        let hosts = ["PR-1.example.com", "www.example.com", "a.b.example.com", "example.com"];
        assert_eq!(hosts.map(|host| settings.is_preview_host(host)), [true, false, false, false]);
        assert!(Settings::warnings(r#"{"preview_url": "https://*.example.com"}"#).concat().contains("edge.site_url"));
    }

    #[test]
    fn a_star_anywhere_else_is_refused() {
        let long = format!("https://*{}.example.com", "a".repeat(41));
        for url in ["https://a.*.com", "https://*-*.example.com", "https://*", "https://a:*.", "https://a.com/*", &long]
        {
            assert!(settings(url).unwrap_err().detail.starts_with("preview_url"), "{url}");
        }
    }
}
