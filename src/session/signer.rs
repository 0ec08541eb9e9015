//! Signatures and keyed digests, made with `SESSION_SECRET`.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use newsstand_http::signature::{hmac_sha256, same_secret};
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::login::Oidc;
use newsstand_model::ports::Platform;

pub struct Signer(String);

/// Each purpose has its own signatures, so a login code is never a token. A purpose's position is part of them:
/// add new ones at the end.
#[derive(Clone, Copy)]
pub enum Purpose {
    Token,
    LoginCode,
    Password,
    KnownBrowser,
    Issuer,
    LoginState,
    Nonce,
    Verifier,
    Preview,
}

impl Signer {
    pub fn new(platform: &impl Platform) -> Result<Self> {
        platform.secret("SESSION_SECRET").map(Self).ok_or_else(|| Problem::missing_secret("SESSION_SECRET"))
    }

    /// 43 URL-safe characters, which tell nothing of `text` to anyone who lacks the secret.
    pub fn digest(&self, purpose: Purpose, text: &str) -> String {
        BASE64.encode(hmac_sha256(self.0.as_bytes(), &[&[purpose as u8], text.as_bytes()]))
    }

    pub fn sign(&self, purpose: Purpose, text: &str) -> String {
        format!("{text}.{}", self.digest(purpose, text))
    }

    pub fn verify<'a>(&self, purpose: Purpose, signed: &'a str) -> Option<&'a str> {
        let (text, _) = signed.rsplit_once('.')?;
        same_secret(&self.sign(purpose, text), signed).then_some(text)
    }

    /// The digest of a password. White space around it, and the Unicode form of its letters, make no difference.
    pub fn password<P: Platform>(&self, password: &str) -> String {
        let [composed, _] = P::unicode_forms(password.trim());
        self.digest(Purpose::Password, &composed)
    }

    /// The digest of the password in the Worker secret `name`, unless that is unset or blank.
    pub fn stored_password<P: Platform>(&self, platform: &P, name: &str) -> Option<String> {
        platform.secret(name).filter(|secret| !secret.trim().is_empty()).map(|secret| self.password::<P>(&secret))
    }

    /// The digest of a provider's issuer.
    pub fn issuer(&self, oidc: &Oidc) -> String {
        self.digest(Purpose::Issuer, oidc.issuer.trim_end_matches('/'))
    }
}
