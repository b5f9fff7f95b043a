//! Calls a plugin with what a recording holds.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Ending, Question, Reading, Recording, decode};
use crate::call::{Abandon, Call, CallResult, Imports, Read};
use crate::contract::{LogLevel, ObjectRef, Query};
use crate::object::Object;
use crate::reads::for_plugin;

pub struct Replayed {
    /// Masked if the recorded one is.
    pub answer: Ending,
    pub log: Vec<(LogLevel, String)>,
}

/// The plugin has asked what the recorded one did not.
#[derive(Debug, thiserror::Error)]
pub struct Unrecorded(Option<Question>);

impl fmt::Display for Unrecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(Question::Get(target)) => write!(f, "the plugin gets {}/{}", target.kind, target.name),
            Some(Question::Select(query)) => {
                write!(f, "the plugin selects {} by {:?}", query.kind, query.label_selector)
            }
            None => write!(f, "the plugin reads something"),
        }?;
        write!(f, ", which the recording does not have")
    }
}

impl Recording {
    pub fn replay(&self, call: impl FnOnce(Call) -> CallResult) -> Result<Replayed, Unrecorded> {
        let player = Arc::new(Player {
            reads: self.reads.clone(),
            known: self.object_texts().map(|text| decode(text)).collect(),
            home: self.parent().namespace().to_owned(),
            unrecorded: Mutex::default(),
            log: Mutex::default(),
        });
        let (hook, observed, seed) = (self.hook, self.observed.clone(), self.seed.unwrap_or_default());
        let result = call(Call { hook, observed, seed, imports: player.clone() });
        let answer = Ending::of(&result).ok_or_else(|| Unrecorded(player.unrecorded.lock().take()))?;
        let mut again = Self { answer, ..self.clone() };
        if self.seed.is_none() {
            again.leave_out_secrets();
        }
        Ok(Replayed { answer: again.answer, log: std::mem::take(&mut player.log.lock()) })
    }
}

struct Player {
    reads: Vec<Reading>,
    known: Vec<Object>,
    home: String,
    unrecorded: Mutex<Option<Question>>,
    log: Mutex<Vec<(LogLevel, String)>>,
}

impl Player {
    fn answer(&self, question: Question) -> Read<Vec<String>> {
        if let Some(reading) = self.reads.iter().find(|reading| reading.question == question) {
            return Ok(reading.error.clone().map_or_else(|| Ok(reading.objects.clone()), Err));
        }
        // Another build may get an object that this one selected, or a child that this one left unread.
        if let Question::Get(target) = &question
            && let Some(object) = self.known.iter().find(|object| self.is_named(object, target))
        {
            return Ok(Ok(vec![for_plugin(object)]));
        }
        *self.unrecorded.lock() = Some(question);
        Err(Abandon)
    }

    fn is_named(&self, object: &Object, target: &ObjectRef) -> bool {
        (object.api_version(), object.kind(), object.name()) == (&target.api_version, &target.kind, &target.name)
            && ["", target.namespace.as_deref().unwrap_or(&self.home)].contains(&object.namespace())
    }
}

impl Imports for Player {
    fn get(&self, target: &ObjectRef) -> Read<Option<String>> {
        Ok(self.answer(Question::Get(target.clone()))?.map(|mut objects| objects.pop()))
    }

    fn select(&self, query: &Query) -> Read<Vec<String>> {
        self.answer(Question::Select(query.clone()))
    }

    fn log(&self, level: LogLevel, message: &str) {
        self.log.lock().push((level, message.to_owned()));
    }
}
