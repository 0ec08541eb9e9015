//! What becomes of a chunked file's keys: clean-up, the storage budget, repair and adoption.

use super::site::*;
use crate::sql::Disk;

const PATH: &str = "/film.bin";
const FILM: &str = "aaaabbbbccccdd";
const REMAKE: &str = "aaaaBBBBCCCCdd";

fn publish_others(site: &Site, count: usize) {
    for number in 0..count {
        site.publish(&[("/a.txt", number.to_string())]);
    }
}

#[test]
fn chunks_stay_while_a_kept_release_needs_them_and_no_longer() {
    let site = Site::new();
    site.publish_chunked(PATH, FILM);
    publish_others(&site, 1);
    let remake = site.publish_chunked(PATH, REMAKE)["release"].clone();
    publish_others(&site, 9);
    site.advance(2 * DAY);
    assert_eq!(site.stored_chunks(), ["BBBB", "CCCC", "aaaa", "dd"]);
    assert_eq!(site.kv_keys("manifest:").len(), 1);

    let uploads = site.kv_calls("put chunk:") + site.kv_calls("put manifest:");
    site.must("POST", "rollback", json!({ "release": remake }));
    assert_eq!(site.isolate_at(1).get(PATH).text, REMAKE);
    assert_eq!(site.kv_calls("put chunk:") + site.kv_calls("put manifest:"), uploads);

    publish_others(&site, 12);
    site.advance(3 * DAY);
    assert_eq!(site.kv_keys("chunk:").len() + site.kv_keys("manifest:").len(), 0);
}

#[test]
fn a_draft_keeps_the_chunks_that_it_uploaded_or_found_until_it_ends() {
    let site = Site::new();
    let first = site.open_chunked(PATH, FILM, json!({}));
    let first = first["draft"].text();
    site.must("PUT", &format!("drafts/{first}/chunks/0{PATH}"), "aaaa");
    site.must("PUT", &format!("drafts/{first}/chunks/1{PATH}"), "bbbb");
    site.advance(2 * DAY);
    assert_eq!(site.stored_chunks(), ["aaaa", "bbbb"]);

    site.open_chunked(PATH, REMAKE, json!({}));
    site.must("DELETE", &format!("drafts/{first}"), "");
    site.advance(2 * DAY);
    assert_eq!(site.stored_chunks(), ["aaaa"]);
    site.advance(7 * DAY);
    assert_eq!(site.stored_chunks(), [""; 0]);
}

#[test]
fn a_new_manifest_does_not_outlive_its_old_chunks() {
    let site = Site::new();
    let draft = site.open_chunked(PATH, "aaaa", json!({}));
    let draft = draft["draft"].text();
    site.must("PUT", &format!("drafts/{draft}/chunks/0{PATH}"), "aaaa");
    // Clean-up runs an hour after the draft was opened, and again a day later.
    site.advance(DAY + 55 * MINUTE);
    site.must("POST", &format!("drafts/{draft}/assemble{PATH}"), "");
    site.must("DELETE", &format!("drafts/{draft}"), "");
    site.advance(30 * MINUTE);
    assert_eq!(site.stored_chunks(), [""; 0]);

    site.publish_chunked(PATH, "aaaa");
    assert_eq!(site.get(PATH).outcome(), (200, "aaaa"));
}

#[test]
fn the_storage_budget_counts_only_the_chunks_that_are_missing() {
    const MEGABYTE: usize = 1_000_000;
    let site = Site::new();
    site.set_settings(json!({ "budget": { "storage": 3 * MEGABYTE + 1_000 } }));
    let open = |letters: &str| {
        let chunks: Vec<_> = letters.bytes().map(|letter| vec![letter; MEGABYTE]).collect();
        let whole = &manifest(&[(PATH, chunks.concat())])[PATH];
        let hashes: Vec<_> = chunks.iter().map(newsstand_model::format::keys::Digest::of).collect();
        let file = merged(whole.clone(), json!({ "chunks": { "size": MEGABYTE, "sha256": hashes } }));
        site.api("POST", "drafts", json!({ "files": { PATH: file } }))
    };
    open("abcd").assert_problem(429, "quota", "at least 4000000 bytes");
    let draft = open("abc").json();
    for (number, letter) in [b'a', b'b'].into_iter().enumerate() {
        site.must("PUT", &format!("drafts/{}/chunks/{number}{PATH}", draft["draft"].text()), vec![letter; MEGABYTE]);
    }
    assert_eq!(open("abc").json()["missing_chunks"], json!({ PATH: [2] }));
    open("abcd").assert_problem(429, "quota", "at least 2000000 bytes");
}

