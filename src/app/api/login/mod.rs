//! `/_newsstand/login`: the login link, the shared password and OpenID Connect. Each ends in an ordinary session,
//! and then in a redirect that stays within the site.

mod claims;
mod form;
mod link;
mod oidc;
mod page;
mod password;

use super::Api;
use crate::app::error_page::is_browser;
use crate::app::response::Response;
use crate::session::oidc::Prompt;
use crate::session::{Freshness, LoginFacts};
use form::Form;
use newsstand_http::cookie;
use newsstand_model::api::sessions::NewSession;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::login::{Login, METHOD_CLAIM};
use newsstand_model::format::session::{COOKIE, Claims};
use newsstand_model::ports::Platform;

/// A visitor who has passed one of the site's own logins.
struct Member {
    /// `password` or `oidc`.
    method: &'static str,
    subject: String,
    claims: Claims,
    credential: String,
    facts: LoginFacts,
}

impl<P: Platform> Api<'_, P> {
    /// The response to a login that failed: for a browser, the login page again with the reason. The provider is then
    /// made to ask, or it would send the same account back.
    fn retry(&self, login: &Login, next: &str, problem: Problem) -> Response<P> {
        if !is_browser(self.request) {
            return problem.into();
        }
        Form { login, next, prompt: Prompt::Always }.after_failure(&problem)
    }

    /// Begins a member's session, and sends them on with its cookie.
    async fn let_in(&self, member: Member, next: &str) -> Result<Response<P>> {
        let Member { method, subject, mut claims, credential, facts } = member;
        claims.insert(METHOD_CLAIM.into(), method.into());
        let new = NewSession { subject, ttl: None, claims: Some(self.fit_claims(claims).await?) };
        let (token, ticket) = self.begin_session(new, Some(credential), facts).await?;
        Ok(self.logged_in(&token, ticket.session.expires, next))
    }

    fn logged_in(&self, token: &str, expires: u64, next: &str) -> Response<P> {
        let life_s = expires.saturating_sub(self.cx.began / 1000);
        see_other(next).with_cookie(cookie::set(self.url, COOKIE, token, "/", life_s))
    }

    async fn has_session(&self, freshness: Freshness) -> bool {
        matches!(self.app.visitor(self.cx, self.request, freshness).await, Ok(Some(_)))
    }
}

/// The URL that is being left may hold a code, so it is not sent on as the referrer.
fn see_other<P: Platform>(location: &str) -> Response<P> {
    Response::redirect(303, location).with("referrer-policy", "no-referrer")
}

fn not_configured(setting: &str) -> Problem {
    Code::NotFound.because(format!("This site has no such login. The settings have no {setting}."))
}
