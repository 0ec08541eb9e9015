//! newsstand's own pages for people: errors, and the login form.

use super::response::Response;
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_model::error::{Code, Problem};
use newsstand_model::ports::{Body, Incoming, Platform};

const PAGE: &str = include_str!("page.html");

/// Whether the client asks for HTML, as a browser does for a page.
pub fn is_browser(request: &impl Incoming) -> bool {
    request.header("accept").is_some_and(|types| types.contains("text/html"))
}

/// Escapes text for an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// One of newsstand's own pages. `title` and `content` are HTML.
pub fn page<P: Platform>(status: u16, title: &str, content: &str) -> Response<P> {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";
    let headers = Headers::default().with("content-type", media::HTML).with("content-security-policy", policy);
    Response { status, headers, body: Body::text(&PAGE.replace("{title}", title).replace("{content}", content)) }
}

/// A short page about a problem.
pub fn problem_page<P: Platform>(problem: &Problem) -> Response<P> {
    let (status, reason) = problem.code.status_line();
    let (title, text) = match problem.code {
        Code::Unauthorized => ("You need to log in", "This page is private, and you are not logged in."),
        Code::Forbidden => ("You do not have access", "You are logged in, but this page is not open to you."),
        Code::Method => ("This page takes no form", "What you sent was not accepted."),
        Code::Origin | Code::OriginTimeout | Code::Unavailable => {
            ("This page is not available", "The site could not load it just now. Try again in a moment.")
        }
        _ => (reason, problem.detail.as_str()),
    };
    page(
        status,
        title,
        &format!("<p>{}</p>\n<p><a href=\"/\">Go to the home page</a> (error {status})</p>", escape(text)),
    )
}
