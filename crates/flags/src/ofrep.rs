//! OpenFeature's remote evaluation protocol, single and bulk, with flagd's reasons.
//! To a caller with no token, a flag that is not public looks exactly like one that does not exist.

use super::targeting::Evaluator;
use super::variant::{Resolution, has_valid_targeting_key};
use super::{Config, Member, Object, REQUEST_BYTES, parse_object, take_object};
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub struct Ask<'a> {
    /// The flag, or none for all of them.
    pub key: Option<&'a str>,
    pub body: &'a [u8],
    /// Whether the caller may see more than public flags.
    pub trusted: bool,
    /// A verified session's targeting key and claims, which override the request's context.
    pub session: Option<(&'a str, &'a Object)>,
    /// What the request itself tells of the visitor, for members that its context lacks.
    pub defaults: Option<&'a Object>,
    pub if_none_match: Option<&'a str>,
    pub now_s: u64,
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: u16,
    pub etag: Option<String>,
    /// JSON, or empty with a 304.
    pub body: String,
}

/// Every reply of the protocol is some of these fields. A success with no `value` means "use your own default".
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error_details: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<Vec<Reply<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Object>,
}

impl<'a> Reply<'a> {
    fn failure(key: Option<&'a str>, code: &'static str, details: String) -> Self {
        Self { key, error_code: Some(code), error_details: Some(details), ..Self::default() }
    }

    fn answer(&self, status: u16) -> Answer {
        Answer { status, etag: None, body: serde_json::to_string(self).unwrap_or_default() }
    }
}

pub fn evaluate(config: &Config, ask: &Ask) -> Answer {
    let context = match context(ask) {
        Ok(context) => context,
        Err(details) => return Reply::failure(ask.key, "INVALID_CONTEXT", details).answer(400),
    };
    let mut evaluator = Evaluator::new(&context, ask.now_s);

    let visible = |member: &Member| ask.trusted || matches!(member, Member::Flag(flag) if flag.public);
    if let Some(key) = ask.key {
        let Some(member) = config.members.get(key).filter(|member| visible(member)) else {
            let details = if ask.trusted { "There is no such flag." } else { "There is no such public flag." };
            return Reply::failure(ask.key, "FLAG_NOT_FOUND", details.into()).answer(404);
        };
        let reply = resolve(key, member, ask.now_s, &mut evaluator);
        return reply.answer(if reply.error_code.is_some() { 400 } else { 200 });
    }

    let members = config.members.iter().filter(|(_, member)| visible(member));
    let flags = Some(members.map(|(key, member)| resolve(key, member, ask.now_s, &mut evaluator)).collect());
    let metadata = Some(&config.metadata).filter(|metadata| ask.trusted && !metadata.is_empty());
    let body = Reply { flags, metadata, ..Reply::default() }.answer(200).body;
    // Of the answer, not the config: it also depends on the context, the session and the time.
    let etag = format!("\"{:.32}\"", hex::encode(Sha256::digest(&body)));
    let (status, body) =
        if ask.if_none_match.is_some_and(|known| known.contains(&etag)) { (304, String::new()) } else { (200, body) };
    Answer { status, etag: Some(etag), body }
}

fn context(ask: &Ask) -> Result<Object, String> {
    let body = if ask.body.is_empty() { b"{}" } else { ask.body };
    let mut context = ask.defaults.cloned().unwrap_or_default();
    context.extend(take_object(&mut parse_object("request", body, REQUEST_BYTES)?, "context")?);
    if let Some((targeting_key, claims)) = ask.session {
        context.extend(claims.clone());
        context.insert("targetingKey".into(), targeting_key.into());
    }
    if !has_valid_targeting_key(&context) {
        return Err("\"targetingKey\" must be a string.".into());
    }
    Ok(context)
}

