//! Requests' bodies, replies, and assertions on them.

use crate::bytes::Bytes;
use crate::node::Request;
use newsstand_http::headers::Headers;
use newsstand_model::units::Millis;
use serde_json::Value;

/// Text, bytes or JSON.
pub trait Payload {
    fn bytes(&self) -> Vec<u8>;

    fn is_json(&self) -> bool {
        false
    }
}

impl Payload for str {
    fn bytes(&self) -> Vec<u8> {
        self.into()
    }
}

impl Payload for String {
    fn bytes(&self) -> Vec<u8> {
        self.clone().into()
    }
}

impl Payload for [u8] {
    fn bytes(&self) -> Vec<u8> {
        self.into()
    }
}

impl Payload for Vec<u8> {
    fn bytes(&self) -> Vec<u8> {
        self.clone()
    }
}

impl Payload for Value {
    fn bytes(&self) -> Vec<u8> {
        self.to_string().into()
    }

    fn is_json(&self) -> bool {
        true
    }
}

impl<T: Payload + ?Sized> Payload for &T {
    fn bytes(&self) -> Vec<u8> {
        T::bytes(self)
    }

    fn is_json(&self) -> bool {
        T::is_json(self)
    }
}

impl Request {
    /// Gives it a body, with the headers that a client would add.
    pub fn body(mut self, body: impl Payload) -> Self {
        let bytes = body.bytes();
        self.headers.set("content-length", bytes.len().to_string());
        if body.is_json() {
            self.headers.set_default("content-type", "application/json");
        }
        Self { body: Some(Bytes(bytes.into())), ..self }
    }

    pub fn with_all(self, headers: &[(&str, &str)]) -> Self {
        headers.iter().fold(self, |request, (name, value)| request.with(name, value))
    }

    /// Sends it to another scheme and host, such as `https://preview.test`.
    pub fn at(self, origin: &str) -> Self {
        Self { url: self.url.replacen(super::SITE, origin, 1), ..self }
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    /// The body as it was sent, so still compressed if it has a `Content-Encoding`.
    pub bytes: Vec<u8>,
    pub text: String,
    /// How long the visitor waited for the headers.
    pub took: Millis,
}

impl std::fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {:.600} {:?}", self.status, self.text, self.headers.0)
    }
}

impl Reply {
    pub(super) fn new(status: u16, headers: Headers, body: Option<Bytes>, took: Millis) -> Self {
        let bytes = body.map(|body| body.0.to_vec()).unwrap_or_default();
        Self { status, headers, text: String::from_utf8_lossy(&bytes).into(), bytes, took }
    }

    /// A header that must be there.
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let Some(value) = self.headers.get(name) else { panic!("no {name} in {self:?}") };
        value
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_slice(&self.bytes) else { panic!("not JSON: {self:?}") };
        json
    }

    /// The status and the text, to compare at once.
    pub fn outcome(&self) -> (u16, &str) {
        (self.status, &self.text)
    }

    /// The status, and then the `Location` or else the text.
    pub fn summary(&self) -> String {
        format!("{} {}", self.status, self.headers.get("location").unwrap_or(&self.text))
    }

    /// The `detail` of `Cache-Status`, which is the tier of a hit or the reason for a bypass. Empty if there is none.
    pub fn detail(&self) -> &str {
        self.header("cache-status").split("; ").find_map(|part| part.strip_prefix("detail=")).unwrap_or_default()
    }

    /// The `name=value` of the first `Set-Cookie`, to send back.
    #[track_caller]
    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().into()
    }

    /// The whole `Set-Cookie` field of the cookie with this name, if there is one.
    pub fn sets_cookie(&self, name: &str) -> Option<&str> {
        let mut fields = self.headers.0.iter().filter(|(field, _)| field == "set-cookie").map(|(_, value)| &**value);
        fields.find(|value| value.split('=').next() == Some(name))
    }

    /// Where each link of a page leads.
    pub fn links(&self) -> Vec<String> {
        let targets = self.text.split("<a href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        targets.map(|target| target.replace("&amp;", "&")).collect()
    }

    /// Asserts that this is a problem document with this status and code, whose detail contains `cause`.
    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, cause: &str) {
        assert_eq!(self.status, status, "{self:?}");
        assert_eq!(self.header("content-type"), "application/problem+json");
        let problem = self.json();
        assert_eq!((&problem["status"], &problem["code"]), (&status.into(), &code.into()), "{self:?}");
        assert_ne!(problem["detail"].text(), "");
        assert_contains(problem["detail"].text(), cause);
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in {text:?}");
}

/// Text as the value of a query's parameter.
pub fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Reads JSON whose type the test knows.
pub trait Known {
    fn text(&self) -> &str;
    fn number(&self) -> u64;
    fn items(&self) -> &[Value];
    /// That member of each item of a list, as a list.
    fn each(&self, member: &str) -> Value;
}

impl Known for Value {
    #[track_caller]
    fn text(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("not a string: {self}") };
        text
    }

    #[track_caller]
    fn number(&self) -> u64 {
        let Some(number) = self.as_u64() else { panic!("not a whole number: {self}") };
        number
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        let Some(items) = self.as_array() else { panic!("not a list: {self}") };
        items
    }

    #[track_caller]
    fn each(&self, member: &str) -> Value {
        self.items().iter().map(|item| item[member].clone()).collect()
    }
}

/// Asserts that an object has these members, whatever else it has.
#[track_caller]
pub fn assert_members(object: &Value, members: Value) {
    for (name, expected) in members.as_object().unwrap() {
        assert_eq!(object.get(name), Some(expected), "{name} of {object}");
    }
}

/// An object with the members of both. The second wins.
pub fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
