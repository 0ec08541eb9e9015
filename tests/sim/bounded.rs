//! *Bounded*: what a request or a change costs does not grow with the site, and a busy day fits the free plan.

use crate::client::pack;
use crate::node::Request;
use crate::world::World;
use newsstand_model::format::keys::Digest;
use newsstand_model::limits::{DAY, WINDOW};
use serde_json::{Map, Value, json};
use std::rc::Rc;

/// The size at which the tool ends a pack.
const PACK_BYTES: usize = 512 << 10;

/// A site whose pages all have one size, which stands for their size once compressed.
struct Site {
    page_bytes: usize,
    editions: Vec<u64>,
    listed: Map<String, Value>,
}

fn path(page: usize) -> String {
    format!("/docs/section-{:03}/page-{page:05}.txt", page / 100)
}

impl Site {
    fn new(pages: usize, page_bytes: usize) -> Self {
        let mut site = Self { page_bytes, editions: vec![0; pages], listed: Map::new() };
        for page in 0..pages {
            site.edit(page);
        }
        site
    }

    fn text(&self, page: usize) -> String {
        format!("{page:06} {:03}", self.editions[page]).repeat(self.page_bytes / 10)
    }

    fn edit(&mut self, page: usize) {
        self.editions[page] += 1;
        self.listed.insert(path(page), json!({ "sha256": Digest::of(self.text(page)), "size": self.page_bytes }));
    }

    async fn publish(&self, world: &Rc<World>) {
        let opened = world.must("POST", "drafts", json!({ "files": self.listed })).await;
        let wanted = ["missing", "movable"].iter().flat_map(|list| opened[list].as_array().unwrap());
        let mut pages: Vec<usize> = wanted.map(|path| path.as_str().unwrap()[23..28].parse().unwrap()).collect();
        pages.sort();
        let draft = opened["draft"].as_str().unwrap();
        for pages in pages.chunks(PACK_BYTES / self.page_bytes) {
            let files: Vec<_> = pages.iter().map(|&page| (path(page), self.text(page))).collect();
            let seen = world.send_to(0, pack(draft, &files, || false)).await;
            assert!(seen.is_success(), "{seen:?}");
        }
        world.must("POST", &format!("drafts/{draft}/commit"), "").await;
    }
}

/// The README's row about something must begin its figure with this text.
#[track_caller]
fn assert_in_readme(subject: &str, figure: &str) {
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/README.md")).unwrap();
    let row = readme.lines().find(|line| line.starts_with('|') && line.contains(subject));
    assert!(
        row.is_some_and(|row| row.contains(&format!("| {figure}"))),
        "it is now {figure}, and the README has {row:?}"
    );
}

/// The KV reads, KV writes, rows read and rows written that `work` takes.
async fn cost<T>(world: &World, work: impl Future<Output = T>) -> [u64; 4] {
    let totals = || {
        let kv = world.kv.borrow();
        let disk = world.writer_disk.borrow();
        let writes: usize = kv.history().values().map(Vec::len).sum();
        [kv.reads() as u64, writes as u64, disk.rows_read.get(), disk.connection.total_changes()]
    };
    world.sleep(WINDOW).await;
    let before = totals();
    work.await;
    let after = totals();
    std::array::from_fn(|n| after[n] - before[n])
}

#[test]
fn costs_do_not_grow_with_the_site() {
    let [small, large] = [2_000, 8_000].map(|pages| {
        World::run(1, async move |world| {
            let mut site = Site::new(pages, 100);
            site.publish(&world).await;
            site.edit(7);
            let visit = async |page| assert_eq!(world.text(2, Request::get(&path(page))).await, site.text(page));
            [
                ("a cold page", cost(&world, visit(1_000)).await),
                ("a put", cost(&world, world.must("PUT", &format!("files{}", path(9)), "new")).await),
                ("a delete", cost(&world, world.must("DELETE", &format!("files{}", path(11)), "")).await),
                ("a rollback", cost(&world, world.must("POST", "rollback", json!({ "release": 1 }))).await),
                ("status", cost(&world, world.must("GET", "status", "")).await),
                ("a publish of one change", cost(&world, site.publish(&world)).await),
            ]
        })
    });
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        println!(
            "{what}: reads, writes, rows read and rows written are {small:?} at 2,000 files and {large:?} at 8,000"
        );
        assert!(large[0] <= 3 && large[1] <= 2 && large[2] <= 300 && large[3] <= 100, "{what}");
        // A publish lists the whole site, which takes a few rows for each thousand files.
        let slack = if what.contains("publish") { 100 } else { 8 };
        assert!(large[1] == small[1] && large[2] <= small[2] + slack && large[3] <= small[3] + slack, "{what}");
    }
}

#[test]
fn a_page_in_a_new_isolate_takes_the_reads_that_the_readme_gives() {
    let [small, large] = [10, 2_000].map(|pages| {
        World::run(1, async move |world| {
            let site = Site::new(pages, 100);
            site.publish(&world).await;
            let visit = async { assert_eq!(world.text(2, Request::get(&path(5))).await, site.text(5)) };
            let [reads, ..] = cost(&world, visit).await;
            reads
        })
    });
    assert_in_readme("in a new isolate", &format!("{small} on a small site, and {large} on a large one"));
}

#[test]
fn a_busy_day_of_a_large_site_fits_the_free_plan() {
    const PAGES: usize = 10_000;
    World::run(1, async |world| {
        let mut site = Site::new(PAGES, 3_000);
        let [_, first_writes, ..] = cost(&world, site.publish(&world)).await;
        assert_in_readme("first publish of 10,000 pages", &format!("{first_writes} KV writes"));
        world.sleep(DAY - world.now() % DAY).await;
        let any_page = || world.pick(0..=PAGES as u64 - 1) as usize;
        for publish in 0..50 {
            let pages: Vec<_> =
                if publish % 10 == 0 { (0..PAGES).collect() } else { (0..5).map(|_| any_page()).collect() };
            for page in pages {
                site.edit(page);
            }
            site.publish(&world).await;
            world.sleep(WINDOW).await;
            for _ in 0..100 {
                let page = any_page();
                assert_eq!(world.send(Request::get(&path(page))).await.text, site.text(page));
                world.sleep(DAY / 50 / 110).await;
            }
        }
        world.sleep(DAY).await;
        let usage = world.must("GET", "usage", "").await;
        let days = usage["days"].as_array().unwrap();
        let quota = &usage["quota"];
        for day in &days[days.len() - 3..] {
            println!("{day}");
            let objects = ["requests", "rows_read", "rows_written"].map(|name| format!("/durable_objects/{name}"));
            for name in ["/reads", "/writes", "/deletes", "/lists"].map(String::from).iter().chain(&objects) {
                let [used, most] = [day, quota].map(|figures| figures.pointer(name).unwrap().as_u64().unwrap());
                assert!(used < most, "{name}: {used} of {most}");
            }
        }
        let busiest = days.iter().filter_map(|day| day["writes"].as_u64()).max().unwrap();
        assert_in_readme("A day of 50 publishes", &format!("{busiest} of the free plan's 1,000 writes"));
        let kv = world.kv.borrow();
        let stored: usize = kv.live(world.now()).map(|(_, write)| write.value.as_ref().unwrap().len()).sum();
        let written: usize =
            kv.history().values().flatten().filter_map(|write| write.value.as_ref()).map(|value| value.len()).sum();
        println!("{} KV reads in all; {written} bytes written, and {stored} left after clean-up", kv.reads());
        assert!(written < 1_000_000_000 && stored < written / 2);
    });
}
