//! Laying out the task graph so that it fits the page's width at a readable size.
//!
//! Tasks stand in layers by their longest chain of dependencies, left to right. A tall layer folds into several
//! columns, and at the edge of the page the layers go on in a new band below, in the other direction.

use crate::plan::Graph;

pub const NODE_WIDTH: usize = 132;
pub const NODE_HEIGHT: usize = 28;
const COLUMN: usize = NODE_WIDTH + 34;
const ROW: usize = NODE_HEIGHT + 8;
const BAND_GAP: usize = 14;
const COLUMNS: usize = 7;
/// A layer folds when it has more tasks than this, and leaves a column free on either side.
const UNFOLDED_ROWS: usize = 8;
const FOLDED_COLUMNS: usize = COLUMNS - 2;

pub struct Drawing {
    pub width: usize,
    pub height: usize,
    /// Each task's top left corner, in the plan's order.
    pub corners: Vec<(usize, usize)>,
    pub edges: Vec<Edge>,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// SVG path data.
    pub path: String,
}

struct Layer {
    tasks: Vec<usize>,
    rows: usize,
    first_column: usize,
}

pub fn draw(graph: &Graph) -> Drawing {
    let (mut corners, mut top) = (vec![(0, 0); graph.order().len()], 0);
    for (number, band) in bands(layers(graph)).iter_mut().enumerate() {
        let rows = band.iter().map(|layer| layer.rows).max().unwrap_or(0);
        for layer in band {
            // Level with their dependencies, so that fewer edges cross.
            layer.tasks.sort_by_cached_key(|&task| {
                let above = graph.dependencies(task);
                above.iter().map(|&other| corners[other].1).sum::<usize>() / above.len().max(1)
            });
            let margin = rows.min(UNFOLDED_ROWS).saturating_sub(layer.rows) * ROW / 2;
            for (place, &task) in layer.tasks.iter().enumerate() {
                let column = layer.first_column + place / layer.rows;
                let column = if number % 2 == 0 { column } else { COLUMNS - 1 - column };
                corners[task] = (column * COLUMN, top + margin + place % layer.rows * ROW);
            }
        }
        top += rows * ROW + BAND_GAP;
    }
    let pairs = (0..corners.len()).flat_map(|to| graph.dependencies(to).iter().map(move |&from| (from, to)));
    Drawing {
        width: corners.iter().map(|(x, _)| x + NODE_WIDTH).max().unwrap_or(0),
        height: corners.iter().map(|(_, y)| y + NODE_HEIGHT).max().unwrap_or(0),
        edges: pairs.map(|(from, to)| Edge { from, to, path: curve(corners[from], corners[to]) }).collect(),
        corners,
    }
}

fn layers(graph: &Graph) -> Vec<Vec<usize>> {
    let (mut depths, mut layers) = (vec![0; graph.order().len()], Vec::new());
    for &task in graph.order() {
        depths[task] = graph.dependencies(task).iter().map(|&other| depths[other] + 1).max().unwrap_or(0);
        layers.resize(layers.len().max(depths[task] + 1), Vec::new());
        layers[depths[task]].push(task);
    }
    layers
}

fn bands(layers: Vec<Vec<usize>>) -> Vec<Vec<Layer>> {
    let most_columns = if layers.len() == 1 { COLUMNS } else { FOLDED_COLUMNS };
    let (mut bands, mut used) = (Vec::<Vec<Layer>>::new(), 0);
    for tasks in layers {
        let columns = tasks.len().div_ceil(UNFOLDED_ROWS).min(most_columns);
        let layer = Layer { rows: tasks.len().div_ceil(columns), tasks, first_column: used };
        match bands.last_mut().filter(|_| used + columns <= COLUMNS) {
            Some(band) => band.push(layer),
            None => {
                used = 0;
                bands.push(vec![Layer { first_column: 0, ..layer }]);
            }
        }
        used += columns;
    }
    bands
}

/// Between the sides of two nodes that face each other.
fn curve((x1, y1): (usize, usize), (x2, y2): (usize, usize)) -> String {
    if x1 == x2 {
        return format!("M{} {}V{y2}", x1 + NODE_WIDTH / 2, y1 + NODE_HEIGHT);
    }
    let (x1, x2) = if x1 < x2 { (x1 + NODE_WIDTH, x2) } else { (x1, x2 + NODE_WIDTH) };
    let (y1, y2) = (y1 + NODE_HEIGHT / 2, y2 + NODE_HEIGHT / 2);
    // The last stretch is level, so that the arrowhead points at the node.
    let level = if x1 < x2 { x2 - 7 } else { x2 + 7 };
    let middle = x1.midpoint(level);
    format!("M{x1} {y1}C{middle} {y1} {middle} {y2} {level} {y2}H{x2}")
}
