//! The description of one route, and the methods that build it.

use schemars::{JsonSchema, Schema, SchemaGenerator};

pub const JSON: &str = "application/json";
pub const ANY: &str = "*/*";

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub fn of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

/// What an open route reads, although it needs no token.
#[derive(Clone, Copy)]
pub enum Credentials {
    /// A visitor's session.
    Session,
    /// A token or a session, either of which changes the answer.
    Optional,
}

pub struct Content {
    pub media_type: &'static str,
    pub schema: Option<SchemaOf>,
}

pub struct Response {
    pub status: u16,
    pub description: &'static str,
    pub content: Option<Content>,
    /// The headers that it always has.
    pub headers: &'static [&'static str],
}

#[derive(Default)]
pub struct Operation {
    /// A route with none is left out of the document.
    pub summary: Option<&'static str>,
    pub description: Option<&'static str>,
    pub credentials: Option<Credentials>,
    pub request: Option<Content>,
    pub is_request_optional: bool,
    /// Any status that is not listed comes with a problem document.
    pub responses: Vec<Response>,
}

pub fn operation(summary: &'static str) -> Operation {
    Operation { summary: Some(summary), ..Operation::default() }
}

/// A route that only browsers use, which is not an operation of the API.
pub fn unlisted() -> Operation {
    Operation::default()
}

impl Operation {
    pub fn described(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }

    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    pub fn takes_as(self, media_type: &'static str, schema: Option<SchemaOf>) -> Self {
        Self { request: Some(Content { media_type, schema }), ..self }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        self.takes_as(JSON, Some(of::<T>))
    }

    /// Takes a document for which an empty body means the defaults.
    pub fn may_take<T: JsonSchema>(self) -> Self {
        Self { is_request_optional: true, ..self.takes::<T>() }
    }

    pub fn takes_bytes(self) -> Self {
        self.takes_as(ANY, None)
    }

    fn responds(mut self, status: u16, description: &'static str, content: Option<Content>) -> Self {
        self.responses.push(Response { status, description, content, headers: &[] });
        self
    }

    pub fn gives_json(self, status: u16, schema: SchemaOf, description: &'static str) -> Self {
        self.responds(status, description, Some(Content { media_type: JSON, schema: Some(schema) }))
    }

    pub fn gives<T: JsonSchema>(self, status: u16, description: &'static str) -> Self {
        self.gives_json(status, of::<T>, description)
    }

    /// The replies to a change: 200 once KV has it, and otherwise 202.
    pub fn changes<T: JsonSchema>(self, description: &'static str) -> Self {
        self.gives::<T>(200, description).gives::<T>(202, "The change is durable, and its KV write is still pending.")
    }

    pub fn gives_bytes(self) -> Self {
        self.responds(200, "The bytes, with their stored headers.", Some(Content { media_type: ANY, schema: None }))
    }

    pub fn gives_page(self, status: u16, description: &'static str) -> Self {
        self.responds(status, description, Some(Content { media_type: "text/html", schema: None }))
    }

    pub fn gives_no_body(self, status: u16, description: &'static str) -> Self {
        self.responds(status, description, None)
    }

    /// Names the headers of the response that was added last.
    pub fn and_headers(mut self, headers: &'static [&'static str]) -> Self {
        self.responses.last_mut().unwrap().headers = headers;
        self
    }

    /// An error that means something particular on this route.
    pub fn refuses(self, status: u16, description: &'static str) -> Self {
        self.responds(status, description, Some(Content::PROBLEM))
    }
}

impl Content {
    pub const PROBLEM: Self =
        Self { media_type: "application/problem+json", schema: Some(of::<newsstand_model::error::ProblemDocument>) };
}
