//! The link to the login that could let in a browser which was refused.

use crate::app::error_page::Link;
use crate::app::visitor::{referring_page, to_login_page};
use crate::site::Visit;
use newsstand_http::url::{local_or_home, with_query};
use newsstand_model::error::Code;
use newsstand_model::format::login::LOGIN_PATH;
use newsstand_model::format::settings::Settings;
use newsstand_model::ports::Incoming;

/// `None` if no login could help.
pub fn link(visit: &Visit<impl Incoming>, settings: &Settings, refusal: Code) -> Option<Link> {
    // The address that a form is sent to may have no page, so the login leads back to the form.
    let next = local_or_home(if visit.is_read {
        Some(with_query(visit.url.path, visit.url.query))
    } else {
        referring_page(visit.request, visit.url)
    });
    match refusal {
        Code::Unauthorized if !visit.is_read => Some(Link {
            text: "Log in, and then send the form again",
            href: to_login_page(settings.login_page()?, &next),
        }),
        Code::Forbidden if settings.login.is_some() => Some(Link {
            text: "Log in with another account",
            href: to_login_page(&format!("{LOGIN_PATH}?again=1"), &next),
        }),
        _ => None,
    }
}
