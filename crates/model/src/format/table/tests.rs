use super::*;
use crate::format::file::{HeadersDigest, Location, Pack};
use crate::format::keys::Digest;
use crate::units::Version;
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

#[derive(Default)]
struct Memory {
    segments: RefCell<Vec<Segment>>,
    loads: Cell<usize>,
}

impl Segments for Memory {
    fn load(&self, segment: &SegmentRef) -> Result<Segment> {
        self.loads.update(|loads| loads + 1);
        Ok(self.segments.borrow()[segment.key.parse::<usize>().unwrap()].clone())
    }
}

impl SegmentStore for Memory {
    fn save(&self, segment: &Segment) -> Result<String> {
        self.segments.borrow_mut().push(Segment::parse(segment.bytes().into()).unwrap());
        Ok((self.segments.borrow().len() - 1).to_string())
    }

    fn sizes(&self) -> TableSizes {
        TableSizes { inline: 2048, segment: 1024 }
    }
}

fn any_file(random: &mut Rng) -> File {
    let (size, pack) = (random.u32(..1000), Pack { digest: [random.u8(..3); 16], written: 1 << 41, size: 5000 });
    let location = match random.u8(..4) {
        0 => Location::Packed { pack, offset: random.u32(..4000), length: size, gzip: random.bool() },
        1 => Location::Blob { written: random.u64(..1 << 48) },
        2 => Location::Chunked { written: random.u64(..1 << 48) },
        _ => Location::Legacy { number: random.u64(..1 << 48) },
    };
    File {
        sha256: Digest::of(size.to_string()),
        size: size.into(),
        version: Version(random.u64(..1 << 48)),
        since: Seconds(random.u64(..1 << 40)),
        expires: (random.u8(..10) == 0).then(|| Seconds(random.u64(..100))),
        headers: random.bool().then(|| HeadersDigest(random.u64(..).to_le_bytes())),
        location,
    }
}

#[test]
fn a_table_agrees_with_a_map_through_any_edits() {
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let store = Memory::default();
        let mut table = Table::default();
        let mut map = BTreeMap::new();
        for _ in 0..12 {
            let old_table = table.clone();
            let old_map = map.clone();
            let mut builder = TableBuilder::new(&store, &table).unwrap();
            let removals = random.choice([0.0, 0.3, 1.0]);
            for _ in 0..random.choice([1, 10, 900]).unwrap() {
                let path = format!("/é{}", random.u32(..200));
                let file = (Some(random.f64()) >= removals).then(|| any_file(&mut random));
                map.remove(&path);
                map.extend(file.map(|file| (path.clone(), file)));
                builder.set(path, file).unwrap();
            }
            table = builder.finish().unwrap();

            let first = format!("/é{}", random.u32(..200));
            let listed: Vec<_> = table.files(&first, &store).map(Result::unwrap).collect();
            assert_eq!(listed, map.clone().split_off(&first).into_iter().collect::<Vec<_>>(), "seed {seed}");
            let mut expected = Vec::new();
            for path in (0..200).map(|n| format!("/é{n}")) {
                let (before, after) = (old_map.get(&path).copied(), map.get(&path).copied());
                assert_eq!(table.get(&path, &store).unwrap(), after);
                expected.extend((before != after).then_some(Difference { path, before, after }));
            }
            expected.sort_by(|a, b| a.path.cmp(&b.path));
            assert_eq!(diff(&old_table, &table, "", &store).map(Result::unwrap).collect::<Vec<_>>(), expected);
            let expired = map.iter().filter(|(_, file)| !file.is_served(50_000)).map(|(path, _)| path.clone());
            assert_eq!(table.expired(50_000, &store).unwrap(), expired.collect::<Vec<_>>());
        }
    }
}

#[test]
fn one_edit_of_a_large_table_writes_no_segment_and_its_diff_reads_one() {
    let mut random = Rng::with_seed(1);
    let store = Memory::default();
    let mut builder = TableBuilder::new(&store, &Table::default()).unwrap();
    (0..1000).for_each(|n| builder.set(format!("/{n:04}"), Some(any_file(&mut random))).unwrap());
    let old = builder.finish().unwrap();
    let saved = store.segments.borrow().len();
    let mut builder = TableBuilder::new(&store, &old).unwrap();
    builder.set("/0500".into(), None).unwrap();
    let new = builder.finish().unwrap();
    store.loads.set(0);
    assert_eq!((diff(&old, &new, "", &store).count(), store.loads.get()), (1, 1));
    assert!(old.segments.len() > 50 && store.segments.borrow().len() == saved);
}

#[test]
fn segments_are_small_while_there_are_few_and_grow_with_their_number() {
    let [few, many] = [30, 1000].map(|files| {
        let mut random = Rng::with_seed(1);
        let store = Memory::default();
        let mut builder = TableBuilder::new(&store, &Table::default()).unwrap();
        (0..files).for_each(|n| builder.set(format!("/{n:012}"), Some(any_file(&mut random))).unwrap());
        builder.finish().unwrap().segments.iter().map(|segment| segment.files).max().unwrap()
    });
    // A record takes about 80 bytes, and a segment may take from 256 to 1,024.
    assert!(few <= 3 && (8..=12).contains(&many), "{few} and {many} files");
}

#[test]
fn a_damaged_segment_never_panics_or_names_bytes_outside_its_pack() {
    let mut random = Rng::with_seed(2);
    let records: Vec<_> = (0..20).map(|n| (format!("/{n:02}"), Some(any_file(&mut random)))).collect();
    let whole = Segment::encode(&records);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut bytes = whole.bytes().to_vec();
        for _ in 0..random.usize(1..8) {
            let reach = random.choice([16, 200, bytes.len()]).unwrap();
            bytes[random.usize(..reach)] = random.u8(..);
        }
        bytes.truncate(if random.bool() { random.usize(..bytes.len()) } else { usize::MAX });
        let Ok(segment) = Segment::parse(bytes) else { continue };
        refused += usize::from(segment.get("/07").is_err());
        for (_, file) in segment.records("/03").flatten() {
            if let Some(Location::Packed { pack, offset, length, .. }) = file.map(|file| file.location) {
                assert!(u64::from(offset) + u64::from(length) <= u64::from(pack.size));
            }
        }
    }
    assert!(refused > 500, "{refused}");
}
