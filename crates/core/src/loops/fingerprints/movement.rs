//! Follows the numbers in a repeated call's results, to tell progress from jitter.

use crate::loops::text::{Line, mix};
use crate::loops::tuning::STEADY_RUN;

/// With more changed numbers than this, a result is new data and not a status.
const TRACKED: usize = 12;

/// The numbers on the lines of a result that changed in nothing else.
#[derive(Clone, Debug, Default)]
pub struct Movement {
    numbers: Vec<TrackedNumber>,
    overflowed: bool,
}

/// How a number rises from one result of a call to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rise {
    /// It names a thing, as `#12` does.
    Serial,
    ByOne,
    ByMore,
}

#[derive(Clone, Copy, Debug)]
struct TrackedNumber {
    place: u64,
    value: f64,
    /// How many times in a row it has risen, or fallen if negative.
    run: i8,
    has_turned: bool,
    /// By how much it has changed, or `None` if it is seen for the first time.
    step: Option<f64>,
    /// Whether it stands where the number of a thing does.
    is_serial: bool,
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
            let is_serial = line.ends_in_serial && index + 1 == line.count as u64;
            let number =
                TrackedNumber { place, value, run: 0, has_turned: false, step: None, is_serial };
            self.numbers.push(number);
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
            number.step = Some(number.value - old.value);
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

    /// How its one changed number rises, if it does, and not towards a total that stands beside it.
    pub fn rise(&self) -> Option<Rise> {
        let mut moved = self.moved();
        let number = moved.next().filter(|_| moved.next().is_none())?;
        let step = number.step.filter(|&step| step > 0.0)?;
        let has_total = self
            .numbers
            .iter()
            .any(|other| other.value >= number.value && other.place != number.place);
        match step {
            _ if number.is_serial && !has_total => Some(Rise::Serial),
            _ if has_total => None,
            1.0 => Some(Rise::ByOne),
            _ => Some(Rise::ByMore),
        }
    }

    fn steady(&self) -> impl Iterator<Item = &TrackedNumber> {
        self.moved().filter(|number| !number.has_turned || number.run.unsigned_abs() >= STEADY_RUN)
    }

    fn moved(&self) -> impl Iterator<Item = &TrackedNumber> {
        self.numbers.iter().filter(|number| number.step != Some(0.0))
    }
}
