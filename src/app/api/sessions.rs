//! The routes that begin and end sessions. The Writer and KV never see a token, only its hash.

use super::{Api, reply};
use crate::app::response::Response;
use crate::session::{Freshness, LoginFacts, Purpose, Signer, Ticket, Visitor, id_of};
use newsstand_flags::nesting;
use newsstand_http::cookie;
use newsstand_model::api::sessions::{NewSession, OwnSession, Revoked, SessionCreated};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::FORMAT;
use newsstand_model::format::session::{COOKIE, Claims, Session};
use newsstand_model::json;
use newsstand_model::ports::Platform;
use newsstand_model::units::{Millis, Seconds};
use newsstand_model::wire::{NewLogin, call};

/// How long repeats of a logout wait for the first. The Writer may take 5 s to see a tombstone into KV.
const LOGOUT_TIMEOUT: Millis = 10_000;
const DEFAULT_TTL_S: u64 = 86_400;
const LONGEST_TTL_S: u64 = 90 * 86_400;
/// With these, a token fits the 4,096 bytes that browsers allow a cookie.
const SUBJECT_BYTES: usize = 256;
pub(super) const CLAIMS_BYTES: usize = 2048;
const CLAIMS_DEPTH: usize = 4;

fn checked(new: NewSession, now: Millis) -> Result<Session, String> {
    let subject = new.subject;
    let ttl = new.ttl.unwrap_or(DEFAULT_TTL_S);
    let claims = new.claims.unwrap_or_default();
    if !(1..=SUBJECT_BYTES).contains(&subject.len()) || subject.contains(char::is_control) {
        Err(format!("subject must be 1 to {SUBJECT_BYTES} bytes, with no control character."))
    } else if !(1..=LONGEST_TTL_S).contains(&ttl) {
        Err(format!("ttl must be 1 to {LONGEST_TTL_S} seconds."))
    } else if json::write(&claims).len() > CLAIMS_BYTES || claims.values().any(|claim| nesting(claim) >= CLAIMS_DEPTH) {
        Err(format!("claims must be at most {CLAIMS_BYTES} bytes of JSON, nested at most {CLAIMS_DEPTH} deep."))
    } else if json::read::<Claims>(json::write(&claims)).is_err() {
        Err("claims could not be read back. Rename the member that starts with $.".into())
    } else {
        Ok(Session { format: FORMAT, subject, claims, expires: now / 1000 + ttl, revoked: false })
    }
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn login(&self) -> Result<Response<P>> {
        let new = self.document(16 << 10).await?;
        let (token, ticket) = self.begin_session(new, None, LoginFacts::default()).await?;
        let id = id_of(&token);
        let login_url = self.login_link(&id, ticket.issued)?;
        Ok(reply(201, &SessionCreated { id, token, login_url, expires: Seconds(ticket.session.expires) }))
    }

    /// Records a new session, and gives its token with what the token says.
    pub(super) async fn begin_session(
        &self,
        new: NewSession,
        credential: Option<String>,
        facts: LoginFacts,
    ) -> Result<(String, Ticket)> {
        let signer = Signer::new(&self.cx.platform)?;
        let issued = self.cx.platform.now();
        let session = checked(new, issued).map_err(Problem::invalid)?;
        let ticket = Ticket { nonce: hex::encode(self.cx.platform.random()), issued, session, credential, facts };
        let encoded = ticket.encode();
        let token = signer.sign(Purpose::Token, &encoded);
        self.ask(&call::Login {
            login: NewLogin { id: id_of(&token), ticket: encoded, session: ticket.session.clone() },
        })
        .await?;
        Ok((token, ticket))
    }

    pub(super) async fn own_session(&self) -> Result<Response<P>> {
        let visitor = self.app.visitor(self.cx, self.request, Freshness::Window).await?;
        let Session { subject, claims, expires, .. } = visitor.ok_or_else(no_session)?.session;
        Ok(reply(200, &OwnSession { subject, claims, expires: Seconds(expires) }))
    }

    pub(super) async fn own_logout(&self) -> Result<Response<P>> {
        let response = match Visitor::of(self.cx, self.request)? {
            Some(visitor) => self.end_own(visitor).await?,
            None => no_session().into(),
        };
        let response = response.with_cookie(cookie::set(self.url, COOKIE, "", "/", 0));
        // Emptying the browser's caches is what keeps Back from showing a private page.
        Ok(self.remember_logout(response).await.with("clear-site-data", "\"cache\""))
    }

    /// A token stays signed after its logout, so anyone who has one can repeat it. An isolate asks the Writer once.
    async fn end_own(&self, Visitor { id, session, .. }: Visitor) -> Result<Response<P>> {
        let sessions = &self.app.sessions;
        if sessions.has_ended(&id) {
            return Ok(revoked((200, 0)));
        }
        let work = sessions.end_by(
            self.cx.clone(),
            call::Logout { id: id.clone(), expires: Some(Seconds(session.expires)) },
            None,
        );
        match sessions.logouts.share(self.cx, &id, LOGOUT_TIMEOUT, work).await {
            Some(outcome) => outcome.map(revoked),
            None if sessions.has_ended(&id) => Ok(revoked((200, 0))),
            None => Err(Code::Unavailable.because("The logout was not confirmed. Try again.")),
        }
    }

    pub(super) async fn end_session(&self, id: String) -> Result<Response<P>> {
        self.app
            .sessions
            .end_by(self.cx.clone(), call::Logout { id, expires: None }, self.caller.clone())
            .await
            .map(revoked)
    }

    pub(super) async fn end_subject(&self) -> Result<Response<P>> {
        let unnamed = || Problem::invalid("Name one session as sessions/<id>, or all of a subject's with ?subject=.");
        let subject = self.url.parameter("subject").ok_or_else(unnamed)?;
        self.app
            .sessions
            .end_by(self.cx.clone(), call::LogoutSubject { subject }, self.caller.clone())
            .await
            .map(revoked)
    }
}

fn revoked<P: Platform>((status, count): (u16, u64)) -> Response<P> {
    reply(status, &Revoked { revoked: count })
}

fn no_session() -> Problem {
    Code::Unauthorized.because("There is no session here. Log in, or send a session's token as bearer.")
}
