//! OpenID Connect's authorization code flow, as a confidential client with PKCE.
//!
//! The ID token comes straight from the provider's token endpoint over TLS, which authenticates it in place of its
//! signature (OpenID Connect Core, section 3.1.3.7). So every endpoint must be `https`, unless it is on loopback.

use super::{Purpose, Signer};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::login::{Assurance, Oidc, is_secure};
use newsstand_model::format::session::Claims;
use newsstand_model::json;
use newsstand_model::limits::{HOUR, MINUTE};
use newsstand_model::ports::{Blob, Body, Outgoing, Platform, whole, within};
use newsstand_model::units::Millis;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{cell::RefCell, rc::Rc};

/// How long the provider has for each request, its body included.
const TIMEOUT: Millis = 10_000;
const REPLY_BYTES: u64 = 256 << 10;
const DISCOVERY_LIFE: Millis = HOUR;
/// How far the provider's clock may be behind ours.
const LEEWAY: Millis = MINUTE;

/// An isolate's copy of the provider's discovery document, with the time at which it was fetched.
#[derive(Default)]
pub struct Discovery(RefCell<Option<(Millis, Rc<Claims>)>>);

/// Whether the provider may log in the account that it remembers, without a question.
#[derive(Clone, Copy, PartialEq)]
pub enum Prompt {
    IfNeeded,
    Always,
}

/// Someone whom the provider has logged in, and the settings admit.
pub struct Account {
    /// In lower case.
    pub address: String,
    pub assurance: Assurance,
    /// Those that `claims` asks for.
    pub claims: Claims,
}

/// One login, from the redirect to the provider until its callback.
pub struct Flow<'a, P> {
    pub platform: &'a P,
    pub settings: &'a Oidc,
    pub discovery: &'a Discovery,
    pub signer: &'a Signer,
    pub redirect_uri: String,
    /// Random, and also in a cookie of the browser that began the login. The nonce and PKCE's verifier are derived
    /// from it with the site's secret, so nothing is stored.
    pub state: &'a str,
}

