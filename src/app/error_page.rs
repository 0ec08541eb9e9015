//! newsstand's own pages for people: errors, and the login form.

use super::response::Response;
use base64::{Engine, prelude::BASE64_STANDARD};
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_model::error::{Code, Problem};
use newsstand_model::format::keys::Digest;
use newsstand_model::ports::{Body, Incoming, Platform};

const PAGE: &str = include_str!("page.html");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

/// Whether the client asks for HTML, as a browser does for a page.
pub fn is_browser(request: &impl Incoming) -> bool {
    request.header("accept").is_some_and(|types| types.contains("text/html"))
}

/// Escapes text for an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A link that leads on from a page about a problem.
pub struct Link {
    pub text: &'static str,
    pub href: String,
}

/// One of newsstand's own pages. `title` and `content` are HTML.
pub fn page<P: Platform>(status: u16, title: &str, content: &str) -> Response<P> {
    let headers = Headers::default().with("content-type", media::HTML).with("content-security-policy", POLICY);
    Response { status, headers, body: Body::text(&PAGE.replace("{title}", title).replace("{content}", content)) }
}

/// A page that runs this one script, and no other.
pub fn page_with_script<P: Platform>(status: u16, title: &str, content: &str, script: &str) -> Response<P> {
    // A browser hashes the script after it has turned each CRLF into LF.
    let script = script.replace('\r', "");
    let policy = format!("{POLICY}; script-src 'sha256-{}'", BASE64_STANDARD.encode(Digest::of(&script).0));
    page(status, title, &format!("{content}\n<script>{script}</script>")).with("content-security-policy", policy)
}

/// A short page about a problem.
pub fn problem_page<P: Platform>(problem: &Problem) -> Response<P> {
    problem_page_with(problem, None)
}

pub fn problem_page_with<P: Platform>(problem: &Problem, link: Option<Link>) -> Response<P> {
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
    explanation(status, title, text, link)
}

/// A page that gives `text` as the reason for an error.
pub fn explanation<P: Platform>(status: u16, title: &str, text: &str, link: Option<Link>) -> Response<P> {
    let link = link.map(|Link { text, href }| format!("<p><a href=\"{}\">{text}</a></p>\n", escape(&href)));
    let home = format!("<p><a href=\"/\">Go to the home page</a> (error {status})</p>");
    page(status, title, &format!("<p>{}</p>\n{}{home}", escape(text), link.unwrap_or_default()))
}