fn resolve<'a>(key: &'a str, member: &'a Member, now_s: u64, evaluator: &mut Evaluator) -> Reply<'a> {
    let reply = Reply { key: Some(key), ..Reply::default() };
    let flag = match member {
        Member::Constant(value) => return Reply { value: Some(value), reason: Some("STATIC"), ..reply },
        Member::Flag(flag) => flag,
    };
    match flag.resolve(now_s, |rule| evaluator.variant(key, rule)) {
        Ok(Resolution { variant, reason }) => Reply {
            value: variant.and_then(|name| flag.variants.get(name)),
            variant,
            reason: Some(reason),
            metadata: Some(&flag.metadata).filter(|metadata| !metadata.is_empty()),
            ..reply
        },
        Err(details) => Reply::failure(Some(key), "GENERAL", details),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const ASK: Ask =
        Ask { key: None, body: b"", trusted: true, session: None, defaults: None, if_none_match: None, now_s: 100 };

    fn ask(ask: Ask) -> (Answer, Value) {
        let flag = |targeting, metadata| {
            json!({"state": "ENABLED", "variants": {"on": true, "off": false}, "defaultVariant": "off",
                   "targeting": targeting, "metadata": metadata})
        };
        let config = json!({"url": "https://a.test", "metadata": {"team": "web"}, "flags": {
            "limit": {"max": 3},
            "echo": flag(json!({"var": "pick"}), json!({"public": true})),
            "mine": flag(json!({"if": [{"==": [{"cat": [{"var": "$flagd.flagKey"}, {"var": "targetingKey"}]}, "mineann"]}, "on"]}), json!({})),
            "sale": flag(json!({}), json!({"expires": 101})),
        }});
        let answer = evaluate(&Config::parse(config.to_string().as_bytes()).unwrap(), &ask);
        let json = serde_json::from_str(&answer.body).unwrap_or_default();
        (answer, json)
    }

    #[test]
    fn constants_and_flags_give_their_reasons() {
        let one = |key, body: &str| ask(Ask { key: Some(key), body: body.as_bytes(), ..ASK }).1;
        assert_eq!(one("limit", ""), json!({"key": "limit", "value": {"max": 3}, "reason": "STATIC"}));
        assert_eq!(one("url", "{}")["value"], "https://a.test");
        assert_eq!(one("echo", "")["reason"], "DEFAULT");
        assert_eq!(
            one("mine", r#"{"context": {"targetingKey": "ann", "$flagd": {"flagKey": "x"}}}"#),
            json!({"key": "mine", "value": true, "variant": "on", "reason": "TARGETING_MATCH", "metadata": {"team": "web"}})
        );
    }

    #[test]
    fn a_flag_is_disabled_from_the_second_that_it_expires() {
        let at = |now_s| ask(Ask { key: Some("sale"), now_s, ..ASK }).1;
        assert_eq!((&at(100)["reason"], at(100).get("value")), (&json!("STATIC"), Some(&json!(false))));
        assert_eq!((&at(101)["reason"], at(101).get("value")), (&json!("DISABLED"), None));
    }

    #[test]
    fn without_a_token_only_public_flags_exist() {
        let all = ask(Ask { trusted: false, ..ASK }).1;
        assert_eq!((all["flags"].as_array().unwrap().len(), all.get("metadata")), (1, None));
        let one = |key| ask(Ask { key: Some(key), trusted: false, ..ASK }).0.body.replace(key, "");
        assert_eq!([one("sale"), one("url")], [one("absent"), one("absent")]);
    }

    #[test]
    fn a_session_overrides_the_context() {
        let claims = json!({"pick": "off", "targetingKey": "ann"});
        let body = br#"{"context": {"targetingKey": "ann", "pick": "on"}}"#;
        let all = ask(Ask { body, session: Some(("bob", claims.as_object().unwrap())), ..ASK }).1;
        assert_eq!([&all["flags"][0]["variant"], &all["flags"][2]["variant"]], ["off", "off"]);
    }

    #[test]
    fn the_etag_follows_the_answer() {
        let known = format!("W/{}", ask(ASK).0.etag.unwrap());
        let status = |now_s| ask(Ask { if_none_match: Some(&known), now_s, ..ASK }).0.status;
        assert_eq!([status(99), status(101)], [304, 200]);
    }

    #[test]
    fn failures_carry_the_protocols_codes() {
        for (key, body, status, code) in [
            ("absent", "{}", 404, "FLAG_NOT_FOUND"),
            ("echo", "{", 400, "INVALID_CONTEXT"),
            ("echo", r#"{"context": []}"#, 400, "INVALID_CONTEXT"),
            ("echo", r#"{"context": {"targetingKey": 1}}"#, 400, "INVALID_CONTEXT"),
            ("echo", r#"{"context": {"pick": "other"}}"#, 400, "GENERAL"),
        ] {
            let (answer, json) = ask(Ask { key: Some(key), body: body.as_bytes(), ..ASK });
            assert_eq!((answer.status, &json["key"], &json["errorCode"]), (status, &json!(key), &json!(code)));
        }
    }
}
