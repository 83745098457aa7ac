//! Follows the numbers in a repeated call's results, to tell progress from jitter.

use crate::loops::text::{Line, mix};

/// With more changed numbers than this, a result is new data and not a status.
const TRACKED: usize = 12;

/// The numbers on the lines of a result that changed in nothing else.
#[derive(Clone, Debug, Default)]
pub struct Movement {
    numbers: Vec<Number>,
    overflowed: bool,
}

#[derive(Clone, Copy, Debug)]
struct Number {
    place: u64,
    value: f64,
    /// How many times in a row it has risen, or fallen if negative.
    run: i8,
    has_turned: bool,
    moved: bool,
}

impl Movement {
    pub fn add(&mut self, line: &Line) {
        self.overflowed |= self.numbers.len() + line.count > TRACKED;
        if self.overflowed {
            return;
        }
        for (index, &value) in (0..).zip(line.numbers()) {
            let mut place = mix(line.shape, index);
            while self.numbers.iter().any(|number| number.place == place) {
                place = mix(place, 1);
            }
            self.numbers.push(Number { place, value, run: 0, has_turned: false, moved: true });
        }
    }

    /// Compares each number with its value in the same call's previous result.
    pub fn follow(&mut self, previous: &Self) {
        for number in &mut self.numbers {
            let Some(old) = previous.numbers.iter().find(|old| old.place == number.place) else {
                continue;
            };
            let step = i8::from(number.value > old.value) - i8::from(number.value < old.value);
            let turned = step * old.run.signum() < 0;
            number.moved = step != 0;
            number.run = if turned { step } else { old.run.saturating_add(step) };
            number.has_turned = old.has_turned || turned;
        }
    }

    /// Whether a number keeps moving one way. One that has turned round must earn trust again.
    pub fn is_steady(&self) -> bool {
        self.overflowed || self.steady().next().is_some()
    }

    /// Whether a number keeps falling, as a count of what is left does.
    pub fn is_falling(&self) -> bool {
        self.steady().any(|number| number.run <= 0)
    }

    /// Whether a number is known to have fallen, steadily.
    pub fn has_fallen(&self) -> bool {
        self.steady().any(|number| number.run < 0)
    }

    fn steady(&self) -> impl Iterator<Item = &Number> {
        self.numbers.iter().filter(|n| n.moved && (!n.has_turned || n.run.unsigned_abs() >= 3))
    }
}
