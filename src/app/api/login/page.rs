//! `GET login`, which leads to each way of logging in.

use super::form;
use crate::app::api::Api;
use crate::app::response::Response;
use newsstand_http::url::local_or_home;
use newsstand_model::error::Result;
use newsstand_model::ports::Platform;

impl<P: Platform> Api<'_, P> {
    /// Redeems a link if there is a `code`, and otherwise begins a login.
    pub(in crate::app::api) async fn login_page(&self) -> Result<Response<P>> {
        let next = local_or_home(self.url.parameter("next"));
        if let Some(code) = self.url.parameter("code") {
            return self.follow_link(&code, &next).await;
        }
        let index = self.index().await?;
        let Some(login) = &index.settings.login else { return self.follow_link("", &next).await };
        match login.oidc.as_ref().filter(|_| login.password.is_none() || self.url.parameter("with").is_some()) {
            Some(oidc) => {
                Ok(self.begin_oidc(oidc, &next).await.unwrap_or_else(|problem| self.retry(login, &next, problem)))
            }
            None => Ok(form(login, &next, 200, None)),
        }
    }
}
