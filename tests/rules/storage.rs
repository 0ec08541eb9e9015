//! The Writer keeps KV under `budget.storage`, and clean-up frees room even when KV is full.

use super::site::*;
use crate::weather::Outage;
use std::cell::RefCell;
use std::rc::Rc;

const FILE_BYTES: usize = 100_000;
const BUDGET: usize = 550_000;

fn edition(n: u8) -> [(&'static str, Vec<u8>); 1] {
    [("/big.bin", vec![n; FILE_BYTES])]
}

fn budgeted() -> Site {
    let site = Site::new();
    site.set_settings(json!({ "budget": { "storage": BUDGET } }));
    site
}

#[test]
fn the_oldest_history_is_given_up_but_never_the_previous_release() {
    let site = budgeted();
    let mut releases = Vec::new();
    for n in 0..12 {
        releases.push(site.publish(&edition(n))["release"].clone());
        assert!(site.kv_bytes() < BUDGET, "{} bytes after publish {n}", site.kv_bytes());
        site.advance(2 * HOUR);
    }
    assert_contains(&site.read("status")["warnings"].to_string(), "Older releases were given up");
    assert_eq!(site.api("POST", "rollback", json!({ "release": releases[4] })).status, 404);
    site.must("POST", "rollback", json!({ "release": releases[10] }));
    assert_eq!(site.get("/big.bin").bytes, [10; FILE_BYTES]);
}

#[test]
fn a_publish_that_cannot_fit_is_refused_before_it_uploads() {
    let site = budgeted();
    let files = manifest(&[("/huge.bin", vec![0; BUDGET + 1])]);
    site.api("POST", "drafts", json!({ "files": files })).assert_problem(429, "quota", "budget.storage");
    site.api("PUT", "files/huge.bin", vec![0; BUDGET + 1]).assert_problem(429, "quota", "budget.storage");
    assert!(site.kv_bytes() < 1_000);
}

#[test]
fn clean_up_frees_a_full_namespace_although_a_write_is_waiting_for_room() {
    let site = Site::new();
    site.must("PUT", "files/x.txt", "withdrawn");
    for n in 0..20 {
        site.publish(&edition(n));
    }
    let deletes = site.kv_calls("delete");
    let world = Rc::downgrade(&site.world);
    site.fail_kv(move |call| {
        let calls = world.upgrade().unwrap().kv_calls.borrow().clone();
        call.starts_with("put") && calls.iter().filter(|call| call.starts_with("delete")).count() == deletes
    });
    assert_eq!(site.api("DELETE", "files/x.txt", "").status, 202);
    assert_ne!(site.api("POST", "repair", json!({ "apply": true })).status, 200);
    site.advance(4 * HOUR);
    assert_eq!(site.isolate_at(1).served(&["/x.txt"]), ["404"]);
}

#[test]
fn a_crowd_of_uploads_takes_only_some_of_the_writers_six_connections() {
    let site = Site::new();
    let files: Vec<_> = (0..50).map(|n| (format!("/{n}.txt"), n.to_string())).collect();
    let opened = site.must("POST", "drafts", json!({ "files": manifest(&files) }));
    let began = Rc::new(RefCell::new(Vec::new()));
    let world = Rc::downgrade(&site.world);
    let times = began.clone();
    site.fail_kv(move |call| {
        times.borrow_mut().extend(call.starts_with("put").then(|| world.upgrade().unwrap().now()));
        false
    });
    let draft = opened["draft"].text();
    let uploads = files.iter().map(|(path, text)| api("PUT", &format!("drafts/{draft}/files{path}"), text));
    assert!(site.send_together(uploads).iter().all(|reply| reply.status == 200));
    assert_eq!(began.borrow().chunk_by(|a, b| a == b).map(<[_]>::len).max(), Some(4));
}

#[test]
fn a_release_that_kv_never_accepted_is_not_the_only_one_to_fall_back_on() {
    for (is_stuck, fallbacks) in [(false, 1), (true, 2)] {
        let site = Site::new();
        site.must("PUT", "files/a.txt", "first");
        site.advance(PAST_WINDOW);
        site.fail_kv(move |call| is_stuck && call == "put index");
        site.must("PUT", "files/a.txt", "second");
        site.advance(2 * MINUTE);
        site.must("PUT", "files/a.txt", "third");
        site.mend_kv();
        site.advance(10 * MINUTE);
        assert_eq!(site.kv_json("index")["layers"][0]["fallbacks"].items().len(), fallbacks);
    }
}

#[test]
fn a_release_that_kv_accepts_hours_late_has_its_fallbacks_and_settles_only_from_then() {
    let site = Site::new();
    let fallbacks = || site.kv_json("index")["layers"][0]["fallbacks"].as_array().map_or(0, Vec::len);
    site.must("PUT", "files/a.txt", "first");
    site.advance(PAST_WINDOW);
    site.fail_kv(|call| call == "put index");
    site.must("PUT", "files/a.txt", "second");
    site.advance(2 * HOUR);
    site.world.restart_writer();
    site.mend_kv();
    let stuck = site.kv_text("index");
    while site.kv_text("index") == stuck {
        site.advance(SECOND);
    }
    assert_eq!(fallbacks(), 1);
    site.must("PUT", "files/a.txt", "third");
    assert_eq!(fallbacks(), 2);
    site.advance(PAST_WINDOW);
    site.must("PUT", "files/a.txt", "fourth");
    assert_eq!(fallbacks(), 1);
}

#[test]
fn writes_that_hang_leave_the_writer_a_connection_to_read_a_late_file_with() {
    let site = Site::new();
    site.set_settings(json!({ "routes": [{ "path": "/prices.txt", "strict": true }] }));
    site.advance(PAST_WINDOW);
    site.set_lag(MINUTE);
    site.must("PUT", "files/prices.txt", "new");
    site.world.weather.borrow_mut().odds.hang = 1.0;
    site.world.weather.borrow_mut().add(Outage::WritesFail, site.now(), site.now() + MINUTE);
    for n in 0..8 {
        site.start(api("POST", "sessions", json!({ "subject": format!("reader {n}") })));
    }
    site.sleep(SECOND);
    assert_eq!(site.isolate_at(1).start(Request::get("/prices.txt")).wait().text, "new");
}
