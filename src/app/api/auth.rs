//! Decides access to the API: whose token a request has, and whether it covers the route's scope. What a token's
//! `source` and `prefix` allow depends on what is stored, so the Writer decides that.

use super::Api;
use newsstand_http::headers::bearer;
use newsstand_http::signature::same_secret;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::token::{self, Grant, Permission, SECRET_TOKENS, Token};
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;
use newsstand_model::wire::Caller;

/// A token may have been made a moment ago, so an isolate asks the Writer about an unknown one, but no more often than this.
const UNKNOWN_TOKEN_INTERVAL: Millis = 100;

/// What a route needs. Each row of `routes.rs` has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// No token: the route is public, or has its own proof.
    Open,
    AnyToken,
    Preview,
    Publish,
    /// `publish`, with no `source` or `prefix`. Versioned values belong to neither.
    Versioned,
    Flags,
    Purge,
    App,
    Admin,
}

impl Scope {
    fn permission(self) -> Option<Permission> {
        match self {
            Self::Open | Self::AnyToken => None,
            Self::Preview => Some(Permission::Preview),
            Self::Publish | Self::Versioned => Some(Permission::Publish),
            Self::Flags => Some(Permission::Flags),
            Self::Purge => Some(Permission::Purge),
            Self::App => Some(Permission::App),
            Self::Admin => Some(Permission::Admin),
        }
    }

    pub fn check(self, grant: &Grant) -> Result<()> {
        let name = &grant.name;
        if let Some(needed) = self.permission().filter(|needed| !grant.may(*needed)) {
            let secrets = SECRET_TOKENS.iter().filter(|(name, held)| Grant::of_secret(name, *held).may(needed));
            let secrets = secrets.map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
            let needed = newsstand_model::json::write(&needed);
            return Err(Code::Forbidden
                .because(format!("The token {name} may not do that. Use {secrets}, or a token that can {needed}.")));
        }
        if self == Self::Versioned && grant.is_confined() {
            return Err(Code::Forbidden
                .because(format!("The token {name} has a source or a prefix, so it cannot touch versioned values.")));
        }
        Ok(())
    }
}

impl<P: Platform> Api<'_, P> {
    /// Whose token the request has, if that covers `needed`. An open route has no caller.
    pub(super) async fn authorise(&self, needed: Scope) -> Result<Option<Caller>> {
        if needed == Scope::Open {
            return Ok(None);
        }
        let caller = self.identify().await?;
        needed.check(&caller.grant)?;
        Ok(Some(caller))
    }

    /// For a request whose body asks for more than its route's scope covers.
    pub(super) fn require(&self, needed: Scope) -> Result<()> {
        needed.check(&self.caller.as_ref().ok_or_else(no_token)?.grant)
    }

    async fn identify(&self) -> Result<Caller> {
        let platform = &self.cx.platform;
        platform.secret("ADMIN_TOKEN").ok_or_else(|| Problem::missing_secret("ADMIN_TOKEN"))?;
        let field = self.request.header("authorization").unwrap_or_default();
        let text = bearer(&field).ok_or_else(no_token)?;
        let is_given = |name| platform.secret(name).is_some_and(|own| same_secret(own.trim(), text));
        if let Some((name, permission)) = SECRET_TOKENS.into_iter().find(|(name, _)| is_given(name)) {
            return Ok(Caller { grant: Grant::of_secret(name, permission), hash: None });
        }
        let hash = token::hash(text).ok_or_else(|| {
            Code::Unauthorized
                .because("The token is not a named token, or this Worker's ADMIN_TOKEN, PUBLISH_TOKEN or APP_TOKEN.")
        })?;
        let listed = async || {
            let index = self.index().await?;
            let found = Token::find(&index.tokens, &hash, self.cx.began);
            Ok::<_, Problem>(found.map(|token| Caller { grant: token.grant.clone(), hash: Some(hash) }))
        };
        if let Some(caller) = listed().await? {
            return Ok(caller);
        }
        if !self.app.site.index.check(self.cx, UNKNOWN_TOKEN_INTERVAL).await {
            return Err(Code::Unavailable.because("The token cannot be checked just now. Try again."));
        }
        let unknown = || Code::Unauthorized.because("The token has been revoked, has expired, or is another site's.");
        listed().await?.ok_or_else(unknown)
    }
}

fn no_token() -> Problem {
    Code::Unauthorized.because("Send `Authorization: Bearer <token>`.")
}
