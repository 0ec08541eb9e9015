//! A request for the origin: through the cache if nothing about it is personal, else straight there.

use super::App;
use crate::cache::{Target, proxy};
use crate::error::Result;
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use crate::ports::{Incoming, Platform};
use crate::session::Visitor;
use crate::web::cache_status::Bypass;

impl<P: Platform> App<P> {
    /// `visitor` is given on a private route.
    pub(super) async fn origin(
        &self,
        cx: &Context<P>,
        target: &Target<'_>,
        request: &P::Request,
        visitor: Option<Visitor>,
    ) -> Result<Found<P>> {
        let Some(reason) = visitor.as_ref().map(|_| Bypass::PrivateRoute).or_else(|| target.bypass(request)) else {
            return self.cache.serve(cx, target, request).await;
        };
        let mut headers = proxy::forwarded(&cx.platform, target, request.headers())?;
        if let Some(visitor) = visitor {
            visitor.introduce(&mut headers);
        }
        Box::pin(self.cache.pass(cx, target, request, headers, reason)).await
    }
}
