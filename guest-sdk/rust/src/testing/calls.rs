//! Carries the host's calls to a native plugin, in place of a sandbox.

use pintle_plan::call::{Call, CallResult, ReviewCall, ReviewResult};
use pintle_plan::contract::{Answer, Hook};

use super::imports::serve;
use crate::wit::policy;
use crate::wit::types::Failure;
use crate::{Plugin, Teardown};

pub fn answer(plugin: &Plugin, call: Call) -> CallResult {
    let why = match call.hook {
        Hook::Reconcile => None,
        Hook::Finalize(why) => Some(why.into()),
    };
    Ok(match serve(call.imports, call.seed, || plugin.call(call.observed.into(), why))? {
        Ok((desired, Teardown::Pending)) => Answer::Desired(desired.into()),
        Ok((_, Teardown::Done)) => Answer::Done,
        Err(error) => Answer::Failed(Failure::from(error).into()),
    })
}

pub fn judge(plugin: &Plugin, call: ReviewCall) -> ReviewResult {
    let judged = serve(call.imports, call.seed, || plugin.review(&call.request.into()))?;
    Ok(judged.map(|verdict| policy::Verdict::from(verdict).into()).map_err(|error| Failure::from(error).into()))
}
