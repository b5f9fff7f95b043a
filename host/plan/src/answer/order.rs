//! Sorts children by `after`, and finds cycles.

use super::{Entry, Flaw};

pub fn sort(entries: &[Entry], home: &str) -> Result<Vec<usize>, Flaw> {
    let mut dependents = vec![Vec::new(); entries.len()];
    for (index, entry) in entries.iter().enumerate() {
        for earlier in &entry.after {
            dependents[*earlier].push(index);
        }
    }
    let mut unsorted_before: Vec<usize> = entries.iter().map(|entry| entry.after.len()).collect();
    let mut order: Vec<usize> = (0..entries.len()).filter(|index| unsorted_before[*index] == 0).collect();
    let mut next = 0;
    while let Some(&sorted) = order.get(next) {
        next += 1;
        for &dependent in &dependents[sorted] {
            unsorted_before[dependent] -= 1;
            if unsorted_before[dependent] == 0 {
                order.push(dependent);
            }
        }
    }
    let is_left = |index: &usize| unsorted_before[*index] > 0;
    // Whatever is left waits for something else that is left, so following it must come round.
    let mut trail = Vec::new();
    let mut step = (0..entries.len()).find(is_left);
    while let Some(index) = step {
        if let Some(start) = trail.iter().position(|seen| *seen == index) {
            let cycle = trail[start..].iter().chain([&index]).map(|at| entries[*at].key.seen_from(home));
            let message = format!("`after` forms a cycle: {}", cycle.collect::<Vec<_>>().join(" after "));
            return Err(Flaw { reason: "DependencyCycle", message });
        }
        trail.push(index);
        step = entries[index].after.iter().copied().find(is_left);
    }
    Ok(order)
}
