//! Sessions, as a visitor's request meets them.
//!
//! A token is signed and holds its own session, so a forged or expired one costs no read, and a real one works
//! before KV shows its key. KV is read for one thing: whether the session has been ended.

pub mod oidc;
pub mod signer;

pub use signer::{Purpose, Signer};

use crate::isolate::context::{Context, Step};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use kv_patterns::{ByteLru, SingleFlight, module_cache::ModuleCache};
use newsstand_http::cookie;
use newsstand_http::headers::{Headers, bearer};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::login::{Assurance, Login, Oidc};
use newsstand_model::format::routes::Demand;
use newsstand_model::format::session::{COOKIE, LOGOUT_REVISION, Session, StoredSession};
use newsstand_model::guesses::GuessLimiter;
use newsstand_model::json;
use newsstand_model::limits::WINDOW;
use newsstand_model::ports::{Incoming, Platform};
use newsstand_model::units::Millis;
use newsstand_model::wire::Caller;
use newsstand_model::wire::{self, Call, Ended};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;

const DEFERRED_CHECK_INTERVAL: Millis = 25_000;

/// How recently a session or a page must have been confirmed.
#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// Within the window, as KV gives it.
    Window,
    /// For this request, by the Writer.
    Strict,
}

/// Where a request had its token.
#[derive(Clone, Copy, PartialEq)]
enum Carrier {
    Bearer,
    Cookie,
}

/// What a token says. Its holder can read it.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub nonce: String,
    pub issued: Millis,
    pub session: Session,
    /// For a session that began at the site's own login, a keyed digest of the password or of the provider's issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    #[serde(default, skip_serializing_if = "LoginFacts::is_empty")]
    pub facts: LoginFacts,
}

/// What the site's own login found out, and later requests need.
#[derive(Default, Serialize, Deserialize)]
pub struct LoginFacts {
    /// Lets a change to `allow` or `trust_email` be judged as it would be at a login.
    pub assurance: Option<Assurance>,
    /// What flags split on in place of the subject. A shared password says nothing of who the visitor is.
    pub targeting_key: Option<String>,
}

impl LoginFacts {
    fn is_empty(&self) -> bool {
        self.assurance.is_none() && self.targeting_key.is_none()
    }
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
    carrier: Carrier,
    credential: Option<String>,
    facts: LoginFacts,
}

pub fn id_of(token: &str) -> String {
    Digest::of(token).to_string()
}

impl Visitor {
    /// The bearer token if it is one of ours, else the cookie.
    pub fn of<P: Platform>(cx: &Context<P>, request: &P::Request) -> Result<Option<Self>> {
        let signer = Signer::new(&cx.platform)?;
        let read = |token: &str, carrier| {
            let Ticket { issued, session, credential, facts, .. } =
                Ticket::decode(signer.verify(Purpose::Token, token)?)?;
            (cx.began / 1000 < session.expires).then(|| Self {
                id: id_of(token),
                session,
                issued,
                carrier,
                credential,
                facts,
            })
        };
        let from_cookie =
            || cookie::values(&request.header("cookie")?, COOKIE).find_map(|token| read(token, Carrier::Cookie));
        Ok(request
            .header("authorization")
            .and_then(|field| read(bearer(&field)?, Carrier::Bearer))
            .or_else(from_cookie))
    }

    /// Whether the session began at the site's own login, and not at the request of an application.
    pub fn has_credential(&self) -> bool {
        self.credential.is_some()
    }

    /// Whether `login` would still let this visitor in: by the same password, or the same provider and `allow`.
    pub fn is_current<P: Platform>(&self, platform: &P, login: &Login) -> bool {
        let (Ok(signer), Some(held)) = (Signer::new(platform), &self.credential) else { return false };
        let address = &self.session.subject;
        let admits = |oidc: &&Oidc| match &self.facts.assurance {
            Some(assurance) => oidc.admit(address, assurance).is_ok(),
            // An earlier build made the token.
            None => oidc.allows(address),
        };
        let oidc = login.oidc.as_ref().filter(admits);
        oidc.is_some_and(|oidc| signer.issuer(oidc) == *held)
            || login.password.as_ref().is_some_and(|name| signer.stored_password(platform, name).as_ref() == Some(held))
    }

