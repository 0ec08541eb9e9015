//! Why a request failed. The `code` alone decides what the tool does next.

use serde::Deserialize;
use std::fmt;
use ureq::{Body, http::Response};

/// The Worker's problem document, or the tool's own account of an answer that was not one.
#[derive(Debug, Deserialize)]
pub struct Problem {
    // OFREP's errors have the same two parts under other names.
    #[serde(alias = "errorCode")]
    pub code: String,
    #[serde(alias = "errorDetails", default)]
    detail: String,
}

impl Problem {
    pub fn new(code: &str, detail: String) -> Self {
        Self { code: code.into(), detail }
    }

    pub fn from_response(origin: &str, mut response: Response<Body>) -> Self {
        let status = response.status();
        if let Some(location) = response.headers().get("location") {
            let detail = format!("{origin} redirects to {location:?}. Give the address that the Worker answers at.");
            return Self::new("not-newsstand", detail);
        }
        match serde_json::from_reader(response.body_mut().as_reader()) {
            Ok(problem) => problem,
            // A gateway's error page: the request was lost on the way, as with a dropped connection.
            Err(_) if status.is_server_error() => Self::new("unreachable", format!("{origin} answered {status}.")),
            Err(_) => Self::new("not-newsstand", format!("{origin} answered {status}, not as a newsstand Worker.")),
        }
    }

    /// A spent quota or a missing secret will be the same in a few seconds, so only these two are tried again.
    pub fn is_transient(&self) -> bool {
        matches!(self.code.as_str(), "unreachable" | "unavailable")
    }

    /// Rewords a complaint about JSON that the tool made from another format, whose lines are not those of the file.
    pub fn in_converted_json(mut error: anyhow::Error) -> anyhow::Error {
        if let Some(Self { detail, .. }) = error.downcast_mut()
            && let Some(cause) = detail.strip_prefix("The JSON is not valid here: ")
        {
            *detail = cause.rsplit_once(" at line ").map_or(cause.into(), |(cause, _)| format!("{cause}."));
        }
        error
    }

    /// The code of the problem behind an error, if there is one.
    pub fn code_of(error: &anyhow::Error) -> Option<&str> {
        error.downcast_ref::<Self>().map(|problem| problem.code.as_str())
    }
}

/// `None` in place of the Worker's `not-found`.
pub fn if_found<T>(outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match outcome {
        Err(error) if Problem::code_of(&error) == Some("not-found") => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.detail.is_empty() { &self.code } else { &self.detail })
    }
}

impl std::error::Error for Problem {}
