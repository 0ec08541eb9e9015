//! Previews. One works at once in every location, and shows nothing to anyone without its link.

use crate::editors::Editors;
use crate::node::Request;
use crate::oracle::Promise;

const PATHS: [&str; 3] = ["/review/a.txt", "/review/m.js", "/review/z.txt"];

impl Editors {
    /// Previews a draft, looks at it with and without the cookie, and discards it.
    pub async fn review(&self) -> Option<()> {
        let world = &self.world;
        let oracle = &self.oracle;
        let text = self.fresh("unreleased");
        let draft = self.open_draft(&PATHS.map(|path| (path.into(), text.clone())), "review", 0.3).await?;
        let link = self.insist(Request::api("POST", &format!("drafts/{draft}/preview"), "")).await;
        let link = link.is_success().then(|| link.json())?;
        let cookie = format!("newsstand-preview={}", link["url"].as_str()?.rsplit('/').next()?);
        let page = || Request::get(world.one_of(&PATHS)).with("sec-fetch-site", "same-origin");
        for _ in 0..4 {
            let slot = world.any_isolate();
            let page = page();
            let invited = world.send_to(slot, page.clone().with("cookie", &cookie)).await;
            let is_shown = invited.text == text || (invited.status == 503 && !oracle.had_writer(&invited));
            oracle.require(Promise::Timely, is_shown, || format!("{text} was not previewed: {invited:?}"));
            let other = world.send_to(slot, page).await;
            oracle.require(Promise::Private, other.text != text, || format!("a preview got out: {other:?}"));
            world.sleep(world.one_of(&[0, 20_000])).await;
        }
        self.insist(Request::api("DELETE", &format!("drafts/{draft}"), "")).await.is_success().then_some(())?;
        let late = world.send(page().with("cookie", &cookie)).await;
        oracle.require(Promise::Private, late.text != text, || format!("a discarded preview was shown: {late:?}"));
        Some(())
    }
}
