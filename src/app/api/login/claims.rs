//! Fits a provider's claims into a session. A member of a large directory has more groups than a cookie holds, and
//! the site asks about few of them. Claims that fit are kept whole, since an origin or a page may read any of them.

use crate::app::api::Api;
use crate::app::api::sessions::CLAIMS_BYTES;
use newsstand_flags::Config;
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::login::METHOD_CLAIM;
use newsstand_model::format::routes::Routes;
use newsstand_model::format::session::Claims;
use newsstand_model::json;
use newsstand_model::ports::Platform;
use serde_json::Value;
use std::cmp::Reverse;

impl<P: Platform> Api<'_, P> {
    /// Narrows the claims, largest first, until they fit.
    pub(super) async fn fit_claims(&self, mut claims: Claims) -> Result<Claims> {
        if fit(&claims) {
            return Ok(claims);
        }
        let index = self.index().await?;
        let config = self.app.config.get(self.cx, &CONFIG).await?;
        let mut names: Vec<_> = claims.keys().filter(|name| *name != METHOD_CLAIM).cloned().collect();
        names.sort_by_cached_key(|name| Reverse(json::write(&claims.get(name)).len()));
        for name in names {
            narrow(&mut claims, &name, &index.settings.routes, &config);
            if fit(&claims) {
                return Ok(claims);
            }
        }
        Err(Problem::invalid(format!(
            "Your account's claims must be at most {CLAIMS_BYTES} bytes, and those that this site uses are more. \
             Tell the site's owner."
        )))
    }
}

fn fit(claims: &Claims) -> bool {
    json::write(claims).len() <= CLAIMS_BYTES
}

/// Keeps of one claim only what a route or a flag names.
fn narrow(claims: &mut Claims, name: &str, routes: &Routes, config: &Config) {
    let required: Vec<_> = routes.required(name).collect();
    let mentions = config.mentions(name);
    if required.is_empty() && !mentions.is_read() {
        claims.remove(name);
    } else if let Some(Value::Array(members)) = claims.get_mut(name)
        // A route that requires a whole list could be met by a part of the real one.
        && !required.iter().any(|value| value.is_array())
    {
        members.retain(|member| required.contains(&member) || mentions.covers(member));
    }
}
