//! Finds a large set of edits that pass together, in few experiments.

/// Tries all the items at once, then halves of what fails, each on top of what has passed. So the
/// final [`kept`](Self::kept) is a set that was seen to pass, even if the caller stops early.
pub struct Bisection<T> {
    /// The items that pass together, in their first order.
    pub kept: Vec<T>,
    /// Each item that fails when it alone is added to those kept before it, with the reason.
    pub rejected: Vec<(T, String)>,
    /// The groups to try. The next is last.
    groups: Vec<Vec<T>>,
}

impl<T: Clone> Bisection<T> {
    pub fn new(items: Vec<T>) -> Self {
        let groups = Vec::from_iter((!items.is_empty()).then_some(items));
        Self { kept: Vec::new(), rejected: Vec::new(), groups }
    }

    /// The set to try now. Answer with [`passed`](Self::passed) or [`failed`](Self::failed).
    pub fn next_set(&self) -> Option<Vec<T>> {
        Some(self.kept.iter().chain(self.groups.last()?).cloned().collect())
    }

    pub fn passed(&mut self) {
        self.kept.extend(self.groups.pop().unwrap_or_default());
    }

    pub fn failed(&mut self, reason: impl Into<String>) {
        let mut first = self.groups.pop().unwrap_or_default();
        if first.len() > 1 {
            let second = first.split_off(first.len() / 2);
            self.groups.extend([second, first]);
        } else {
            self.rejected.extend(first.pop().map(|item| (item, reason.into())));
        }
    }

    /// The items that are neither kept nor rejected, because the caller stopped.
    pub fn untried(&self) -> Vec<T> {
        self.groups.iter().rev().flatten().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bisect(count: u32, passes: impl Fn(&[u32]) -> bool) -> (Vec<u32>, Vec<u32>, usize) {
        let (mut bisection, mut tries) = (Bisection::new((0..count).collect()), 0);
        while let Some(set) = bisection.next_set() {
            tries += 1;
            if passes(&set) { bisection.passed() } else { bisection.failed("") }
        }
        (bisection.kept, bisection.rejected.into_iter().map(|it| it.0).collect(), tries)
    }

    #[test]
    fn a_set_that_passes_costs_one_experiment_and_an_empty_one_none() {
        assert_eq!(bisect(3, |_| true), (vec![0, 1, 2], vec![], 1));
        assert_eq!(bisect(0, |_| true), (vec![], vec![], 0));
    }

    #[test]
    fn only_the_items_that_fail_are_rejected() {
        let (kept, rejected, _) = bisect(8, |set| !set.contains(&2) && !set.contains(&7));
        assert_eq!((kept, rejected), (vec![0, 1, 3, 4, 5, 6], vec![2, 7]));
    }

    #[test]
    fn of_two_items_that_fail_only_together_the_first_is_kept() {
        let (kept, rejected, _) = bisect(4, |set| !(set.contains(&0) && set.contains(&3)));
        assert_eq!((kept, rejected), (vec![0, 1, 2], vec![3]));
    }
}
