//! The reply that the client gets, as the fates of its calls make it.
//!
//! The model is asked again when it has no call left, and its next reply is joined to the first. The
//! client never has that exchange, so a note in the reply keeps what happened for later requests.

use super::{Answer, Draft, HeldCall, Note, Piece, PieceKind, Rewritten, Shown};
use crate::edit::{self, Edit};
use crate::json::{Object, Patch, inside, joined, list, span};
use crate::message::note_text;
use crate::{Dialect, Unsent};

/// What becomes of a held call.
#[derive(Clone, Debug)]
pub enum Fate {
    /// The client gets it as it is.
    Release,
    /// The client gets this one, and the model is told so in these words.
    Edit(HeldCall, String),
    /// The client never gets it.
    Withhold {
        /// What the model is told in the place of its result.
        text: String,
        /// Whether that is a refusal, and not a result.
        is_error: bool,
    },
}

/// How freely Leeway may write in a reply.
#[derive(Clone, Copy, Debug)]
pub enum Voice<'a> {
    /// Its notes are text.
    Plain,
    /// They are text only beside calls. A turn that it ends has these words.
    Discreet(&'a str),
    /// The client parses all text, so it adds none. A turn that it ends is a refusal.
    Structured,
}

/// The held part of a reply, with any replies that are joined to it.
pub struct Splice {
    dialect: &'static Dialect,
    is_stream: bool,
    first: Draft,
    later: Option<Draft>,
    /// The provider's bytes, for as long as nothing is changed.
    unchanged: Option<Vec<u8>>,
    entries: Vec<Entry>,
    /// For the calls of the latest reply that were withheld.
    answers: Vec<Answer>,
    /// What the model must be told of its calls that were edited.
    edits: Vec<String>,
}

enum Entry {
    Piece(Piece),
    Note(String, Option<Answer>),
}

impl Splice {
    pub(super) fn new(
        dialect: &'static Dialect,
        first: Draft,
        held: Vec<u8>,
        is_stream: bool,
    ) -> Self {
        let (entries, answers, edits) = Default::default();
        Self {
            dialect,
            is_stream,
            first,
            later: None,
            unchanged: Some(held),
            entries,
            answers,
            edits,
        }
    }

    /// The calls of the latest reply that await their fates.
    pub fn calls(&self) -> Vec<HeldCall> {
        let Draft { pieces, sent, .. } = self.latest();
        pieces[*sent..].iter().filter_map(Piece::call).cloned().collect()
    }

    /// Takes a fate for each of those calls, in their order.
    pub fn settle(&mut self, fates: Vec<Fate>) {
        let Draft { pieces, sent, .. } = self.latest();
        let mut fates = fates.into_iter();
        let unsent = pieces[*sent..].to_vec();
        for piece in unsent {
            let Some(call) = piece.call() else {
                if piece.kind != PieceKind::Signed || self.unchanged.is_some() {
                    self.entries.push(Entry::Piece(piece));
                }
                continue;
            };
            match fates.next().expect("each call has a fate") {
                Fate::Release => self.entries.push(Entry::Piece(piece)),
                Fate::Edit(call, words) => self.add_edit(&piece, call, note_text(&words)),
                Fate::Withhold { text, is_error } => {
                    let note =
                        note_text(&format!("A call to `{}` was held back. {text}", call.tool));
                    let text = if is_error { note_text(&text) } else { text };
                    let answer = Answer { json: piece.json, text, is_error };
                    self.answers.push(answer.clone());
                    self.entries.push(Entry::Note(note, Some(answer)));
                    self.unchanged = None;
                }
            }
        }
    }

    fn add_edit(&mut self, piece: &Piece, call: HeldCall, note: String) {
        let json = self.dialect.splicer.edit(&piece.json, &call);
        let before = match self.entries.last() {
            Some(Entry::Piece(piece)) => Some(piece),
            Some(Entry::Note(..)) => None,
            None => self.first.pieces[..self.first.sent].last(),
        };
        let is_led = before.is_some_and(|it| it.kind == PieceKind::Leading);
        self.entries.push(Entry::Piece(Piece { json, kind: PieceKind::Call(call) }));
        self.entries
            .insert(self.entries.len() - usize::from(!is_led), Entry::Note(note.clone(), None));
        self.edits.push(note);
        self.unchanged = None;
    }

