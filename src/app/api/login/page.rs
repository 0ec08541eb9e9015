//! `GET login`, which leads to each way of logging in.

use super::form::Form;
use super::see_other;
use crate::app::api::Api;
use crate::app::error_page::{is_browser, problem_page};
use crate::app::response::Response;
use crate::app::visitor::to_login_page;
use crate::session::Freshness;
use crate::session::oidc::Prompt;
use newsstand_http::url::local_or_home;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::login::LOGIN_PATH;
use newsstand_model::format::settings::Settings;
use newsstand_model::ports::{Incoming, Platform};

impl<P: Platform> Api<'_, P> {
    /// Redeems a link if there is a `code`, and otherwise begins a login.
    pub(in crate::app::api) async fn login_page(&self) -> Result<Response<P>> {
        let next = local_or_home(self.url.parameter("next"));
        if let Some(code) = self.url.parameter("code") {
            return self.follow_link(&code, &next).await;
        }
        let index = self.index().await?;
        let Some(login) = &index.settings.login else { return self.without_login(&index.settings, &next).await };
        let is_again = self.url.parameter("again").is_some();
        let has_logged_out = self.has_logged_out();
        let prompt = if is_again || has_logged_out { Prompt::Always } else { Prompt::IfNeeded };
        let has_chosen_provider = login.oidc.is_some() && self.url.parameter("with").is_some();
        if !has_chosen_provider && !is_again && self.is_logged_in_everywhere().await {
            return Ok(see_other(&next));
        }

        let form = Form { login, next: &next, prompt };
        match &login.oidc {
            Some(oidc) if has_chosen_provider => Ok(self.begin_oidc(&form, oidc).await),
            // Some providers ignore `prompt`, so after a logout none is visited without a click.
            _ if has_logged_out && !is_again => Ok(form.after_logout()),
            Some(oidc) if login.password.is_none() => {
                // A redirect would hand the fragment to the provider, which does not give it back.
                let may_have_fragment = self.request.header("sec-fetch-dest").as_deref() == Some("document");
                Ok(if may_have_fragment { form.forwarding() } else { self.begin_oidc(&form, oidc).await })
            }
            _ => Ok(form.blank()),
        }
    }

    /// Whether even a strict route would take the session. If one did not, it would send the browser straight back.
    async fn is_logged_in_everywhere(&self) -> bool {
        self.has_session(Freshness::Window).await
            && self.app.site.index.check(self.cx, 0).await
            && self.has_session(Freshness::Strict).await
    }

    /// On a site whose sessions all come from an application.
    async fn without_login(&self, settings: &Settings, next: &str) -> Result<Response<P>> {
        let problem = Code::Unauthorized.because("This site has no login of its own. Follow a login link.");
        if !is_browser(self.request) {
            return Err(problem);
        }
        if self.has_session(Freshness::Window).await {
            return Ok(see_other(next));
        }
        let page = applications_page(settings);
        Ok(page.map_or_else(|| problem_page(&problem), |page| see_other(&to_login_page(page, next))))
    }
}

/// The `login_page`, unless that is the built-in one.
pub fn applications_page(settings: &Settings) -> Option<&str> {
    settings.login_page().filter(|page| !page.starts_with(LOGIN_PATH))
}
