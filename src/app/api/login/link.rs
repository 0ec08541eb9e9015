//! The login link that an application sends a browser to. It works once, for two minutes.

use super::page::applications_page;
use super::see_other;
use crate::app::api::Api;
use crate::app::error_page::{explanation, is_browser, problem_page};
use crate::app::response::Response;
use crate::app::visitor::to_login_page;
use crate::session::{Freshness, Purpose, Signer, Ticket};
use newsstand_http::conditional::digits;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::login::LOGIN_PATH;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::wire::call;

const LINK_LIFE: Millis = 2 * MINUTE;

impl<P: Platform> Api<'_, P> {
    pub(in crate::app::api) fn login_link(&self, id: &str, issued: Millis) -> Result<String> {
        let code = Signer::new(&self.cx.platform)?.sign(Purpose::LoginCode, &format!("{id}.{}", issued + LINK_LIFE));
        Ok(format!("{}{LOGIN_PATH}?code={code}", self.url.origin))
    }

    /// A browser whose link is no good goes straight on if it is logged in, and is otherwise told why.
    pub(super) async fn follow_link(&self, code: &str, next: &str) -> Result<Response<P>> {
        let problem = match self.redeem(code, next).await {
            Err(problem) if is_browser(self.request) => problem,
            outcome => return outcome,
        };
        if problem.code != Code::Unauthorized {
            return Ok(problem_page(&problem));
        }
        if self.has_session(Freshness::Window).await {
            return Ok(see_other(next));
        }
        let index = self.index().await?;
        if let Some(page) = applications_page(&index.settings) {
            return Ok(see_other(&to_login_page(page, next)));
        }
        Ok(match &index.settings.login {
            Some(login) => self.retry(login, next, problem),
            None => explanation(401, "You need to log in", &problem.detail, None),
        })
    }

    async fn redeem(&self, code: &str, next: &str) -> Result<Response<P>> {
        let signer = Signer::new(&self.cx.platform)?;
        let (id, _) = (signer.verify(Purpose::LoginCode, code).and_then(|code| code.split_once('.')))
            .filter(|(_, until)| digits(until).is_some_and(|until| self.cx.began < until))
            .ok_or_else(|| Code::Unauthorized.because("This login link is not valid, or has expired. Log in again."))?;
        // The link is marked before the call, so that concurrent repeats do not reach the Writer either.
        let spent = &self.app.sessions.spent_links;
        if spent.borrow_mut().get(id).is_some() {
            return Err(Code::Unauthorized.because("This login link has been used. Log in again."));
        }
        spent.borrow_mut().put(id, (), 0);
        let ticket = async { self.ask(&call::Redeem { id: id.into() }).await };
        let ticket: String = ticket.await.inspect_err(|problem: &Problem| {
            if problem.code != Code::Unauthorized {
                spent.borrow_mut().take(id);
            }
        })?;
        let expires = Ticket::decode(&ticket).map_or(0, |ticket| ticket.session.expires);
        Ok(self.logged_in(&signer.sign(Purpose::Token, &ticket), expires, next))
    }
}
