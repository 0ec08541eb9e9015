//! A browser's first page brings the assets that most pages load into the location's cache.

use super::site::*;
use newsstand_model::format::table::TableSizes;

const BROWSER: [(&str, &str); 1] = [("sec-fetch-dest", "document")];

/// A site whose pages share `/app.js` and `/style.css`. Each file has a key of its own.
fn publish(site: &Site, script: &str) {
    let pages = (0..40).map(|n| (format!("/m/{n}.html"), format!("page {n}")));
    let assets = [("/app.js", script), ("/style.css", "style")].map(|(path, text)| (path.into(), text.into()));
    let files: Vec<(String, String)> = pages.chain(assets).collect();
    site.publish_with(&files, json!({ "shared_assets": ["/app.js", "/style.css", "/absent.js"] }));
    site.advance(PAST_WINDOW);
}

fn published() -> Site {
    let site = Site::new();
    publish(&site, "one");
    site
}

/// The reads of KV for a page, and then for its assets, which must be `script` and the style.
#[track_caller]
fn reads_of_visit(visitor: &Site, script: &str) -> [usize; 2] {
    let page = visitor.keys_during("get", || assert_eq!(visitor.get_with("/m/20", &BROWSER).text, "page 20"));
    let assets =
        visitor.keys_during("get", || assert_eq!(visitor.served(&["/app.js", "/style.css"]), [script, "style"]));
    [page.len(), assets.len()]
}

#[test]
fn the_assets_are_read_with_the_page_and_once_for_a_location() {
    let site = published();
    assert_eq!(reads_of_visit(&site.isolate_at(1), "one"), [4, 0]);
    assert_eq!(reads_of_visit(&site.isolate_at(1), "one"), [1, 0]);
}

#[test]
fn so_are_the_segments_that_list_them() {
    let site = Site::new();
    site.world.table_sizes.set(TableSizes { inline: 100, segment: 500 });
    publish(&site, "one");
    assert_eq!(reads_of_visit(&site.isolate_at(1), "one"), [7, 0]);
}

#[test]
fn an_asset_that_is_asked_for_during_the_copy_is_not_read_twice() {
    let visitor = published().isolate_at(1);
    let requests = [Request::get("/m/20").with_all(&BROWSER), Request::get("/app.js")];
    visitor.get("/m/20");
    let reads = visitor.keys_during("get", || assert_eq!(visitor.send_together(requests)[1].text, "one"));
    assert_eq!(reads.len(), 2);
}

#[test]
fn an_isolate_tries_once_where_the_cache_keeps_nothing() {
    let visitor = published().isolate_at(1);
    visitor.get_with("/m/20", &BROWSER);
    visitor.empty_locations();
    assert_eq!(visitor.keys_during("get", || drop(visitor.get_with("/m/20", &BROWSER))).len(), 0);
}

#[test]
fn nothing_is_read_ahead_for_a_program_or_for_a_visitor_who_is_refused() {
    let site = published();
    let program = site.isolate_at(1);
    assert_eq!(program.keys_during("get", || assert_eq!(program.get("/m/20").status, 200)).len(), 2);

    site.set_settings(json!({ "routes": [{ "path": "/m/*", "private": true }] }));
    let stranger = site.isolate_at(2);
    assert_eq!(stranger.keys_during("get", || assert_eq!(stranger.get_with("/m/20", &BROWSER).status, 401)), ["index"]);
}

#[test]
fn a_private_asset_that_was_read_ahead_still_needs_a_session() {
    let site = published();
    site.set_settings(json!({ "routes": [{ "path": "/app.js", "private": true }] }));
    let visitor = site.isolate_at(1);
    visitor.get_with("/m/20", &BROWSER);
    assert_eq!(visitor.served(&["/app.js", "/style.css"]), ["401", "style"]);
}

#[test]
fn the_keys_follow_a_put_a_merge_and_a_rollback() {
    let site = published();
    let assert_read_ahead = |script| {
        site.advance(PAST_WINDOW);
        site.empty_locations();
        assert_eq!(reads_of_visit(&site.isolate_at(1), script), [4, 0]);
    };
    site.must("PUT", "files/app.js", "two");
    assert_read_ahead("two");
    site.publish_with(&[("/app.js", "three")], json!({ "merge": true }));
    assert_read_ahead("three");
    site.must("POST", "rollback", json!({ "release": 1 }));
    assert_read_ahead("one");
}

#[test]
fn a_draft_names_few_shared_assets_and_only_by_path() {
    let site = Site::new();
    let open = |assets: Value| site.api("POST", "drafts", json!({ "files": {}, "shared_assets": assets }));
    open(json!(vec!["/a.js"; 17])).assert_problem(400, "invalid", "up to 16 files");
    open(json!(["a.js"])).assert_problem(400, "invalid", "must start with /");
}
