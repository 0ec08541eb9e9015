//! Sessions, as a visitor's request meets them.
//!
//! A token is signed and holds its own session, so a forged or expired one costs no read, and a real one works
//! before KV shows its key. KV is read for one thing: whether the session has been ended.

use crate::error::{Code, Problem, Result};
use crate::format::keys::Digest;
use crate::format::routes::Demand;
use crate::format::session::{COOKIE, LOGOUT_REVISION, Session, StoredSession};
use crate::isolate::context::Context;
use crate::json;
use crate::limits::WINDOW;
use crate::ports::{Incoming, Millis, Platform};
use crate::web::headers::{Headers, bearer, cookies};
use crate::web::signature::{hmac_sha256, same_secret};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use kv_patterns::module_cache::ModuleCache;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// Signs with `SESSION_SECRET`. Each purpose has its own signatures, so a login code is never a token.
pub struct Signer(String);

#[derive(Clone, Copy)]
pub enum Purpose {
    Token,
    LoginCode,
}

impl Signer {
    pub fn new(platform: &impl Platform) -> Result<Self> {
        platform.secret("SESSION_SECRET").map(Self).ok_or_else(|| Problem::missing_secret("SESSION_SECRET"))
    }

    pub fn sign(&self, purpose: Purpose, text: &str) -> String {
        let signature = hmac_sha256(self.0.as_bytes(), &[&[purpose as u8], text.as_bytes()]);
        format!("{text}.{}", BASE64.encode(signature))
    }

    pub fn verify<'a>(&self, purpose: Purpose, signed: &'a str) -> Option<&'a str> {
        let (text, _) = signed.rsplit_once('.')?;
        same_secret(&self.sign(purpose, text), signed).then_some(text)
    }
}

/// What a token says. Its holder can read it.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub nonce: String,
    pub issued: Millis,
    pub session: Session,
}

impl Ticket {
    pub fn encode(&self) -> String {
        BASE64.encode(json::write(self))
    }

    pub fn decode(text: &str) -> Option<Self> {
        json::read(BASE64.decode(text).ok()?).ok()
    }
}

/// Someone whose token is real and has not expired.
pub struct Visitor {
    pub id: String,
    pub session: Session,
    issued: Millis,
    by_bearer: bool,
}

pub fn id_of(token: &str) -> String {
    Digest::of(token).to_string()
}

impl Visitor {
    /// The bearer token if it is one of ours, else the cookie.
    pub fn of<P: Platform>(cx: &Context<P>, request: &P::Request) -> Result<Option<Self>> {
        let signer = Signer::new(&cx.platform)?;
        let read = |token: &str, by_bearer| {
            let Ticket { issued, session, .. } = Ticket::decode(signer.verify(Purpose::Token, token)?)?;
            (cx.began / 1000 < session.expires).then(|| Self { id: id_of(token), session, issued, by_bearer })
        };
        let from_cookie = || {
            let field = request.header("cookie")?;
            cookies(&field)
                .filter(|(name, _)| *name == COOKIE)
                .find_map(|(_, pair)| read(pair.split_once('=')?.1, false))
        };
        Ok(request.header("authorization").and_then(|field| read(bearer(&field)?, true)).or_else(from_cookie))
    }

    /// A required claim must equal the session's, or be one of them if the session has a list.
    pub fn meets(&self, demand: Demand) -> bool {
        demand.into_iter().flatten().all(|(name, required)| {
            let held = self.session.claims.get(name);
            held.is_some_and(|held| held == required || held.as_array().is_some_and(|list| list.contains(required)))
        })
    }

    /// Tells the origin who this is, in ASCII, and keeps the token from it.
    pub fn introduce(&self, headers: &mut Headers) {
        if self.by_bearer {
            headers.remove(&["authorization"]);
        }
        let ascii = |unit| match u8::try_from(unit) {
            Ok(byte @ ..=0x7e) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let subject = utf8_percent_encode(&self.session.subject, const { &CONTROLS.add(b'%').add(b' ') });
        headers.set("newsstand-subject", subject.to_string());
        headers
            .set("newsstand-claims", json::write(&self.session.claims).encode_utf16().map(ascii).collect::<String>());
    }
}

/// An isolate's copies of session keys.
#[derive(Default)]
pub struct Sessions(ModuleCache<StoredSession>);

impl Sessions {
    /// The visitor, if their session has not been ended. It is an error if that cannot be told.
    pub async fn visitor<P: Platform>(
        &self,
        cx: &Context<P>,
        request: &P::Request,
        strict: bool,
    ) -> Result<Option<Visitor>> {
        let Some(visitor) = Visitor::of(cx, request)? else { return Ok(None) };
        let key = StoredSession::key(&visitor.id);
        let ask_writer = async || {
            let unknown = || Code::Unavailable.because("The session cannot be checked just now. Try again.");
            self.0.check(cx, &key, 0).await.then_some(()).ok_or_else(unknown)
        };
        if strict {
            ask_writer().await?;
        }
        let mut stored = self.0.get(cx, &key).await?;
        if stored.0.is_none() && cx.began >= visitor.issued + WINDOW {
            // It should have arrived by now, so a miss no longer speaks for it.
            ask_writer().await?;
            stored = self.0.last_known(&key).unwrap_or(stored);
            return Ok(stored.0.as_ref().filter(|session| !session.revoked).map(|_| visitor));
        }
        Ok(stored.0.as_ref().is_none_or(|session| !session.revoked).then_some(visitor))
    }

    /// Makes a logout hold at once in this isolate.
    pub fn end(&self, id: &str, now: Millis) {
        self.0.set(&StoredSession::key(id), StoredSession(Some(Session::tombstone())), LOGOUT_REVISION, now);
    }
}
