//! Webhook signatures, and the comparison of secrets. Every comparison takes constant time, and nothing in a
//! delivery is trusted, its date included, until its signature is.

use super::headers::{Headers, bearer};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use hmac::digest::Key;
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// How far a signed date may be from our clock, either way.
const TOLERANCE_MS: u64 = 5 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    Standard,
    Github,
    Ghost,
    Sanity,
    Bearer,
}

/// Compares digests, so that the time taken does not even tell whether the lengths agree.
pub fn same_secret(a: &str, b: &str) -> bool {
    Sha256::digest(a).ct_eq(&Sha256::digest(b)).into()
}

/// The HMAC-SHA256 of `parts`, joined.
pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    // RFC 2104's own padding. `new_from_slice` does the same, but returns an error that cannot happen.
    let hashed = Sha256::digest(key);
    let mut block = Key::<Hmac<Sha256>>::default();
    let key = if key.len() > block.len() { &hashed } else { key };
    for (padded, byte) in block.iter_mut().zip(key) {
        *padded = *byte;
    }
    let mut mac = Hmac::<Sha256>::new(&block);
    for part in parts {
        mac.update(part);
    }
    mac.finalize().into_bytes().into()
}

impl Scheme {
    /// The header that carries a delivery's token or signature.
    fn header(self) -> &'static str {
        match self {
            Self::Standard => "webhook-signature",
            Self::Github => "x-hub-signature-256",
            Self::Ghost => "x-ghost-signature",
            Self::Sanity => "sanity-webhook-signature",
            Self::Bearer => "authorization",
        }
    }
}

fn required<'a>(headers: &'a Headers, name: &str) -> Result<&'a str, String> {
    headers.get(name).ok_or_else(|| format!("The delivery has no {name} header."))
}

/// Checks what can be checked before a delivery's body is read: that it has a signature, or the right bearer token.
pub fn verify_headers(scheme: Scheme, secret: &str, headers: &Headers) -> Result<(), String> {
    if secret.is_empty() {
        return Err("The hook's secret is empty. Set it to the sender's.".into());
    }
    let sent = required(headers, scheme.header())?;
    if scheme == Scheme::Bearer && !bearer(sent).is_some_and(|token| same_secret(token, secret)) {
        return Err("The bearer token is not the hook's secret.".into());
    }
    Ok(())
}

/// Checks a whole delivery. Returns an id that only its repeats share, if it has one, or the reason to refuse it.
pub fn verify(
    scheme: Scheme,
    secret: &str,
    headers: &Headers,
    body: &[u8],
    now_ms: u64,
) -> Result<Option<String>, String> {
    verify_headers(scheme, secret, headers)?;
    let sent = required(headers, scheme.header())?;
    let sign = |parts: &[&[u8]]| hmac_sha256(secret.as_bytes(), parts);
    let identity = match scheme {
        Scheme::Bearer => return Ok(None),
        Scheme::Standard => {
            let id = required(headers, "webhook-id")?;
            let seconds = required(headers, "webhook-timestamp")?;
            let key = STANDARD_NO_PAD.decode(secret.trim_start_matches("whsec_").trim_end_matches('='));
            let key = key.ok().filter(|key| !key.is_empty()).ok_or("The hook's secret must be whsec_ and base64.")?;
            let mac = hmac_sha256(&key, &[id.as_bytes(), b".", seconds.as_bytes(), b".", body]);
            check_signature(sent, "v1,", &STANDARD_NO_PAD.encode(mac))?;
            check_date(seconds, 1000, now_ms)?;
            // A retry is signed afresh, under the same id.
            id.into()
        }
        Scheme::Github => {
            let signature = check_signature(sent, "sha256=", &hex::encode(sign(&[body])))?;
            // The signature has no date, so two events with the same body differ only in this header.
            let Some(id) = headers.get("x-github-delivery") else { return Ok(None) };
            signature + id
        }
        Scheme::Ghost => {
            let sent = sent.replace(',', " ");
            let ms = fields(&sent, "t=").next().unwrap_or_default();
            let signature = check_signature(&sent, "sha256=", &hex::encode(sign(&[body, ms.as_bytes()])))?;
            check_date(ms, 1, now_ms)?;
            signature
        }
        Scheme::Sanity => {
            let sent = sent.replace(',', " ");
            let ms = fields(&sent, "t=").next().unwrap_or_default();
            let signature = check_signature(&sent, "v1=", &URL_SAFE_NO_PAD.encode(sign(&[ms.as_bytes(), b".", body])))?;
            check_date(ms, 1, now_ms)?;
            signature
        }
    };
    Ok(Some(hex::encode(Sha256::digest(identity)).chars().take(32).collect()))
}

fn fields<'a>(header: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    header.split(' ').filter_map(move |field| field.strip_prefix(label))
}

