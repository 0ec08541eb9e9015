//! `POST login`: the shared password. A wrong guess writes nothing, to KV or to SQL.

use super::{Member, not_configured};
use crate::app::api::Api;
use crate::app::flag_routes::{visitor_cookie, visitor_id};
use crate::app::response::Response;
use crate::session::{LoginFacts, Purpose, Signer};
use newsstand_http::cookie;
use newsstand_http::signature::same_secret;
use newsstand_http::url::{Url, local_or_home};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::login::{LOGIN_PATH, Login};
use newsstand_model::format::session::Claims;
use newsstand_model::guesses;
use newsstand_model::limits::{DAY, MINUTE};
use newsstand_model::ports::{Blob, Incoming, Platform};
use newsstand_model::wire::{Attempt, Lockout, call};

const FORM_BYTES: u64 = 64 << 10;

/// Marks a browser that has logged in with the current password, so that other people's guesses cannot lock it out.
const KNOWN_COOKIE: &str = "newsstand-known";
const KNOWN_LIFE_S: u64 = 365 * DAY / 1000;

impl<P: Platform> Api<'_, P> {
    pub(in crate::app::api) async fn password_login(&self) -> Result<Response<P>> {
        let index = self.index().await?;
        let login = index.settings.login.as_ref();
        let (login, secret) = login
            .and_then(|login| Some((login, login.password.as_ref()?)))
            .ok_or_else(|| not_configured("login.password"))?;
        if !self.is_own_form() {
            let problem = Code::Forbidden.because("The form was sent from another site. Log in here instead.");
            return Ok(self.retry(login, "/", problem));
        }
        let body = self.body(FORM_BYTES).await?.to_vec();
        let form = Url { query: str::from_utf8(&body).unwrap_or_default(), ..Url::default() };
        let next = local_or_home(form.parameter("next"));
        let outcome = match form.parameter("password") {
            Some(given) => self.try_password(login, secret, &given, &next).await,
            None => Err(Problem::invalid("Send a URL-encoded form with the field password.")),
        };
        Ok(outcome.unwrap_or_else(|problem| self.retry(login, &next, problem)))
    }

    /// Whether the request was not sent by a page of another origin. A program sends neither header.
    fn is_own_form(&self) -> bool {
        let site = self.request.header("sec-fetch-site");
        match self.request.header("origin").as_deref() {
            _ if site.as_deref().is_some_and(|site| !matches!(site, "same-origin" | "none")) => false,
            // Under `Referrer-Policy: no-referrer`, even the site's own form has no origin.
            Some("null") => site.is_some(),
            Some(origin) => Url::split(origin).is_some_and(|origin| origin.host == self.url.host),
            None => true,
        }
    }

    async fn try_password(&self, login: &Login, secret: &str, given: &str, next: &str) -> Result<Response<P>> {
        let platform = &self.cx.platform;
        let signer = Signer::new(&self.cx.platform)?;
        let credential = signer.stored_password(platform, secret).ok_or_else(|| Problem::missing_secret(secret))?;
        let wrong = !same_secret(&signer.password::<P>(given), &credential);

        let cookies = self.request.header("cookie").unwrap_or_default();
        let known = cookie::values(&cookies, KNOWN_COOKIE)
            .find_map(|signed| signer.verify(Purpose::KnownBrowser, signed)?.strip_prefix(&credential));
        let address = || guesses::network(&self.request.header("cf-connecting-ip").unwrap_or_default());
        let attempt = Attempt { source: known.map_or_else(address, Into::into), known: known.is_some(), wrong };
        if let Some(Lockout { until, .. }) = self.lockout(attempt).await? {
            let wait = until.saturating_sub(self.cx.began).max(1);
            let detail =
                format!("There have been too many wrong passwords. Try again in {} min.", wait.div_ceil(MINUTE));
            return Ok(self
                .retry(login, next, Code::Quota.because(detail))
                .with("retry-after", wait.div_ceil(1000).to_string()));
        }
        if wrong {
            return Err(Code::Unauthorized.because("That is not the password. Try again."));
        }

        let id = hex::encode(platform.random());
        let mark = signer.sign(Purpose::KnownBrowser, &[&credential, known.unwrap_or(&id)].concat());
        // The browser is the same visitor to a flag before, during and after its sessions, so no split is drawn again.
        let visitor = visitor_id(&cookies).map_or_else(|| hex::encode(platform.random()), Into::into);
        let member = Member {
            method: "password",
            subject: format!("password-{id}"),
            claims: Claims::new(),
            credential,
            facts: LoginFacts { targeting_key: Some(visitor.clone()), assurance: None },
        };
        let response = self.let_in(member, next).await?;
        Ok(response
            .with_cookie(cookie::set(self.url, KNOWN_COOKIE, &mark, LOGIN_PATH, KNOWN_LIFE_S))
            .with_cookie(visitor_cookie(self.url, &visitor)))
    }

    /// Asks this isolate's limiter, and then the Writer's. A right password goes through both too: otherwise a
    /// locked-out guesser could still tell it from a wrong one.
    async fn lockout(&self, attempt: Attempt) -> Result<Option<Lockout>> {
        let limiter = &self.app.sessions.guesses;
        if let Err(lockout) = limiter.borrow_mut().admit(&attempt, self.cx.began) {
            return Ok(Some(lockout));
        }
        let lockout: Option<Lockout> = self.ask(&call::Guess { attempt: attempt.clone() }).await?;
        if let Some(lockout) = lockout {
            limiter.borrow_mut().remember(&attempt, lockout);
        }
        Ok(lockout)
    }
}
