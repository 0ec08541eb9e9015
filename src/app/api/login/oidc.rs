//! The browser's side of an OpenID Connect login: the redirect to the provider, and the callback.
//! A signed cookie binds the login to the browser that began it, and remembers where that browser was going.

use super::form::Form;
use super::{Member, not_configured, see_other};
use crate::app::api::Api;
use crate::app::response::Response;
use crate::session::oidc::{Account, Flow, Prompt, error_code};
use crate::session::{Freshness, LoginFacts, Purpose, Signer};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use newsstand_http::conditional::digits;
use newsstand_http::cookie;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::login::{LOGIN_PATH, Oidc};
use newsstand_model::limits::{DAY, MINUTE};
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;

const CALLBACK_PATH: &str = "/_newsstand/login/callback";
/// How long a visitor has at the provider.
const FLOW_LIFE: Millis = 15 * MINUTE;
/// A longer `next` would not fit a cookie. It loses its fragment, or else is replaced by `/`.
const NEXT_BYTES: usize = 2048;

/// Marks a browser from its logout until its next login through the provider, whose own session outlives ours.
const LOGGED_OUT_COOKIE: &str = "newsstand-logged-out";
const LOGGED_OUT_LIFE_S: u64 = 365 * DAY / 1000;

/// Each login has a cookie of its own, so that two tabs can log in at once.
fn cookie_name(state: &str) -> String {
    format!("newsstand-login-{state:.8}")
}

impl<P: Platform> Api<'_, P> {
    /// Sends the browser to the provider, or says why that cannot be done.
    pub(super) async fn begin_oidc(&self, form: &Form<'_>, settings: &Oidc) -> Response<P> {
        let redirect = self.to_provider(settings, form.next, form.prompt).await;
        redirect.unwrap_or_else(|problem| self.retry(form.login, form.next, problem))
    }

    async fn to_provider(&self, settings: &Oidc, next: &str, prompt: Prompt) -> Result<Response<P>> {
        let signer = Signer::new(&self.cx.platform)?;
        let state = hex::encode(self.cx.platform.random());
        let location = self.flow(settings, &signer, &state).authorization_url(prompt).await?;
        let page = next.split('#').next().unwrap_or_default();
        let next = BASE64.encode([next, page].into_iter().find(|next| next.len() <= NEXT_BYTES).unwrap_or("/"));
        let value = signer.sign(Purpose::LoginState, &format!("{state}.{}.{next}", self.cx.began + FLOW_LIFE));
        let cookie = cookie::set(self.url, &cookie_name(&state), &value, CALLBACK_PATH, FLOW_LIFE / 1000);
        Ok(see_other(&location).with_cookie(cookie))
    }

    /// `GET login/callback`.
    pub(in crate::app::api) async fn oidc_callback(&self) -> Result<Response<P>> {
        let index = self.index().await?;
        let login = index.settings.login.as_ref();
        let (login, settings) =
            login.and_then(|login| Some((login, login.oidc.as_ref()?))).ok_or_else(|| not_configured("login.oidc"))?;
        let signer = Signer::new(&self.cx.platform)?;
        let state = self.url.parameter("state").unwrap_or_default();
        let Some(next) = self.begun_here(&signer, &state) else {
            if self.has_session(Freshness::Window).await {
                return Ok(see_other("/"));
            }
            let detail = "This login has expired, or was begun in another browser. Log in again, with cookies on.";
            return Ok(self.retry(login, "/", Code::Unauthorized.because(detail)));
        };
        let outcome = async {
            let code = self.url.parameter("code").ok_or_else(|| {
                let error = error_code(self.url.parameter("error").as_deref());
                Code::Forbidden.because(format!("The login provider did not log you in{error}."))
            })?;
            let flow = self.flow(settings, &signer, &state);
            let Account { address, assurance, claims } =
                flow.finish(&code, self.url.parameter("iss").as_deref()).await?;
            let facts = LoginFacts { assurance: Some(assurance), targeting_key: None };
            let member =
                Member { method: "oidc", subject: address, claims, credential: signer.issuer(settings), facts };
            Ok(self.forget_logout(self.let_in(member, &next).await?))
        };
        let response = outcome.await.unwrap_or_else(|problem| self.retry(login, &next, problem));
        Ok(response.with_cookie(cookie::set(self.url, &cookie_name(&state), "", CALLBACK_PATH, 0)))
    }

    /// Adds to the response to a logout what keeps the provider from undoing it, unless the site is known to have none.
    pub(in crate::app::api) async fn remember_logout(&self, response: Response<P>) -> Response<P> {
        let index = self.index().await;
        if index.is_ok_and(|index| index.settings.login.as_ref().is_none_or(|login| login.oidc.is_none())) {
            return response;
        }
        response.with_cookie(cookie::set(self.url, LOGGED_OUT_COOKIE, "1", LOGIN_PATH, LOGGED_OUT_LIFE_S))
    }

    fn forget_logout(&self, response: Response<P>) -> Response<P> {
        if !self.has_logged_out() {
            return response;
        }
        response.with_cookie(cookie::set(self.url, LOGGED_OUT_COOKIE, "", LOGIN_PATH, 0))
    }

    pub(super) fn has_logged_out(&self) -> bool {
        let cookies = self.request.header("cookie").unwrap_or_default();
        cookie::values(&cookies, LOGGED_OUT_COOKIE).any(|value| value == "1")
    }

    /// Where the browser was going, if it began the login with this `state` and is still in time.
    fn begun_here(&self, signer: &Signer, state: &str) -> Option<String> {
        cookie::values(&self.request.header("cookie")?, &cookie_name(state)).find_map(|signed| {
            let (own_state, rest) = signer.verify(Purpose::LoginState, signed)?.split_once('.')?;
            let (until, next) = rest.split_once('.')?;
            let next = String::from_utf8(BASE64.decode(next).ok()?).ok()?;
            (own_state == state && self.cx.began < digits(until)?).then_some(next)
        })
    }

    fn flow<'a>(&'a self, settings: &'a Oidc, signer: &'a Signer, state: &'a str) -> Flow<'a, P> {
        let discovery = &self.app.sessions.discovery;
        let redirect_uri = [self.url.origin, CALLBACK_PATH].concat();
        Flow { platform: &self.cx.platform, settings, discovery, signer, redirect_uri, state }
    }
}
