//! Keeps a copy of each version that is in service beside the ledger, and of no other.

use super::controller::Controller;
use super::source::Offer;
use super::verdict::{Judged, Verdict};
use crate::rollout::canary::Census;

impl Controller {
    pub(super) async fn keep_copy(&mut self, offer: &Offer) -> Judged<()> {
        self.commit(|history| history.kept.extend(offer.packed.as_ref().map(|_| offer.program.digest().to_owned())))
            .await?;
        self.shelf.keep_copy(offer).await.map_err(|refusal| Verdict::refused("keep a copy of the component", &refusal))
    }

    /// Lets go of the versions that no parent is on, and after a restart makes up for a lost copy of one that serves.
    pub(super) async fn tidy(&mut self, offer: Option<&Offer>) -> Judged<()> {
        if self.served.routing().held.version().is_some() && Census::take(&self.served, None).held.is_empty() {
            self.commit(|history| history.held = None).await?;
        }
        self.unhold_unserved().await?;
        let serving: Vec<String> = self.history.in_service().map(|build| build.digest.clone()).collect();
        for digest in self.history.kept.clone().into_iter().filter(|digest| !serving.contains(digest)) {
            let dropped = self.shelf.drop_copy(&digest).await;
            dropped.map_err(|refusal| Verdict::refused("delete the copy of an old component", &refusal))?;
            self.commit(|history| history.kept.retain(|kept| *kept != digest)).await?;
        }
        let Some(offer) = offer.filter(|offer| serving.iter().any(|digest| digest == offer.program.digest())) else {
            return Ok(());
        };
        self.keep_copy(offer).await?;
        // The active version's copy stays until another offer has replaced this one.
        if self.history.active.as_ref().is_some_and(|active| active.digest == offer.program.digest()) {
            offer.packed.iter().for_each(|packed| *packed.lock() = None);
        }
        Ok(())
    }
}
