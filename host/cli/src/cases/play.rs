//! Plays one case to its end, and says what did not hold.

use std::collections::HashSet;

use anyhow::Result;
use pintle_plan::preview::{Field, differences};
use pintle_sandbox::Program;
use serde_json::Value;

use super::expect::Sight;
use super::file::Case;
use super::request::Request;
use super::scene::Scene;
use crate::input::Place;
use crate::output::compact;
use crate::sheet::{Sheet, Tone};

/// Longer values are shown as a difference of lines.
const LONGEST_IN_LINE: usize = 60;
const MOST_SHOWN: usize = 20;

pub struct Played {
    /// The case's document, with the expectations that would hold.
    pub corrected: Value,
    /// What is wrong with the expectations of the first step where anything is.
    pub mismatches: Sheet,
    /// Why the case was cut short. No update can cure it.
    pub fault: Option<anyhow::Error>,
    /// The last lines of the plugin's log.
    pub log: Vec<String>,
}

pub fn play(case: &Case, program: &Program) -> Played {
    let mut played =
        Played { corrected: case.document.clone(), mismatches: Sheet::default(), fault: None, log: Vec::new() };
    played.fault = match &case.given.request {
        Some(request) => played.request(case, request, program),
        None => played.steps(case, program),
    }
    .err();
    played
}

impl Played {
    fn request(&mut self, case: &Case, request: &Request, program: &Program) -> Result<()> {
        let expect = &case.document["expect"];
        let (corrected, log) = request.play(case, program)?;
        if corrected != *expect {
            self.describe(expect, &corrected, &case.place.at("expect"));
        }
        (self.corrected["expect"], self.log) = (corrected, log);
        Ok(())
    }

    fn steps(&mut self, case: &Case, program: &Program) -> Result<()> {
        let mut scene = Scene::new(case, program)?;
        let expect_of = |pointer: &str| case.document.pointer(&format!("{pointer}/expect"));
        let expects_nothing = case.steps.iter().all(|step| expect_of(&step.pointer).is_none());
        for step in &case.steps {
            let (expect, place) = (expect_of(&step.pointer), step.place.at("expect"));
            let played = scene.play(step, expect.unwrap_or(&Value::Null));
            if self.mismatches.is_empty() {
                // A parent takes several calls, which mostly log the same.
                let mut seen = HashSet::new();
                self.log = scene.cluster.take_log().into_iter().map(|(_, line)| line).collect();
                self.log.retain(|line| seen.insert(line.clone()));
                self.log.drain(..self.log.len().saturating_sub(MOST_SHOWN));
            }
            played?;
            let sight = Sight { scene: &scene, writes: scene.cluster.take_writes() };
            let Some(expect) = expect.or(expects_nothing.then_some(&Value::Null)) else { continue };
            let is_blank = expect.as_object().is_none_or(serde_json::Map::is_empty);
            let corrected = if is_blank {
                sight.everything(step.pointer.is_empty(), &place)?
            } else {
                sight.correct(expect, &place)?
            };
            if self.mismatches.is_empty() && corrected != *expect {
                self.describe(if is_blank { &Value::Null } else { expect }, &corrected, &place);
                if let Some(report) = &scene.report {
                    self.mismatches.push(Tone::Plain, format!("    the parent: {}: {}", report.reason, report.message));
                }
            }
            if let Some(step) = self.corrected.pointer_mut(&step.pointer) {
                step["expect"] = corrected;
            }
        }
        Ok(())
    }

    fn describe(&mut self, expect: &Value, corrected: &Value, place: &Place) {
        let fields = differences(expect, corrected);
        for Field { path, before, after } in fields.iter().take(MOST_SHOWN) {
            let path = path.replace("\\.", ".");
            let mut say =
                |problem: &str| self.mismatches.push(Tone::Plain, format!("    {}", place.at(&path).error(problem)));
            let [expected, actual] = [before, after].map(|value| match value {
                None | Some(Value::Null) => "nothing".to_owned(),
                Some(value) => compact::flow(value),
            });
            if *before == Some(Value::Null) && !path.contains('.') {
                say("nothing is expected yet: write it, or have `pintle test --update` fill it in");
            } else if expected.len().max(actual.len()) <= LONGEST_IN_LINE {
                say(&format!("expected {expected}, found {actual}"));
            } else {
                say("expected (-), found (+):");
                self.mismatches.field(&Field { path, before: before.clone(), after: after.clone() });
            }
        }
        if fields.len() > MOST_SHOWN {
            self.mismatches.push(Tone::Plain, format!("    and {} more", fields.len() - MOST_SHOWN));
        }
    }
}