#[test]
fn repair_names_the_file_of_a_lost_or_damaged_chunk_and_only_that_chunk_is_uploaded_again() {
    for damage in [None, Some("cccC")] {
        let site = Site::new();
        let old = site.publish_chunked(PATH, "cccc")["release"].clone();
        site.publish_chunked(PATH, FILM);
        site.advance(PAST_WINDOW);
        let key = site.chunk_key("cccc");
        match damage {
            Some(text) => site.kv_put(&key, text, site.kv_metadata(&key)),
            None => site.kv_delete(&key),
        }
        for request in [json!({ "verify": true }), json!({ "verify": true, "apply": true }), json!({})] {
            let findings = site.must("POST", "repair", request);
            assert_members(&findings, json!({ "missing": [{ "path": PATH, "key": key }], "orphaned": [] }));
        }
        site.api("POST", "rollback", json!({ "release": old })).assert_problem(409, "conflict", "no longer has");

        let plan = site.open_chunked(PATH, FILM, json!({}));
        assert_eq!(plan["missing_chunks"], json!({ PATH: [2] }));
        assert_eq!(site.commit(&site.fill_chunked(&plan, PATH, FILM), "").status, 200);
        assert_eq!(site.isolate_at(1).get(PATH).text, FILM);
        assert_eq!(site.must("POST", "repair", "")["missing"], json!([]));
    }
}

#[test]
fn a_damaged_manifest_is_never_followed_and_is_replaced_with_no_chunk_uploaded() {
    let site = Site::new();
    site.publish_chunked(PATH, FILM);
    site.advance(2 * HOUR);
    let [key] = site.kv_keys("manifest:").try_into().unwrap();
    let mut swapped = site.kv_json(&key);
    swapped["chunks"].as_array_mut().unwrap().swap(0, 1);
    let metadata = merged(site.kv_metadata(&key), json!({ "size": swapped.to_string().len() }));
    site.kv_put(&key, swapped, metadata);
    assert_eq!(site.isolate_at(1).get(PATH).status, 503);

    let findings = site.must("POST", "repair", json!({ "verify": true, "apply": true }));
    assert_eq!(findings["missing"], json!([{ "path": PATH, "key": key }]));
    site.advance(2 * DAY);
    site.publish_chunked(PATH, FILM);
    assert_eq!((site.isolate_at(1).get(PATH).text.as_str(), site.kv_calls("put chunk:")), (FILM, 4));
}

#[test]
fn a_new_writer_adopts_the_chunks_of_what_is_live_or_scheduled() {
    let site = Site::new();
    site.publish_chunked(PATH, "gone");
    site.publish_chunked(PATH, FILM);
    let draft = site.chunked_draft(PATH, REMAKE, json!({}));
    assert_eq!(site.commit(&draft, json!({ "at": site.now_s() + 5 * 86_400 })).status, 200);
    site.advance(PAST_WINDOW);
    site.world.replace_writer(Disk::new());

    let findings = site.must("POST", "repair", json!({ "verify": true, "apply": true }));
    assert_eq!((findings["missing"].items().len(), findings["orphaned"].items().len()), (0, 2));
    site.advance(3 * DAY);
    assert_eq!(site.stored_chunks(), ["BBBB", "CCCC", "aaaa", "bbbb", "cccc", "dd"]);
    assert_eq!(site.isolate_at(1).get(PATH).text, FILM);
    assert_eq!(site.open_chunked("/moved.bin", FILM, json!({ "dry_run": true }))["missing"], json!([]));
    site.advance(3 * DAY);
    assert_eq!(site.isolate_at(1).get(PATH).text, REMAKE);
}

#[test]
fn adoption_waits_for_a_manifest_that_it_cannot_read_until_it_is_forced() {
    let site = Site::new();
    site.publish_chunked(PATH, FILM);
    site.advance(PAST_WINDOW);
    let [key] = site.kv_keys("manifest:").try_into().unwrap();
    site.kv_delete(&key);
    site.world.replace_writer(Disk::new());
    site.api("PUT", "files/a.txt", "a").assert_problem(503, "unavailable", "If a manifest of it is lost");

    let findings = site.must("POST", "repair", json!({ "adopt": true }));
    assert_eq!(findings["missing"], json!([{ "path": PATH, "key": key }]));
    site.publish_chunked(PATH, FILM);
    assert_eq!(site.isolate_at(1).get(PATH).text, FILM);
}
