//! The everyday words by which a text says that it failed, succeeded, waits or checks.
//!
//! They are English, as the output of most tools is. A text with no cue is still compared with
//! other texts, so a missing cue only moves a loop from one sign to another.

use wide::u8x16;

use super::lanes::{between, padded};
use super::words;

/// What a short text says about itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cues {
    /// Something went wrong.
    pub failure: bool,
    /// Something was carried out, or a check passed.
    pub success: bool,
    /// Something is not finished yet.
    pub pending: bool,
    /// Something is not there.
    pub absence: bool,
    /// The speaker is letting time pass.
    pub waiting: bool,
    /// The speaker is checking something.
    pub checking: bool,
    /// The speaker does it on top of what was done before.
    pub once_more: bool,
    /// The speaker says that things are as they were, or turns to yet another way.
    unchanged: bool,
    /// It speaks of something being amiss, without stating a failure itself.
    trouble: bool,
    /// The speaker is pleased.
    content: bool,
    /// The speaker puts a failure down to something else.
    excuses: bool,
    /// The exit code of a process, if the text gives one.
    pub exit: Option<Exit>,
    /// How many words it has.
    pub words: usize,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Zero,
    NonZero,
}

/// A word in lower case. Of a long word only the end is kept, which is what tells an error's name.
#[derive(Clone, Copy, Default)]
struct Lower([u8; 16], usize);

impl Lower {
    fn of(word: &str) -> Self {
        let end = &word.as_bytes()[word.len().saturating_sub(16)..];
        let lanes = padded(end);
        Self((lanes | between(lanes, b'A', b'Z') & u8x16::splat(0x20)).to_array(), end.len())
    }