/// Returns the signature, if the header has it under `label`. A sender that is changing its secret lists several.
fn check_signature(header: &str, label: &str, expected: &str) -> Result<String, String> {
    if fields(header, label).any(|sent| same_secret(sent.trim_end_matches('='), expected)) {
        return Ok(expected.into());
    }
    Err("The signature does not match. Check that the hook has the sender's scheme and secret.".into())
}

fn check_date(date: &str, unit_ms: u64, now_ms: u64) -> Result<(), String> {
    match date.parse::<u64>() {
        Ok(date) if date.saturating_mul(unit_ms).abs_diff(now_ms) <= TOLERANCE_MS => Ok(()),
        _ => Err("The signature is not dated within five minutes of now. Check the sender's clock.".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW_MS: u64 = 1_700_000_000_000;
    const SECRET: &str = "whsec_c2VjcmV0IGtleQ==";

    /// `{}` signed at `NOW_MS`, by Node's `crypto`.
    const DELIVERIES: [(Scheme, &[(&str, &str)]); 4] = [
        (
            Scheme::Standard,
            &[
                ("webhook-id", "m1"),
                ("webhook-timestamp", "1700000000"),
                ("webhook-signature", "v1,b2xk v1,/NUoGXyRIlDMmIDVBMMODQouMVfLkUkNF7mXMsFrl10="),
            ],
        ),
        (
            Scheme::Github,
            &[
                ("x-github-delivery", "d1"),
                ("x-hub-signature-256", "sha256=ab77a1722fed52e4df595885f25dfd2fe42c0ca062ca98e6b0af96fa53e067ae"),
            ],
        ),
        (
            Scheme::Ghost,
            &[(
                "x-ghost-signature",
                "sha256=53815b6d8f75a9d0ef296ee264b135681fd711b2e6ab643da66e13b38bbb4041, t=1700000000000",
            )],
        ),
        (
            Scheme::Sanity,
            &[("sanity-webhook-signature", "t=1700000000000,v1=suZLHv8NN1hpSzU7lHtN5PY9nYB4O_0vQ8ueflUTyMs")],
        ),
    ];

    fn lookup(headers: &[(&str, &str)]) -> Headers {
        headers.iter().fold(Headers::default(), |headers, (name, value)| headers.with(name, *value))
    }

    #[test]
    fn a_signature_binds_the_secret_and_the_body() {
        for (scheme, headers) in DELIVERIES {
            assert!(verify(scheme, SECRET, &lookup(headers), b"{}", NOW_MS).unwrap().is_some());
            assert!(verify(scheme, SECRET, &lookup(headers), b"{ }", NOW_MS).is_err());
            assert!(verify(scheme, "whsec_b3RoZXI=", &lookup(headers), b"{}", NOW_MS).is_err());
            assert!(verify(scheme, SECRET, &Headers::default(), b"{}", NOW_MS).unwrap_err().contains("has no"));
        }
    }

    #[test]
    fn a_dated_signature_is_good_for_five_minutes_either_way() {
        for (scheme, headers) in DELIVERIES {
            let at = |now_ms| verify(scheme, SECRET, &lookup(headers), b"{}", now_ms);
            assert_eq!(at(NOW_MS + TOLERANCE_MS).unwrap(), at(NOW_MS - TOLERANCE_MS).unwrap());
            assert_eq!(at(NOW_MS + TOLERANCE_MS + 1).is_ok(), scheme == Scheme::Github);
            assert_eq!(at(NOW_MS - TOLERANCE_MS - 1).is_ok(), scheme == Scheme::Github);
        }
    }

    #[test]
    fn github_events_with_the_same_body_are_told_apart_by_their_delivery_id() {
        let (scheme, headers) = DELIVERIES[1];
        let id = |headers: Headers| verify(scheme, SECRET, &headers, b"{}", NOW_MS).unwrap();
        assert_ne!(id(lookup(headers)), id(lookup(headers).with("x-github-delivery", "d2")));
        assert_eq!(id(lookup(&headers[1..])), None);
    }

    #[test]
    fn keys_of_every_length_are_padded_as_the_library_pads_them() {
        for key in (0..130).map(|length| vec![7; length]) {
            let expected = Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update("ab").finalize().into_bytes();
            assert_eq!(hmac_sha256(&key, &[b"a", b"b"]), expected[..]);
        }
    }

    #[test]
    fn a_bearer_token_must_be_the_secret() {
        let send = |secret, value| verify(Scheme::Bearer, secret, &lookup(&[("authorization", value)]), b"", 0);
        assert_eq!(send("key", "bearer key"), Ok(None));
        assert!(send("key", "Bearer ke").is_err() && send("key", "Basic key").is_err() && send("", "Bearer ").is_err());
    }
}
