//! Laying out the task graph so that it fits the page's width at a readable size.
//!
//! Tasks stand in layers by their longest chain of dependencies, left to right. A tall layer folds into several
//! columns, and at the edge of the page the layers go on in a new band below, in the other direction.

use crate::plan::Graph;

pub const NODE_WIDTH: usize = 132;
pub const NODE_HEIGHT: usize = 28;
const COLUMN_PITCH: usize = NODE_WIDTH + 34;
const ROW_PITCH: usize = NODE_HEIGHT + 8;
const ARROW_LENGTH: usize = 7;
const BAND_GAP: usize = 14;
/// This many columns fit the page.
const COLUMNS: usize = 7;
/// A layer folds when it has more tasks than this, and leaves a column free on either side.
const UNFOLDED_ROWS: usize = 8;
const FOLDED_COLUMNS: usize = COLUMNS - 2;

pub struct Drawing {
    pub width: usize,
    pub height: usize,
    /// Each task's top left corner, in the plan's order.
    pub corners: Vec<Point>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub x: usize,
    pub y: usize,
}

/// An arrow from a dependency to the task that needs it. Both are positions in the plan.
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
    let corners = place_nodes(graph);
    let mut edges = Vec::new();
    for to in 0..corners.len() {
        for &from in graph.dependencies(to) {
            edges.push(Edge { from, to, path: curve(corners[from], corners[to]) });
        }
    }
    let width = corners.iter().map(|corner| corner.x + NODE_WIDTH).max().unwrap_or(0);
    let height = corners.iter().map(|corner| corner.y + NODE_HEIGHT).max().unwrap_or(0);
    Drawing { width, height, corners, edges }
}

fn place_nodes(graph: &Graph) -> Vec<Point> {
    let mut corners = vec![Point::default(); graph.order().len()];
    let mut top = 0;
    for (number, band) in bands(layers(graph)).into_iter().enumerate() {
        let runs_rightwards = number % 2 == 0;
        let rows = band.iter().map(|layer| layer.rows).max().unwrap_or(0);
        for mut layer in band {
            // Fewer edges cross when each task is about level with its dependencies.
            layer.tasks.sort_by_cached_key(|&task| mean_y(graph.dependencies(task), &corners));
            let margin = rows.min(UNFOLDED_ROWS).saturating_sub(layer.rows) * ROW_PITCH / 2;
            for (place, &task) in layer.tasks.iter().enumerate() {
                let row = place % layer.rows;
                let column = layer.first_column + place / layer.rows;
                let column = if runs_rightwards { column } else { COLUMNS - 1 - column };
                corners[task] = Point { x: column * COLUMN_PITCH, y: top + margin + row * ROW_PITCH };
            }
        }
        top += rows * ROW_PITCH + BAND_GAP;
    }
    corners
}

fn mean_y(tasks: &[usize], corners: &[Point]) -> usize {
    let sum: usize = tasks.iter().map(|&task| corners[task].y).sum();
    sum / tasks.len().max(1)
}

/// Groups the tasks by the length of their longest chain of dependencies.
fn layers(graph: &Graph) -> Vec<Vec<usize>> {
    let mut depths = vec![0; graph.order().len()];
    let mut layers = Vec::new();
    for &task in graph.order() {
        let depth = graph.dependencies(task).iter().map(|&other| depths[other] + 1).max().unwrap_or(0);
        depths[task] = depth;
        if depth == layers.len() {
            layers.push(Vec::new());
        }
        layers[depth].push(task);
    }
    layers
}

/// Breaks the layers into bands, as words are broken into lines.
fn bands(layers: Vec<Vec<usize>>) -> Vec<Vec<Layer>> {
    let most_columns = if layers.len() == 1 { COLUMNS } else { FOLDED_COLUMNS };
    let mut bands = Vec::new();
    let mut band = Vec::new();
    let mut used_columns = 0;
    for tasks in layers {
        let columns = tasks.len().div_ceil(UNFOLDED_ROWS).min(most_columns);
        if used_columns + columns > COLUMNS {
            bands.push(std::mem::take(&mut band));
            used_columns = 0;
        }
        band.push(Layer { rows: tasks.len().div_ceil(columns), tasks, first_column: used_columns });
        used_columns += columns;
    }
    bands.push(band);
    bands
}

/// The SVG path between the facing sides of the nodes that have these corners.
fn curve(from: Point, to: Point) -> String {
    if from.x == to.x {
        return format!("M{} {}V{}", from.x + NODE_WIDTH / 2, from.y + NODE_HEIGHT, to.y);
    }
    let runs_rightwards = from.x < to.x;
    let start_x = if runs_rightwards { from.x + NODE_WIDTH } else { from.x };
    let end_x = if runs_rightwards { to.x } else { to.x + NODE_WIDTH };
    let start_y = from.y + NODE_HEIGHT / 2;
    let end_y = to.y + NODE_HEIGHT / 2;
    // The last stretch is level, so that the arrowhead points at the node.
    let level_x = if runs_rightwards { end_x - ARROW_LENGTH } else { end_x + ARROW_LENGTH };
    let middle_x = start_x.midpoint(level_x);
    format!("M{start_x} {start_y}C{middle_x} {start_y} {middle_x} {end_y} {level_x} {end_y}H{end_x}")
}
