//! What a version 3 run file holds. Its size is bounded, whatever the size of the run.
//!
//! The plan and the lists that can grow are stored apart, in pieces once they are large.
//! Every other field of [`Run`] goes through serde as it is, and is written by each commit.
//! So a new field needs nothing here, unless it grows with the run.

use std::collections::{BTreeSet, HashSet};
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::list::{List, ListJson};
use super::pages::raw_json;
use super::pieces::{Damage, NewPieces, PieceFolder};
use crate::ledger::{Allowance, Amendment, Record, Run, Trial};
use crate::plan::json::compact;
use crate::plan::{Digest, Plan};

/// A longer plan becomes a piece.
const LONGEST_INLINE_PLAN: usize = 16 << 10;

/// The `run` field of the run file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunJson {
    /// The run without the parts below.
    fields: Box<RawValue>,
    plan: PlanJson,
    tasks: ListJson,
    #[serde(default, skip_serializing_if = "ListJson::is_empty")]
    amendments: ListJson,
    #[serde(default, skip_serializing_if = "ListJson::is_empty")]
    trials: ListJson,
    #[serde(default, skip_serializing_if = "ListJson::is_empty")]
    allowed_strays: ListJson,
    #[serde(default, skip_serializing_if = "ListJson::is_empty")]
    given: ListJson,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum PlanJson {
    Inline(Arc<RawValue>),
    Piece(Digest),
}

impl PartialEq for PlanJson {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Inline(one), Self::Inline(other)) => one.get() == other.get(),
            (Self::Piece(one), Self::Piece(other)) => one == other,
            (Self::Inline(_), Self::Piece(_)) | (Self::Piece(_), Self::Inline(_)) => false,
        }
    }
}

#[derive(Clone)]
struct StoredPlan {
    plan: Arc<Plan>,
    json: PlanJson,
}

/// Where the large parts of one state of a run are stored. The default is that of a run with nothing stored.
/// Each layout is made from the one before, so that only the difference is read or written.
#[derive(Default)]
pub(super) struct Layout {
    plan: Option<StoredPlan>,
    tasks: List<Arc<Record>>,
    amendments: List<Amendment>,
    trials: List<Trial>,
    allowed_strays: List<Allowance>,
    given: List<String>,
}

/// A run, ready to be written.
pub(super) struct Encoded {
    /// For the `run` field of the run file.
    pub text: String,
    pub new_pieces: NewPieces,
    pub layout: Layout,
}

impl Layout {
    /// The run that `text` describes, and its layout.
    pub fn decode(&self, text: &str, folder: &PieceFolder) -> Result<(Run, Self), Damage> {
        let json: RunJson = serde_json::from_str(text)?;
        let is_large_and_new = self.plan.is_none() && matches!(json.plan, PlanJson::Piece(_));
        let read_plan = || self.read_plan(json.plan, folder);
        let read_tasks = || self.tasks.read(json.tasks, folder);
        let (plan, tasks) = if is_large_and_new {
            std::thread::scope(|scope| {
                let plan = scope.spawn(read_plan);
                let tasks = read_tasks();
                (plan.join().expect("parsing does not panic"), tasks)
            })
        } else {
            (read_plan(), read_tasks())
        };
        let plan = plan?;
        let layout = Self {
            plan: Some(plan.clone()),
            tasks: tasks?,
            amendments: self.amendments.read(json.amendments, folder)?,
            trials: self.trials.read(json.trials, folder)?,
            allowed_strays: self.allowed_strays.read(json.allowed_strays, folder)?,
            given: self.given.read(json.given, folder)?,
        };
        let mut run = run_with_fields(&json.fields)?;
        run.plan = plan.plan;
        run.tasks = layout.tasks.items().to_vec();
        run.amendments = layout.amendments.items().to_vec();
        run.trials = layout.trials.items().to_vec();
        run.allowed_strays = layout.allowed_strays.items().to_vec();
        run.given = layout.given.items().iter().cloned().collect();
        Ok((run, layout))
    }

