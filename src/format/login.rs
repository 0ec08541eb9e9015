//! The `login` setting: ways for a visitor to get a session with no application of the site's own.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Login {}

impl Login {
    pub(super) fn check(&self) -> Result<(), String> {
        Err("login must have a password or oidc.".into())
    }
}
