//! Builds road maps and finds the shortest routes in them, for as many seconds as it is told.
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::time::Instant;

type Roads = HashMap<String, Vec<(String, u64)>>;

const TOWNS: u64 = 2000;

fn next_random(seed: &mut u64, below: u64) -> u64 {
    *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
    (*seed >> 33) % below
}

fn make_roads(seed: &mut u64) -> Roads {
    let mut roads = Roads::new();
    for from in (0..TOWNS).flat_map(|town| [town; 4]) {
        let to = format!("town {}", next_random(seed, TOWNS));
        let road = (to, next_random(seed, 90));
        roads.entry(format!("town {from}")).or_default().push(road);
    }
    roads
}

fn distances(roads: &Roads, start: &str) -> BTreeMap<String, u64> {
    let mut found = BTreeMap::new();
    let mut queue = BinaryHeap::from([Reverse((0, start.to_owned()))]);
    while let Some(Reverse((distance, town))) = queue.pop() {
        if found.contains_key(&town) {
            continue;
        }
        for (to, length) in &roads[&town] {
            queue.push(Reverse((distance + length, to.clone())));
        }
        found.insert(town, distance);
    }
    found
}

fn main() {
    let seconds = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let (start, mut seed, mut farthest) = (Instant::now(), 1, None);
    while start.elapsed().as_secs_f64() < seconds.unwrap_or(1.0) {
        let roads = make_roads(&mut seed);
        let mut towns: Vec<_> = distances(&roads, "town 0").into_iter().collect();
        towns.sort_by_key(|(_, distance)| *distance);
        farthest = towns.pop();
    }
    println!("{farthest:?}");
}