    pub fn encode(&self, run: &Run) -> Encoded {
        let mut new_pieces = NewPieces::default();
        let plan = self.write_plan(&run.plan, &mut new_pieces);
        // The lists are taken out of this copy, which leaves the fields that are written every time.
        let mut rest = run.clone();
        let given = in_order_of_arrival(self.given.items(), take(&mut rest.given));
        let layout = Self {
            plan: Some(plan.clone()),
            tasks: self.tasks.update(take(&mut rest.tasks), Arc::ptr_eq, &mut new_pieces),
            amendments: self.amendments.update(take(&mut rest.amendments), PartialEq::eq, &mut new_pieces),
            trials: self.trials.update(take(&mut rest.trials), PartialEq::eq, &mut new_pieces),
            allowed_strays: self.allowed_strays.update(take(&mut rest.allowed_strays), PartialEq::eq, &mut new_pieces),
            given: self.given.update(given, PartialEq::eq, &mut new_pieces),
        };
        let json = RunJson {
            fields: raw_json(&rest),
            plan: plan.json,
            tasks: layout.tasks.to_json(),
            amendments: layout.amendments.to_json(),
            trials: layout.trials.to_json(),
            allowed_strays: layout.allowed_strays.to_json(),
            given: layout.given.to_json(),
        };
        Encoded { text: compact(&json), new_pieces, layout }
    }

    /// Every piece that the run needs.
    pub fn pieces(&self) -> HashSet<Digest> {
        let mut pieces = HashSet::new();
        if let Some(StoredPlan { json: PlanJson::Piece(digest), .. }) = &self.plan {
            pieces.insert(*digest);
        }
        self.tasks.add_pieces_to(&mut pieces);
        self.amendments.add_pieces_to(&mut pieces);
        self.trials.add_pieces_to(&mut pieces);
        self.allowed_strays.add_pieces_to(&mut pieces);
        self.given.add_pieces_to(&mut pieces);
        pieces
    }

    fn read_plan(&self, json: PlanJson, folder: &PieceFolder) -> Result<StoredPlan, Damage> {
        if let Some(known) = &self.plan
            && known.json == json
        {
            return Ok(known.clone());
        }
        let plan = match &json {
            PlanJson::Inline(text) => serde_json::from_str(text.get())?,
            PlanJson::Piece(digest) => folder.read(*digest)?,
        };
        Ok(StoredPlan { plan, json })
    }

    fn write_plan(&self, plan: &Arc<Plan>, new_pieces: &mut NewPieces) -> StoredPlan {
        if let Some(known) = &self.plan
            && Arc::ptr_eq(&known.plan, plan)
        {
            return known.clone();
        }
        let text = raw_json(plan);
        let json = if text.get().len() <= LONGEST_INLINE_PLAN {
            PlanJson::Inline(text.into())
        } else {
            PlanJson::Piece(new_pieces.add(&text))
        };
        StoredPlan { plan: Arc::clone(plan), json }
    }
}

/// A run with these fields. Serde cannot make one without a plan and records, so it has empty ones for now.
fn run_with_fields(fields: &RawValue) -> serde_json::Result<Run> {
    let mut fields: Map<String, Value> = serde_json::from_str(fields.get())?;
    fields.insert("plan".into(), json!({ "id": "empty", "maxParallel": 1, "config": {}, "tasks": [] }));
    fields.insert("tasks".into(), json!([]));
    serde_json::from_value(fields.into())
}

/// The members of a set, with the new ones last. In sorted order, one new member would move all those after it.
fn in_order_of_arrival<T: Ord>(stored: &[T], mut set: BTreeSet<T>) -> Vec<T> {
    let mut members: Vec<T> = stored.iter().filter_map(|member| set.take(member)).collect();
    members.extend(set);
    members
}
