//! `token`: named tokens. A new one is the only thing on standard output, so that it can be piped to a secret store.

use crate::client::api::{Api, escape};
use crate::local::project::parse_prefix;
use crate::output::report::{Report, name_of, table};
use crate::output::{terminal, time};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use newsstand_model::api::tokens::{ListedToken, NewToken, TokenCreated, TokenList};
use newsstand_model::format::token::{Grant, Permission};
use newsstand_model::units::Seconds;

const PERMISSIONS: [&str; 6] = ["preview", "publish", "flags", "purge", "app", "admin"];

#[derive(clap::Subcommand)]
pub enum Token {
    /// Make a token, and print it this once
    Create(Create),
    /// List the named tokens
    List,
    /// End a token
    Revoke {
        /// Its name
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Create {
    /// What the histories and the audit log will call it, such as blog-ci
    name: String,
    /// What it may do. Separate several with commas
    #[arg(long, required = true, value_name = "PERMISSION", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(PERMISSIONS).try_map(|name| serde_json::from_value::<Permission>(name.into())))]
    can: Vec<Permission>,
    /// Confine it to this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Confine it to the paths under this one, such as /blog
    #[arg(long, value_name = "PATH", value_parser = parse_prefix)]
    prefix: Option<String>,
    /// End it after this long, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration, conflicts_with = "expires")]
    ttl: Option<u64>,
    /// End it at this time, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time::parse_date)]
    expires: Option<Seconds>,
}

impl Token {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.require_format(3, "Named tokens")?;
        match self {
            Self::Create(Create { name, can, source, prefix, ttl, expires }) => {
                let expires = ttl.map(|ttl| Seconds(time::now().0 + ttl)).or(expires);
                let reply = api.post("tokens", &NewToken { name, can, source, prefix, expires })?;
                let TokenCreated { name, token } = reply.parse()?;
                terminal::tell(&format!("Made the token {name}. It is shown only this once."));
                reply.report(token)
            }
            Self::List => {
                let reply = api.get("tokens")?;
                let rows =
                    reply.parse::<TokenList>()?.tokens.into_iter().map(|ListedToken { grant, expires, created }| {
                        let can = permissions(&grant);
                        let [source, prefix] =
                            [grant.source, grant.prefix].map(|limit| limit.unwrap_or_else(|| "-".into()));
                        [grant.name, can, source, prefix, time::date(created), time::date_or_dash(expires)]
                    });
                reply.report(table(["NAME", "CAN", "SOURCE", "PREFIX", "CREATED", "EXPIRES"], rows))
            }
            Self::Revoke { name } => {
                api.delete(&format!("tokens/{}", escape(&name)))?.report(format!("Revoked {name}."))
            }
        }
    }
}

fn permissions(grant: &Grant) -> String {
    grant.can.iter().map(name_of).collect::<Vec<_>>().join(",")
}

/// As in "blog-ci (publish, source blog, under /blog)".
pub fn describe(grant: &Grant) -> String {
    let source = grant.source.as_ref().map(|source| format!(", source {source}")).unwrap_or_default();
    let prefix = grant.prefix.as_ref().map(|prefix| format!(", under {prefix}")).unwrap_or_default();
    format!("{} ({}{source}{prefix})", grant.name, permissions(grant))
}
