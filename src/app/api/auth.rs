//! Bearer tokens, compared in constant time.

use super::Api;
use newsstand_http::headers::bearer;
use newsstand_http::signature::same_secret;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::ports::{Incoming, Platform};

/// What a route needs, or what a token gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// No token: the route is public, or has its own proof.
    Open,
    App,
    Publish,
    Admin,
}

const TOKENS: [(Scope, &str); 3] =
    [(Scope::Admin, "ADMIN_TOKEN"), (Scope::Publish, "PUBLISH_TOKEN"), (Scope::App, "APP_TOKEN")];

impl Scope {
    pub fn allows(self, needed: Self) -> Result<()> {
        if self == needed || self == Self::Admin {
            return Ok(());
        }
        let names = TOKENS.iter().filter(|(scope, _)| [needed, Self::Admin].contains(scope)).map(|(_, name)| *name);
        let names = names.collect::<Vec<_>>().join(" or ");
        Err(Code::Forbidden.because(format!("This token may not do that. Use {names}.")))
    }
}

impl<P: Platform> Api<'_, P> {
    /// The scope of the request's token, which must cover `needed`.
    pub(super) fn authorise(&self, needed: Scope) -> Result<Scope> {
        let platform = &self.cx.platform;
        if needed == Scope::Open {
            return Ok(Scope::Open);
        }
        platform.secret("ADMIN_TOKEN").ok_or_else(|| Problem::missing_secret("ADMIN_TOKEN"))?;
        let field = self.request.header("authorization").unwrap_or_default();
        let token =
            bearer(&field).ok_or_else(|| Code::Unauthorized.because("Send `Authorization: Bearer <token>`."))?;
        let known =
            TOKENS.iter().find(|(_, name)| platform.secret(name).is_some_and(|own| same_secret(own.trim(), token)));
        let (scope, _) = known.ok_or_else(|| {
            Code::Unauthorized.because("The token is not this Worker's ADMIN_TOKEN, PUBLISH_TOKEN or APP_TOKEN.")
        })?;
        scope.allows(needed).map(|()| *scope)
    }
}
