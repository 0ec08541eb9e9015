//! Writes the table of routes as an OpenAPI 3.1 document.

use super::operation::{Content, Credentials, Operation, Response};
use super::options;
use crate::app::api::auth::Scope;
use crate::app::api::parameters::{Parameter, Place};
use crate::app::api::router::Route;
use crate::app::api::routes::{ROUTES, RouteName, descriptions};
use newsstand_http::path::API;
use newsstand_model::api::drafts::PackedFile;
use newsstand_model::format::session::COOKIE;
use schemars::SchemaGenerator;
use schemars::generate::Contract;
use serde::Serialize;
use serde_json::{Map, Value, json};

const DESCRIPTION: &str = "Publishes to a site served from Workers KV. A change answers 200 or 201 once KV has it, and \
    202 while it is durable but that write is still being retried. A 4xx changes nothing. Replies may gain fields. \
    api.md is the prose reference.";

/// A struct, so that the file has its sections in this order.
#[derive(Serialize)]
pub struct Document {
    openapi: &'static str,
    info: Value,
    servers: Value,
    paths: Value,
    components: Value,
}

/// What the operations refer to. Requests and replies have a generator each, because a field with a default is
/// optional in a request but always present in a reply.
struct Components {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
    parameters: Map<String, Value>,
}

pub fn document() -> Document {
    let mut components = Components::new();
    let mut paths = json!({});
    for (route, (tag, operation)) in ROUTES.iter().zip(descriptions()) {
        if operation.summary.is_some() {
            paths[template(route)][route.method.to_lowercase()] = components.operation(route, tag, &operation);
        }
    }
    Document {
        openapi: "3.1.0",
        info: json!({ "title": "newsstand", "version": env!("CARGO_PKG_VERSION"), "description": DESCRIPTION }),
        servers: json!([{ "url": API }]),
        paths,
        components: components.finish(),
    }
}

/// A route's pattern as OpenAPI writes it, which has no mark for a parameter that may hold slashes.
fn template(route: &Route<RouteName>) -> String {
    route.pattern.replace("{*", "{")
}

impl Components {
    fn new() -> Self {
        let [requests, replies] = [Contract::Deserialize, Contract::Serialize].map(|contract| {
            let mut options = options();
            options.contract = contract;
            options.definitions_path = "/components/schemas".into();
            options.into_generator()
        });
        Self { requests, replies, parameters: Map::new() }
    }

    fn operation(&mut self, route: &Route<RouteName>, tag: &str, operation: &Operation) -> Value {
        let template = template(route);
        let in_path = template.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')).map(|name| {
            let found = Parameter::ALL.iter().find(|known| known.place() == Place::Path && known.name() == name);
            found.unwrap_or_else(|| panic!("parameters.rs has no path parameter {name}"))
        });
        let parameters: Vec<_> = in_path.chain(route.parameters).map(|one| self.parameter(*one)).collect();
        let mut id = format!("{:?}", route.name);
        id.get_mut(..1).unwrap().make_ascii_lowercase();
        let mut object = json!({
            "operationId": id,
            "tags": [tag],
            "summary": operation.summary,
            "security": security(route.scope, operation.credentials),
            "responses": { "default": { "$ref": "#/components/responses/Problem" } },
        });
        if let Some(description) = operation.description {
            object["description"] = description.into();
        }
        if !parameters.is_empty() {
            object["parameters"] = parameters.into();
        }
        if let Some(request) = &operation.request {
            let content = content(request, &mut self.requests);
            object["requestBody"] = json!({ "required": !operation.is_request_optional, "content": content });
        }
        for response in &operation.responses {
            object["responses"][response.status.to_string()] = self.response(response);
        }
        object
    }

    /// Records a parameter, and gives a reference to it.
    fn parameter(&mut self, parameter: Parameter) -> Value {
        let id = format!("{parameter:?}");
        let name = parameter.name();
        let (schema, description) = parameter.description();
        let place = match parameter.place() {
            Place::Path => "path",
            Place::Query | Place::RequiredQuery => "query",
            Place::Header => "header",
        };
        let required = matches!(parameter.place(), Place::Path | Place::RequiredQuery);
        let mut schema = schema(&mut self.requests);
        super::tidy(&mut schema);
        let object =
            json!({ "name": name, "in": place, "required": required, "description": description, "schema": schema });
        self.parameters.insert(id.clone(), object);
        json!({ "$ref": format!("#/components/parameters/{id}") })
    }

    fn response(&mut self, response: &Response) -> Value {
        let mut object = json!({ "description": response.description });
        if let Some(body) = &response.content {
            object["content"] = content(body, &mut self.replies);
        }
        for name in response.headers {
            object["headers"][name] = json!({ "required": true, "schema": { "type": "string" } });
        }
        object
    }

    fn finish(mut self) -> Value {
        let problem = content(&Content::PROBLEM, &mut self.replies);
        // A pack is not JSON as a whole, so only an operation's description refers to this schema.
        self.requests.subschema_for::<PackedFile>();
        let mut schemas = self.requests.take_definitions(true);
        for (name, schema) in self.replies.take_definitions(true) {
            let other = schemas.insert(name.clone(), schema.clone());
            assert!(
                other.is_none_or(|other| other == schema),
                "{name} has one schema in requests and another in replies"
            );
        }
        let bearer = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
        json!({
            "securitySchemes": {
                "admin": bearer("ADMIN_TOKEN, or a named token that can `admin`."),
                "publish": bearer("PUBLISH_TOKEN, or a named token that can `publish`."),
                "preview": bearer("A named token that can `preview`."),
                "purge": bearer("A named token that can `purge`."),
                "flags": bearer("A named token that can `flags`."),
                "app": bearer("APP_TOKEN, or a named token that can `app`."),
                "session": bearer("A session's token."),
                "cookie": { "type": "apiKey", "in": "cookie", "name": COOKIE },
            },
            "parameters": self.parameters,
            "responses": { "Problem": { "description": "An RFC 9457 problem document.", "content": problem } },
            "schemas": schemas,
        })
    }
}

fn content(&Content { media_type, schema }: &Content, generator: &mut SchemaGenerator) -> Value {
    json!({ media_type: schema.map_or_else(|| json!({}), |schema| json!({ "schema": schema(generator) })) })
}

fn security(scope: Scope, credentials: Option<Credentials>) -> Value {
    match (scope, credentials) {
        (Scope::Admin, _) => json!([{ "admin": [] }]),
        (Scope::Publish | Scope::Versioned, _) => json!([{ "admin": [] }, { "publish": [] }]),
        (Scope::Preview, _) => json!([{ "admin": [] }, { "publish": [] }, { "preview": [] }]),
        (Scope::Purge, _) => json!([{ "admin": [] }, { "publish": [] }, { "purge": [] }]),
        (Scope::Flags, _) => json!([{ "admin": [] }, { "flags": [] }]),
        (Scope::App, _) => json!([{ "admin": [] }, { "app": [] }]),
        (Scope::AnyToken, _) => {
            ["admin", "publish", "preview", "purge", "flags", "app"].map(|scheme| json!({ scheme: [] })).into()
        }
        (Scope::Open, None) => json!([]),
        (Scope::Open, Some(Credentials::Session)) => json!([{ "cookie": [] }, { "session": [] }]),
        (Scope::Open, Some(Credentials::Optional)) => {
            json!([{ "admin": [] }, { "app": [] }, { "cookie": [] }, { "session": [] }, {}])
        }
    }
}
