//! A word of a command, as far as it can be known before the command runs.

/// A word, without its quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// Its value. A part that is not known stands as it was written, such as `$NAME`.
    pub text: String,
    /// Whether any part is not known.
    pub is_vague: bool,
}

impl Word {
    /// A word that is known.
    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_vague: false }
    }

    pub(crate) fn vague(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_vague: true }
    }

    pub(crate) fn joined(words: &[Self]) -> Self {
        let texts = Vec::from_iter(words.iter().map(|word| word.text.as_str()));
        Self { text: texts.join(" "), is_vague: words.iter().any(|word| word.is_vague) }
    }

    /// Another text, which is known no better than this.
    pub(crate) fn part(&self, text: &str) -> Self {
        Self { text: text.into(), is_vague: self.is_vague }
    }

    pub(crate) fn push(&mut self, more: &Self) {
        self.text.push_str(&more.text);
        self.is_vague |= more.is_vague;
    }

    pub(crate) fn lines(&self) -> Vec<Self> {
        self.text.lines().map(|line| self.part(line)).collect()
    }

    /// Whether not even its start is known.
    pub(crate) fn is_unknown(&self) -> bool {
        self.is_vague && self.text.starts_with(['$', '`'])
    }
}
