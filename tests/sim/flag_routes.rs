//! *Private* and *timely* for flag routes, whose page depends on two keys that lag apart: `index` and `config`.

use crate::kv::LONGEST_LAG;
use crate::node::Request;
use crate::weather::Odds;
use crate::world::World;
use futures::future::join;
use newsstand_model::limits::WINDOW;
use newsstand_model::units::Millis;
use serde_json::json;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const ROUNDS: u64 = 4;

/// Each round moves the secret to a new private folder, points a flag's rewrite at it, and switches the homepage.
async fn change(world: &Rc<World>, round: u64) {
    let secret = format!("/vault-{round}/secret.txt");
    let rewrite = |path: &str| json!({ "rewrite": path });
    let pages: serde_json::Value = (0..=ROUNDS).map(|n| (n.to_string(), rewrite(&format!("/page-{n}.txt")))).collect();
    let routes = json!([
        { "path": "/", "flag": "page", "variants": pages },
        { "path": "/door", "flag": "page", "variants": { round.to_string(): rewrite(&secret) } },
        { "path": "/offer", "flag": "offer", "variants": { "gold": rewrite("/gold.txt") } },
    ]);
    let private = (0..=round).map(|n| json!({ "path": format!("/vault-{n}/*"), "private": true }));
    let routes: Vec<_> = routes.as_array().unwrap().iter().cloned().chain(private).collect();
    world.must("PUT", "settings", json!({ "routes": routes })).await;

    let pages: Vec<_> = (0..=ROUNDS).map(|n| (format!("/page-{n}.txt"), n.to_string())).collect();
    let pages = pages.iter().map(|(path, text)| (path.as_str(), text.as_str()));
    let files = [(secret.as_str(), "secret"), ("/offer", "plain"), ("/gold.txt", "gold")];
    world.must_publish(&pages.chain(files).collect::<Vec<_>>()).await;

    let targeting = json!({ "if": [{ "==": [{ "var": "tier" }, "gold"] }, "gold", null] });
    let offer = json!({ "state": "ENABLED", "variants": { "gold": 1 }, "targeting": targeting });
    world.must("PUT", "config", json!({ "page": round, "flags": { "offer": offer } })).await;
}

/// Gives how many visits saw an earlier homepage than the latest, as they may within the window.
async fn story(world: Rc<World>, seed: u64) -> usize {
    change(&world, 0).await;
    let session = world.must("POST", "sessions", json!({ "subject": "ada", "claims": { "tier": "gold" } })).await;
    world.sleep(WINDOW).await;
    world.weather.borrow_mut().odds =
        Odds { longest_lag: LONGEST_LAG, eviction: 0.02, work_dropped: 0.2, hang_up: 0.05, ..Odds::default() };

    let switched = RefCell::<Vec<Millis>>::default();
    let done = Cell::new(false);
    let editor = async {
        for round in 1..=ROUNDS {
            change(&world, round).await;
            switched.borrow_mut().push(world.now());
            world.sleep(world.pick(1_000..=2 * WINDOW)).await;
        }
        world.sleep(WINDOW).await;
        done.set(true);
    };
    let visitors = async {
        let mut stale = 0;
        while !done.get() {
            let home = world.send(Request::get("/")).await;
            let round: usize = home.text.parse().unwrap_or_else(|_| panic!("seed {seed}: {home:?}"));
            let due = switched.borrow().iter().filter(|at| **at + WINDOW <= home.began).count();
            assert!(round >= due, "seed {seed}: the flag was {due} a window ago: {home:?}");
            stale += usize::from(round < switched.borrow().len());

            let door = world.send(Request::get("/door")).await;
            assert!(matches!(door.status, 401 | 404), "seed {seed}: {door:?}");
            let member = world.send(Request::get("/offer").bearer(session["token"].as_str().unwrap())).await;
            let guest = world.send(Request::get("/offer")).await;
            assert_eq!([member.text, guest.text], ["gold", "plain"], "seed {seed}");
            world.sleep(world.pick(0..=6_000)).await;
        }
        stale
    };
    join(editor, visitors).await.1
}

#[test]
fn flag_routes_are_private_and_timely() {
    let seeds = 0..crate::setting("SEEDS").unwrap_or(20);
    let stale: usize = seeds.map(|seed| World::run(seed, async move |world| story(world, seed).await)).sum();
    assert!(stale > 0, "no visit met KV's lag");
}