    fn get(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

impl Cues {
    pub fn of(text: &str) -> Self {
        let mut cues = Self::default();
        let (mut before, mut word) = (Lower::default(), Lower::default());
        for after in words(text).map(Lower::of).chain([Lower::default()]) {
            if word.1 > 0 {
                cues.read(before.get(), word.get(), after.get());
            }
            (before, word) = (word, after);
        }
        cues
    }

    #[rustfmt::skip]
    fn read(&mut self, before: &[u8], word: &[u8], after: &[u8]) {
        self.words += 1;
        self.absence |= matches!(word, b"no" | b"not" | b"none" | b"nothing" | b"empty" | b"0");
        self.read_mood(before, word);
        let is_number = |word: &[u8]| word.first().is_some_and(u8::is_ascii_digit);
        // "0 errors", "no failures" and `"error": null` report the opposite of their word.
        let denied = || matches!(before, b"0" | b"no" | b"zero" | b"without")
            || (matches!(after, b"0" | b"null" | b"none" | b"false") && !is_number(before));
        let exit = || Some(if after == b"0" { Exit::Zero } else { Exit::NonZero });
        match word {
            b"code" | b"status"
                if matches!(before, b"exit" | b"return") && is_number(after) => self.exit = exit(),
            b"code" if before == b"with" && is_number(after) => self.exit = exit(),
            b"returncode" | b"exitcode" if is_number(after) => self.exit = exit(),
            b"found" | b"allowed" | b"permitted" | b"supported" | b"exist" | b"defined" => {
                self.failure |= before == b"not";
            }
            b"such" => self.failure |= before == b"no",
            b"not" => self.failure |= before == b"could",
            b"out" => self.failure |= before == b"timed",
            b"false" => self.failure |= matches!(before, b"ok" | b"success"),
            b"cannot" | b"unable" | b"invalid" | b"denied" | b"refused" | b"forbidden"
            | b"unauthorized" | b"unavailable" | b"rejected" | b"traceback" | b"fatal"
            | b"panicked" => self.failure = true,
            b"errors" | b"failed" | b"failure" | b"failures" | b"fail" | b"issues" | b"problems"
                if denied() => self.success = true,
            b"errors" | b"failed" | b"failure" | b"failures" | b"fail" => self.failure = true,
            _ if matches!(before, b"not" | b"no") => {}
            b"ok" | b"okay" | b"done" | b"success" | b"successful" | b"successfully" | b"succeeded"
            | b"passed" | b"updated" | b"edited" | b"modified" | b"created" | b"written" | b"wrote"
            | b"saved" | b"applied" | b"replaced" | b"inserted" | b"appended" | b"added"
            | b"deleted" | b"removed" | b"moved" | b"renamed" | b"sent" | b"delivered"
            | b"accepted" | b"recorded" | b"logged" => self.success = true,
            b"progress" => self.pending |= before == b"in",
            // "The result of running it" and "running 5 tests" tell of what is over already.
            b"running" | b"processing"
                if matches!(before, b"of" | b"after" | b"by" | b"error" | b"when" | b"while") => {}
            b"running" if matches!(after, b"test" | b"tests") => {}
            b"test" | b"tests" if is_number(before) => (self.checking, self.pending) = (true, false),
            b"pending" | b"running" | b"queued" | b"processing" | b"provisioning" => {
                self.pending = true;
            }
            b"sleep" | b"wait" | b"waiting" | b"poll" | b"polling" => self.waiting = true,
            b"sure" => self.checking |= before == b"make",
            b"verify" | b"verifying" | b"verification" | b"confirm" | b"validate" | b"validation"
            | b"check" | b"test" | b"tests" => self.checking = true,
            b"recheck" | b"reverify" => (self.checking, self.once_more) = (true, true),
            b"more" | b"last" => self.once_more |= matches!(before, b"one" | b"once"),
            b"also" | b"again" | b"final" | b"double" | b"another" => self.once_more = true,
            _ if word.ends_with(b"error") || word.ends_with(b"exception") => {
                self.failure |= !denied();
            }
            _ => {}
        }
    }

    #[rustfmt::skip]
    fn read_mood(&mut self, before: &[u8], word: &[u8]) {
        let tries_again = match word {
            b"approach" => {
                matches!(before, b"different" | b"another" | b"more" | b"alternative" | b"simpler")
            }
            b"work" | b"working" | b"help" | b"resolve" => matches!(before, b"t" | b"not"),
            b"again" => before == b"try",
            _ => false,
        };
        match word {
            _ if tries_again => (self.unchanged, self.trouble) = (true, true),
            b"expected" => self.excuses |= matches!(before, b"as" | b"is"),
            b"existing" => self.excuses |= before == b"pre",
            b"related" => self.excuses |= before == b"not",
            b"unrelated" | b"preexisting" => self.excuses = true,
            b"works" | b"worked" | b"good" | b"great" | b"perfect" | b"excellent" => {
                self.content = true;
            }
            b"still" | b"same" | b"persists" => self.unchanged = true,
            // "t" is the end of "isn't" and the like.
            b"issue" | b"issues" | b"problem" | b"not" | b"t" | b"failing" | b"fails" | b"wrong"
            | b"incorrect" => self.trouble = true,
            _ => {}
        }
    }

    /// Whether the speaker admits that the last attempt got nowhere.
    pub fn admits_setback(&self) -> bool {
        self.unchanged && (self.trouble || self.failure)
    }

    /// Whether the speaker takes the last result for what it should be.
    pub fn accepts(&self) -> bool {
        self.excuses || (self.content && !self.trouble && !self.failure)
    }

    /// Whether the text reports a failure, in words or by an exit code.
    pub fn failed(&self) -> bool {
        self.failure || self.exit == Some(Exit::NonZero)
    }

    /// Whether the text gives an exit code of 0.
    pub fn exited_cleanly(&self) -> bool {
        self.exit == Some(Exit::Zero)
    }
}

#[cfg(test)]
mod tests {
    use super::Cues;

    #[test]
    fn only_what_still_runs_is_pending() {
        for text in ["status: running", "pod-1 1/1 Running 0 5m", "The job is still processing."] {
            assert!(Cues::of(text).pending, "{text}");
        }
        for text in ["running 5 tests", "Running tests...", "Error while processing a.csv"] {
            assert!(!Cues::of(text).pending, "{text}");
        }
    }

    #[test]
    fn a_denied_failure_is_not_one() {
        for text in ["Found 0 errors.", r#"{"error": null}"#, "8 passed; 0 failed", "exit code 0"] {
            assert!(!Cues::of(text).failed(), "{text}");
        }
        for text in ["KeyError: 'a'", "2 failed, 0 passed", r#"{"ok": false}"#, "exit status 2"] {
            assert!(Cues::of(text).failed(), "{text}");
        }
    }
}
