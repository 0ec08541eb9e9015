//! The routes that begin and end sessions. The Writer and KV never see a token, only its hash.

use super::{Api, reply};
use crate::app::response::Response;
use crate::error::{Code, Problem, Result};
use crate::format::FORMAT;
use crate::format::session::{COOKIE, Claims, Session};
use crate::json;
use crate::limits::MINUTE;
use crate::ports::{Body, Millis, Platform};
use crate::session::{Purpose, Signer, Ticket, Visitor, id_of};
use crate::web::conditional::digits;
use crate::web::headers::Headers;
use crate::web::path;
use crate::web::url::is_local;
use crate::wire::{Call, Login};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

const LINK_LIFE: Millis = 2 * MINUTE;
const DEFAULT_TTL_S: u64 = 86_400;
const LONGEST_TTL_S: u64 = 90 * 86_400;
/// With these, a token fits the 4,096 bytes that browsers allow a cookie.
const SUBJECT_BYTES: usize = 256;
const CLAIMS_BYTES: usize = 2048;
const CLAIMS_DEPTH: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    subject: String,
    ttl: Option<u64>,
    claims: Option<Claims>,
}

impl Request {
    fn session(self, now: Millis) -> Result<Session, String> {
        let (subject, ttl, claims) = (self.subject, self.ttl.unwrap_or(DEFAULT_TTL_S), self.claims.unwrap_or_default());
        if !(1..=SUBJECT_BYTES).contains(&subject.len()) || subject.contains(char::is_control) {
            Err(format!("subject must be 1 to {SUBJECT_BYTES} bytes, with no control character."))
        } else if !(1..=LONGEST_TTL_S).contains(&ttl) {
            Err(format!("ttl must be 1 to {LONGEST_TTL_S} seconds."))
        } else if json::write(&claims).len() > CLAIMS_BYTES || claims.values().any(|claim| depth(claim) >= CLAIMS_DEPTH)
        {
            Err(format!("claims must be at most {CLAIMS_BYTES} bytes of JSON, nested at most {CLAIMS_DEPTH} deep."))
        } else {
            Ok(Session { format: FORMAT, subject, claims, expires: now / 1000 + ttl, revoked: false })
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(members) => 1 + members.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn login(&self) -> Result<Response<P>> {
        let signer = Signer::new(&self.cx.platform)?;
        let request: Request = self.document(16 << 10).await?;
        let issued = self.cx.platform.now();
        let session = request.session(issued).map_err(Problem::invalid)?;
        let ticket =
            Ticket { nonce: hex::encode(self.cx.platform.random()), issued, session: session.clone() }.encode();
        let token = signer.sign(Purpose::Token, &ticket);
        let (id, expires) = (id_of(&token), session.expires);
        self.ask(Call::Login(Login { id: id.clone(), ticket, session }), None).await?;

        let code = signer.sign(Purpose::LoginCode, &format!("{id}.{}", issued + LINK_LIFE));
        let login_url = format!("{}{}/login?code={code}", self.url.origin, path::API);
        Ok(reply(201, &json!({ "id": id, "token": token, "login_url": login_url, "expires": expires })))
    }

    pub(super) async fn redeem(&self) -> Result<Response<P>> {
        let (signer, code) = (Signer::new(&self.cx.platform)?, self.url.parameter("code").unwrap_or_default());
        let (id, _) = (signer.verify(Purpose::LoginCode, &code).and_then(|code| code.split_once('.')))
            .filter(|(_, until)| digits(until).is_some_and(|until| self.cx.began < until))
            .ok_or_else(|| Code::Unauthorized.because("This login link is not valid, or has expired. Log in again."))?;
        let ticket: String = self.ask(Call::Redeem(id.into()), None).await?.document().await?;
        let life =
            Ticket::decode(&ticket).map_or(0, |ticket| ticket.session.expires.saturating_sub(self.cx.began / 1000));
        let next = self.url.parameter("next").filter(|next| is_local(next)).unwrap_or_else(|| "/".into());
        let headers = Headers::default()
            .with("location", utf8_percent_encode(&next, const { &CONTROLS.add(b' ') }).to_string())
            .with("set-cookie", self.cookie(&signer.sign(Purpose::Token, &ticket), life))
            .with("referrer-policy", "no-referrer");
        Ok(Response { status: 303, headers, body: Body::Empty })
    }

    fn cookie(&self, token: &str, life_s: u64) -> String {
        let name = self.url.host.rsplit_once(':').filter(|(_, port)| digits(port).is_some());
        let name = name.map_or(self.url.host, |(name, _)| name);
        let local = self.url.scheme == "http" && matches!(name, "localhost" | "127.0.0.1" | "[::1]");
        let secure = if local { "" } else { "; Secure" };
        format!("{COOKIE}={token}; Path=/; Max-Age={life_s}; HttpOnly; SameSite=Lax{secure}")
    }

    pub(super) async fn own_session(&self) -> Result<Response<P>> {
        let visitor = self.app.sessions.visitor(self.cx, self.request, false).await?;
        let Session { subject, claims, expires, .. } = visitor.ok_or_else(no_session)?.session;
        Ok(reply(200, &json!({ "subject": subject, "claims": claims, "expires": expires })))
    }

    pub(super) async fn own_logout(&self) -> Result<Response<P>> {
        let response = match Visitor::of(self.cx, self.request)? {
            Some(visitor) => self.end(Call::Logout(visitor.id, Some(visitor.session.expires))).await?,
            None => no_session().into(),
        };
        Ok(response.with("set-cookie", self.cookie("", 0)))
    }

    pub(super) async fn logout(&self, id: Option<&str>) -> Result<Response<P>> {
        let call = match (id, self.url.parameter("subject")) {
            (Some(id), None) => Call::Logout(id.into(), None),
            (None, Some(subject)) => Call::LogoutSubject(subject),
            _ => {
                return Err(Problem::invalid(
                    "Name one session as sessions/<id>, or all of a subject's with ?subject=.",
                ));
            }
        };
        self.end(call).await
    }

    async fn end(&self, call: Call) -> Result<Response<P>> {
        let answered = self.ask(call, None).await?;
        let status = answered.answer.status;
        let (revoked, ids): (u64, Vec<String>) = answered.document().await?;
        ids.iter().for_each(|id| self.app.sessions.end(id, self.cx.platform.now()));
        Ok(reply(status, &json!({ "revoked": revoked })))
    }
}

fn no_session() -> Problem {
    Code::Unauthorized.because("There is no session here. Log in, or send a session's token as bearer.")
}