    /// Who the visitor is to a flag.
    pub fn targeting_key(&self) -> &str {
        self.facts.targeting_key.as_ref().unwrap_or(&self.session.subject)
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
        if self.carrier == Carrier::Bearer {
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

/// What an isolate keeps about sessions and logins.
pub struct Sessions {
    keys: ModuleCache<StoredSession>,
    /// When each session was last checked with the Writer.
    checked: RefCell<ByteLru<Millis>>,
    /// The ids of the sessions whose login links are known to be used.
    pub spent_links: RefCell<ByteLru<()>>,
    /// Visitors' logouts that are on their way to the Writer, by session id.
    pub logouts: SingleFlight,
    pub guesses: RefCell<GuessLimiter>,
    pub discovery: oidc::Discovery,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            keys: ModuleCache::default(),
            checked: RefCell::new(ByteLru::new(1 << 20)),
            spent_links: RefCell::new(ByteLru::new(256 << 10)),
            logouts: SingleFlight::default(),
            guesses: RefCell::default(),
            discovery: oidc::Discovery::default(),
        }
    }
}

impl Sessions {
    /// The visitor, if their session has not been ended. It is an error if that cannot be told. While some logouts are
    /// deferred, KV does not have them, and each session is checked with the Writer as often as KV would be read.
    pub async fn unless_ended<P: Platform>(
        &self,
        cx: &Context<P>,
        visitor: Visitor,
        freshness: Freshness,
        index: &Index,
    ) -> Result<Option<Visitor>> {
        let key = StoredSession::key(&visitor.id);
        let ask_writer = async || {
            let unknown = || Code::Unavailable.because("The session cannot be checked just now. Try again.");
            self.keys.check(cx, &key, 0).await.then_some(()).ok_or_else(unknown)
        };
        let is_due =
            || self.checked.borrow_mut().get(&visitor.id).is_none_or(|at| cx.began >= *at + DEFERRED_CHECK_INTERVAL);
        if freshness == Freshness::Strict || (index.deferred_logouts && is_due()) {
            ask_writer().await?;
            self.checked.borrow_mut().put(&visitor.id, cx.began, 0);
        }
        let mut stored = self.keys.get(cx, &key).await?;
        if stored.0.is_none() && cx.began >= visitor.issued + WINDOW {
            // It should have arrived by now, so a miss no longer means that it is new.
            ask_writer().await?;
            stored = self.keys.last_known(&key).unwrap_or(stored);
            return Ok(stored.0.as_ref().filter(|session| !session.revoked).map(|_| visitor));
        }
        Ok(stored.0.as_ref().is_none_or(|session| !session.revoked).then_some(visitor))
    }

    /// Whether this isolate already knows that the session has been ended.
    pub fn has_ended(&self, id: &str) -> bool {
        let stored = self.keys.last_known(&StoredSession::key(id));
        stored.is_some_and(|stored| stored.0.as_ref().is_some_and(|session| session.revoked))
    }

    /// Sends a logout to the Writer, and makes it hold at once in this isolate. Gives the status of the Writer's
    /// answer, and how many sessions it ended.
    pub fn end_by<P: Platform, C: Call<Answer = Ended>>(
        &self,
        cx: Context<P>,
        call: C,
        caller: Option<Caller>,
    ) -> impl Future<Output = Result<(u16, u64)>> + use<P, C> {
        let keys = self.keys.clone();
        async move {
            cx.note(Step::Writer);
            let answered = wire::ask_writer(&cx.platform, &call, caller.as_ref()).await?;
            let status = answered.head.status;
            let Ended(revoked, ids) = answered.answer().await?;
            for id in ids {
                let tombstone = StoredSession(Some(Session::tombstone()));
                keys.set(&StoredSession::key(&id), tombstone, LOGOUT_REVISION, cx.platform.now());
            }
            Ok((status, revoked))
        }
    }
}