impl<P: Platform> Flow<'_, P> {
    /// Where to send the browser.
    pub async fn authorization_url(&self, prompt: Prompt) -> Result<String> {
        self.client_secret()?;
        let provider = self.provider().await?;
        // Okta and Dex send a claim such as `groups` only for the scope of the same name.
        let wanted = self.settings.claims.iter().flat_map(|claim| ["profile", claim]);
        let mut scopes = vec!["openid", "email"];
        for scope in wanted.filter(|scope| lists(&provider, "scopes_supported", scope)) {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        let mut query = form(&[
            ("response_type", "code"),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &self.redirect_uri),
            ("scope", &scopes.join(" ")),
            ("state", self.state),
            ("nonce", &self.signer.digest(Purpose::Nonce, self.state)),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(self.verifier()))),
            ("code_challenge_method", "S256"),
        ]);
        if prompt == Prompt::Always {
            // Every provider must support `login` (OpenID Connect Core, section 15.1), but Google does not document it.
            query += if self.settings.is_google() { "&prompt=select_account" } else { "&prompt=login" };
        }
        let endpoint = endpoint(&provider, "authorization_endpoint")?;
        Ok([endpoint, if endpoint.contains('?') { "&" } else { "?" }, &query].concat())
    }

    /// Exchanges the callback's code for the visitor's account.
    /// `issuer` is the callback's `iss` parameter (RFC 9207).
    pub async fn finish(&self, code: &str, issuer: Option<&str>) -> Result<Account> {
        let provider = self.provider().await?;
        if issuer.is_some_and(|issuer| text(&provider, "issuer") != Some(issuer)) {
            return Err(failed("sent the browser back under another issuer's name"));
        }
        let tokens = self.exchange(&provider, code).await?;
        let mut claims = self.id_token(&provider, &tokens)?;

        // Many providers keep the ID token small, and give the rest only from the UserInfo endpoint.
        let mut email = Email::of(&claims);
        let is_partial = !email.as_ref().is_some_and(|email| email.is_verified || self.settings.trust_email)
            || self.settings.claims.iter().any(|name| !claims.contains_key(name));
        if let Some(token) =
            text(&tokens, "access_token").filter(|_| is_partial && provider.contains_key("userinfo_endpoint"))
        {
            let headers = Headers::default().with("authorization", format!("Bearer {token}"));
            let mut more = self.request(endpoint(&provider, "userinfo_endpoint")?, headers, None).await?;
            if more.get("sub") != claims.get("sub") {
                return Err(failed("described another user than the one who logged in"));
            }
            if !email.as_ref().is_some_and(|email| email.is_verified) {
                email = Email::of(&more).or(email);
            }
            more.append(&mut claims);
            claims = more;
        }

        let Email { address, is_verified } =
            email.ok_or_else(|| Code::Forbidden.because("Your account has no verified email address."))?;
        let hosted_domain = text(&claims, "hd").filter(|_| self.settings.is_google()).map(str::to_ascii_lowercase);
        let assurance = Assurance { is_verified, hosted_domain };
        self.settings.admit(&address, &assurance).map_err(|reason| Code::Forbidden.because(reason))?;
        claims.retain(|name, _| self.settings.claims.contains(name));
        Ok(Account { address, assurance, claims })
    }

    async fn exchange(&self, provider: &Claims, code: &str) -> Result<Claims> {
        let id = self.settings.client_id.as_str();
        let secret = self.client_secret()?;
        let verifier = self.verifier();
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &verifier),
        ];
        let mut headers = Headers::default().with("content-type", "application/x-www-form-urlencoded");
        let supports = |method| lists(provider, "token_endpoint_auth_methods_supported", method);
        if supports("client_secret_post") && !supports("client_secret_basic") {
            fields.extend([("client_id", id), ("client_secret", secret.trim())]);
        } else {
            // Both halves are form-encoded first (RFC 6749, section 2.3.1), so the one = is the separator.
            let credentials = form(&[(id, secret.trim())]).replace('=', ":");
            headers.set("authorization", format!("Basic {}", BASE64_STANDARD.encode(credentials)));
        }
        self.request(endpoint(provider, "token_endpoint")?, headers, Some(form(&fields))).await
    }

    /// The claims of the ID token, if it is from this provider, for this client and this login, and not expired.
    fn id_token(&self, provider: &Claims, tokens: &Claims) -> Result<Claims> {
        let payload =
            text(tokens, "id_token").and_then(|token| BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok());
        let claims: Claims =
            payload.and_then(|json| json::read(json).ok()).ok_or_else(|| failed("sent no ID token"))?;
        let id = self.settings.client_id.as_str();
        let is_ours = match (claims.get("aud"), text(&claims, "azp")) {
            (_, Some(party)) if party != id => false,
            (Some(Value::Array(all)), party) => lists(&claims, "aud", id) && (all.len() == 1 || party.is_some()),
            _ => text(&claims, "aud") == Some(id),
        };
        let expires = claims.get("exp").and_then(Value::as_f64).unwrap_or(0.0) * 1000.0;
        let wrong = if text(&claims, "iss") != text(provider, "issuer") {
            "issuer"
        } else if !is_ours {
            "audience"
        } else if expires as Millis <= self.platform.now().saturating_sub(LEEWAY) {
            "expiry"
        } else if text(&claims, "nonce") != Some(&self.signer.digest(Purpose::Nonce, self.state)) {
            "nonce"
        } else if text(&claims, "sub").is_none() {
            "subject"
        } else {
            return Ok(claims);
        };
        Err(failed(&format!("sent an ID token with the wrong {wrong}")))
    }

    async fn provider(&self) -> Result<Rc<Claims>> {
        let issuer = self.settings.issuer.trim_end_matches('/');
        let now = self.platform.now();
        let is_issuer =
            |provider: &Claims| text(provider, "issuer").is_some_and(|it| it.trim_end_matches('/') == issuer);
        let kept = self.discovery.0.borrow().clone();
        if let Some((_, provider)) = kept.filter(|(at, provider)| now < at + DISCOVERY_LIFE && is_issuer(provider)) {
            return Ok(provider);
        }
        let url = format!("{issuer}/.well-known/openid-configuration");
        let provider = Rc::new(self.request(&url, Headers::default(), None).await?);
        if !is_issuer(&provider) {
            return Err(failed("names another issuer than login.oidc.issuer in its discovery document"));
        }
        self.discovery.0.replace(Some((now, provider.clone())));
        Ok(provider)
    }

    /// Gets a JSON object from the provider, by POST if there is a form.
    async fn request(&self, url: &str, headers: Headers, form: Option<String>) -> Result<Claims> {
        let request = Outgoing {
            method: if form.is_some() { "POST" } else { "GET" }.into(),
            url: url.into(),
            headers: headers.with("accept", "application/json"),
            body: form.as_deref().map_or(Body::Empty, Body::text),
        };
        let exchange = async {
            let fetched = self.platform.fetch(request).await.ok()?;
            let Some(body) = fetched.body else { return Some((fetched.status, Vec::new())) };
            Some((fetched.status, whole(body, REPLY_BYTES).await.ok()?.to_vec()))
        };
        let late =
            |_| Code::OriginTimeout.because(format!("The login provider gave no answer in {} s.", TIMEOUT / 1000));
        let reply = within(self.platform, TIMEOUT, async { Ok(exchange.await) }).await.map_err(late)?;
        let (status, body) = reply.ok_or_else(|| failed("could not be reached"))?;
        match json::read::<Claims>(body) {
            Ok(reply) if status == 200 => Ok(reply),
            reply => {
                let error = error_code(text(&reply.unwrap_or_default(), "error"));
                Err(failed(&format!("gave an unusable answer with status {status}{error}")))
            }
        }
    }

    fn client_secret(&self) -> Result<String> {
        self.platform.secret(&self.settings.secret).ok_or_else(|| Problem::missing_secret(&self.settings.secret))
    }

    fn verifier(&self) -> String {
        self.signer.digest(Purpose::Verifier, self.state)
    }
}

/// An OAuth error code in parentheses, for a message. Any other text from a provider is left out.
pub fn error_code(error: Option<&str>) -> String {
    let is_code = |code: &&str| code.len() <= 40 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    error.filter(is_code).map(|code| format!(" ({code})")).unwrap_or_default()
}

fn failed(how: &str) -> Problem {
    Code::Origin.because(format!("The login provider {how}."))
}

fn text<'a>(object: &'a Claims, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

fn lists(object: &Claims, name: &str, member: &str) -> bool {
    object.get(name).and_then(Value::as_array).is_some_and(|list| list.iter().any(|it| it.as_str() == Some(member)))
}

fn endpoint<'a>(provider: &'a Claims, name: &str) -> Result<&'a str> {
    text(provider, name).filter(|url| is_secure(url)).ok_or_else(|| failed(&format!("has no https {name}")))
}

struct Email {
    address: String,
    is_verified: bool,
}

impl Email {
    /// Both members come from one reply, so that no reply vouches for another's address. Microsoft uses `xms_edov`.
    fn of(reply: &Claims) -> Option<Self> {
        let is_true = |name| reply.get(name).is_some_and(|value| value == true || value == "true");
        let is_verified = is_true("email_verified") || is_true("xms_edov");
        Some(Self { address: text(reply, "email")?.to_ascii_lowercase(), is_verified })
    }
}

fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}
