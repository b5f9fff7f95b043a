//! Where a plugin's resource stands, and when to look at it again.

use std::time::Duration;

use pintle_plan::report::Standing;
use pintle_plan::request::Refusal;
use pintle_plan::text::printable;

use crate::Error;

pub const FETCHING: &str = "Fetching";
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub standing: Standing,
    pub reason: &'static str,
    pub message: String,
    /// Without it, only a change or a resync causes another look.
    pub again: Option<Duration>,
}

/// An error is a verdict that ends the look early.
pub type Judged<T = Verdict> = Result<T, Verdict>;

impl Verdict {
    pub fn new(standing: Standing, reason: &'static str, message: impl AsRef<str>) -> Self {
        Self { standing, reason, message: printable(message.as_ref(), 4096), again: None }
    }

    pub fn working(reason: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(Standing::Reconciling, reason, message)
    }

    pub fn stalled(reason: &'static str, message: impl AsRef<str>) -> Self {
        Self::new(Standing::Stalled, reason, message)
    }

    pub fn again(self, wait: Duration) -> Self {
        Self { again: Some(self.again.map_or(wait, |earlier| earlier.min(wait))), ..self }
    }

    pub fn retried(self) -> Self {
        self.again(RETRY)
    }

    pub fn refused(what: &str, refusal: &Refusal) -> Self {
        Error::of(what, refusal).into()
    }
}

impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsettled { .. } => Self::working("Waiting", error.to_string()).retried(),
            Error::Forbidden { .. } | Error::TenantForbidden { .. } => {
                Self::stalled("Forbidden", error.to_string()).retried()
            }
            _ => Self::stalled("Refused", error.to_string()).again(RETRY * 5),
        }
    }
}
