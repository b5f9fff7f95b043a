//! One call of the plugin, repeated until the caches can answer all that it reads.

use std::sync::Arc;

use super::verdict::{EMPTY_ANSWER, NOT_SETTLING, Verdict};
use super::{Pass, Stop};
use crate::answer;
use crate::call::{Call, CallError};
use crate::contract::{Answer, Desired, Hook, Millis, Observed, ObservedChild};
use crate::memory::{content_fingerprint, fingerprint};
use crate::reads::{Family, Reader, Reads, for_plugin};
use crate::recording::{Ending, Recording};
use crate::world::World;

impl<W: World> Pass<'_, W> {
    pub(super) async fn call(
        &mut self,
        hook: Hook,
        children: &[ObservedChild],
        now: Millis,
    ) -> Result<Option<Desired>, Stop> {
        let observed = || Observed {
            parent: for_plugin(&self.parent.object),
            children: children.to_vec(),
            config: self.plugin.config.clone(),
            now,
            extra: None,
        };
        let reader = Arc::new(Reader {
            plugin: self.plugin.clone(),
            home: self.home().to_owned(),
            family: Some(Family { parent: self.parent.object.clone(), children: self.children.clone() }),
            view: self.world.view(),
            reads: self.reads.clone(),
        });
        loop {
            let call = Call { hook, observed: observed(), seed: self.world.seed(), imports: reader.clone() };
            let result = self.world.call(call).await;
            let clean = |text: &str| self.reads.lock().redactor.plugin_text(text);
            let verdict = match result {
                Ok(Answer::Desired(desired)) => return Ok(Some(desired)),
                Ok(Answer::Done) if hook != Hook::Reconcile => return Ok(None),
                Ok(Answer::Done) => Verdict::failure("InvalidAnswer", "only `finalize` can answer `done`".into()),
                Ok(Answer::Failed(ref failure)) => {
                    // The host acts on these two reasons of its own.
                    let is_free =
                        answer::is_reason(&failure.reason) && ![EMPTY_ANSWER, NOT_SETTLING].contains(&&*failure.reason);
                    let reason = if is_free { &failure.reason } else { "PluginFailed" };
                    let verdict = if failure.transient { Verdict::setback } else { Verdict::failure };
                    verdict(reason, clean(&failure.message))
                }
                Err(CallError::Fault { kind, ref message }) => {
                    Verdict::failure(kind.reason(), clean(message)).retried()
                }
                Err(CallError::Abandoned(_)) => {
                    let excess = self.reads.lock().excess();
                    if let Some(excess) = excess {
                        return Err(Verdict::failure("TooManyReads", excess).into());
                    }
                    let caught_up = Reads::catch_up(&self.reads, self.world).await;
                    caught_up.map_err(|refusal| self.stop("ReadFailed", "read what the plugin asks for", &refusal))?;
                    continue;
                }
            };
            let occasion = fingerprint((&verdict.reason, content_fingerprint(&self.parent.object)));
            self.world.keep_failure(occasion, &|| {
                let children = self.children.iter().map(|(_, child)| child.object.value().to_string()).collect();
                Some(Recording::new(hook, observed(), reader.readings(), children, Ending::of(&result)?))
            });
            return Err(verdict.into());
        }
    }
}
