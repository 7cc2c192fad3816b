//! `swarm briefs`: writing each unit's brief from the template.

use std::path::PathBuf;

use serde::Serialize;

use super::Swarm;
use super::folder::{ANSWERS, NewFile, TEMPLATE, bad_input};
use super::record::Status;
use super::template::{Contexts, Placeholders};
use super::units::Unit;
use crate::error::Result;
use crate::plan::{RunId, TaskId};

/// A brief may be large, so only this many are held in memory at once.
const BRIEFS_PER_BATCH: usize = 16;

/// The units that still lack a valid answer.
#[derive(Serialize)]
pub struct Briefs {
    pub run: RunId,
    pub total: usize,
    pub pending: usize,
    /// How many units a wave has.
    pub wave: usize,
    pub waves: Vec<Vec<BriefedUnit>>,
    pub disclosure: String,
}

#[derive(Serialize)]
pub struct BriefedUnit {
    pub unit: TaskId,
    pub brief: PathBuf,
    pub answer: PathBuf,
}

impl Swarm<'_> {
    /// Writes the brief of each unit that lacks a valid answer, and lists them in waves.
    pub fn briefs(&mut self, wave: Option<u32>) -> Result<Briefs> {
        let pending: Vec<&Unit> = self.units.iter().filter(|unit| self.answer(unit).is_err()).collect();
        self.write_briefs(&pending)?;
        let wave = wave.unwrap_or(self.record.wave) as usize;
        let mut waves = Vec::new();
        for units in pending.chunks(wave) {
            waves.push(units.iter().map(|unit| self.briefed(unit)).collect());
        }
        let briefs = Briefs {
            run: self.record.id.clone(),
            total: self.units.len(),
            pending: pending.len(),
            wave,
            waves,
            disclosure: self.definition.disclosure.clone(),
        };
        self.advance(Status::Briefed, &[])?;
        Ok(briefs)
    }

    pub(super) fn write_briefs(&self, units: &[&Unit]) -> Result<()> {
        let template_file = self.file(TEMPLATE);
        let template = self.read(&template_file)?;
        let mut contexts = Contexts::new();
        for name in &self.definition.brief.context {
            contexts.insert(name.clone(), self.read(&self.context_file(name))?);
        }
        // An agent is told to write its answer there, and may not be allowed to create the folder.
        self.create_folder(&self.file(ANSWERS))?;
        for batch in units.chunks(BRIEFS_PER_BATCH) {
            let mut briefs = Vec::new();
            for unit in batch {
                let text = self.fill(&template, &contexts, unit).map_err(|why| bad_input(&template_file, why))?;
                briefs.push(NewFile { path: self.brief_file(unit), text });
            }
            self.write(&briefs)?;
        }
        Ok(())
    }

    /// `template` with its placeholders filled in for this unit.
    pub(super) fn fill(&self, template: &str, contexts: &Contexts, unit: &Unit) -> Result<String, String> {
        // A private tree at another path rewrites this one in the prompt.
        let answer_path = self.absolute(&self.answer_file(unit)).display().to_string();
        let placeholders = Placeholders {
            run: self.record.id.as_str(),
            disclosure: &self.definition.disclosure,
            answer_path: &answer_path,
            unit,
            contexts,
        };
        placeholders.fill(template)
    }

    fn briefed(&self, unit: &Unit) -> BriefedUnit {
        BriefedUnit {
            unit: unit.id.clone(),
            brief: self.absolute(&self.brief_file(unit)),
            answer: self.absolute(&self.answer_file(unit)),
        }
    }
}
