//! `/_newsstand/login`: the login link, the shared password and OpenID Connect. Each ends in an ordinary session,
//! and then in a redirect that stays within the site.

mod link;
mod oidc;
mod page;
mod password;

use super::Api;
use crate::app::error_page::{self, escape, is_browser};
use crate::app::response::Response;
use newsstand_http::cookie;
use newsstand_http::url::{self, Url};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::login::{LOGIN_PATH, Login, METHOD_CLAIM};
use newsstand_model::format::session::{COOKIE, Claims};
use newsstand_model::ports::Platform;

impl<P: Platform> Api<'_, P> {
    /// The response to a login that failed: for a browser, the login page again with the reason.
    fn retry(&self, login: &Login, next: &str, problem: Problem) -> Response<P> {
        if !is_browser(self.request) {
            return problem.into();
        }
        form(login, next, problem.code.status_line().0, Some(&problem.detail))
    }

    /// Begins a session for a visitor who has logged in by `method`, and sends them on with its cookie.
    async fn let_in(
        &self,
        method: &str,
        credential: String,
        subject: String,
        mut claims: Claims,
        next: &str,
    ) -> Result<Response<P>> {
        claims.insert(METHOD_CLAIM.into(), method.into());
        let (token, ticket) = self.begin_session(subject, None, claims, Some(credential)).await?;
        Ok(self.logged_in(&token, ticket.session.expires, next))
    }

    fn logged_in(&self, token: &str, expires: u64, next: &str) -> Response<P> {
        let life_s = expires.saturating_sub(self.cx.began / 1000);
        see_other(next).with("set-cookie", cookie::set(self.url, COOKIE, token, "/", life_s))
    }
}

/// The URL that is being left may hold a code, so it is not sent on as the referrer.
fn see_other<P: Platform>(location: &str) -> Response<P> {
    Response::redirect(303, location).with("referrer-policy", "no-referrer")
}

fn not_configured(setting: &str) -> Problem {
    Code::NotFound.because(format!("This site has no such login. The settings have no {setting}."))
}

fn form<P: Platform>(login: &Login, next: &str, status: u16, error: Option<&str>) -> Response<P> {
    let mut content =
        error.map(|error| format!("<p role=\"alert\" id=\"error\">{}</p>\n", escape(error))).unwrap_or_default();
    if login.password.is_some() {
        let described = if error.is_some() { " aria-describedby=\"error\"" } else { "" };
        content += &format!(
            "<form method=\"post\" action=\"{LOGIN_PATH}\">\n\
             <input type=\"hidden\" name=\"next\" value=\"{}\">\n\
             <label for=\"password\">Password</label>\n\
             <input type=\"password\" id=\"password\" name=\"password\" autocomplete=\"current-password\" \
             required autofocus{described}>\n\
             <button>Log in</button>\n\
             </form>\n",
            escape(next)
        );
    }
    if let Some(oidc) = &login.oidc {
        let next = url::escape(next);
        let provider = escape(Url::split(&oidc.issuer).unwrap_or_default().hostname());
        content += &format!("<p><a href=\"{LOGIN_PATH}?with=oidc&amp;next={next}\">Log in with {provider}</a></p>");
    }
    error_page::page(status, "Log in", &content)
}
