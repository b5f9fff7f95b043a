//! How many shards a replica should hold. Each works that out alone, from the same Leases.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The shares differ by at most one. Those who hold most get the larger, so that few shards move.
pub fn quota(replica: &str, replicas: &BTreeSet<&str>, holders: &[Option<&str>]) -> usize {
    let rank = |name| (Reverse(holders.iter().filter(|holder| **holder == Some(name)).count()), name);
    let others = replicas.iter().filter(|other| **other != replica);
    let (count, ahead) = (others.clone().count() + 1, others.filter(|other| rank(other) < rank(replica)).count());
    holders.len() / count + usize::from(ahead < holders.len() % count)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

    fn held(holders: &[Option<&str>], name: &str) -> usize {
        holders.iter().filter(|holder| **holder == Some(name)).count()
    }

    #[test]
    fn from_any_start_the_shards_end_up_spread_evenly_and_none_moves_twice() {
        let mut random = StdRng::seed_from_u64(8);
        for _ in 0..2000 {
            let names = &NAMES[..random.random_range(1..=NAMES.len())];
            let replicas = names.iter().copied().collect();
            let mut holders: Vec<_> =
                (0..random.random_range(1..=16)).map(|_| names.get(random.random_range(0..9)).copied()).collect();
            let (start, mut moves) = (holders.clone(), vec![0; holders.len()]);
            let gap = |holders: &[_], name| quota(name, &replicas, holders).cmp(&held(holders, name));
            while names.iter().any(|name| gap(&holders, name).is_ne()) {
                let name = names[random.random_range(0..names.len())];
                if let Some(free) = holders.iter().position(Option::is_none).filter(|_| gap(&holders, name).is_gt()) {
                    holders[free] = Some(name);
                    moves[free] += 1;
                } else if gap(&holders, name).is_lt() {
                    let last = holders.iter().rposition(|holder| *holder == Some(name)).unwrap();
                    holders[last] = None;
                }
                assert!(moves.iter().all(|moves| *moves <= 1), "{start:?} {names:?}");
            }
            let shares: Vec<_> = names.iter().map(|name| held(&holders, name)).collect();
            assert_eq!(shares.iter().sum::<usize>(), holders.len());
            assert!(shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 1);
            assert!(start[0].is_none() || start[0] == holders[0], "the leader has changed");
        }
    }
}
