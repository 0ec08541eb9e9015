//! Errors for people. A browser gets the site's own `/<status>.html`, or else a short page, and a program gets the
//! problem's JSON.

use super::App;
use super::overlay::Overlay;
use super::response::{Reply, Response};
use crate::isolate::context::Context;
use crate::site::plan::Visit;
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

impl<P: Platform> App<P> {
    /// The response to a visit that failed or was refused.
    pub(super) async fn refuse(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>, problem: Problem) -> Reply<P> {
        let (status, _) = problem.code.status_line();
        let headers = match status {
            401 => Headers::default().with("www-authenticate", "Bearer"),
            405 => Headers::default().with("allow", "GET, HEAD"),
            _ => Headers::default(),
        };
        let mut response = if is_browser(visit.request) {
            // A 503 means that storage is failing, so reading another page would only add to the wait.
            if matches!(status, 401 | 403 | 405 | 502 | 504) {
                let overlay = Overlay {
                    status: Some(status),
                    headers: headers.clone(),
                    replaces_page: true,
                    ..Overlay::default()
                };
                if let Some(reply) = self.public_page(cx, visit, &format!("/{status}.html"), &overlay).await {
                    return reply;
                }
            }
            problem_page(&problem)
        } else {
            Response::from(problem)
        };
        response.headers.0.extend(headers.0);
        response.send(cx, visit.request)
    }
}
