//! Checks the table of operations against the router, so that neither has a route that the other lacks.
//! A `match` cannot be enumerated at run time, so its arms are read from the source.

use super::operation::{Access, Operation};
use super::operations;

const ROUTER: &str = include_str!("../../src/app/api/routes.rs");

/// An arm of the router's `match`, such as `("GET", ["releases", release]) => (Publish, ..)`.
#[derive(Debug)]
struct Arm {
    method: &'static str,
    /// Each is a quoted literal, a binding, or a rest pattern that ends in `..`.
    segments: Vec<&'static str>,
    scope: &'static str,
}

impl Arm {
    /// Parses the source that follows an arm's opening `("`.
    fn parse(source: &'static str) -> Option<Self> {
        let (method, rest) = source.split_once('"')?;
        let (segments, rest) = rest.split_once('[')?.1.split_once(']')?;
        let (scope, _) = rest.split_once("=>")?.1.split_once('(')?.1.split_once(',')?;
        Some(Self { method, segments: segments.split(", ").collect(), scope: scope.trim() })
    }

    fn matches(&self, operation: &Operation) -> bool {
        let mut path = operation.path.split('/').skip(1);
        let is_prefix = self.segments.iter().all(|pattern| match pattern.strip_prefix('"') {
            Some(literal) => path.next() == literal.strip_suffix('"'),
            None if pattern.ends_with("..") => path.by_ref().all(|segment| segment.starts_with('{')),
            None => path.next().is_some_and(|segment| segment.starts_with('{')),
        });
        self.method == operation.method && is_prefix && path.next().is_none()
    }
}

#[test]
fn the_operations_and_the_router_have_the_same_routes_and_scopes() {
    let mut arms: Vec<_> = ROUTER.split("\n        (\"").skip(1).map(|arm| (Arm::parse(arm).unwrap(), false)).collect();
    for operation in operations::all().into_iter().flat_map(|(_, operations)| operations) {
        let found = arms.iter_mut().find(|(arm, _)| arm.matches(&operation));
        let (arm, is_documented) = found.unwrap_or_else(|| panic!("The router has no route for {}", operation.id));
        let scope = match operation.access {
            Access::Session | Access::Optional => Access::Open,
            token => token,
        };
        assert_eq!(arm.scope, format!("{scope:?}"), "the scope of {}", operation.id);
        *is_documented = true;
    }
    let undocumented = arms.iter().filter(|(_, is_documented)| !is_documented);
    let undocumented: Vec<_> =
        undocumented.map(|(arm, _)| format!("{} {}", arm.method, arm.segments.join("/"))).collect();
    // The CORS preflight and the console's files are for browsers, and are not operations.
    assert_eq!(undocumented, [r#"OPTIONS "ofrep"/"v1"/"evaluate"/"flags"/.."#, "GET name"]);
}
