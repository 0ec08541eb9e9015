//! The `login` setting: ways for a visitor to get a session with no application of the site's own.

use super::settings::Settings;
#[cfg(feature = "schema")]
use crate::constraints::*;
use newsstand_http::pattern::glob;
use newsstand_http::url::Url;
use serde::{Deserialize, Serialize};

/// Where the built-in login page is served.
pub const LOGIN_PATH: &str = "/_newsstand/login";

/// The claim that says how a session began: `password` or `oidc`.
pub const METHOD_CLAIM: &str = "login";

const GOOGLE: &str = "https://accounts.google.com";
/// Only Google gives out addresses at these, so their accounts belong to no organisation.
const GOOGLES_DOMAINS: [&str; 2] = ["gmail.com", "googlemail.com"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("anyOf" = [given("password"), given("oidc")])))]
pub struct Login {
    /// The name of the Worker secret that holds a shared password.
    #[cfg_attr(feature = "schema", schemars(pattern(LOGIN_SECRET_NAME)))]
    pub password: Option<String>,
    pub oidc: Option<Oidc>,
}

/// An OpenID Connect provider, and who may log in through it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Oidc {
    /// The provider's issuer URL. Only a loopback address may use `http://`.
    #[cfg_attr(feature = "schema", schemars(pattern(ISSUER)))]
    pub issuer: String,
    /// The id that the provider gave this site.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub client_id: String,
    /// The name of the Worker secret that holds the client secret.
    #[cfg_attr(feature = "schema", schemars(pattern(LOGIN_SECRET_NAME)))]
    pub secret: String,
    /// The email addresses that may log in. `*` matches anything, but at Google only an organisation's own accounts.
    #[cfg_attr(feature = "schema", schemars(length(min = 1), inner(pattern("^[^@]+@"))))]
    pub allow: Vec<String>,
    /// The provider's claims to copy into the session. If they pass 2,048 bytes, only what routes and flags name is kept.
    #[serde(default)]
    pub claims: Vec<String>,
    /// Accepts the issuer's addresses without `email_verified`. Set it only if users cannot choose their own address.
    #[serde(default)]
    pub trust_email: bool,
}

/// What a provider has said of an account, beyond its address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assurance {
    pub is_verified: bool,
    /// The `hd` claim, in lower case: the domain of the organisation that manages a Google account.
    pub hosted_domain: Option<String>,
}

impl Settings {
    /// Where a browser with no session is sent.
    pub fn login_page(&self) -> Option<&str> {
        self.login_page.as_deref().or(self.login.as_ref().map(|_| LOGIN_PATH))
    }
}

impl Login {
    /// The Worker secrets that logging in needs.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let own = self.password.iter().chain(self.oidc.iter().map(|oidc| &oidc.secret));
        own.map(String::as_str).chain(["SESSION_SECRET"])
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.password.is_none() && self.oidc.is_none() {
            return Err("login must have a password or oidc.".into());
        }
        if let Some(name) = &self.password {
            check_secret("login.password", name)?;
        }
        self.oidc.as_ref().map_or(Ok(()), Oidc::check)
    }
}

impl Oidc {
    /// Whether `allow` covers an address, which is in lower case.
    pub fn allows(&self, address: &str) -> bool {
        self.allow.iter().any(|pattern| glob(&pattern.to_ascii_lowercase(), address))
    }

    pub fn is_google(&self) -> bool {
        self.issuer.trim_end_matches('/') == GOOGLE
    }

    /// Whether an account may log in. The error tells its owner why not.
    pub fn admit(&self, address: &str, assurance: &Assurance) -> Result<(), String> {
        if !assurance.is_verified && !self.trust_email {
            return Err("Your account has no verified email address.".into());
        }
        if !self.allows(address) {
            return Err(format!("{address} is not allowed to log in to this site."));
        }
        if self.is_google() && !self.is_organisations_own(address, assurance) {
            return Err(format!("{address} is not a Google account that this site's organisation manages."));
        }
        Ok(())
    }

    /// Anyone who once got mail at an address can make a personal Google account on it, and keep that after leaving.
    /// So where only a wildcard covers an address, `allow` must cover the account's `hd` too.
    fn is_organisations_own(&self, address: &str, assurance: &Assurance) -> bool {
        let (user, domain) = address.rsplit_once('@').unwrap_or_default();
        let names_no_organisation = |pattern: &String| {
            (!pattern.contains('*') || pattern.ends_with("@*")) && glob(&pattern.to_ascii_lowercase(), address)
        };
        GOOGLES_DOMAINS.contains(&domain)
            || self.allow.iter().any(names_no_organisation)
            || assurance.hosted_domain.as_ref().is_some_and(|managed| self.allows(&format!("{user}@{managed}")))
    }

    fn check(&self) -> Result<(), String> {
        if !is_secure(&self.issuer) || self.issuer.contains(['?', '#']) {
            return Err(
                "login.oidc.issuer must be an https:// URL with no query. Only loopback may use http://.".into()
            );
        }
        if self.client_id.is_empty() {
            return Err("login.oidc.client_id must be the id that the provider gave this site.".into());
        }
        // Without the @, `*example.com` would also admit `badexample.com`.
        if self.allow.is_empty() || !self.allow.iter().all(|pattern| pattern.find('@').is_some_and(|at| at > 0)) {
            return Err("login.oidc.allow must list who may log in, such as ada@example.com or *@example.com.".into());
        }
        check_secret("login.oidc.secret", &self.secret)
    }
}

/// Whether a request to this URL is private: over TLS, or within the machine.
pub fn is_secure(url: &str) -> bool {
    let is_secure = |url: Url| !url.host.contains(['@', '\\']) && (url.scheme == "https" || url.is_loopback());
    url.bytes().all(|byte| byte.is_ascii_graphic()) && Url::split(url).is_some_and(is_secure)
}

/// The value is not echoed: it may be the secret itself, put here by mistake.
fn check_secret(field: &str, name: &str) -> Result<(), String> {
    if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
        return Err(format!("{field} must be the name of a Worker secret, such as LOGIN_SECRET, and not its value."));
    }
    // A password is shared with visitors, and a client secret is sent to the provider.
    if matches!(
        name,
        "ADMIN_TOKEN" | "PUBLISH_TOKEN" | "APP_TOKEN" | "PURGE_TOKEN" | "SESSION_SECRET" | "ORIGIN_SECRET"
    ) {
        return Err(format!("{field} needs a secret of its own: {name} must stay private to the site."));
    }
    Ok(())
}
