//! Tokens: what each may do, and the form in which named ones are given out and stored.

use super::index::SITE;
use super::keys::Digest;
use super::rules::{RulesFile, is_under};
use crate::error::{Code, Result};
use crate::units::{Millis, Seconds};
use serde::{Deserialize, Serialize};

/// The Worker secrets that are tokens, and what each may do.
pub const SECRET_TOKENS: [(&str, Permission); 3] =
    [("ADMIN_TOKEN", Permission::Admin), ("PUBLISH_TOKEN", Permission::Publish), ("APP_TOKEN", Permission::App)];

/// Begins every named token, so that a secret scanner can find one.
const MARK: &str = "nst_";
const CHECKSUM_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    /// Open, upload, preview and discard drafts of its own.
    Preview,
    /// Change and read files and versioned values, purge, and take paths down.
    Publish,
    /// List, set and remove single flags.
    Flags,
    Purge,
    /// Begin and end sessions, and evaluate any flag.
    App,
    Admin,
}

/// What a token may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Grant {
    /// The token's name, or that of the secret that holds it.
    pub name: String,
    pub can: Vec<Permission>,
    /// The one source that it may touch.
    pub source: Option<String>,
    /// The folder that it is confined to.
    pub prefix: Option<String>,
}

/// A named token, as the index lists it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub grant: Grant,
    pub hash: Digest,
    pub expires: Option<Seconds>,
    pub created: Seconds,
}

impl Grant {
    pub fn of_secret(name: &str, permission: Permission) -> Self {
        Self { name: name.into(), can: vec![permission], source: None, prefix: None }
    }

    pub fn may(&self, needed: Permission) -> bool {
        let covers = |held: &Permission| match held {
            Permission::Admin => true,
            Permission::Publish => matches!(needed, Permission::Publish | Permission::Preview | Permission::Purge),
            held => *held == needed,
        };
        self.can.iter().any(covers)
    }

    pub fn is_confined(&self) -> bool {
        self.source.is_some() || self.prefix.is_some()
    }

    pub fn has_source(&self, source: &str) -> bool {
        self.source.as_deref().is_none_or(|own| own == source)
    }

    pub fn has_path(&self, path: &str) -> bool {
        self.prefix.as_deref().is_none_or(|prefix| is_under(path, prefix))
    }

    pub fn check_source(&self, source: &str) -> Result<()> {
        match &self.source {
            Some(own) if own != source => {
                Err(Code::Forbidden.because(format!("The token {} is confined to the source {own:?}.", self.name)))
            }
            _ => Ok(()),
        }
    }

    pub fn check_path(&self, path: &str) -> Result<()> {
        let name = &self.name;
        if let Some(prefix) = self.prefix.as_ref().filter(|_| !self.has_path(path)) {
            return Err(Code::Forbidden
                .because(format!("The token {name} is confined to {prefix}, and {path:.200?} is outside it.")));
        }
        if RulesFile::at(path, None).is_some() && !self.has_source(SITE) {
            return Err(Code::Forbidden.because(format!(
                "{path} applies to the whole site, so the token {name} may not touch it. Publish under a prefix."
            )));
        }
        Ok(())
    }
}

impl Token {
    /// The one of `tokens` that has this hash, unless it has expired.
    pub fn find<'a>(tokens: &'a [Self], hash: &Digest, now: Millis) -> Option<&'a Self> {
        tokens.iter().find(|token| token.hash == *hash && token.expires.is_none_or(|expires| !expires.has_come(now)))
    }
}

/// A new token's text. It ends in a checksum, so that junk and typing mistakes are refused without a look at the index.
pub fn mint(random: &[u8]) -> String {
    let body = [MARK, &hex::encode(random)].concat();
    let checksum = Digest::of(&body).short(CHECKSUM_BYTES);
    body + &checksum
}

/// The hash under which a token is stored. `None` if [`mint`] cannot have made this text.
pub fn hash(text: &str) -> Option<Digest> {
    let (body, checksum) = text.split_at_checked(text.len().checked_sub(2 * CHECKSUM_BYTES)?)?;
    (body.starts_with(MARK) && Digest::of(body).short(CHECKSUM_BYTES) == checksum).then(|| Digest::of(text))
}
