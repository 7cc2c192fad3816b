//! Laying out the task graph so that no edge passes behind a task.
//!
//! Tasks stand in columns by their longest chain of dependencies, left to right, and edges bend only between columns.
//! An edge that skips a column has a slot of its own there. The edges that leave one task share their slots.

use std::collections::{BTreeSet, HashMap};

use crate::plan::Plan;

pub const NODE_HEIGHT: usize = 28;
/// A node has room for its mark and for each letter of its name.
const NODE_PADDING: usize = 34;
const LETTER_WIDTH: f64 = 7.3;
const COLUMN_GAP: usize = 44;
const ROW_GAP: usize = 8;
const ARROW_LENGTH: usize = 7;
/// Nobody could read a larger drawing.
const MOST_NODES: usize = 100;
const MOST_EDGES: usize = 300;
/// A task brings only this many along, so that one with very many leaves room for others.
const FIRST_NEIGHBOURS: usize = 10;

pub struct Drawing {
    pub width: usize,
    pub height: usize,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// How many tasks have an edge, and are left out for lack of room.
    pub omitted: usize,
}

pub struct Node {
    /// Its position in the plan.
    pub task: usize,
    pub x: usize,
    pub y: usize,
    pub width: usize,
}

/// An arrow from a dependency to the task that needs it. Both are positions in the plan.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// SVG path data.
    pub path: String,
}

/// A place in a column: for a task, or for the edges that are on their way from it.
struct Slot {
    task: usize,
    is_node: bool,
    /// The tasks whose slots in the column before lead here.
    sources: Vec<usize>,
}

#[derive(Default)]
struct Column {
    x: usize,
    width: usize,
    /// The height of the middle of each task's slot.
    middles: HashMap<usize, isize>,
}

/// `ranking` has the most pressing task first. Returns `None` if no task depends on another.
pub fn draw(plan: &Plan, ranking: &[usize]) -> Option<Drawing> {
    let graph = plan.graph();
    let mut neighbours = vec![Vec::new(); ranking.len()];
    for task in 0..ranking.len() {
        for &dependency in graph.dependencies(task) {
            neighbours[task].push(dependency);
            neighbours[dependency].push(task);
        }
    }
    let chosen = choose(&neighbours, ranking);
    let connected = neighbours.iter().filter(|others| !others.is_empty()).count();
    if chosen.is_empty() {
        return None;
    }

    let mut slots: Vec<Vec<Slot>> = Vec::new();
    let mut depths = HashMap::new();
    let mut links = Vec::new();
    for &task in graph.order().iter().filter(|task| chosen.contains(task)) {
        let sources = Vec::from_iter(graph.dependencies(task).iter().copied().filter(|other| chosen.contains(other)));
        let depth = sources.iter().map(|source| depths[source] + 1).max().unwrap_or(0);
        depths.insert(task, depth);
        slots.resize_with(slots.len().max(depth + 1), Vec::new);
        for &source in &sources {
            links.push((source, task));
            for skipped in &mut slots[depths[&source] + 1..depth] {
                if skipped.iter().all(|slot| slot.task != source) {
                    skipped.push(Slot { task: source, is_node: false, sources: vec![source] });
                }
            }
        }
        slots[depth].push(Slot { task, is_node: true, sources });
    }

    let mut columns: Vec<Column> = Vec::new();
    for column in slots {
        columns.push(Column::after(columns.last(), column, plan));
    }
    let top = columns.iter().flat_map(|column| column.middles.values()).min()? - NODE_HEIGHT as isize / 2;
    for middle in columns.iter_mut().flat_map(|column| column.middles.values_mut()) {
        *middle -= top;
    }

    let mut nodes = Vec::new();
    for &task in &chosen {
        let column = &columns[depths[&task]];
        let y = column.middles[&task] as usize - NODE_HEIGHT / 2;
        nodes.push(Node { task, x: column.x, y, width: column.width });
    }
    let edge = |(from, to)| Edge { from, to, path: path(&columns[depths[&from]..=depths[&to]], from, to) };
    Some(Drawing {
        width: columns.last().map(|column| column.x + column.width)?,
        height: *columns.iter().flat_map(|column| column.middles.values()).max()? as usize + NODE_HEIGHT / 2,
        nodes,
        edges: links.into_iter().map(edge).collect(),
        omitted: connected - chosen.len(),
    })
}

/// The most pressing tasks that have an edge, each with its neighbours, for as long as there is room.
fn choose(neighbours: &[Vec<usize>], ranking: &[usize]) -> BTreeSet<usize> {
    let mut chosen = BTreeSet::new();
    let mut edges = 0;
    for &pressing in ranking.iter().filter(|&&task| !neighbours[task].is_empty()) {
        for &task in [pressing].iter().chain(neighbours[pressing].iter().take(FIRST_NEIGHBOURS)) {
            if chosen.contains(&task) {
                continue;
            }
            edges += neighbours[task].iter().filter(|other| chosen.contains(*other)).count();
            if chosen.len() == MOST_NODES || edges > MOST_EDGES {
                return chosen;
            }
            chosen.insert(task);
        }
    }
    chosen
}

impl Column {
    /// Fewer edges cross when each slot is about level with those that lead to it.
    fn after(previous: Option<&Self>, mut slots: Vec<Slot>, plan: &Plan) -> Self {
        let wanted = |slot: &Slot| match previous {
            Some(previous) => {
                let sum: isize = slot.sources.iter().map(|source| previous.middles[source]).sum();
                sum / slot.sources.len() as isize
            }
            None => 0,
        };
        slots.sort_by_cached_key(|slot| (wanted(slot), slot.task));

        // Slots that would overlap are pushed down, and then the whole column goes back up by the average push.
        let mut middles = HashMap::new();
        let mut first_free = isize::MIN;
        let mut pushed = 0;
        for slot in &slots {
            let half_height = if slot.is_node { NODE_HEIGHT as isize / 2 } else { 0 };
            let middle = wanted(slot).max(first_free + half_height);
            pushed += middle - wanted(slot);
            first_free = middle + half_height + ROW_GAP as isize;
            middles.insert(slot.task, middle);
        }
        for middle in middles.values_mut() {
            *middle -= pushed / slots.len() as isize;
        }

        let names = slots.iter().filter(|slot| slot.is_node).map(|slot| plan.tasks[slot.task].id.as_str());
        let letters = names.map(str::len).max().unwrap_or(0);
        Self {
            x: previous.map_or(0, |previous| previous.x + previous.width + COLUMN_GAP),
            width: NODE_PADDING + (letters as f64 * LETTER_WIDTH).ceil() as usize,
            middles,
        }
    }
}

/// The SVG path from a task in the first of `columns` to one in the last.
fn path(columns: &[Column], from: usize, to: usize) -> String {
    let mut x = columns[0].x + columns[0].width;
    let mut y = columns[0].middles[&from];
    let mut path = format!("M{x} {y}");
    for column in &columns[1..] {
        let target = column.middles.get(&to);
        let next_y = *target.unwrap_or_else(|| &column.middles[&from]);
        // The last stretch is level, so that the arrowhead points at the node.
        let level_x = column.x - ARROW_LENGTH;
        let middle_x = x.midpoint(level_x);
        if next_y != y {
            path += &format!("C{middle_x} {y} {middle_x} {next_y} {level_x} {next_y}");
        }
        x = if target.is_some() { column.x } else { column.x + column.width };
        y = next_y;
        path += &format!("H{x}");
    }
    path
}