    /// The request that gives the model its answers, if none of its calls is left for the client.
    /// `request` is the one that the latest reply answers.
    pub fn follow_up(&self, request: &[u8]) -> Option<Vec<u8>> {
        let draft = self.latest();
        let calls = draft.pieces.iter().filter_map(Piece::call).count();
        if calls == 0 || calls != self.answers.len() {
            return None;
        }
        let fields = Object::parse(request)?;
        let transcript = fields.json(self.dialect.transcript_field)?;
        let with_transcript = |text: String| {
            edit::apply(request, [&Edit { span: span(request, transcript), text: text.into() }])
        };
        let mut body = match self.dialect.held_history.filter(|it| it.continues(request).is_some())
        {
            Some(held) => held.resume(&self.unsent(), &with_transcript("[]".into()))?,
            None => {
                let lone = || format!(r#"{{"role":"user","content":{transcript}}}"#);
                let earlier = inside(transcript).map_or_else(lone, String::from);
                with_transcript(list([
                    earlier,
                    self.dialect.splicer.turn(draft),
                    self.unsent().items,
                ]))
            }
        };
        // A program that the provider runs waits in its container for the results.
        let frame = Object::of(Some(&draft.frame)).ok()?;
        let container = frame.json("container").or(frame.object("delta").json("container"));
        if let Some(id) = Object::of(container).ok()?.json("id") {
            body = Patch::of(Object::parse(&body)?.raw).set("container", id).to_string().into();
        }
        Some(body)
    }

    /// Joins on the reply to a [follow-up](Self::follow_up). Its calls await their fates.
    pub fn join(&mut self, reply: Self) {
        self.later = Some(reply.first);
        self.answers.clear();
    }

    /// The id by which the client knows the reply.
    pub fn id(&self) -> Option<&str> {
        self.first.id.as_deref()
    }

    /// Whether the client gets anything but the provider's bytes.
    pub fn is_changed(&self) -> bool {
        self.unchanged.is_none()
    }

    /// What a provider that holds the history must be given, when the client goes on from this reply.
    pub fn unsent(&self) -> Unsent {
        let has_answers = !self.answers.is_empty();
        let items = has_answers.then(|| self.dialect.splicer.results(&self.answers));
        Unsent { parent: self.latest().id.clone(), items: items.unwrap_or_default() }
    }

    /// What such a provider's model must be told of the edits, since it never gets the notes.
    pub fn edits(&self) -> String {
        self.edits.join("\n\n")
    }

    /// The rest of the reply.
    pub fn render(mut self, voice: Voice<'_>) -> Vec<u8> {
        if let Some(bytes) = self.unchanged.take() {
            return bytes;
        }
        let pieces = self.pieces(voice);
        let reply = Rewritten { first: &self.first, last: self.latest(), pieces: &pieces };
        let splicer = self.dialect.splicer;
        if self.is_stream { splicer.write_stream(&reply) } else { splicer.write_whole(&reply) }
            .into()
    }

    fn latest(&self) -> &Draft {
        self.later.as_ref().unwrap_or(&self.first)
    }

    fn pieces(&self, voice: Voice<'_>) -> Vec<Piece> {
        let splicer = self.dialect.splicer;
        let is_a_call = |it: &&Entry| matches!(it, Entry::Piece(it) if it.call().is_some());
        let mut entries = Vec::from_iter(&self.entries);
        let first_call = entries.iter().position(is_a_call);
        if let Some(first) = first_call.filter(|_| !splicer.keeps_notes_in_place()) {
            entries[first..].sort_by_key(|it| !matches!(it, Entry::Note(..)));
        }
        let sent = &self.first.pieces[..self.first.sent];
        let has_calls = first_call.is_some() || sent.iter().any(|it| it.call().is_some());
        let shown = match voice {
            Voice::Plain => Shown::AsText,
            Voice::Discreet(_) if has_calls => Shown::AsText,
            Voice::Discreet(_) | Voice::Structured => Shown::Not,
        };
        let is_text = |piece: &Piece| piece.kind == PieceKind::Text;
        let mut follows_text = sent.iter().any(is_text);
        let mut pieces = Vec::new();
        let mut add = |entry: &Entry, shown: Shown, leads_text: bool| {
            let piece = match entry {
                Entry::Piece(piece) => Some(piece.clone()),
                Entry::Note(text, answer) => {
                    // Clients join a turn's texts with nothing between them.
                    let gap = |is_needed| if is_needed { "\n\n" } else { "" };
                    let text = [gap(follows_text), text, gap(leads_text)].concat();
                    let kind = if shown == Shown::Not { PieceKind::Other } else { PieceKind::Text };
                    let note = Note { text: &text, shown, answer: answer.as_ref() };
                    splicer.note(&note).map(|json| Piece { json, kind })
                }
            };
            follows_text |= piece.as_ref().is_some_and(is_text);
            pieces.extend(piece);
        };
        for (place, entry) in entries.iter().enumerate() {
            let mut later = entries[place + 1..].iter().map_while(|it| match it {
                Entry::Piece(piece) => Some(piece),
                Entry::Note(..) => None,
            });
            add(entry, shown, matches!(entry, Entry::Note(..)) && later.any(is_text));
        }
        let has_the_last_word = !has_calls && !self.answers.is_empty();
        match voice {
            Voice::Discreet(words) if has_the_last_word => {
                add(&Entry::Note(words.into(), None), Shown::AsText, false);
            }
            Voice::Structured if has_the_last_word => {
                let words = Vec::from_iter(self.answers.iter().map(|it| it.text.as_str()));
                add(&Entry::Note(words.join("\n\n"), None), Shown::AsRefusal, false);
            }
            _ => {}
        }
        pieces
    }
}

impl Draft {
    /// Its pieces, with commas between them.
    pub fn joined(&self) -> String {
        joined(self.pieces.iter().map(|it| &it.json))
    }
}
