//! Netlify's `Language=` and `Country=`, which limit a rule to some readers.

use crate::language;
use serde::{Deserialize, Serialize};

/// A reader must match each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    languages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    countries: Vec<String>,
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.languages.is_empty() && self.countries.is_empty()
    }

    /// Whether a reader with this language tag, in this country, meets them.
    pub fn are_met(&self, tag: Option<&str>, country: Option<&str>) -> bool {
        let has_language = |tag: &str| self.languages.iter().any(|range| language::covers(range, tag));
        let has_country = |country: &str| self.countries.iter().any(|listed| listed.eq_ignore_ascii_case(country));
        (self.languages.is_empty() || tag.is_some_and(has_language))
            && (self.countries.is_empty() || country.is_some_and(has_country))
    }

    /// The language and the country of one reader who meets them.
    pub fn example(&self) -> (Option<&str>, Option<&str>) {
        (self.languages.first().map(String::as_str), self.countries.first().map(String::as_str))
    }

    /// Adds a word such as `Language=nl,fr`. Any other of Netlify's conditions is refused, since without it the rule
    /// would apply to everyone.
    pub(super) fn add(&mut self, name: &str, values: &str) -> Result<(), String> {
        let refusal = |remedy| Err(format!("The condition {name}= works only on Netlify. {remedy}"));
        let (list, is_valid, expected): (_, fn(&str) -> bool, _) = match name.to_ascii_lowercase().as_str() {
            "language" => (&mut self.languages, is_language, "language tags, as in Language=nl,pt-BR"),
            "country" => (&mut self.countries, is_country, "two-letter ISO codes, as in Country=gb,nz"),
            "role" => return refusal("Use a private route with `require` (docs/sessions.md)."),
            _ => {
                return refusal(
                    "A rule can depend on Language= and Country=, but not on a query parameter or a cookie.",
                );
            }
        };
        if !list.is_empty() {
            return Err(format!("The rule has {name}= twice. Give one list, with commas."));
        }
        if !values.split(',').all(is_valid) {
            return Err(format!("{name}={values} must list {expected}, with no spaces."));
        }
        list.extend(values.split(',').map(str::to_ascii_lowercase));
        Ok(())
    }
}

/// A name such as `dutch` has a tag's shape, but no browser sends it.
fn is_language(text: &str) -> bool {
    language::is_tag(text) && (2..=3).contains(&language::primary(text).len())
}

/// The United Kingdom's code is `gb`, so `uk` would match nobody. Cloudflare gives `T1` for Tor.
fn is_country(text: &str) -> bool {
    let is_code = text.len() == 2 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_code && !text.eq_ignore_ascii_case("uk")) || text.eq_ignore_ascii_case("t1")
}
