//! The server's self-signed certificate, which is made once and again only when it nears its end.

use std::time::Duration;

use pintle_sdk::prelude::*;
use pintle_sdk::tls::{expiry, self_signed};

use crate::objects::{metadata, name, secret};
use crate::spec::Postgres;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Long, because a renewal restarts the server, and clients that check the certificate must then load the new one.
const LIFETIME: Duration = DAY.saturating_mul(3650);
const RENEWAL_MARGIN: Duration = DAY.saturating_mul(30);

pub struct Certificate {
    pub child: Child,
    /// The Secret, once it exists.
    pub live: Option<Object>,
    pub expires_at: Option<Timestamp>,
}

pub fn add(db: &Parent<Postgres>, out: &mut Desired) -> Result<Certificate> {
    let name = name(db, "tls");
    let live = db.live_object(secret(&name))?;
    let expires_at = live.as_ref().and_then(expiry);
    let renew_at = expires_at.map(|end| end - RENEWAL_MARGIN).filter(|time| db.now() < *time);
    let mut tls = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata(db, &name, "server"),
    });
    match live.as_ref().zip(renew_at) {
        Some((live, renew_at)) => {
            tls["data"] = live["data"].clone();
            out.wake_at(renew_at);
        }
        None => {
            // An answer with yet another key would be tried at once, and the pass would never settle.
            if let Some(refused) = db.child(secret(&name)).filter(|child| child.state.is_refused()) {
                return Err(Error::transient("CertificateRefused", refused));
            }
            // It starts a day early for clients whose clocks are behind.
            tls["stringData"] = self_signed(db.name(), db.namespace(), db.now() - DAY, db.now() + LIFETIME)?;
        }
    }
    // Every call makes another key, so only a Secret that was seen to need a new one may be written over.
    let is_worn_out = live.is_some() && renew_at.is_none();
    let child = out.add(tls).write(if is_worn_out { WriteMode::Apply } else { WriteMode::Ensure });
    Ok(Certificate { child: child.removal(Removal::Retain), live, expires_at })
}
