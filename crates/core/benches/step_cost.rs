//! Shows that a step costs the same however long the run is.
//!
//! It alternates between a detector at step 100 and one at step 100,000, so that both meet the same
//! load on the machine.

use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use leeway_core::loops::{Detector, Step};

const STEPS_PER_SAMPLE: usize = 100;
const SAMPLES: usize = 101;

/// A thought, arguments and a result of about 2 KB, all different for each step.
fn texts(step: usize) -> [String; 3] {
    let name =
        |n: usize| n.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let line = |n| {
        format!("{n:>5}\tlet {} = load(\"{}\", {n}).unwrap_or_default();\n", name(step), name(n))
    };
    [
        format!("That module is fine. Next I will read {} to see how it is loaded.", name(step)),
        format!(r#"{{"path": "src/{}.rs"}}"#, name(step)),
        (0..36).map(line).collect(),
    ]
}

fn record(detector: &mut Detector, [thought, arguments, result]: &[String; 3]) {
    let mut step = Step::new("read", arguments, result);
    step.thought = thought;
    black_box(detector.record(&step));
}

fn after(steps: usize) -> Detector {
    let mut detector = Detector::default();
    (0..steps).for_each(|step| record(&mut detector, &texts(step)));
    detector
}

fn main() -> std::io::Result<()> {
    let next: Vec<_> = (200_000..).take(STEPS_PER_SAMPLE).map(texts).collect();
    let mut runs = [100, 100_000].map(|steps| (steps, after(steps), Vec::new()));
    for _ in 0..SAMPLES {
        for (_, detector, samples) in &mut runs {
            let mut detector = detector.clone();
            let start = Instant::now();
            next.iter().for_each(|texts| record(&mut detector, texts));
            samples.push(start.elapsed() / STEPS_PER_SAMPLE as u32);
        }
    }
    let mut out = std::io::stdout();
    let mut medians: Vec<Duration> = Vec::new();
    for (steps, detector, samples) in &mut runs {
        samples.sort();
        let median = samples[SAMPLES / 2];
        let kilobytes = detector.weight() / 1000;
        writeln!(out, "at step {steps}: {median:.1?} a step, about {kilobytes} KB held")?;
        medians.push(median);
    }
    writeln!(out, "ratio: {:.2}", medians[1].div_duration_f64(medians[0]))
}
