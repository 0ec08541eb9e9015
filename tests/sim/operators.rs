//! Editors who share a path, and an operator who runs repair on a namespace that needs none.

use crate::editors::{Answer, Editors};
use crate::node::Request;
use crate::oracle::Promise;
use crate::weather::Outage;
use newsstand_model::limits::HOUR;
use serde_json::json;

pub const SHARED: &str = "/shared.txt";

impl Editors {
    /// Adds a line to a file that others are adding to, under `If-Match`. Each line that is acknowledged must stay.
    pub async fn append(&self) {
        let route = format!("files{SHARED}");
        let line = self.fresh("line") + "\n";
        let read = self.insist(Request::api("GET", &route, "")).await;
        let request = match read.status {
            200 => Request::api("PUT", &route, read.text.clone() + &line)
                .with("if-match", read.headers.get("etag").unwrap()),
            404 => Request::api("PUT", &route, &line).with("if-none-match", "*"),
            _ => return,
        };
        let Answer { seen, is_doubtful } = self.answer_to(request).await;
        if seen.is_success() || !is_doubtful {
            self.lines.borrow_mut().push((line, seen.is_success()));
        }
    }

    /// The shared file has every line that was acknowledged, and none that was refused.
    pub async fn audit_lines(&self) {
        let text = self.world.send(Request::get(SHARED)).await.text;
        for (line, is_acknowledged) in self.lines.borrow().iter() {
            let holds = text.contains(line) == *is_acknowledged;
            self.oracle.require(Promise::Kept, holds, || format!("{line:?}, acknowledged {is_acknowledged}: {text:?}"));
        }
    }

    /// Repair, in the midst of other changes, must find nothing missing and no key that is on no record.
    pub async fn repair(&self) {
        // A body that the Writer's own location cannot see yet is taken for lost, which is a documented limit.
        let now = self.world.now();
        if self.world.weather.borrow().had(Outage::HomeLags, now - HOUR, now + HOUR) {
            return;
        }
        let request = json!({ "apply": true, "verify": self.world.chance(0.5) });
        let seen = self.insist(Request::api("POST", "repair", request)).await;
        if seen.is_success() {
            let found = seen.json();
            let is_clean = found["missing"] == json!([]) && found["orphaned"] == json!([]);
            self.oracle.require(Promise::Kept, is_clean, || format!("repair found {found}"));
        }
    }
}
