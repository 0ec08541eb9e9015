//! What a row of `routes.rs` becomes, and how a request finds its row.

use super::auth::Scope;
use super::console::{self, Asset};
use super::parameters::Parameter;
use newsstand_http::conditional::digits;
use newsstand_model::format::keys;
use newsstand_model::units::{ReleaseId, Revision, Version};

/// One route of the API. `Name` tells the routes apart.
pub struct Route<Name> {
    pub name: Name,
    pub method: &'static str,
    /// Relative to `/_newsstand`. `{name}` matches one segment, and a final `{*name}` matches one or more.
    pub pattern: &'static str,
    /// What a caller's token must allow.
    pub scope: Scope,
    /// Those in the query and the headers.
    pub parameters: &'static [Parameter],
    /// Whether the pattern's arguments have the types that the handler takes.
    pub(super) accepts: fn(&[&str]) -> bool,
}

impl<Name> Route<Name> {
    /// The text of each of the pattern's parameters, if `path` is this route's. It is decoded, and has no
    /// `/_newsstand/` in front.
    pub(super) fn arguments<'a>(&self, path: &'a str) -> Option<Vec<&'a str>> {
        let mut arguments = Vec::new();
        let mut rest = Some(path);
        for part in self.pattern.split('/').skip(1) {
            let mut segment = rest.take()?;
            if !part.starts_with("{*")
                && let Some((first, others)) = segment.split_once('/')
            {
                segment = first;
                rest = Some(others);
            }
            if part.starts_with('{') {
                arguments.push(segment);
            } else if part != segment {
                return None;
            }
        }
        (rest.is_none() && (self.accepts)(&arguments)).then_some(arguments)
    }

    /// The names of the query parameters that it takes.
    pub fn query(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().filter_map(|parameter| parameter.query_name())
    }
}

/// The type of a pattern's parameter. A path whose text does not parse is not that route's.
pub trait Argument: Sized {
    fn parse(text: &str) -> Option<Self>;
}

/// A file's path, with its first slash.
pub struct FilePath(pub String);

/// A flag's key, which may hold slashes.
pub struct FlagKey(pub String);

/// A name that is safe to put in a KV key.
pub struct ValidName(pub String);

impl Argument for String {
    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl Argument for FilePath {
    fn parse(text: &str) -> Option<Self> {
        Some(Self(format!("/{text}")))
    }
}

impl Argument for FlagKey {
    fn parse(text: &str) -> Option<Self> {
        text.contains(|c| c != '/').then(|| Self(text.into()))
    }
}

impl Argument for ValidName {
    fn parse(text: &str) -> Option<Self> {
        keys::check_name(text).is_ok().then(|| Self(text.into()))
    }
}

impl Argument for usize {
    fn parse(text: &str) -> Option<Self> {
        digits(text)?.try_into().ok()
    }
}

impl Argument for ReleaseId {
    fn parse(text: &str) -> Option<Self> {
        digits(text).map(Self)
    }
}

impl Argument for Revision {
    fn parse(text: &str) -> Option<Self> {
        digits(text).map(Self)
    }
}

impl Argument for Version {
    fn parse(text: &str) -> Option<Self> {
        Version::parse(text)
    }
}

impl Argument for &Asset {
    fn parse(text: &str) -> Option<Self> {
        console::asset(text)
    }
}

/// Takes the next of a pattern's arguments.
pub fn next_argument<T: Argument>(arguments: &mut &[&str]) -> Option<T> {
    T::parse(arguments.split_off_first()?)
}

/// Turns the table into `RouteName`, `ROUTES`, `run` and, in tests, `descriptions`. The rows are grouped by OpenAPI tag.
macro_rules! routes {
    ($($tag:literal {$(
        $name:ident: $method:ident $pattern:literal, $scope:ident, [$($parameter:ident),*],
            |$api:ident $(, $argument:ident: $kind:ty)*| $handler:expr,
            $description:expr;
    )*})*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum RouteName { $($($name,)*)* }

        /// Every route, in the order in which they are tried.
        pub static ROUTES: &[super::router::Route<RouteName>] = &[$($(
            super::router::Route {
                name: RouteName::$name,
                method: stringify!($method),
                pattern: $pattern,
                scope: super::auth::Scope::$scope,
                parameters: &[$(super::parameters::Parameter::$parameter),*],
                #[allow(unused_mut, reason = "not every pattern has a parameter")]
                accepts: |mut arguments| {
                    $(super::router::next_argument::<$kind>(&mut arguments).is_some() &&)* arguments.is_empty()
                },
            },
        )*)*];

        /// Runs a route's handler. The caller has checked its scope.
        pub(super) async fn run<P: newsstand_model::ports::Platform>(
            api: &super::Api<'_, P>,
            name: RouteName,
            mut arguments: &[&str],
        ) -> newsstand_model::error::Result<crate::app::response::Response<P>> {
            match name {$($(
                RouteName::$name => {
                    let $api = api;
                    $(let $argument: $kind = super::router::next_argument(&mut arguments).ok_or_else(super::no_route)?;)*
                    $handler
                }
            )*)*}
        }

        /// The tag and description of each of `ROUTES`, in the same order.
        #[cfg(test)]
        pub(super) fn descriptions() -> Vec<(&'static str, super::schema::vocabulary::Operation)> {
            use super::schema::vocabulary::*;
            vec![$($(($tag, $description),)*)*]
        }
    };
}

pub(super) use routes;
