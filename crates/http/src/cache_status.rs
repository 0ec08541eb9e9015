//! Where a response came from, which decides its caching headers and is reported in `Cache-Status`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    /// A redirect or a bare 404, worked out from the index.
    Made,
    /// A file or a versioned value, live `since` that second, to be sent with this status.
    Published { status: u16, since: Option<u64>, tier: Tier },
    /// An earlier version, because the live one has not arrived.
    Previous { status: u16 },
    /// An origin's response from the cache: `age` seconds old, and fresh for `ttl` more.
    Cached { age: u64, ttl: i64, how: How },
    /// An origin's response that the cache did not keep.
    Passed(Bypass),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tier {
    Memory,
    /// The location's Cache API.
    Location,
    Kv,
    Writer,
}

/// Where the origin cache got a response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Memory,
    Location,
    Kv,
    Fetched,
    Revalidated,
    /// Another request's fetch.
    Collapsed,
    OriginFailed,
}

/// Why the origin cache did not answer a request, or did not store its response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bypass {
    // Seen in the request.
    Method,
    Route,
    Strict,
    PrivateRoute,
    Cookie,
    Authorization,
    WebSocket,
    Uncacheable,
    Redirect,
    Encoding,
    // Seen in the response.
    SetCookie,
    Private,
    NoStore,
    Vary,
    Status,
    NoLifetime,
    Streaming,
    TooLarge,
    Tags,
    Busy,
}

impl Bypass {
    pub fn name(self) -> &'static str {
        match self {
            Self::Method => "method",
            Self::Route => "route",
            Self::Strict => "strict",
            Self::PrivateRoute => "private-route",
            Self::Cookie => "cookie",
            Self::Authorization => "authorization",
            Self::WebSocket => "websocket",
            Self::Uncacheable => "uncacheable",
            Self::Redirect => "redirect",
            Self::Encoding => "encoding",
            Self::SetCookie => "set-cookie",
            Self::Private => "private",
            Self::NoStore => "no-store",
            Self::Vary => "vary",
            Self::Status => "status",
            Self::NoLifetime => "no-lifetime",
            Self::Streaming => "streaming",
            Self::TooLarge => "too-large",
            Self::Tags => "tags",
            Self::Busy => "busy",
        }
    }
}

/// Our member of `Cache-Status` (RFC 9211).
impl fmt::Display for Provenance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("newsstand; ")?;
        match *self {
            Self::Made => out.write_str("hit; detail=index"),
            Self::Published { tier: Tier::Memory, .. } => out.write_str("hit; detail=memory"),
            Self::Published { tier: Tier::Location, .. } => out.write_str("hit; detail=location"),
            Self::Published { tier: Tier::Kv, .. } => out.write_str("hit; detail=kv"),
            Self::Published { tier: Tier::Writer, .. } => out.write_str("fwd=miss; detail=writer"),
            Self::Previous { .. } => out.write_str("hit; detail=previous-version"),
            Self::Cached { ttl, how, .. } => match how {
                How::Memory => write!(out, "hit; ttl={ttl}; detail=memory"),
                How::Location => write!(out, "hit; ttl={ttl}; detail=location"),
                How::Kv => write!(out, "hit; ttl={ttl}; detail=kv"),
                How::Fetched => write!(out, "fwd=miss; stored; ttl={ttl}"),
                How::Revalidated => write!(out, "fwd=stale; fwd-status=304; ttl={ttl}"),
                How::Collapsed => write!(out, "fwd=miss; collapsed; ttl={ttl}"),
                How::OriginFailed => write!(out, "fwd=stale; ttl={ttl}; detail=origin-failed"),
            },
            Self::Passed(Bypass::Method) => out.write_str("fwd=method; detail=method"),
            Self::Passed(reason) => write!(out, "fwd=bypass; detail={}", reason.name()),
        }
    }
}
