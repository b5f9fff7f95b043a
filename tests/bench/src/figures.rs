//! Collects the figures of several runs, and prints their medians with their ranges.

use std::time::Duration;

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// In milliseconds.
pub fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    milliseconds(sorted[(sorted.len() * percent).div_ceil(100) - 1])
}

/// Rows and columns come in the order of their first figure.
pub struct Table {
    title: String,
    rows: Vec<String>,
    columns: Vec<String>,
    figures: Vec<(usize, usize, f64)>,
}

impl Table {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), rows: Vec::new(), columns: Vec::new(), figures: Vec::new() }
    }

    pub fn add(&mut self, row: &str, column: &str, figure: f64) {
        eprintln!("{column}: {row}: {}", rounded(figure));
        self.figures.push((position(&mut self.rows, row), position(&mut self.columns, column), figure));
    }

    /// The median and the 99th percentile, as two rows.
    pub fn add_times(&mut self, row: &str, column: &str, times: &[Duration]) {
        for percent in [50, 99] {
            self.add(&format!("{row}, p{percent}, ms"), column, percentile(times, percent));
        }
    }

    pub fn print(&self) {
        println!(
            "## {}\n\n| | {} |\n|{}",
            self.title,
            self.columns.join(" | "),
            " --- |".repeat(self.columns.len() + 1)
        );
        for (row, name) in self.rows.iter().enumerate() {
            let cells: Vec<String> = (0..self.columns.len()).map(|column| self.cell(row, column)).collect();
            println!("| {name} | {} |", cells.join(" | "));
        }
        println!();
    }

    fn cell(&self, row: usize, column: usize) -> String {
        let mut runs: Vec<f64> =
            self.figures.iter().filter(|it| (it.0, it.1) == (row, column)).map(|it| it.2).collect();
        if runs.is_empty() {
            return String::new();
        }
        runs.sort_by(f64::total_cmp);
        let [least, median, most] = [0, runs.len() / 2, runs.len() - 1].map(|at| rounded(runs[at]));
        if least == most { median } else { format!("{median} ({least} to {most})") }
    }
}

fn position(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|it| it == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}

/// To about three digits.
fn rounded(figure: f64) -> String {
    let decimals = match figure.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{figure:.decimals$}")
}
