//! Errors as RFC 9457 problems. Each names its cause and its remedy, and none holds a secret.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A failure of the platform, in its own words.
#[derive(Clone, Debug)]
pub struct Fault(pub String);

impl Fault {
    /// Whether KV refused because the day's quota is spent.
    pub fn is_quota(&self) -> bool {
        self.0.contains("limit exceeded for the day")
    }

    /// Whether a failed write is known not to have landed. Any other may land, even late.
    pub fn is_refusal(&self) -> bool {
        self.is_quota() || self.0.contains("failed: 4")
    }
}

impl From<kv_patterns::Error> for Fault {
    fn from(error: kv_patterns::Error) -> Self {
        Self(error.message().into())
    }
}

impl From<Fault> for kv_patterns::Error {
    fn from(Fault(cause): Fault) -> Self {
        Self::new(cause)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(inline))]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    // The caller's doing.
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    Method,
    Conflict,
    Gone,
    Precondition,
    TooLarge,
    // The operator's.
    Quota,
    Unconfigured,
    Loop,
    // The platform's, or the origin's.
    Unavailable,
    Origin,
    OriginTimeout,
}

impl Code {
    pub fn because(self, detail: impl Into<String>) -> Problem {
        Problem { code: self, detail: detail.into() }
    }

    pub fn status_line(self) -> (u16, &'static str) {
        match self {
            Self::Invalid => (400, "Bad Request"),
            Self::Unauthorized => (401, "Unauthorized"),
            Self::Forbidden => (403, "Forbidden"),
            Self::NotFound => (404, "Not Found"),
            Self::Method => (405, "Method Not Allowed"),
            Self::Conflict => (409, "Conflict"),
            Self::Gone => (410, "Gone"),
            Self::Precondition => (412, "Precondition Failed"),
            Self::TooLarge => (413, "Content Too Large"),
            Self::Quota => (429, "Too Many Requests"),
            Self::Origin => (502, "Bad Gateway"),
            Self::Unconfigured | Self::Unavailable => (503, "Service Unavailable"),
            Self::OriginTimeout => (504, "Gateway Timeout"),
            Self::Loop => (508, "Loop Detected"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub code: Code,
    pub detail: String,
}

/// An RFC 9457 problem document.
#[derive(Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Problem"))]
pub struct ProblemDocument<'a> {
    r#type: &'a str,
    title: &'a str,
    status: u16,
    code: Code,
    /// The cause and the remedy.
    detail: &'a str,
}

impl Problem {
    pub fn invalid(detail: impl Into<String>) -> Self {
        Code::Invalid.because(detail)
    }

    pub fn body_too_large(limit: u64) -> Self {
        Code::TooLarge.because(format!("The body is over this route's limit of {limit} bytes."))
    }

    pub fn missing_secret(name: &str) -> Self {
        Code::Unconfigured.because(format!(
            "The secret {name} is not set. Set it with `wrangler secret put {name}`, or locally in .dev.vars."
        ))
    }

    pub fn to_json(&self) -> String {
        let (status, title) = self.code.status_line();
        let document = ProblemDocument { r#type: "about:blank", title, status, code: self.code, detail: &self.detail };
        serde_json::to_string(&document).unwrap_or_default()
    }
}

impl From<kv_patterns::Error> for Problem {
    fn from(error: kv_patterns::Error) -> Self {
        Code::Unavailable.because(format!("KV could not be read ({error}). Try again."))
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        if fault.is_quota() {
            Code::Quota.because("The account's KV quota for today is spent. Wait for 00:00 UTC, or use the paid plan.")
        } else {
            Code::Unavailable.because(format!("Storage failed ({}). Try again.", fault.0))
        }
    }
}
