//! The browser's side of an OpenID Connect login: the redirect to the provider, and the callback.
//! A signed cookie binds the login to the browser that began it, and remembers where that browser was going.

use super::{not_configured, see_other};
use crate::app::api::Api;
use crate::app::response::Response;
use crate::session::oidc::{Flow, error_code};
use crate::session::{Freshness, Purpose, Signer};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use newsstand_http::conditional::digits;
use newsstand_http::cookie;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::login::Oidc;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;

const CALLBACK_PATH: &str = "/_newsstand/login/callback";
/// How long a visitor has at the provider.
const FLOW_LIFE: Millis = 15 * MINUTE;
/// A longer `next` would not fit a cookie, and is replaced by `/`.
const NEXT_BYTES: usize = 2048;

/// Each login has a cookie of its own, so that two tabs can log in at once.
fn cookie_name(state: &str) -> String {
    format!("newsstand-login-{state:.8}")
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn begin_oidc(&self, settings: &Oidc, next: &str) -> Result<Response<P>> {
        let signer = Signer::new(&self.cx.platform)?;
        let state = hex::encode(self.cx.platform.random());
        let location = self.flow(settings, &signer, &state).authorization_url().await?;
        let next = BASE64.encode(if next.len() > NEXT_BYTES { "/" } else { next });
        let value = signer.sign(Purpose::LoginState, &format!("{state}.{}.{next}", self.cx.began + FLOW_LIFE));
        let cookie = cookie::set(self.url, &cookie_name(&state), &value, CALLBACK_PATH, FLOW_LIFE / 1000);
        Ok(see_other(&location).with("set-cookie", cookie))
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
            if let Ok(Some(_)) = self.app.visitor(self.cx, self.request, Freshness::Window).await {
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
            let (address, claims) = flow.finish(&code, self.url.parameter("iss").as_deref()).await?;
            self.let_in("oidc", signer.issuer(settings), address, claims, &next).await
        };
        let mut response = outcome.await.unwrap_or_else(|problem| self.retry(login, &next, problem));
        response
            .headers
            .0
            .push(("set-cookie".into(), cookie::set(self.url, &cookie_name(&state), "", CALLBACK_PATH, 0)));
        Ok(response)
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
