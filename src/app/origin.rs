//! Hands a request to the origin cache, with the visitor's session if the route is private.

use super::App;
use crate::cache::OriginRequest;
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use crate::session::Visitor;
use newsstand_http::headers::Headers;
use newsstand_model::error::Result;
use newsstand_model::ports::Platform;

impl<P: Platform> App<P> {
    /// `visitor` is given on a private route.
    pub(super) async fn origin(
        &self,
        cx: &Context<P>,
        to: &OriginRequest<'_>,
        request: &P::Request,
        visitor: Option<Visitor>,
    ) -> Result<Found<P>> {
        let introduce = visitor.map(|visitor| move |headers: &mut Headers| visitor.introduce(headers));
        self.cache.serve(cx, to, request, introduce.as_ref().map(|introduce| introduce as _)).await
    }
}
