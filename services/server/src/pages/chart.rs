//! Lays out stacked bar charts, in percent, so the SVG fits any width without stretching its text.

/// One colour of a chart, with a value for each period that has one.
pub struct Series {
    pub name: &'static str,
    pub tone: &'static str,
    pub values: Vec<Option<f64>>,
}

/// A stacked bar chart, with one bar for each period.
pub struct BarChart {
    pub title: &'static str,
    /// The figure for the whole range. `caption` says what it measures.
    pub headline: String,
    pub caption: String,
    pub series: Vec<Series>,
    /// One label for each period.
    pub labels: Vec<String>,
    pub format_value: fn(f64) -> String,
}

/// One rectangle of a chart, in percent of the chart's size.
pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub tone: &'static str,
    pub hint: String,
}

impl BarChart {
    pub fn is_empty(&self) -> bool {
        self.series.iter().flat_map(|series| &series.values).all(Option::is_none)
    }

    /// The top of the scale: the smallest round number that fits every bar and has a whole half.
    fn top(&self) -> f64 {
        let stack = |period: usize| self.series.iter().filter_map(|it| it.values[period]).sum();
        let tallest = (0..self.labels.len()).map(stack).fold(2.0, f64::max);
        let unit = 10_f64.powf(tallest.log10().floor());
        let steps = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0].map(|step| step * unit);
        steps.into_iter().find(|top| *top >= tallest).unwrap_or(tallest)
    }

    /// The labels of the vertical axis, from the top down.
    pub fn scale(&self) -> [String; 3] {
        [self.top(), self.top() / 2.0, 0.0].map(self.format_value)
    }

    /// The first, middle and last periods.
    pub fn ticks(&self) -> Vec<&String> {
        let count = self.labels.len();
        let places = [0, count / 2, count.saturating_sub(1)];
        places.into_iter().filter_map(|place| self.labels.get(place)).collect()
    }

    pub fn bars(&self) -> Vec<Bar> {
        let (top, slot) = (self.top(), 100.0 / self.labels.len() as f64);
        let mut bars = Vec::new();
        for (period, label) in self.labels.iter().enumerate() {
            let (x, width, mut y) = (slot * (period as f64 + 0.15), slot * 0.7, 100.0);
            for Series { name, tone, values } in &self.series {
                let Some(value) = values[period] else { continue };
                // Draw zero as a thin bar, to distinguish it from a period with no value.
                let height = (value / top * 100.0).max(1.0);
                y -= height;
                let hint = format!("{label}: {} {name}", (self.format_value)(value));
                bars.push(Bar { x, y, width, height, tone, hint });
            }
        }
        bars
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_stack_under_a_round_top() {
        let series =
            |name, values: [Option<f64>; 2]| Series { name, tone: "", values: values.into() };
        let chart = BarChart {
            title: "",
            headline: String::new(),
            caption: String::new(),
            series: vec![series("a", [Some(20.0), None]), series("b", [Some(10.0), Some(0.0)])],
            labels: vec!["Mon".into(), "Tue".into()],
            format_value: |value| value.to_string(),
        };
        assert_eq!(chart.scale(), ["40", "20", "0"]);
        let bars: Vec<_> = chart.bars().into_iter().map(|it| (it.y, it.height, it.hint)).collect();
        let expected =
            [(50.0, 50.0, "Mon: 20 a"), (25.0, 25.0, "Mon: 10 b"), (99.0, 1.0, "Tue: 0 b")];
        assert_eq!(bars, expected.map(|(y, height, hint)| (y, height, hint.to_owned())));
    }
}
