//! The built-in login page: a field for the password, a link to the provider, or both. It works without its script,
//! which only keeps the fragment of the page that was wanted.

use crate::app::error_page::{escape, page_with_script};
use crate::app::response::Response;
use crate::session::oidc::Prompt;
use newsstand_http::url::{self, Url};
use newsstand_model::error::Problem;
use newsstand_model::format::login::{LOGIN_PATH, Login};
use newsstand_model::ports::Platform;

const SCRIPT: &str = include_str!("form.js");

pub struct Form<'a> {
    pub login: &'a Login,
    pub next: &'a str,
    pub prompt: Prompt,
}

impl Form<'_> {
    pub fn blank<P: Platform>(&self) -> Response<P> {
        page(200, &[self.password(""), self.provider("")])
    }

    pub fn after_logout<P: Platform>(&self) -> Response<P> {
        page(200, &["<p>You are logged out.</p>\n".into(), self.password(""), self.provider("")])
    }

    pub fn after_failure<P: Platform>(&self, problem: &Problem) -> Response<P> {
        let alert = format!("<p role=\"alert\" id=\"error\">{}</p>\n", escape(&problem.detail));
        page(problem.code.status_line().0, &[alert, self.password(" aria-describedby=\"error\""), self.provider("")])
    }

    /// A page that goes on to the provider by itself.
    pub fn forwarding<P: Platform>(&self) -> Response<P> {
        page(200, &[self.provider(" data-follow")])
    }

    fn password(&self, attributes: &str) -> String {
        if self.login.password.is_none() {
            return String::new();
        }
        format!(
            "<form method=\"post\" action=\"{LOGIN_PATH}\">\n\
             <input type=\"hidden\" name=\"next\" value=\"{}\">\n\
             <label for=\"password\">Password</label>\n\
             <input type=\"password\" id=\"password\" name=\"password\" autocomplete=\"current-password\" \
             required autofocus{attributes}>\n\
             <button>Log in</button>\n\
             </form>\n",
            escape(self.next)
        )
    }

    fn provider(&self, attributes: &str) -> String {
        let Some(oidc) = &self.login.oidc else { return String::new() };
        let again = if self.prompt == Prompt::Always { "&amp;again=1" } else { "" };
        let href = format!("{LOGIN_PATH}?with=oidc{again}&amp;next={}", url::escape(self.next));
        let provider = escape(Url::split(&oidc.issuer).unwrap_or_default().hostname());
        format!("<p><a href=\"{href}\"{attributes}>Log in with {provider}</a></p>")
    }
}

fn page<P: Platform>(status: u16, parts: &[String]) -> Response<P> {
    page_with_script(status, "Log in", &parts.concat(), SCRIPT)
}
