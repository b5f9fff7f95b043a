//! Whether a parent does well on the version that serves it.

use std::sync::Arc;
use std::time::Duration;

use pintle_plan::report::Standing;
use tokio::time::Instant;

/// How long an edit excuses a parent that is not ready.
const CATCHING_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub revision: Arc<str>,
    pub is_paused: bool,
    /// It was seen on the version before, and had not been ready there.
    pub was_unsound: bool,
    /// Since when it has been ready, and the generation that it last was ready with.
    sound: Option<(Instant, Option<i64>)>,
    /// Since when it has been catching up with an edit.
    behind_since: Option<Instant>,
}

/// What one pass has shown.
pub struct Showing {
    pub standing: Standing,
    pub has_failed: bool,
    pub generation: Option<i64>,
}

impl Health {
    /// A parent that is only catching up with an edit stays sound, or a busy one could never soak.
    pub fn after(
        earlier: Option<&Self>,
        revision: &Arc<str>,
        Showing { standing, has_failed, generation }: Showing,
    ) -> Self {
        let sound = earlier.filter(|earlier| earlier.revision == *revision).and_then(|earlier| earlier.sound);
        let sound = match standing {
            Standing::Ready => Some((sound.map_or_else(Instant::now, |(since, _)| since), generation)),
            Standing::Reconciling if !has_failed => sound.filter(|(_, ready_with)| *ready_with != generation),
            _ => None,
        };
        let behind_since = (sound.is_some() && standing != Standing::Ready)
            .then(|| earlier.and_then(|earlier| earlier.behind_since).unwrap_or_else(Instant::now));
        let was_unsound = earlier
            .is_some_and(|it| if it.revision == *revision { it.was_unsound } else { it.sound_since().is_none() });
        Self { revision: revision.clone(), is_paused: standing == Standing::Paused, was_unsound, sound, behind_since }
    }

    pub fn sound_since(&self) -> Option<Instant> {
        self.sound
            .map(|(since, _)| since)
            .filter(|_| self.behind_since.is_none_or(|since| since.elapsed() < CATCHING_UP))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_sound_after(passes: &[(&str, Standing, i64)]) -> bool {
        let last = passes.iter().fold(None, |earlier, (revision, standing, generation)| {
            let showing = Showing { standing: *standing, has_failed: false, generation: Some(*generation) };
            Some(Health::after(earlier.as_ref(), &Arc::from(*revision), showing))
        });
        last.is_some_and(|health| health.sound_since().is_some())
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_excuses_a_parent_only_for_a_while() {
        let revision = Arc::from("a");
        let showing = |standing, generation| Showing { standing, has_failed: false, generation: Some(generation) };
        let ready = Health::after(None, &revision, showing(Standing::Ready, 1));
        let behind = Health::after(Some(&ready), &revision, showing(Standing::Reconciling, 2));
        tokio::time::advance(CATCHING_UP).await;
        let behind = Health::after(Some(&behind), &revision, showing(Standing::Reconciling, 3));
        assert_eq!(behind.sound_since(), None);
        assert_eq!(
            Health::after(Some(&behind), &revision, showing(Standing::Ready, 3)).sound_since(),
            ready.sound_since()
        );
    }

    #[test]
    fn only_an_edit_excuses_a_parent_that_was_ready_on_the_same_version() {
        use Standing::{Ready, Reconciling, Stalled};
        assert!(is_sound_after(&[("a", Ready, 1), ("a", Reconciling, 2), ("a", Reconciling, 2)]));
        assert!(!is_sound_after(&[("a", Ready, 1), ("a", Reconciling, 1)]));
        assert!(!is_sound_after(&[("a", Ready, 1), ("a", Stalled, 2)]));
        assert!(!is_sound_after(&[("a", Ready, 1), ("b", Reconciling, 2)]));
    }
}
